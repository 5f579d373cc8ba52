"""Convolutions."""

import math
from collections.abc import Sequence
from typing import TypeVar

from studio.dialects import folding
from studio.dialects.openvino.channel_blocks import widen_separable
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import numeric_element
from studio.dialects.openvino.windows import (
    WindowAxis,
    Windowed,
    describe_window,
    onnx_padding,
    onnx_window,
    padded,
    per_axis,
)
from studio.graph import (
    UNKNOWN,
    ElementType,
    Layer,
    Role,
    Shape,
    TensorType,
    Values,
    format_shape,
    is_static,
)
from studio.graph.shapes import dims_conflict, merge_dims
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Value,
    WeightPlan,
)
from studio.ops.shape_rules import require_filled
from studio.ops.values import INT, INTS

D = TypeVar("D")


@DIALECT.op("Convolution")
class Convolution(Windowed):
    """Slides filters [outputs, inputs, kernel…] over the data (Convolution-1)."""

    category = Category.LAYER
    group_axes = 0  # how many axes the filters have before [outputs, inputs, kernel…]
    inputs_first = False  # the filters are [inputs, outputs, kernel…] instead

    filters = Input(role=Role.WEIGHTS)
    dilations = Attribute(INTS, initial=(1, 1), minimum=1, doc="The spacing of a filter's taps.")
    output_channels = Attribute(INT, initial=16, minimum=1, setting=True)
    kernel = Attribute(INTS, initial=(3, 3), minimum=1, setting=True, doc="The filters' size.")

    def infer(self, ctx: InferContext) -> Inferred:
        element = self.element(ctx)
        if ctx.type(self.data).shape is None and ctx.type(self.filters).shape is None:
            strides = ctx.optional(self.strides)
            return TensorType(element, (UNKNOWN,) * (len(strides) + 2) if strides else None)
        data, (groups, outputs, inputs, *kernel) = self.shapes(ctx)
        uneven = isinstance(data[1], int) and isinstance(inputs, int) and data[1] % max(inputs, 1)
        if dims_conflict(data[1], expected := groups * inputs) or uneven:
            raise Invalid(
                "channel-mismatch",
                f"The filters expect {expected} input channels, "
                f"but the data {format_shape(data)} has {data[1]}.",
                f"Connect data with {expected} channels, or resize the filters to take {data[1]}.",
                self.filters,
            )
        with ctx.blaming(self.data):
            require_filled(data, "items in its batch", "channels")
        with ctx.blaming(self.filters):
            require_filled((groups * outputs, inputs, *kernel), "output channels", "input channels")
        if 0 in kernel:
            message = f"The filters have the empty size {format_shape(tuple(kernel))}."
            raise Invalid("bad-kernel", message, "Give them a size of at least 1.", self.filters)
        sizes = self.sizes(ctx, data[2:], tuple(kernel))
        if not dims_conflict(groups, fitting := data[1] // inputs):
            groups = merge_dims(groups, fitting)
        return TensorType(element, (data[0], groups * outputs, *sizes))

    def element(self, ctx: InferContext) -> ElementType | None:
        return numeric_element(ctx, self.data, self.filters)

    def sizes(self, ctx: InferContext, data: Shape, kernel: Shape) -> Shape:
        """Of the output's spatial axes."""
        window = self.window(ctx, (1,) * len(kernel))
        return tuple(map(WindowAxis.count_with, window, kernel, data))

    def shapes(self, ctx: LayerContext) -> tuple[Shape, Shape]:
        """Those of the data and of the filters, the latter as [groups, outputs, inputs, …]."""
        if ctx.type(self.data).shape is None:
            rank = len(ctx.shape(self.filters, 3 + self.group_axes, 5 + self.group_axes))
            rank -= self.group_axes
        else:
            rank = len(ctx.shape(self.data, 3, 5))
        filters = ctx.shape(self.filters, rank + self.group_axes, rank + self.group_axes)
        return ctx.shape(self.data, rank, rank), self.grouped(ctx, filters)

    def grouped(self, ctx: LayerContext, filters: Shape) -> Shape:
        groups, first, second, *kernel = (1,) * (1 - self.group_axes) + filters
        return (groups, *self._ordered(first, second), *kernel)

    def _ordered(self, outputs: D, inputs: D) -> tuple[D, D]:
        return (inputs, outputs) if self.inputs_first else (outputs, inputs)

    def stored(self, groups: int, outputs: int, inputs: int) -> tuple[int, ...]:
        """The axes that the filters have before the kernel."""
        return (groups,) * self.group_axes + self._ordered(outputs, inputs)

    def window(self, ctx: LayerContext, kernel: Sequence[int]) -> list[WindowAxis]:
        return self.axes(ctx, kernel, per_axis(ctx, self.dilations, len(kernel), 1))

    def onnx_filters(self, ctx: LowerContext) -> tuple[Value, int, list[WindowAxis]]:
        """The filters without an axis for groups, the number of groups, and the window."""
        if not is_static(shape := self.shapes(ctx)[1]):
            ctx.refuse("the shape of its filters is not known")
        groups, outputs, inputs, *kernel = shape
        first, second = self._ordered(outputs, inputs)
        filters = folding.reshape(ctx, ctx.value(self.filters), [groups * first, second, *kernel])
        return filters, groups, self.window(ctx, kernel)

    def lower(self, ctx: LowerContext) -> Value:
        filters, groups, window = self.onnx_filters(ctx)
        data, sizes = ctx.value(self.data), self.shapes(ctx)[0][2:]
        if groups == 1 and (widened := widen_separable(ctx, self.data, filters)):
            data, filters = widened
        if (padding := onnx_padding(window, sizes)) is None:
            data, padding = padded(ctx, data, window, sizes), {}
        return ctx.emit("Conv", data, filters, group=groups, **onnx_window(window), **padding)

    def adapt(self, ctx: InferContext) -> Values:
        return {**super().adapt(ctx), **self.settings_from_weights(ctx)}

    def planned_groups(self, ctx: InferContext) -> int:
        return 1

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        data, groups = ctx.shape(self.data, 3, 5), self.planned_groups(ctx)
        channels, outputs = data[1], ctx.attr(self.output_channels)
        if not isinstance(channels, int) or channels % groups or outputs % groups:
            return None
        kernel = ctx.attr(self.kernel)
        shape = self.stored(groups, outputs // groups, channels // groups) + kernel
        element = ctx.type(self.data).element or ElementType.FLOAT32
        fan_in = channels // groups * math.prod(kernel)
        return {self.filters: WeightPlan(shape, fan_in=fan_in, element=element)}

    def settings_from_weights(self, ctx: InferContext) -> Values:
        shape = ctx.type(self.filters).shape if ctx.connected(self.filters) else None
        if not is_static(shape) or 0 in shape or len(shape) < 3 + self.group_axes:
            return {}
        groups, outputs, _, *kernel = self.grouped(ctx, shape)
        found = {"output_channels": groups * outputs, "kernel": tuple(kernel), "groups": groups}
        return {key: value for key, value in found.items() if key in self.attributes}

    def summary(self, layer: Layer) -> str:
        return describe_window(layer, layer.attributes.get("kernel"))


@DIALECT.op("GroupConvolution")
class GroupConvolution(Convolution):
    """Convolves each group of channels on its own (GroupConvolution-1).

    The filters are [groups, outputs of a group, inputs of a group, kernel…].
    """

    group_axes = 1

    groups = Attribute(
        INT, initial=1, minimum=1, setting=True, doc="It must divide both numbers of channels."
    )

    def planned_groups(self, ctx: InferContext) -> int:
        return ctx.attr(self.groups)
