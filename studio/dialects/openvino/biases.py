"""IR adds biases in a layer of their own; ONNX's layers take them as an input."""

import numpy as np

from studio.dialects import folding
from studio.graph import ElementType, Shape
from studio.ops import Input, LowerContext, Value

# PyTorch takes no epsilon of 0. This one and a variance of 1 − it add up to exactly 1.
_EPSILON = 2.0**-16


def fuse_bias(ctx: LowerContext, data: Input, bias: Input) -> Value | None:
    """For an Add: the layer that gave `data` again, now with the bias, if it can take it."""
    product, addend = ctx.value(data), ctx.value(bias)
    shape = product.type.shape
    if shape is None or not _is_per_channel(addend, shape) or not ctx.is_only_reader(data):
        return None
    layer, operands = product.emitter.producer(product)
    if len(operands) != 2:
        return None
    if layer.op.name in ("Conv", "Gemm"):
        return ctx.emit(
            layer.op.name, *operands, folding.reshape(ctx, addend, [-1]), **layer.attributes
        )
    if layer.op.name == "Mul" and len(shape) == 4 and product.type.element is ElementType.FLOAT32:
        for image, scale in (operands, operands[::-1]):
            if image and scale and image.type.shape == shape and _is_per_channel(scale, shape):
                return _scale_and_shift(ctx, image, scale, addend)
    return None


def _is_per_channel(value: Value, shape: Shape) -> bool:
    """Whether it is a constant with a number for each channel of data in this shape."""
    if (tensor := value.fact.constant) is None or len(shape) < 2:
        return False
    padded = (1,) * (len(shape) - len(tensor.shape)) + tensor.shape
    return padded == (1, shape[1], *(1,) * (len(shape) - 2))


def _scale_and_shift(ctx: LowerContext, image: Value, scale: Value, shift: Value) -> Value:
    """Unlike Mul and Add, this op runs in the blocked layout of the convolutions around it."""
    channels = (image.type.shape or ())[1]
    assert isinstance(channels, int)
    return ctx.emit(
        "BatchNormalization",
        image,
        folding.reshape(ctx, scale, [-1]),
        folding.reshape(ctx, shift, [-1]),
        ctx.like(np.zeros(channels), image),
        ctx.like(np.full(channels, 1 - _EPSILON), image),
        epsilon=_EPSILON,
    )
