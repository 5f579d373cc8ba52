"""Pooling. Rounding up becomes explicit pads, since ONNX's ceil_mode counts windows otherwise."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import numeric_element
from studio.dialects.openvino.windows import (
    WindowAxis,
    Windowed,
    describe_window,
    onnx_window,
    output_sizes,
    per_axis,
)
from studio.graph import Array, Dim, Layer, Shape, TensorType
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    LayerContext,
    LowerContext,
    Value,
)
from studio.ops.values import BOOL, INTS, STRING


class Pooling(Windowed):
    category = Category.POOLING

    kernel = Attribute(INTS, required=True, initial=(2, 2), minimum=1, doc="The window's size.")
    strides = replace(Windowed.strides, initial=(2, 2))
    rounding_type = Attribute(
        STRING,
        default="floor",
        choices=("floor", "ceil"),
        doc="With ceil, a last window may hang over the end.",
    )

    def infer(self, ctx: InferContext) -> Inferred:
        element = numeric_element(ctx, self.data)
        shape, window = self._geometry(ctx)
        with ctx.blaming(self.kernel):
            return TensorType(element, shape[:2] + output_sizes(window, shape[2:]))

    def _geometry(self, ctx: LayerContext) -> tuple[Shape, list[WindowAxis]]:
        if ctx.type(self.data).shape is None:
            rank = len(ctx.attr(self.kernel)) + 2
            shape = ctx.shape(self.data, rank, rank)
        else:
            shape = ctx.shape(self.data, 3, 5)
        kernel = per_axis(ctx, self.kernel, len(shape) - 2, 1)
        window = self.axes(ctx, kernel, ceil=ctx.attr(self.rounding_type) == "ceil")
        return shape, list(map(_rounded_after_padding, window, shape[2:]))

    def lower(self, ctx: LowerContext) -> Value:
        shape, window = self._geometry(ctx)
        sizes = shape[2:]
        floored = [_floored(ctx, axis, size) for axis, size in zip(window, sizes, strict=True)]
        pooled = self.pool(ctx, window, floored, sizes)
        empty = [
            axis.count(size) - kept.count(size) if isinstance(size, int) else 0
            for axis, kept, size in zip(window, floored, sizes, strict=True)
        ]
        if not any(empty):
            return pooled
        pads = ctx.ints([0] * (len(shape) + 2) + empty)
        return ctx.emit("Pad", pooled, pads, self.of_nothing(ctx, pooled))

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Value:
        raise NotImplementedError

    def of_nothing(self, ctx: LowerContext, pooled: Value) -> Value:
        """The result for a window that lies wholly beyond the data."""
        return ctx.like(0, pooled)

    def summary(self, layer: Layer) -> str:
        return describe_window(layer, layer.attributes.get("kernel"))


@DIALECT.op("MaxPool")
class MaxPool(Pooling):
    """The largest value in each window (MaxPool-1)."""

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Value:
        return ctx.emit("MaxPool", ctx.value(self.data), **onnx_window(ctx, floored, sizes))

    def of_nothing(self, ctx: LowerContext, pooled: Value) -> Value:
        element = pooled.type.element
        if element is None or not element.is_native:
            return ctx.like(-np.inf, pooled)
        limits = np.finfo(element.dtype) if element.is_float else np.iinfo(element.dtype)
        return ctx.like(limits.min, pooled)


@DIALECT.op("AvgPool")
class AvgPool(Pooling):
    """The mean of each window (AvgPool-1)."""

    exclude_pad = Attribute(
        BOOL, key="exclude-pad", required=True, initial=True, doc="Padding does not count."
    )
    # Where there is padding and it counts, OpenVINO also counts what ceil lets hang over its end.
    # The engine of IR v1-v7 did not. No file has this attribute.
    count_overhang = Attribute(BOOL, default=True, hidden=True)

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Value:
        padded = any(a.explicit_pads(size) != (0, 0) for a, size in zip(window, sizes, strict=True))
        counts_pads = padded and not ctx.attr(self.exclude_pad)
        attributes = onnx_window(ctx, floored, sizes)
        mean = ctx.emit(
            "AveragePool", ctx.value(self.data), count_include_pad=int(counts_pads), **attributes
        )
        if not counts_pads or ctx.attr(self.count_overhang):
            return mean
        factors = [
            _overhang_factors(ctx, *each) for each in zip(window, floored, sizes, strict=True)
        ]
        correction = functools.reduce(np.multiply.outer, factors)
        if (correction == 1).all():
            return mean
        return ctx.emit("Mul", mean, ctx.like(correction, mean))


def _rounded_after_padding(axis: WindowAxis, size: Dim) -> WindowAxis:
    """OpenVINO rounds up even after "same" padding, which adds a window if windows leave gaps."""
    pads = axis.explicit_pads(size)
    if axis.is_same and axis.ceil and axis.kernel < axis.stride and pads:
        return replace(axis, pads=pads, auto_pad="explicit")
    return axis


def _floored(ctx: LowerContext, axis: WindowAxis, size: Dim) -> WindowAxis:
    """The same windows without rounding up, less the last ones that touch no data."""
    if axis.is_same:
        return axis
    begin, end = axis.pads
    if not isinstance(size, int):
        end += axis.stride - 1 if axis.ceil else 0
    elif isinstance(count := axis.count(size), int) and (axis.ceil or end >= axis.kernel):
        touching = min(count, -(-(size + begin) // axis.stride))
        needed = (touching - 1) * axis.stride + axis.kernel - size - begin
        end = max(needed, end if end < axis.kernel and touching == count else 0)
    if begin >= axis.kernel:
        ctx.refuse("its first window lies wholly in the padding; use less padding")
    if end >= axis.kernel:
        ctx.refuse("its last window may lie wholly in the padding; give the input a fixed size")
    return replace(axis, pads=(begin, end), auto_pad="explicit", ceil=False)


def _overhang_factors(ctx: LowerContext, axis: WindowAxis, floored: WindowAxis, size: Dim) -> Array:
    """Along one axis, what turns means that counted the overhang into ones that do not."""
    if floored.pads[1] <= axis.pads[1]:
        return np.ones(1)
    count = floored.count(size)
    if not isinstance(size, int) or not isinstance(count, int):
        ctx.refuse("which padding counts depends on the input's size; give the input a fixed one")
    room = size + sum(axis.pads) - np.arange(count) * axis.stride
    factors: Array = axis.kernel / np.minimum(room, axis.kernel)
    return factors
