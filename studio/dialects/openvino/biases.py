"""IR adds biases in a layer of their own; ONNX's Conv and Gemm take them as an input."""

from studio.dialects import folding
from studio.ops import Input, LowerContext, Value


def fuse_bias(ctx: LowerContext, data: Input, bias: Input) -> Value | None:
    """For an Add: the Conv or Gemm that gave `data` again, now with the bias, if it can take it."""
    product, addend = ctx.value(data), ctx.value(bias)
    tensor, shape = addend.fact.constant, product.type.shape
    if tensor is None or shape is None or not ctx.is_only_reader(data):
        return None
    layer, operands = product.emitter.producer(product)
    if layer.op.name not in ("Conv", "Gemm") or len(operands) != 2:
        return None
    padded = (1,) * (len(shape) - len(tensor.shape)) + tensor.shape
    if padded != (1, shape[1], *(1,) * (len(shape) - 2)):
        return None
    return ctx.emit(
        layer.op.name, *operands, folding.reshape(ctx, addend, [-1]), **layer.attributes
    )
