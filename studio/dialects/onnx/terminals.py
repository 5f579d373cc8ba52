"""The parts of an ONNX graph that are not nodes: inputs, outputs, initializers and captures."""

from studio.graph import Layer, Tensor, TensorType
from studio.ops import Attribute, Category, InferContext, Inferred, Kind, Op, Output
from studio.ops.terminals import CaptureOp, ConstOp, InputOp, OutputOp
from studio.ops.values import INTS, TENSOR


class SparseConst(Op):
    """A fixed tensor that is stored as its non-zero values and their positions."""

    kind = Kind.CONSTANT
    category = Category.CONSTANT
    listed = False

    output = Output()
    values = Attribute(TENSOR, required=True, initial=Tensor.from_array([1.0]))
    indices = Attribute(TENSOR, required=True, initial=Tensor.from_array([0]))
    dims = Attribute(INTS, required=True, initial=(1,), minimum=0)

    def infer(self, ctx: InferContext) -> Inferred:
        return TensorType(ctx.attr(self.values).element, ctx.attr(self.dims))

    def summary(self, layer: Layer) -> str:
        return "sparse"


# Const precedes SparseConst, since the first op of a kind is the dialect's terminal for it.
TERMINALS: dict[str, type[Op]] = {
    "Input": InputOp,
    "Output": OutputOp,
    "Const": ConstOp,
    "Capture": CaptureOp,
    "SparseConst": SparseConst,
}
