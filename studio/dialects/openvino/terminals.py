"""Inputs, outputs and constants."""

from studio.dialects.openvino.dialect import DIALECT
from studio.ops.terminals import ConstOp, InputOp, OutputOp

DIALECT.op("Parameter")(InputOp)
DIALECT.op("Result")(OutputOp)
DIALECT.op("Const", aliases=["Constant"])(ConstOp)
