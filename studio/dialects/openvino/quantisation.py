"""Rounding to a few levels, as integer hardware would."""

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.broadcasting import Broadcasting
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.graph import Array, ElementType, Layer, Role, format_shape
from studio.graph.shapes import shapes_conflict
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LowerContext,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.values import INT


@DIALECT.op("FakeQuantize")
class FakeQuantize(Broadcasting):
    """Rounds to one of some even levels in the input range, and maps those to the output range
    (FakeQuantize-1). A tie goes to the even level."""

    category = Category.QUANTISATION

    data = Input()
    input_low = Input(role=Role.WEIGHTS)
    input_high = Input(role=Role.WEIGHTS)
    output_low = Input(role=Role.WEIGHTS)
    output_high = Input(role=Role.WEIGHTS)
    output = Output()
    levels = Attribute(INT, required=True, initial=256, minimum=2)

    def infer(self, ctx: InferContext) -> Inferred:
        float_element(ctx, *self.inputs)
        data = ctx.type(self.data)
        for port in self.inputs[1:]:
            if shapes_conflict(self.common_shape(ctx, self.data, port), data.shape):
                raise Invalid(
                    "broadcast-mismatch",
                    f"The limits {format_shape(ctx.type(port).shape)} are more than "
                    f"the data {format_shape(data.shape)} can take.",
                    "Give one limit, or one for each channel.",
                    port,
                )
        return data

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        element = ctx.type(self.data).element or ElementType.FLOAT32
        pairs = zip(self.inputs[1:], (-1.0, 1.0, -1.0, 1.0), strict=True)
        return {port: WeightPlan((), fill=fill, element=element) for port, fill in pairs}

    def lower(self, ctx: LowerContext) -> Value:
        operands = [self.aligned(ctx, self.data, port) for port in self.inputs]
        data, steps = operands[0], ctx.attr(self.levels) - 1
        limits = [array for value in operands[1:] if (array := folding.contents(value)) is not None]
        if len(limits) < 4:
            return _by_definition(ctx, steps, *operands)
        if (weights := folding.contents(data)) is not None:
            return ctx.like(_quantised(steps, weights, *limits), data)
        if (limits[0] < limits[1]).all():
            return _by_scales(ctx, steps, data, *limits)
        return _by_definition(ctx, steps, *operands)

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('levels', '?')} levels"


def _quantised(
    steps: int, data: Array, low: Array, high: Array, first: Array, last: Array
) -> Array:
    with np.errstate(all="ignore"):
        inner = np.rint((data - low) / (high - low) * steps) / steps * (last - first) + first
    inner = np.where(data > np.maximum(low, high), last, inner)
    return np.where(data <= np.minimum(low, high), first, inner)


def _by_scales(
    ctx: LowerContext, steps: int, data: Value, low: Array, high: Array, first: Array, last: Array
) -> Value:
    """In the order of OpenVINO's CPU device, which decides values that are close to a tie."""

    def line(value: Value, slope: Array, offset: Array) -> Value:
        value = ctx.emit("Mul", value, ctx.like(slope, data))
        return ctx.emit("Add", value, ctx.like(offset, data)) if offset.any() else value

    if low.size == high.size == 1:
        inside = ctx.emit("Clip", data, ctx.like(low.item(), data), ctx.like(high.item(), data))
    else:
        inside = ctx.emit("Min", ctx.emit("Max", data, ctx.like(low, data)), ctx.like(high, data))
    level = ctx.emit("Round", line(inside, steps / (high - low), -low * steps / (high - low)))
    return line(level, (last - first) / steps, first)


def _by_definition(
    ctx: LowerContext, steps: int, data: Value, low: Value, high: Value, first: Value, last: Value
) -> Value:
    """Also for an input range that is reversed, or empty as in binary networks."""
    count = ctx.like(steps, data)
    share = ctx.emit("Div", ctx.emit("Sub", data, low), folding.calculate(ctx, "Sub", high, low))
    rounded = ctx.emit("Div", ctx.emit("Round", ctx.emit("Mul", share, count)), count)
    inner = ctx.emit(
        "Add", ctx.emit("Mul", rounded, folding.calculate(ctx, "Sub", last, first)), first
    )
    inner = ctx.emit("Where", ctx.emit("Greater", data, ctx.emit("Max", low, high)), last, inner)
    is_below = ctx.emit("LessOrEqual", data, ctx.emit("Min", low, high))
    return ctx.emit("Where", is_below, first, inner)
