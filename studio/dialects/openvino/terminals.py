"""Inputs, outputs and constants."""

from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.precision import widened
from studio.ops import LowerContext, Value
from studio.ops.terminals import ConstOp, InputOp, OutputOp


@DIALECT.op("Const", aliases=["Constant"])
class Const(ConstOp):
    """Weights, or any other fixed tensor."""

    def lower(self, ctx: LowerContext) -> Value:
        return widened(ctx, ctx.attr(self.value))


DIALECT.op("Parameter")(InputOp)
DIALECT.op("Result")(OutputOp)
