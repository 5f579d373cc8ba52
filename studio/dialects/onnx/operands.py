"""Reading and checking a layer's operands, whichever version of its op it has."""

from typing import Any

from studio.graph import Dim, Shape, format_shape
from studio.graph.shapes import as_size, dims_conflict, shapes_conflict
from studio.ops import InferContext, Invalid, Undetermined

REFIT = "Undo the change that caused this, or re-initialise the layer's weights."


def option(ctx: InferContext, key: str) -> Any:
    """An attribute or its default; None if it has neither, or this version of the op lacks it."""
    spec = ctx.op.attributes.get(key)
    return ctx.optional(spec) if spec else None


def shape_if_known(ctx: InferContext, slot: int) -> Shape | None:
    return ctx.type(slot).shape if ctx.connected(slot) else None


def integers(ctx: InferContext, slot: int, key: str = "") -> tuple[Dim, ...] | None:
    """A list that is an input, or in old opsets the attribute `key`; None if it is not given."""
    if key in ctx.op.attributes:
        listed: tuple[Dim, ...] | None = option(ctx, key)
        return listed
    if not ctx.connected(slot):
        return None
    if (values := ctx.dims(slot)) is None:
        raise Undetermined
    return values


def place_of(ctx: InferContext, slot: int, key: str) -> int | str:
    """Where `integers` finds its list."""
    return key if key in ctx.op.attributes else slot


def sizes(ctx: InferContext, slot: int, key: str = "", minimum: int = 0) -> Shape:
    """An input that lists sizes. A negated symbol is no size, so it counts as unknown."""
    if (values := integers(ctx, slot, key)) is None:
        raise Undetermined
    if any(isinstance(value, int) and value < minimum for value in values):
        message = f"[{', '.join(map(str, values))}] is no list of sizes."
        hint = f"Use numbers of at least {minimum}."
        raise Invalid("bad-shape", message, hint, place_of(ctx, slot, key))
    # Where -1 has a meaning, the rule must see which values may be that.
    return values if minimum < 0 else tuple(map(as_size, values))


def require_shape(
    ctx: InferContext, slot: int, needed: Shape, reason: str, hint: str = REFIT
) -> None:
    """An input that is not connected passes."""
    if shapes_conflict(actual := shape_if_known(ctx, slot), needed):
        raise Invalid(
            "weight-shape" if hint == REFIT else "wrong-shape",
            f"{ctx.label(slot)} is {format_shape(actual)}, but must be {format_shape(needed)} "
            f"for {reason}.",
            hint,
            slot,
        )


def stretches_to(shape: Shape, target: Shape) -> bool:
    """Whether `shape` broadcasts to `target` and leaves that as it is."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and not any(
        dims_conflict(a, 1) and dims_conflict(a, b) for a, b in pairs
    )


def require_broadcast(ctx: InferContext, slot: int, target: Shape) -> None:
    actual = shape_if_known(ctx, slot)
    if actual is not None and not stretches_to(actual, target):
        raise Invalid(
            "broadcast-mismatch",
            f"{ctx.label(slot)} is {format_shape(actual)}, which does not broadcast to "
            f"{format_shape(target)}.",
            f"Counted from the last axis, its sizes must be equal to those, or 1. {REFIT}",
            slot,
        )
