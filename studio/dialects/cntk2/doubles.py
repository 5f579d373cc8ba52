"""Functions for which ONNX Runtime has no float64 kernel, out of ops for which it has one."""

from collections.abc import Callable

from studio.dialects import folding
from studio.graph import ElementType
from studio.ops import LowerContext, Value

_HUGE = 1e150  # its square is still finite


def emit_function(ctx: LowerContext, op: str, *operands: Value) -> Value:
    """An element-wise ONNX op, or its equivalent."""
    if op in _FORMULAS and operands[0].type.element is ElementType.FLOAT64:
        return _FORMULAS[op](ctx, operands[0])
    return ctx.emit(op, *operands)


def _elu(ctx: LowerContext, x: Value) -> Value:
    below = ctx.emit("Sub", ctx.emit("Exp", x), ctx.like(1, x))
    return ctx.emit("Where", ctx.emit("Less", x, ctx.like(0, x)), below, x)


def _tan(ctx: LowerContext, x: Value) -> Value:
    return ctx.emit("Div", ctx.emit("Sin", x), ctx.emit("Cos", x))


def _cosh(ctx: LowerContext, x: Value) -> Value:
    rising = ctx.emit("Exp", x)
    return ctx.emit(
        "Mul", ctx.emit("Add", rising, ctx.emit("Reciprocal", rising)), ctx.like(0.5, x)
    )


def _sinh(ctx: LowerContext, x: Value) -> Value:
    return ctx.emit("Mul", ctx.emit("Tanh", x), _cosh(ctx, x))


def _around_one(ctx: LowerContext, x: Value) -> tuple[Value, Value]:
    return ctx.emit("Sub", ctx.like(1, x), x), ctx.emit("Add", ctx.like(1, x), x)


def _angle(ctx: LowerContext, rise: Value, run: Value) -> Value:
    """atan(rise / run) in float32, corrected by the tangent of its error, which cubes that."""
    slope = folding.cast(ctx, ctx.emit("Div", rise, run), ElementType.FLOAT32)
    rough = folding.cast(ctx, ctx.emit("Atan", slope), ElementType.FLOAT64)
    sine, cosine = ctx.emit("Sin", rough), ctx.emit("Cos", rough)
    across = ctx.emit("Sub", ctx.emit("Mul", rise, cosine), ctx.emit("Mul", run, sine))
    along = ctx.emit("Add", ctx.emit("Mul", run, cosine), ctx.emit("Mul", rise, sine))
    return ctx.emit("Add", rough, ctx.emit("Div", across, along))


def _atan(ctx: LowerContext, x: Value) -> Value:
    finite = ctx.emit("Clip", x, ctx.like(-_HUGE, x), ctx.like(_HUGE, x))
    return _angle(ctx, finite, ctx.like(1, x))


def _asin(ctx: LowerContext, x: Value) -> Value:
    return _angle(ctx, x, ctx.emit("Sqrt", ctx.emit("Mul", *_around_one(ctx, x))))


def _acos(ctx: LowerContext, x: Value) -> Value:
    half = _angle(ctx, *(ctx.emit("Sqrt", side) for side in _around_one(ctx, x)))
    return ctx.emit("Add", half, half)


def _asinh(ctx: LowerContext, x: Value) -> Value:
    size, one = ctx.emit("Abs", x), ctx.like(1, x)
    capped = ctx.emit("Min", size, ctx.like(_HUGE, x))
    root = ctx.emit("Sqrt", ctx.emit("Add", ctx.emit("Mul", capped, capped), one))
    log = ctx.emit("Log", ctx.emit("Add", size, ctx.emit("Max", root, size)))
    return ctx.emit("Mul", ctx.emit("Sign", x), log)


def _atanh(ctx: LowerContext, x: Value) -> Value:
    less, more = _around_one(ctx, x)
    return ctx.emit("Mul", ctx.emit("Log", ctx.emit("Div", more, less)), ctx.like(0.5, x))


_FORMULAS: dict[str, Callable[[LowerContext, Value], Value]] = {
    "Elu": _elu,
    "Tan": _tan,
    "Sinh": _sinh,
    "Cosh": _cosh,
    "Asin": _asin,
    "Acos": _acos,
    "Atan": _atan,
    "Asinh": _asinh,
    "Atanh": _atanh,
}
