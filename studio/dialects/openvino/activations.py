"""Activations and other functions of one input that keep its shape."""

import math

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element, numeric_element
from studio.graph import ElementType, Layer, Role, Shape, format_shape
from studio.graph.shapes import dims_conflict, shapes_conflict
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LowerContext,
    Op,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.shape_rules import broadcast, normalise_axis
from studio.ops.values import FLOAT, INT


class Unary(Op):
    category = Category.ACTIVATION
    takes_integers = False

    data = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        (numeric_element if self.takes_integers else float_element)(ctx, *self.inputs)
        return ctx.type(self.data)

    def lower(self, ctx: LowerContext) -> Value:
        """For the ops that ONNX has under the same name, with the same attributes."""
        attributes = {key: ctx.attr(spec) for key, spec in self.attributes.items()}
        return ctx.emit(self.id.name.capitalize(), ctx.value(self.data), **attributes)


@DIALECT.op("ReLU")
class ReLU(Unary):
    """max(x, 0) (ReLU-1)."""

    takes_integers = True


@DIALECT.op("Sigmoid")
class Sigmoid(Unary):
    """1 / (1 + exp(−x)) (Sigmoid-1)."""


@DIALECT.op("Tanh")
class Tanh(Unary):
    """The hyperbolic tangent (Tanh-1)."""


@DIALECT.op("Exp")
class Exp(Unary):
    """e to the power of x (Exp-1)."""

    category = Category.MATH


@DIALECT.op("Sqrt")
class Sqrt(Unary):
    """The square root (Sqrt-1)."""

    category = Category.MATH


@DIALECT.op("Elu")
class Elu(Unary):
    """x where it is positive, else alpha × (exp(x) − 1) (Elu-1)."""

    alpha = Attribute(FLOAT, required=True, initial=1.0)


@DIALECT.op("SoftMax")
class SoftMax(Unary):
    """Turns scores into probabilities along one axis (SoftMax-1)."""

    axis = Attribute(INT, default=1, minimum=0)

    def infer(self, ctx: InferContext) -> Inferred:
        if (shape := ctx.type(self.data).shape) is not None:
            with ctx.blaming(self.axis):
                normalise_axis(ctx.attr(self.axis), len(shape))
        return super().infer(ctx)


@DIALECT.op("SoftMax", opset=8)
class SoftMax8(SoftMax):
    """Turns scores into probabilities along one axis, which may count from the end (SoftMax-8)."""

    axis = Attribute(INT, default=1)


@DIALECT.op("Clamp")
class Clamp(Unary):
    """Limits values to a range (Clamp-1)."""

    takes_integers = True

    low = Attribute(FLOAT, key="min", required=True, initial=0.0)
    high = Attribute(FLOAT, key="max", required=True, initial=6.0)

    def infer(self, ctx: InferContext) -> Inferred:
        low, high = ctx.attr(self.low), ctx.attr(self.high)
        if not low <= high:
            message = f"min is {low:g}, but max is only {high:g}."
            raise Invalid("bad-attribute", message, "Lower min or raise max.", self.low)
        return super().infer(ctx)

    def lower(self, ctx: LowerContext) -> Value:
        data = ctx.value(self.data)
        limits = [ctx.attr(self.low), ctx.attr(self.high)]
        if (element := data.type.element) and element.is_integer:
            held = np.iinfo(element.dtype)
            low, high = (min(max(limit, held.min), held.max) for limit in limits)
            limits = [math.ceil(low), math.floor(high)]
        with np.errstate(over="ignore"):
            return ctx.emit("Clip", data, *(ctx.like(limit, data) for limit in limits))

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('min', '?')} to {layer.attributes.get('max', '?')}"


@DIALECT.op("PReLU")
class PReLU(Unary):
    """x where it is positive, else slope × x (PReLU-1).

    A list of slopes as long as axis 1 lies along that axis; any other slope is broadcast.
    """

    slope = Input(role=Role.WEIGHTS)

    def infer(self, ctx: InferContext) -> Inferred:
        data, slope = ctx.type(self.data).shape, ctx.type(self.slope).shape
        if data is not None and slope is not None and not _is_per_channel(data, slope):
            with ctx.blaming(self.slope):
                if slope != (1,) and shapes_conflict(broadcast(data, slope), data):
                    raise Invalid(
                        "broadcast-mismatch",
                        f"The slopes {format_shape(slope)} are more than "
                        f"the data {format_shape(data)} can take.",
                        "Give one slope, or one for each channel.",
                    )
        return super().infer(ctx)

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        channels = (*ctx.shape(self.data), 1, 1)[1]
        element = ctx.type(self.data).element or ElementType.FLOAT32
        if not isinstance(channels, int):
            return None
        return {self.slope: WeightPlan((channels,), fill=0.25, element=element)}

    def lower(self, ctx: LowerContext) -> Value:
        data, slope = ctx.value(self.data), ctx.value(self.slope)
        tensor = slope.fact.constant
        if tensor is not None and tensor.count == 1 and tensor.element.bits <= 32:
            return ctx.emit("LeakyRelu", data, alpha=float(tensor.array().item()))
        shape = ctx.shape(self.data)
        if _is_per_channel(shape, ctx.shape(self.slope)):
            slope = folding.reshape(ctx, slope, [-1] + [1] * (len(shape) - 2))
        return ctx.emit("PRelu", data, slope)


def _is_per_channel(data: Shape, slope: Shape) -> bool:
    return len(data) > 1 and len(slope) == 1 and not dims_conflict(data[1], slope[0])
