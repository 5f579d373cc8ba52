"""Reads known operands, and stores new values in a file's own precision."""

import numpy as np

from studio.graph import Array, ElementType, InputPort, Layer, Tensor
from studio.ops import Analysed

WOULD_ROUND = "its values would change when stored in the file's precision"
_SINGLE_ROUNDING = 1e-6


def operand(model: Analysed, layer: Layer, slot: int) -> Array | None:
    """The values at an input, if analysis knows them."""
    tensor = model.fact(InputPort(layer.id, slot)).constant
    return None if tensor is None else tensor.array()


def is_connected(model: Analysed, layer: Layer, slot: int) -> bool:
    return model.network.source_of(InputPort(layer.id, slot)) is not None


def standard_op(model: Analysed, layer: Layer) -> str:
    """The op's name in its usual spelling. Empty for a custom op, or a layer with an error."""
    op = model.op(layer)
    is_custom = op.id.dialect == "onnx" and op.id.domain not in ("", "ai.onnx")
    return "" if is_custom or not op.inferred or model.results[layer.id].blocked else op.id.name


def stored_as(values: Array, element: ElementType) -> Tensor | None:
    """None if that would round them more than single precision does."""
    with np.errstate(over="ignore"):
        tensor = Tensor.from_array(values, element)
    if element.is_float and element.bits < 32:
        kept, exact = tensor.array().astype(np.float64), values.astype(np.float64)
        if not np.allclose(kept, exact, _SINGLE_ROUNDING, 0, equal_nan=True):
            return None
    return tensor
