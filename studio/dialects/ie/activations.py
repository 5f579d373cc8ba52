"""Functions of one value at a time (the legacy IR layer catalogue)."""

from collections.abc import Mapping

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import floats, operand, per_channel, plan
from studio.graph import Layer, Role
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
from studio.ops.shape_rules import normalise_axis
from studio.ops.values import BOOL, FLOAT, INT, STRING


class ShapeKeeping(Op):
    category = Category.ACTIVATION

    data = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return floats(ctx.type(self.data).shape)

    def check_channels(self, ctx: InferContext, port: Input) -> None:
        """These weights hold one value, or one for each channel."""
        if ctx.connected(port) and set(ctx.type(port).shape or ()) - {1}:
            channels = ctx.shape(self.data, min_rank=2)[1]
            ctx.require_size(port, channels, f"data with {channels} channels")


class Named(ShapeKeeping):
    """A function that Activation knows by name, and that is also a layer type."""

    def function(self, ctx: LowerContext) -> str:
        return self.id.name.lower()

    def lower(self, ctx: LowerContext) -> Value:
        data, function = operand(ctx, self.data), self.function(ctx)
        if function == "elu":
            return ctx.emit("Elu", data, alpha=ctx.layer.attributes.get("alpha", 1.0))
        if function == "relu6":
            return ctx.emit("Clamp", data, min=0.0, max=ctx.layer.attributes.get("n", 6.0))
        return ctx.emit(function.capitalize(), data)


@DIALECT.op("Sigmoid", aliases=["Logistic"])
class Sigmoid(Named):
    """1 / (1 + exp(−x))."""


@DIALECT.op("TanH")
class TanH(Named):
    """The hyperbolic tangent."""


@DIALECT.op("Exp")
class Exp(Named):
    """The exponential function."""


@DIALECT.op("elu")
class Elu(Named):
    """x where that is positive, else alpha · (exp(x) − 1)."""

    alpha = Attribute(FLOAT, default=1.0, initial=1.0, doc="For elu: how far below 0 it ends.")


@DIALECT.op("ReLU6")
class ReLU6(Named):
    """x, limited to the range from 0 to n."""

    n = Attribute(FLOAT, default=6.0, minimum=0, doc="For relu6: the largest result.")


@DIALECT.op("Activation")
class Activation(Elu, ReLU6):
    """The function that `type` names."""

    alpha = Attribute(FLOAT, default=1.0, doc=Elu.alpha.doc)
    type = Attribute(
        STRING,
        required=True,
        initial="sigmoid",
        choices=("sigmoid", "tanh", "elu", "relu6", "exp"),
    )

    def function(self, ctx: LowerContext) -> str:
        return ctx.attr(self.type)

    def summary(self, layer: Layer) -> str:
        return str(layer.attributes.get("type", ""))


@DIALECT.op("ReLU")
class ReLU(ShapeKeeping):
    """x where that is positive, else negative_slope · x."""

    negative_slope = Attribute(FLOAT, default=0.0)

    def lower(self, ctx: LowerContext) -> Value:
        data = operand(ctx, self.data)
        if slope := ctx.attr(self.negative_slope):
            return ctx.emit("PReLU", data, ctx.like([slope], data))
        return ctx.emit("ReLU", data)

    def summary(self, layer: Layer) -> str:
        slope = layer.attributes.get("negative_slope")
        return f"slope {brief(slope)}" if slope else ""


@DIALECT.op("PReLU")
class PReLU(ShapeKeeping):
    """x where that is positive, else x times its channel's weight."""

    weights = Input(role=Role.WEIGHTS)
    channel_shared = Attribute(BOOL, default=False, initial=False, doc="One slope for all.")

    def infer(self, ctx: InferContext) -> Inferred:
        shape = ctx.shape(self.data, min_rank=2)
        if ctx.attr(self.channel_shared):
            ctx.require_size(self.weights, 1, "a shared slope")
        self.check_channels(ctx, self.weights)
        return floats(shape)

    def plan_weights(self, ctx: InferContext) -> Mapping[Input, WeightPlan]:
        count = 1 if ctx.attr(self.channel_shared) else ctx.shape(self.data, min_rank=2)[1]
        return {self.weights: plan(ctx, (count,), fill=0.25)}

    def lower(self, ctx: LowerContext) -> Value:
        slopes = per_channel(ctx, self.weights, len(ctx.shape(self.data)))
        return ctx.emit("PReLU", operand(ctx, self.data), slopes)


@DIALECT.op("Clamp")
class Clamp(ShapeKeeping):
    """x, limited to the range from min to max."""

    min = Attribute(FLOAT, required=True, initial=0.0)
    max = Attribute(FLOAT, required=True, initial=6.0)

    def infer(self, ctx: InferContext) -> Inferred:
        if (low := ctx.attr(self.min)) > (high := ctx.attr(self.max)):
            raise Invalid("bad-range", f"min is {low}, above max, {high}.", "Swap them.", self.min)
        return super().infer(ctx)

    def lower(self, ctx: LowerContext) -> Value:
        data = operand(ctx, self.data)
        return ctx.emit("Clamp", data, min=ctx.attr(self.min), max=ctx.attr(self.max))

    def summary(self, layer: Layer) -> str:
        return " to ".join(brief(layer.attributes.get(key, "?")) for key in ("min", "max"))


@DIALECT.op("SoftMax")
class SoftMax(ShapeKeeping):
    """exp(x) over its sum along one axis."""

    axis = Attribute(INT, default=1, initial=1)

    def infer(self, ctx: InferContext) -> Inferred:
        if (shape := ctx.type(self.data).shape) is not None:
            with ctx.blaming(self.axis):
                normalise_axis(ctx.attr(self.axis), len(shape))
        return floats(shape)

    def lower(self, ctx: LowerContext) -> Value:
        axis = ctx.attr(self.axis) % len(ctx.shape(self.data))
        return ctx.emit("SoftMax", operand(ctx, self.data), axis=axis)

    def summary(self, layer: Layer) -> str:
        return f"axis {layer.attributes.get('axis', 1)}"


def brief(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
