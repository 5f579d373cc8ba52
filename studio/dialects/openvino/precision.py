"""Networks of half precision are computed in float32."""

from studio.graph import ElementType, Tensor
from studio.ops import LowerContext, Value

_HALVES = (ElementType.FLOAT16, ElementType.BFLOAT16)


def computed(element: ElementType | None) -> ElementType | None:
    """The element type that values of this one have once they are lowered."""
    return ElementType.FLOAT32 if element in _HALVES else element


def widened(ctx: LowerContext, tensor: Tensor) -> Value:
    """Only halves are read here. Quantised weights stay packed, and in their file."""
    if tensor.element in _HALVES:
        return ctx.constant(tensor.array(), ElementType.FLOAT32)
    return ctx.constant(tensor)
