"""Statistics of the training data, and the ops that apply them (PreComputeNodes.h)."""

import math

from studio.dialects.cntk1.dialect import DIALECT, Node
from studio.dialects.cntk1.translated import NOT_LOADED, Draft, Translated, fixed_shape
from studio.dialects.cntk2.primitive import sample
from studio.graph import ElementType, Layer, Role, Severity, Tensor
from studio.ops import (
    Attribute,
    Category,
    Fact,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.values import BOOL, TENSOR

_NEVER_COMPUTED = "this statistic was never computed"
_COMPUTE_IT = "Give it a value and set computed, or replace it by a LearnableParameter."


class Statistic(Node):
    category = Category.NORMALISATION

    input = Input(doc="What it was measured on. A run does not need this.")
    output = Output()
    computed = Attribute(BOOL, default=False, doc="Whether `value` holds the statistic.")
    value = Attribute(TENSOR)

    def stores_result(self, layer: Layer) -> bool:
        return bool(layer.attributes.get(self.computed.key)) and self.value.key in layer.attributes

    def infer(self, ctx: InferContext) -> Inferred:
        if self.stores_result(ctx.layer):
            return Fact.of(self._stored(ctx))
        problem = Invalid(
            "not-computed", f"{_NEVER_COMPUTED.capitalize()}.", _COMPUTE_IT, self.computed
        )
        ctx.report(problem, Severity.WARNING)
        return sample(ctx, self.input).with_axes()

    def lower(self, ctx: LowerContext) -> Value:
        if not self.stores_result(ctx.layer):
            ctx.refuse(f"{_NEVER_COMPUTED}. {_COMPUTE_IT}")
        return ctx.emit("Constant", value=self._stored(ctx))

    def summary(self, layer: Layer) -> str:
        return "" if self.stores_result(layer) else "not computed"

    def _stored(self, ctx: LayerContext) -> Tensor:
        """Files hold it flat."""
        tensor = ctx.attr(self.value)
        if ctx.type(self.input).shape is None:
            return tensor
        shape = fixed_shape(ctx, self.input)
        if tensor.count != math.prod(shape):
            message = f"It holds {tensor.count} values, but a sample has {math.prod(shape)}."
            hint = "Connect the data that it was measured on, or replace the value."
            raise Invalid("weight-size", message, hint, self.input)
        return tensor.reshaped(shape)


@DIALECT.op("Mean")
class Mean(Statistic):
    """The mean of each element over the training data, as stored in the model."""


@DIALECT.op("InvStdDev")
class InvStdDev(Statistic):
    """1 / the standard deviation of each element over the training data, as stored in the model."""


class Standardisation(Translated):
    category = Category.NORMALISATION

    input = Input()
    mean = Input(role=Role.WEIGHTS)
    inverse_deviation = Input(role=Role.WEIGHTS)
    output = Output()

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan]:
        shape = fixed_shape(ctx, self.input)
        element = ctx.type(self.input).element or ElementType.FLOAT32
        return {
            self.mean: WeightPlan(shape, fill=0, element=element),
            self.inverse_deviation: WeightPlan(shape, fill=1, element=element),
        }

    def statistic(self, ctx: Draft, port: Input) -> Value:
        """Old models keep a column for data of 1×1 pixels, which CNTK takes for its channels."""
        own = sample(ctx, port).shape
        if len(own) == 2 and own[0] == 1 and sample(ctx, self.input).shape == (own[1], 1, 1):
            return ctx.reshaped(ctx.value(port), *fixed_shape(ctx, self.input))
        return ctx.value(port)


@DIALECT.op("PerDimMeanVarNormalization", aliases=["PerDimMeanVarNormalizationNode"])
class PerDimMeanVarNormalization(Standardisation):
    """(input - mean) × inverse_deviation."""

    def translate(self, ctx: Draft) -> Value:
        centred = ctx.emit("Minus", ctx.value(self.input), self.statistic(ctx, self.mean))
        return ctx.emit("ElementTimes", centred, self.statistic(ctx, self.inverse_deviation))


@DIALECT.op("PerDimMeanVarDeNormalization", aliases=["PerDimMeanVarDeNormalizationNode"])
class PerDimMeanVarDeNormalization(Standardisation):
    """input / inverse_deviation + mean: undoes PerDimMeanVarNormalization."""

    unverified = NOT_LOADED

    def translate(self, ctx: Draft) -> Value:
        deviation = ctx.emit("Reciprocal", self.statistic(ctx, self.inverse_deviation))
        spread = ctx.emit("ElementTimes", ctx.value(self.input), deviation)
        return ctx.emit("Plus", spread, self.statistic(ctx, self.mean))
