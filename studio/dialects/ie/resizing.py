"""Pooling and interpolation (the legacy IR layer catalogue)."""

import functools
from dataclasses import replace

import numpy as np

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import FLOAT32, floats, operand
from studio.dialects.ie.windows import Windowed, window_attributes
from studio.dialects.openvino import pooling
from studio.dialects.openvino.windows import WindowAxis, output_sizes
from studio.graph import UNKNOWN, Array, Dim, Layer, OpId, Shape, is_static
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.values import BOOL, FLOAT, INT, STRING


@DIALECT.op("Pooling")
class Pooling(Windowed):
    """The largest or the average value of each window."""

    category = Category.POOLING

    kernel = pooling.Pooling.kernel
    strides = pooling.Pooling.strides
    method = Attribute(
        STRING, key="pool-method", default="max", initial="max", choices=("max", "avg")
    )
    exclude_pad = Attribute(
        BOOL, key="exclude-pad", default=False, initial=True, doc="An average leaves out the pads."
    )
    rounding_type = replace(pooling.Pooling.rounding_type, initial="floor")

    def output_shape(self, ctx: LayerContext) -> Shape:
        window, shape = self._window(ctx), ctx.shape(self.data)
        return (*shape[:2], *map(_window_count, window, shape[2:]))

    def infer(self, ctx: InferContext) -> Inferred:
        ctx.shape(self.data, min_rank=4, max_rank=5)
        with ctx.blaming(self.kernel):
            return floats(self.output_shape(ctx))

    def lower(self, ctx: LowerContext) -> Value:
        window, sizes = self._window(ctx), ctx.shape(self.data)[2:]
        attributes = window_attributes(window) | {
            "kernel": [axis.kernel for axis in window],
            "rounding_type": "floor" if window[0].is_same else ctx.attr(self.rounding_type),
        }
        op = "AvgPool" if ctx.attr(self.method) == "avg" else "MaxPool"
        if op == "AvgPool":
            attributes["exclude-pad"] = ctx.attr(self.exclude_pad)
            attributes["count_overhang"] = False
        pooled = ctx.emit(op, operand(ctx, self.data), **attributes)
        if op == "AvgPool" and not ctx.attr(self.exclude_pad):
            pooled = _recount_trailing_pads(ctx, pooled, window, sizes)
        counts = self.output_shape(ctx)[2:]
        if counts == output_sizes(window, sizes):
            return pooled
        ends = [0, 0, *(count if isinstance(count, int) else 0 for count in counts)]
        bounds = ctx.ints([0] * len(ends)), ctx.ints(ends)
        return ctx.emit("StridedSlice", pooled, *bounds, end_mask=[int(not end) for end in ends])

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('pool-method', 'max')} {super().summary(layer)}"

    def _window(self, ctx: LayerContext) -> list[WindowAxis]:
        return self.window(ctx, ceil=ctx.attr(self.rounding_type) == "ceil")


