"""Rules that the detection and decoding ops share."""

from studio.graph import Dim, ElementType
from studio.graph.shapes import dims_conflict, merge_dims
from studio.ops import Attribute, Input, Invalid, LayerContext
from studio.ops.values import ELEMENT


def agreed(ctx: LayerContext, port: Input, what: str, actual: Dim, needed: Dim) -> Dim:
    """A size of this input that the op or another input dictates."""
    if dims_conflict(actual, needed):
        raise Invalid(
            "shape-mismatch",
            f"{ctx.label(port)} has {actual} {what}, but needs {needed}.",
            f"Connect a tensor with {needed} {what}.",
            port,
        )
    return merge_dims(needed, actual)


def index_type(default: ElementType) -> Attribute[ElementType]:
    return Attribute(ELEMENT, default=default, choices=(ElementType.INT32, ElementType.INT64))
