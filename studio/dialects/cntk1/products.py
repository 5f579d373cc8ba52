"""Matrix products, old and new (LinearAlgebraNodes.h, DeprecatedNodes.h)."""

import math
from collections.abc import Sequence

from studio.dialects.cntk1.dialect import DIALECT
from studio.dialects.cntk1.renamed import Renamed, rename
from studio.dialects.cntk1.translated import NOT_LOADED, Draft, Translated, fixed_shape
from studio.dialects.cntk2.axes import dynamic_rank
from studio.dialects.cntk2.primitive import sample
from studio.graph import ElementType, Role, TensorType, Values, format_shape
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Input,
    Invalid,
    LayerContext,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.values import INT

_REFIT = "Connect data that fits, or re-initialise the layer's weights."

rename("TransposeTimes")


@DIALECT.op("Times")
class Times(Renamed):
    """A dense layer without bias: the last axes of each sample meet the first of the weights.

    With a scalar on either side it multiplies each element.
    """

    def translate(self, ctx: Draft) -> Value | Sequence[Value]:
        if any(_is_scalar(ctx.type(port)) for port in self.inputs):
            return ctx.emit("ElementTimes", *ctx.values)
        return super().translate(ctx)


def _is_scalar(type: TensorType) -> bool:
    return type.shape is not None and len(type.shape) == dynamic_rank(type)


@DIALECT.op("QuantizedTimes")
class QuantizedTimes(Renamed):
    """Times in 16-bit integers. It is kept, but cannot be run."""

    counterpart = "Times"
    listed = False
    runnable = False

    weights_shift = Attribute(INT, key="bitShiftA", default=1, minimum=0)
    input_shift = Attribute(INT, key="bitShiftB", default=1, minimum=0)

    def obstacle(self, ctx: LayerContext) -> str:
        return "v2 has no quantised product. Replace it by Times"


class OldProduct(Translated):
    category = Category.LAYER
    unverified = NOT_LOADED

    weights = Input(role=Role.WEIGHTS)
    input = Input()
    output = Output()

    def element(self, ctx: LayerContext) -> ElementType:
        return ctx.type(self.input).element or ElementType.FLOAT32


@DIALECT.op("LookupTable")
class LookupTable(OldProduct):
    """An embedding. A sample is one or more one-hot words end to end; so is the result."""

    output_features = Attribute(
        INT, initial=10, minimum=1, setting=True, doc="How many values it gives for each word."
    )
    words = Attribute(INT, initial=1, minimum=1, setting=True, doc="How many make up a sample.")

    def translate(self, ctx: Draft) -> Value:
        vocabulary, features = self._table(ctx)
        words = self._pieces(ctx, vocabulary, self.weights)
        table = ctx.reshaped(ctx.value(self.weights), vocabulary, features)
        rows = (words, vocabulary) if words > 1 else (vocabulary,)
        found = ctx.emit("Times", table, ctx.reshaped(ctx.value(self.input), *rows))
        return ctx.reshaped(found, words * features)

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        if (features := ctx.optional(self.output_features)) is None:
            return None
        vocabulary = self._pieces(ctx, ctx.optional(self.words) or 1, self.words)
        return {self.weights: WeightPlan((vocabulary, features), None, features, self.element(ctx))}

    def settings_from_weights(self, ctx: InferContext) -> Values:
        if not ctx.connected(self.weights):
            return {}
        vocabulary, features = self._table(ctx)
        words, rest = divmod(math.prod(fixed_shape(ctx, self.input)), max(vocabulary, 1))
        return {"output_features": features, "words": 1 if rest else words}

    def _table(self, ctx: LayerContext) -> tuple[int, int]:
        *columns, rows = fixed_shape(ctx, self.weights) or (1,)
        return math.prod(columns), rows

    def _pieces(self, ctx: LayerContext, divisor: int, culprit: Input | Attribute[int]) -> int:
        size = math.prod(fixed_shape(ctx, self.input))
        if not divisor or size % divisor:
            message = f"A sample has {size} values, which is no multiple of {divisor}."
            raise Invalid("matmul-mismatch", message, _REFIT, culprit)
        return size // divisor


@DIALECT.op("DiagTimes")
class DiagTimes(OldProduct):
    """Times a diagonal matrix, of which the weights are the diagonal."""

    def translate(self, ctx: Draft) -> Value:
        shape, diagonal = self._scaled(ctx), fixed_shape(ctx, self.weights)
        if math.prod(diagonal) != math.prod(shape):
            message = f"The diagonal is {format_shape(diagonal)}, the data {format_shape(shape)}."
            raise Invalid("weight-size", message, _REFIT, self.weights)
        factors = ctx.reshaped(ctx.value(self.weights), *shape)
        return ctx.emit("ElementTimes", factors, ctx.value(self.input))

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan]:
        shape = (math.prod(self._scaled(ctx)),)
        return {self.weights: WeightPlan(shape, fill=1, element=self.element(ctx))}

    def _scaled(self, ctx: LayerContext) -> tuple[int, ...]:
        """The axes that the diagonal runs over: a whole sample, or one column of a matrix."""
        shape = fixed_shape(ctx, self.input)
        return shape if sample(ctx, self.input).axes else shape[-1:]


@DIALECT.op("KhatriRaoProduct")
class KhatriRaoProduct(Translated):
    """The outer product of two samples, flat: `left` times each element of `right` in turn."""

    category = Category.MATH
    unverified = NOT_LOADED

    left = Input()
    right = Input()
    output = Output()

    def translate(self, ctx: Draft) -> Value:
        left, right = (math.prod(fixed_shape(ctx, port)) for port in self.inputs)
        row = ctx.reshaped(ctx.value(self.left), left)
        column = ctx.reshaped(ctx.value(self.right), right, 1)
        return ctx.reshaped(ctx.emit("ElementTimes", row, column), left * right)
