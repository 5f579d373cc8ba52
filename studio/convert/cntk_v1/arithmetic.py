"""Functions that CNTK 2.7 loads only from v2, in terms of those that it loads from v1."""

import math

from studio.convert.cntk_v1.sketch import Rule, Sketch
from studio.ops import Value

_FLAT_BEYOND = 1e18  # where the square still fits float32
_ANGLE_STEPS = 4


def _elu(s: Sketch) -> Value:
    x = s.input()
    below = s.node("Minus", x, s.node("RectifiedLinear", x))  # so that Exp cannot overflow
    return s.node("If", s.node("Greater", x, 0), x, s.node("Minus", s.node("Exp", below), 1))


def _tan(s: Sketch) -> Value:
    x = s.input()
    return s.times(s.node("Sin", x), s.node("Reciprocal", s.node("Cosine", x)))


def _cosh(s: Sketch) -> Value:
    x = s.input()
    return s.times(s.node("Plus", s.node("Exp", x), s.node("Exp", s.node("Negate", x))), 0.5)


def _sinh(s: Sketch) -> Value:
    """A difference of exponentials would cancel near 0."""
    return s.times(s.node("Tanh", s.input()), _cosh(s))


def _asinh(s: Sketch) -> Value:
    """log(|x| + hypot(x, 1)), summed as logarithms so that the square cannot overflow."""
    x = s.input()
    size = s.node("Log", s.node("Abs", x))
    result = s.node("LogPlus", size, s.times(s.node("LogPlus", s.times(size, 2), 0), 0.5))
    return s.node("If", s.node("Less", x, 0), s.node("Negate", result), result)


def _atanh(s: Sketch) -> Value:
    x = s.input()
    above, below = (s.node("Log", s.node(op, 1, x)) for op in ("Plus", "Minus"))
    return s.times(s.node("Minus", above, below), 0.5)


def _angle(s: Sketch, sine: Value, cosine: Value) -> Value:
    """Each step adds the sine of what is missing, which cubes the error: from π/2 to 2e-17."""
    angle = sine
    for _ in range(_ANGLE_STEPS - 1):
        ahead = s.times(sine, s.node("Cosine", angle))
        behind = s.times(cosine, s.node("Sin", angle))
        angle = s.node("Plus", angle, s.node("Minus", ahead, behind))
    return angle


def _asin(s: Sketch) -> Value:
    x = s.input()
    return _angle(s, x, s.node("Sqrt", s.times(s.node("Minus", 1, x), s.node("Plus", 1, x))))


def _acos(s: Sketch) -> Value:
    return s.node("Minus", math.pi / 2, _asin(s))


def _atan(s: Sketch) -> Value:
    x = s.node("Clip", -_FLAT_BEYOND, _FLAT_BEYOND, s.input())
    cosine = s.node("Reciprocal", s.node("Sqrt", s.node("Plus", s.times(x, x), 1)))
    return _angle(s, s.times(x, cosine), cosine)


def _power(s: Sketch) -> Value:
    base, exponent = s.inputs()
    size = s.node("Exp", s.times(exponent, s.node("Log", s.node("Abs", base))))
    half = s.times(exponent, 0.5)
    signed = s.node("If", s.node("Equal", half, s.node("Floor", half)), size, s.times(size, -1))
    of_negative = s.node(
        "If", s.node("Equal", exponent, s.node("Floor", exponent)), signed, math.nan
    )
    of_nonzero = s.node("If", s.node("Less", base, 0), of_negative, size)
    return s.node("If", base, of_nonzero, s.node("Equal", exponent, 0))


def _sign(s: Sketch) -> Value:
    return s.node("If", s.node("LessEqual", s.input(), 0), -1, 1)


def _filled(s: Sketch) -> Value:
    """If takes on the axes of its condition, and none of its values."""
    fill = s.constant(s.setting("fillValue"))
    return s.node("If", s.input(), fill, fill)


def _cast(s: Sketch) -> Value:
    if s.input().type.element is not s.ctx.output_type().element:
        s.ctx.refuse("a v1 network has one precision throughout")
    return s.input()


RULES: dict[str, Rule] = {
    "Acos": _acos,
    "Asin": _asin,
    "Asinh": _asinh,
    "Atan": _atan,
    "Atanh": _atanh,
    "Cast": _cast,
    "ConstantOp": _filled,
    "Cosh": _cosh,
    "ELU": _elu,
    "Pow": _power,
    "Sinh": _sinh,
    "StraightThrough": _sign,
    "Tan": _tan,
}
