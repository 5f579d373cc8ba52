"""Convolutions whose taps are moved by offsets."""

from collections.abc import Sequence

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.convolution import Convolution
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.dialects.openvino.windows import (
    WindowAxis,
    Windowed,
    fixed_pads,
    onnx_window,
    output_sizes,
    padded,
)
from studio.graph import Array, ElementType, Role, Shape, format_shape, is_static
from studio.graph.shapes import merge_shapes, shapes_conflict
from studio.ops import Attribute, InferContext, Input, Invalid, LayerContext, LowerContext, Value
from studio.ops.values import BOOL, INT


class Displaced(Windowed):
    """Puts the offsets before the filters, in the order of the ports."""

    offsets = Input(doc="[batch, deformable_group × taps × (y, x), output height, output width]")


@DIALECT.op("DeformableConvolution")
class DeformableConvolution(Convolution, Displaced):
    """A 2-D convolution that samples the data at moved positions (DeformableConvolution-1)."""

    filters = Input(role=Role.WEIGHTS)
    group = Attribute(INT, default=1, minimum=1, doc="It must divide both numbers of channels.")
    deformable_group = Attribute(
        INT, default=1, minimum=1, doc="How many groups of channels have offsets of their own."
    )

    def element(self, ctx: InferContext) -> ElementType | None:
        ctx.shape(self.data, 4, 4)
        return float_element(ctx, *self.inputs)

    def grouped(self, ctx: LayerContext, filters: Shape) -> Shape:
        outputs, groups = filters[0], ctx.attr(self.group)
        return (groups, outputs // groups, *filters[1:])

    def stored(self, groups: int, outputs: int, inputs: int) -> tuple[int, ...]:
        return groups * outputs, inputs

    def planned_groups(self, ctx: InferContext) -> int:
        return ctx.attr(self.group)

    def sizes(self, ctx: InferContext, data: Shape, kernel: Shape) -> Shape:
        sizes, (batch, channels, *_) = super().sizes(ctx, data, kernel), ctx.shape(self.data, 4, 4)
        outputs = ctx.shape(self.filters, 4, 4)[0]
        for count, spec in ((outputs, self.group), (channels, self.deformable_group)):
            if isinstance(count, int) and count % ctx.attr(spec):
                message = f"{count} channels do not divide into {ctx.attr(spec)} groups."
                raise Invalid("bad-attribute", message, f"Choose a divisor of {count}.", spec)
        taps = kernel[0] * kernel[1] * ctx.attr(self.deformable_group)
        for port, per_tap in zip((self.offsets, *self.inputs[3:]), (2, 1), strict=False):
            needed = (batch, taps * per_tap, *sizes)
            if ctx.connected(port) and shapes_conflict(actual := ctx.type(port).shape, needed):
                raise Invalid(
                    "wrong-shape",
                    f"{ctx.label(port)} is {format_shape(actual)}, but the data and the filters "
                    f"call for {format_shape(needed)}.",
                    f"Connect {format_shape(needed)} values.",
                    port,
                )
        return merge_shapes(sizes, ctx.shape(self.offsets, 4, 4)[2:]) or sizes

    def fades_out(self, ctx: LowerContext) -> bool:
        """Whether samples near the border blend with zeros, as in ONNX."""
        return False

    def lower(self, ctx: LowerContext) -> Value:
        filters, groups, window = self.onnx_filters(ctx)
        data, offsets, sizes = (
            ctx.value(self.data),
            ctx.value(self.offsets),
            self.shapes(ctx)[0][2:],
        )
        mask = ctx.optional_value(3)
        if not self.fades_out(ctx):
            offsets, inside = self._confined(ctx, window, sizes)
            mask = ctx.emit("Mul", mask, inside) if mask else inside
        if (pads := fixed_pads(window, sizes)) is None:
            data = padded(ctx, data, window, sizes)
        return ctx.emit(
            "DeformConv",
            data,
            filters,
            offsets,
            None,
            mask,
            group=groups,
            offset_group=ctx.attr(self.deformable_group),
            pads=pads,
            **onnx_window(window),
        )

    def _confined(
        self, ctx: LowerContext, window: Sequence[WindowAxis], sizes: Shape
    ) -> tuple[Value, Value]:
        """Offsets that stop at the last row and column, and a mask of the samples in the data."""
        if not is_static(sizes) or not is_static(counts := output_sizes(window, sizes)):
            ctx.refuse("without bilinear_interpolation_pad it needs an input of a fixed size")
        rest = _rest_positions(window, sizes, counts)
        ends = np.reshape(sizes, (2, 1, 1))
        offsets = folding.reshape(ctx, ctx.value(self.offsets), [0, -1, *rest.shape])
        reached = ctx.emit("Add", offsets, ctx.like(rest, offsets))
        inside = ctx.emit(
            "And",
            ctx.emit("GreaterOrEqual", reached, ctx.like(0, offsets)),
            ctx.emit("Less", reached, ctx.like(ends, offsets)),
        )
        mask = ctx.emit("ReduceMin", folding.cast(ctx, inside, offsets.type.element), ctx.ints([3]))
        offsets = ctx.emit("Min", offsets, ctx.like(ends - 1 - rest, offsets))
        flat = [0, -1, *counts]
        return folding.reshape(ctx, offsets, flat), folding.reshape(ctx, mask, flat)


@DIALECT.op("DeformableConvolution", opset=8)
class DeformableConvolution8(DeformableConvolution):
    """A 2-D convolution that samples and weighs moved positions (DeformableConvolution-8)."""

    mask = Input(optional=True, doc="A factor for each sample.")
    bilinear_interpolation_pad = Attribute(
        BOOL, default=False, doc="Samples near the border blend with zeros."
    )

    def fades_out(self, ctx: LowerContext) -> bool:
        return ctx.attr(self.bilinear_interpolation_pad)


def _rest_positions(
    window: Sequence[WindowAxis], sizes: Sequence[int], counts: Sequence[int]
) -> Array:
    """Where the taps lie without offsets: [taps, (y, x), output height, output width]."""
    grid = np.indices([*(axis.kernel for axis in window), *counts])
    positions = [
        grid[i] * axis.dilation + grid[2 + i] * axis.stride - (axis.explicit_pads(size) or (0,))[0]
        for i, (axis, size) in enumerate(zip(window, sizes, strict=True))
    ]
    return np.stack(positions, 2).reshape(-1, 2, *counts)
