"""The window that Convolution and Pooling slide over their data."""

from dataclasses import replace
from typing import Any

from studio.dialects.openvino import windows
from studio.dialects.openvino.windows import WindowAxis, describe_window, per_axis
from studio.graph import Layer
from studio.ops import Attribute, LayerContext
from studio.ops.values import INTS


class Windowed(windows.Windowed):
    kernel = Attribute(INTS, required=True, initial=(3, 3), minimum=1, doc="Height, then width.")
    pads_end = replace(
        windows.Windowed.pads_end, doc="Padding after each axis. If absent, as pads_begin."
    )

    def window(
        self,
        ctx: LayerContext,
        dilations: Attribute[tuple[int, ...]] | None = None,
        ceil: bool = False,
    ) -> list[WindowAxis]:
        rank = len(ctx.shape(self.data, min_rank=4, max_rank=5)) - 2
        spacing = per_axis(ctx, dilations, rank, 1) if dilations else None
        axes = self.axes(ctx, per_axis(ctx, self.kernel, rank, 1), spacing, ceil)
        if ctx.optional(self.pads_end):
            return axes
        return [replace(axis, pads=(axis.pads[0], axis.pads[0])) for axis in axes]

    def summary(self, layer: Layer) -> str:
        kernel = layer.attributes.get("kernel")
        return describe_window(layer, kernel if isinstance(kernel, tuple) else None)


def window_attributes(axes: list[WindowAxis]) -> dict[str, Any]:
    """Those that the successor's convolutions and poolings share."""
    return {
        "strides": [axis.stride for axis in axes],
        "pads_begin": [axis.pads[0] for axis in axes],
        "pads_end": [axis.pads[1] for axis in axes],
        "auto_pad": axes[0].auto_pad,
    }
