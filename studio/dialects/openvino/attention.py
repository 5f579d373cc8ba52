"""The attention of transformers."""

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.graph import ElementType, TensorType
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.shape_rules import broadcast, matrix_product
from studio.ops.values import BOOL


@DIALECT.op("ScaledDotProductAttention", opset=13)
class ScaledDotProductAttention(Op):
    """softmax(scale × query · keyᵀ + mask) · value (ScaledDotProductAttention-13)."""

    category = Category.RECURRENT

    query = Input()
    key = Input()
    value = Input()
    attention_mask = Input(optional=True, doc="Added to the scores, or true where they count.")
    scale = Input(optional=True, doc="By default 1 / sqrt(the features of the query).")
    sink = Input(optional=True, doc="One more score for each row, which selects no value.")
    output = Output()
    causal = Attribute(BOOL, default=False, doc="Hides later keys, in place of the mask.")

    def infer(self, ctx: InferContext) -> Inferred:
        mask = self.attention_mask
        has_truths = ctx.connected(mask) and ctx.type(mask).element is ElementType.BOOL
        element = float_element(ctx, *(p for p in self.inputs if p is not mask or not has_truths))
        if ctx.connected(self.scale):
            ctx.require_size(self.scale, 1, "a scale")
        if any(ctx.type(port).shape is None for port in self.inputs[:3]):
            return TensorType(element)
        query, key, value = (ctx.shape(port, min_rank=3) for port in self.inputs[:3])
        with ctx.blaming(self.key):
            scores = matrix_product(query, (*key[:-2], key[-1], key[-2]))
        for port in (self.sink,) if ctx.attr(self.causal) else (mask, self.sink):
            if ctx.connected(port) and (shape := ctx.type(port).shape) is not None:
                with ctx.blaming(port):
                    scores = broadcast(scores, shape)[:-2] + scores[-2:]
        with ctx.blaming(self.value):
            return TensorType(element, matrix_product(scores, value))

    def lower(self, ctx: LowerContext) -> Value:
        rank = len(ctx.shape(self.key))
        keys = folding.transpose(ctx, ctx.value(self.key), [*range(rank - 2), rank - 1, rank - 2])
        products = ctx.emit("MatMul", ctx.value(self.query), keys)
        scores = self._masked(ctx, ctx.emit("Mul", products, self._scale(ctx)))
        if sink := ctx.optional_value(self.sink):
            column = ctx.emit("Shape", folding.cut(ctx, scores, -1, 0, 1))
            scores = ctx.emit("Concat", scores, ctx.emit("Expand", sink, column), axis=-1)
        weights = ctx.emit("Softmax", scores, axis=-1)
        if sink:
            weights = folding.cut(ctx, weights, -1, 0, -1)
        return ctx.emit("MatMul", weights, ctx.value(self.value))

    def _scale(self, ctx: LowerContext) -> Value:
        if scale := ctx.optional_value(self.scale):
            return folding.reshape(ctx, scale, [])
        query, features = ctx.value(self.query), ctx.shape(self.query)[-1]
        if isinstance(features, int) and features:
            return ctx.like(features**-0.5, query)
        size = ctx.emit("CastLike", ctx.emit("Shape", query, start=-1), query)
        return ctx.emit("Reciprocal", ctx.emit("Sqrt", size))

    def _masked(self, ctx: LowerContext, scores: Value) -> Value:
        mask = ctx.optional_value(self.attention_mask)
        if ctx.attr(self.causal):
            everywhere = ctx.emit(
                "Expand", ctx.like(-np.inf, scores), ctx.emit("Shape", scores, start=-2)
            )
            return ctx.emit("Add", scores, ctx.emit("Trilu", everywhere, ctx.ints(1), upper=1))
        if mask is None:
            return scores
        if mask.type.element is not ElementType.BOOL:
            return ctx.emit("Add", scores, mask)
        return ctx.emit("Where", mask, scores, ctx.like(-np.inf, scores))
