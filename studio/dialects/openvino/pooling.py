"""Pooling. Rounding up becomes explicit pads, since ONNX's ceil_mode counts windows otherwise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import numeric_element
from studio.dialects.openvino.windows import (
    WindowAxis,
    Windowed,
    describe_window,
    fixed_pads,
    onnx_padding,
    onnx_window,
    output_sizes,
    padded,
    per_axis,
)
from studio.graph import Dim, ElementType, Layer, Shape, TensorType
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    LayerContext,
    LowerContext,
    Output,
    Value,
)
from studio.ops.shape_rules import normalise_axis, require_filled, require_window_meets_data
from studio.ops.values import BOOL, ELEMENT, INT, INTS, STRING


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
        return self.pooled_type(ctx)

    def pooled_type(self, ctx: InferContext) -> TensorType:
        element = numeric_element(ctx, self.data)
        shape, window = self._geometry(ctx)
        require_filled(shape, "items in its batch", "channels")
        with ctx.blaming(self.kernel):
            # Rounding up does not excuse a window that is larger than the padded data.
            output_sizes([replace(axis, ceil=False, trim=False) for axis in window], shape[2:])
            if (excluding := self.attributes.get("exclude-pad")) and ctx.attr(excluding):
                for axis in window:
                    require_window_meets_data(axis.span, axis.pads)
            return TensorType(element, shape[:2] + output_sizes(window, shape[2:]))

    def _geometry(self, ctx: LayerContext) -> tuple[Shape, list[WindowAxis]]:
        if ctx.type(self.data).shape is None:
            rank = len(ctx.attr(self.kernel)) + 2
            shape = ctx.shape(self.data, rank, rank)
        else:
            shape = ctx.shape(self.data, 3, 5)
        kernel = per_axis(ctx, self.kernel, len(shape) - 2, 1)
        rounding = ctx.attr(self.rounding_type)
        window = self.axes(ctx, kernel, self.spacing(ctx, len(kernel)), rounding != "floor")
        window = [replace(axis, trim=rounding == "ceil_torch") for axis in window]
        return shape, list(map(_rounded_after_padding, window, shape[2:]))

    def spacing(self, ctx: LayerContext, rank: int) -> Sequence[int] | None:
        """The dilations, in a revision that has them."""
        dilations = self.attributes.get("dilations")
        return per_axis(ctx, dilations, rank, 1) if dilations else None

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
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
        values, *indices = pooled
        return [
            ctx.emit("Pad", values, pads, ctx.like(self.of_nothing(values), values)),
            *(ctx.emit("Pad", item, pads) for item in indices),
        ]

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Sequence[Value]:
        raise NotImplementedError

    def of_nothing(self, values: Value) -> Any:
        """The result for a window that lies wholly beyond the data."""
        return 0

    def summary(self, layer: Layer) -> str:
        return describe_window(layer, layer.attributes.get("kernel"))


_DILATIONS = Attribute(
    INTS, key="dilations", initial=(1, 1), minimum=1, doc="The spacing of a window's taps."
)
_TORCH_ROUNDING = replace(
    Pooling.rounding_type,
    choices=("floor", "ceil", "ceil_torch"),
    doc="With ceil, a last window may hang over the end; with ceil_torch, not wholly.",
)
INDEX_TYPE = Attribute(
    ELEMENT,
    key="index_element_type",
    default=ElementType.INT64,
    choices=(ElementType.INT64, ElementType.INT32),
)


@DIALECT.op("MaxPool")
class MaxPool(Pooling):
    """The largest value in each window (MaxPool-1)."""

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Sequence[Value]:
        return self.largest(ctx, floored, sizes, 1)

    def largest(
        self, ctx: LowerContext, window: Sequence[WindowAxis], sizes: Shape, outputs: int
    ) -> Sequence[Value]:
        """The values and, as a second output, their places in the flattened data."""
        data, attributes = ctx.value(self.data), onnx_window(window)
        if (padding := _own_padding(window, sizes)) is not None:
            return ctx.emitter.emit_many("MaxPool", [data], attributes | padding, outputs)
        larger = padded(ctx, data, window, sizes, self.of_nothing(data))
        values, *indices = ctx.emitter.emit_many("MaxPool", [larger], attributes, outputs)
        if not indices:
            return [values]
        places = padded(ctx, numbered(ctx, ctx.emit("Shape", data)), window, sizes)
        return [values, ctx.emit("Gather", ctx.emit("Reshape", places, ctx.ints([-1])), *indices)]

    def of_nothing(self, values: Value) -> Any:
        element = values.type.element
        if element is None or not element.is_native:
            return -np.inf
        return (np.finfo(element.dtype) if element.is_float else np.iinfo(element.dtype)).min


@DIALECT.op("MaxPool", opset=8)
class MaxPool8(MaxPool):
    """The largest value in each window, and where it lies (MaxPool-8)."""

    indices = Output()
    dilations = _DILATIONS
    index_element_type = INDEX_TYPE
    axis = Attribute(INT, default=0, doc="Indices count through the axes from this one on.")

    def infer(self, ctx: InferContext) -> Inferred:
        values = self.pooled_type(ctx)
        with ctx.blaming(self.axis):
            normalise_axis(ctx.attr(self.axis), len(values.shape or ()))
        return [values, values.with_element(ctx.attr(self.index_element_type))]

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        values, *indices = super().lower(ctx)
        return [values, *(indices or [ctx.ints([])])]

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Sequence[Value]:
        # ONNX Runtime pools far more slowly when it gives indices.
        if not indices_are_read(ctx):
            return self.largest(ctx, floored, sizes, 1)
        values, indices = self.largest(ctx, floored, sizes, 2)
        if axis := ctx.attr(self.axis) % (len(sizes) + 2):
            counted = ctx.emit("Shape", ctx.value(self.data), start=axis)
            indices = ctx.emit("Mod", indices, ctx.emit("ReduceProd", counted))
        return [values, folding.cast(ctx, indices, ctx.attr(self.index_element_type))]


@DIALECT.op("MaxPool", opset=14)
class MaxPool14(MaxPool8):
    """The largest value in each window, and where it lies (MaxPool-14)."""

    rounding_type = _TORCH_ROUNDING


@DIALECT.op("AvgPool")
class AvgPool(Pooling):
    """The mean of each window (AvgPool-1)."""

    exclude_pad = Attribute(
        BOOL, key="exclude-pad", required=True, initial=True, doc="Padding does not count."
    )

    def pool(
        self,
        ctx: LowerContext,
        window: Sequence[WindowAxis],
        floored: Sequence[WindowAxis],
        sizes: Shape,
    ) -> Sequence[Value]:
        pads = fixed_pads(window, sizes)
        counts_pads = (pads is None or any(pads)) and not ctx.attr(self.exclude_pad)
        return [self._mean(ctx, floored, sizes, counts_pads)]

    def _mean(
        self, ctx: LowerContext, window: Sequence[WindowAxis], sizes: Shape, counts_pads: bool
    ) -> Value:
        data, attributes = ctx.value(self.data), onnx_window(window)
        pads = fixed_pads(window, sizes)
        if pads is not None and not any(pads) and tuple(axis.kernel for axis in window) == sizes:
            return ctx.emit("GlobalAveragePool", data)
        if (padding := _own_padding(window, sizes)) is not None:
            attributes |= padding
            return ctx.emit("AveragePool", data, count_include_pad=int(counts_pads), **attributes)

        def mean_of(value: Value) -> Value:
            larger = padded(ctx, value, window, sizes)
            return ctx.emit("AveragePool", larger, count_include_pad=1, **attributes)

        if counts_pads:
            return mean_of(data)
        plane = ctx.emit("Concat", ctx.ints([1, 1]), ctx.emit("Shape", data, start=2), axis=0)
        share_of_data = mean_of(ctx.emit("Expand", ctx.like(1, data), plane))
        return ctx.emit("Div", mean_of(data), share_of_data)


@DIALECT.op("AvgPool", opset=14)
class AvgPool14(AvgPool):
    """The mean of each window (AvgPool-14)."""

    rounding_type = _TORCH_ROUNDING


@DIALECT.op("AvgPool", opset=16)
class AvgPool16(AvgPool14):
    """The mean of each window, which may be dilated (AvgPool-16)."""

    dilations = _DILATIONS


def indices_are_read(ctx: LowerContext) -> bool:
    return any(ctx.source.network.targets_of(port) for port in ctx.layer.outputs[1:])


def numbered(ctx: LowerContext, shape: Value) -> Value:
    """A tensor of this shape that holds 0, 1, 2 and so on."""
    count = ctx.emit("ReduceProd", shape, keepdims=0)
    return ctx.emit("Reshape", ctx.emit("Range", ctx.ints(0), count, ctx.ints(1)), shape)


def _own_padding(window: Sequence[WindowAxis], sizes: Shape) -> dict[str, Any] | None:
    """ONNX Runtime's pooling takes only pads below the kernel's size, even if that is dilated."""
    pads = fixed_pads(window, sizes) or ()
    if any(pad >= axis.kernel for pad, axis in zip(pads, [*window, *window], strict=False)):
        return None
    return onnx_padding(window, sizes)


def _rounded_after_padding(axis: WindowAxis, size: Dim) -> WindowAxis:
    """OpenVINO rounds up even after "same" padding, which adds a window if windows leave gaps."""
    pads = axis.explicit_pads(size)
    if axis.is_same and axis.ceil and axis.span < axis.stride and pads:
        return replace(axis, pads=pads, auto_pad="explicit")
    return axis


def _floored(ctx: LowerContext, axis: WindowAxis, size: Dim) -> WindowAxis:
    """The same windows without rounding up, less the last ones that touch no data."""
    if axis.is_same:
        if axis.ceil and not axis.trim and axis.span < axis.stride:
            ctx.refuse("rounding up after this automatic padding needs an input of a fixed size")
        return axis
    begin, end = axis.pads
    if not isinstance(size, int):
        if axis.ceil:
            hanging = end + axis.stride - 1
            end = min(hanging, max(end, axis.span - 1)) if axis.trim else hanging
    elif isinstance(count := axis.count(size), int) and (axis.ceil or end >= axis.span):
        touching = min(count, -(-(size + begin) // axis.stride))
        needed = (touching - 1) * axis.stride + axis.span - size - begin
        end = max(needed, end if end < axis.span and touching == count else 0)
    if begin >= axis.span:
        ctx.refuse("its first window lies wholly in the padding; use less padding")
    if end >= axis.span:
        ctx.refuse("its last window may lie wholly in the padding; give the input a fixed size")
    return replace(axis, pads=(begin, end), auto_pad="explicit", ceil=False, trim=False)
