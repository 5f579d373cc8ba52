"""The matrix product."""

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import numeric_element
from studio.graph import ElementType, Role, Shape, TensorType, Values
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.shape_rules import matrix_product
from studio.ops.values import BOOL, INT


@DIALECT.op("MatMul")
class MatMul(Op):
    """The matrix product over the last two axes, and so the dense layer (MatMul-1)."""

    category = Category.LAYER

    a = Input()
    b = Input(role=Role.WEIGHTS)
    output = Output()
    transpose_a = Attribute(BOOL, default=False, doc="Swaps the last two axes of a first.")
    transpose_b = Attribute(BOOL, default=False, doc="Swaps the last two axes of b first.")
    output_features = Attribute(INT, initial=10, minimum=1, setting=True)

    def infer(self, ctx: InferContext) -> Inferred:
        element = numeric_element(ctx, self.a, self.b)
        if ctx.type(self.a).shape is None or ctx.type(self.b).shape is None:
            return TensorType(element)
        with ctx.blaming(self.b):
            shape = matrix_product(self._shape(ctx, self.a), self._shape(ctx, self.b))
        return TensorType(element, shape)

    def _is_transposed(self, ctx: LayerContext, port: Input) -> bool:
        flag = self.transpose_a if port is self.a else self.transpose_b
        return ctx.attr(flag) and len(ctx.shape(port)) > 1

    def _shape(self, ctx: LayerContext, port: Input) -> Shape:
        shape = ctx.shape(port, min_rank=1)
        return (*shape[:-2], shape[-1], shape[-2]) if self._is_transposed(ctx, port) else shape

    def lower(self, ctx: LowerContext) -> Value:
        element = ctx.output_type().element
        ranks = [len(ctx.type(port).shape or ()) for port in self.inputs]
        if ranks == [2, 2] and element and element.is_float:
            return ctx.emit(
                "Gemm",
                ctx.value(self.a),
                ctx.value(self.b),
                transA=int(ctx.attr(self.transpose_a)) or None,
                transB=int(ctx.attr(self.transpose_b)) or None,
            )
        operands = [ctx.value(port) for port in self.inputs]
        for port, rank in zip(self.inputs, ranks, strict=True):
            if self._is_transposed(ctx, port):
                order = [*range(rank - 2), rank - 1, rank - 2]
                operands[port.slot] = folding.transpose(ctx, operands[port.slot], order)
        if 1 not in ranks or max(ranks) == 1:
            return ctx.emit("MatMul", *operands)
        # ONNX Runtime fuses a Transpose into a product with a vector, and then ignores it.
        vector = ranks.index(1)
        operands[vector] = folding.unsqueeze(ctx, operands[vector], [vector])
        return ctx.emit("Squeeze", ctx.emit("MatMul", *operands), ctx.ints([vector - 2]))

    def adapt(self, ctx: InferContext) -> Values:
        return self.settings_from_weights(ctx)

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        inputs, outputs = self._shape(ctx, self.a)[-1], ctx.attr(self.output_features)
        if not isinstance(inputs, int):
            return None
        shape = (outputs, inputs) if ctx.attr(self.transpose_b) else (inputs, outputs)
        element = ctx.type(self.a).element or ElementType.FLOAT32
        return {self.b: WeightPlan(shape, fan_in=inputs, element=element)}

    def settings_from_weights(self, ctx: InferContext) -> Values:
        shape = self._shape(ctx, self.b) if ctx.connected(self.b) else ()
        known = len(shape) > 1 and isinstance(shape[-1], int)
        return {"output_features": shape[-1]} if known else {}
