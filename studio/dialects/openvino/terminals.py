"""Inputs, outputs and constants."""

from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.precision import computed, widened
from studio.ops import LowerContext, Value
from studio.ops.terminals import ConstOp, InputOp, OutputOp


@DIALECT.op("Parameter")
class Parameter(InputOp):
    """Data that is supplied for each run. The layer's name is the input's name."""

    def lower_input(self, ctx: LowerContext) -> Value:
        declared = ctx.output_type()
        return ctx.emitter.input(ctx.layer.name, declared.with_element(computed(declared.element)))


@DIALECT.op("Const", aliases=["Constant"])
class Const(ConstOp):
    """Weights, or any other fixed tensor."""

    def lower(self, ctx: LowerContext) -> Value:
        return widened(ctx, ctx.attr(self.value))


DIALECT.op("Result")(OutputOp)