def _window_count(axis: WindowAxis, size: Dim) -> Dim:
    """As in Caffe and unlike the successor, rounding up adds no window beyond the data."""
    count = axis.count(size)
    if axis.ceil and isinstance(count, int) and isinstance(size, int):
        return min(count, -(-(size + axis.pads[0]) // axis.stride))
    return count


def _recount_trailing_pads(
    ctx: LowerContext, averages: Value, window: list[WindowAxis], sizes: Shape
) -> Value:
    """The old engine's divisor counts as much padding after an axis as there is before it."""
    if len(window) == 3 and any(window[i].explicit_pads(sizes[i]) != (0, 0) for i in (0, 1)):
        # There it counts only the pads of the width, against the format's own definition.
        ctx.refuse("the old engine miscounts pads in a 3-D average. Turn on exclude-pad")
    factors: list[Array] = []
    for axis, size in zip(window, sizes, strict=True):
        pads, count = axis.explicit_pads(size), axis.count(size)
        if pads and pads[0] == pads[1]:
            factors.append(np.ones(1))
        elif pads and isinstance(size, int) and isinstance(count, int):
            starts = np.arange(count) * axis.stride - pads[0]
            old, new = (np.clip(size + pad - starts, 1, axis.kernel) for pad in pads)
            factors.append(new / old)
        else:
            ctx.refuse("an average over uneven pads needs its sizes. Give the Input fixed sizes")
    table = functools.reduce(np.multiply.outer, factors)
    if (table == 1).all():
        return averages
    return ctx.emit("Multiply", averages, ctx.constant(table, FLOAT32))


@DIALECT.op("Interp")
class Interp(Op):
    """Resizes images by bilinear interpolation: to height and width, or else by a factor."""

    category = Category.POOLING

    data = Input()
    output = Output()
    height = Attribute(INT, default=0, minimum=0, doc="0 leaves it to the factors.")
    width = Attribute(INT, default=0, minimum=0, doc="0 leaves it to the factors.")
    factor = Attribute(
        FLOAT, default=1.0, initial=2.0, minimum=0, doc="0 or 1 leaves it to the next two."
    )
    zoom_factor = Attribute(FLOAT, default=1.0, minimum=0)
    shrink_factor = Attribute(FLOAT, default=1.0, minimum=0)
    align_corners = Attribute(
        BOOL, default=True, initial=True, doc="The corner pixels of input and output coincide."
    )
    pad_beg = Attribute(INT, default=0, doc="Only 0 can be computed.")
    pad_end = Attribute(INT, default=0, doc="Only 0 can be computed.")

    def output_shape(self, ctx: LayerContext) -> Shape:
        batch, channels, height, width = ctx.shape(self.data, min_rank=4, max_rank=4)
        height = ctx.attr(self.height) or self._scaled(ctx, height)
        return batch, channels, height, ctx.attr(self.width) or self._scaled(ctx, width)

    def infer(self, ctx: InferContext) -> Inferred:
        return floats(self.output_shape(ctx))

    def lower(self, ctx: LowerContext) -> Value:
        if ctx.attr(self.pad_beg) or ctx.attr(self.pad_end):
            ctx.refuse("only a pad_beg and pad_end of 0 can be computed")
        before, after = ctx.shape(self.data)[2:], self.output_shape(ctx)[2:]
        if not (is_static(before) and is_static(after)):
            ctx.refuse("it needs the size of its input. Give the Input fixed sizes")
        scales = ctx.constant([new / old for old, new in zip(before, after, strict=True)], FLOAT32)
        inputs = [operand(ctx, self.data), ctx.ints(after), scales, ctx.ints([2, 3])]
        mapping = "align_corners" if ctx.attr(self.align_corners) else "asymmetric"
        attributes = {
            "mode": "linear_onnx",
            "shape_calculation_mode": "sizes",
            "coordinate_transformation_mode": mapping,
        }
        op = OpId("openvino", "Interpolate", "opset4")
        return ctx.emitter.emit_many(op, inputs, attributes, 1)[0]

    def summary(self, layer: Layer) -> str:
        values = layer.attributes
        if values.get("height") and values.get("width"):
            return f"to {values['height']}×{values['width']}"
        signs = {"factor": "×", "zoom_factor": "×", "shrink_factor": "/"}
        used = {key: value for key in signs if isinstance(value := values.get(key), float)}
        return " ".join(
            f"{signs[key]}{value:g}" for key, value in used.items() if value not in (0, 1)
        )

    def _scaled(self, ctx: LayerContext, size: Dim) -> Dim:
        if not isinstance(size, int):
            return UNKNOWN
        if (factor := ctx.attr(self.factor)) not in (0, 1):
            scaled = size * factor
        else:
            scaled = size // (ctx.attr(self.shrink_factor) or 1) * (ctx.attr(self.zoom_factor) or 1)
        if not 1 <= scaled < 2**31:
            message = f"The factors take a size of {size} to {scaled:g}."
            raise Invalid("bad-size", message, "Choose another factor.", self.factor)
        return int(scaled)
