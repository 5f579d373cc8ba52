"""Mathematical functions of one input."""

import operator

import numpy as np

from studio.dialects.openvino.activations import Unary
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.known_values import magnitude
from studio.dialects.openvino.operands import choice, float_element
from studio.graph import Array, ElementType
from studio.ops import Attribute, Category, InferContext, Inferred, LowerContext, Value
from studio.ops.values import BOOL


def _root(values: Array) -> Array:
    if values.dtype.kind != "f":
        raise ArithmeticError
    return np.asarray(np.sqrt(values))


class Function(Unary):
    category = Category.MATH
    takes_integers = True


class RealFunction(Function):
    def apply(self, ctx: LowerContext, data: Value) -> Value:
        if data.type.element and data.type.element.is_integer:
            ctx.refuse("OpenVINO has no one way to round this; put a Convert to f32 before it")
        return super().apply(ctx, data)


@DIALECT.op("Exp")
class Exp(RealFunction):
    """e to the power of x (Exp-1)."""


@DIALECT.op("Log")
class Log(RealFunction):
    """The natural logarithm (Log-1)."""


@DIALECT.op("Erf")
class Erf(RealFunction):
    """The error function (Erf-1)."""


@DIALECT.op("Sin")
class Sin(RealFunction):
    """The sine (Sin-1)."""


@DIALECT.op("Cos")
class Cos(RealFunction):
    """The cosine (Cos-1)."""


@DIALECT.op("Tan")
class Tan(RealFunction):
    """The tangent (Tan-1)."""


@DIALECT.op("Asin")
class Asin(RealFunction):
    """The inverse sine (Asin-1)."""


@DIALECT.op("Acos")
class Acos(RealFunction):
    """The inverse cosine (Acos-1)."""


@DIALECT.op("Atan")
class Atan(RealFunction):
    """The inverse tangent (Atan-1)."""


@DIALECT.op("Sinh")
class Sinh(RealFunction):
    """The hyperbolic sine (Sinh-1)."""


@DIALECT.op("Cosh")
class Cosh(RealFunction):
    """The hyperbolic cosine (Cosh-1)."""


@DIALECT.op("Asinh", opset=4)
class Asinh(RealFunction):
    """The inverse hyperbolic sine (Asinh-3)."""


@DIALECT.op("Acosh", opset=4)
class Acosh(RealFunction):
    """The inverse hyperbolic cosine (Acosh-3)."""


@DIALECT.op("Atanh", opset=4)
class Atanh(RealFunction):
    """The inverse hyperbolic tangent (Atanh-3)."""


@DIALECT.op("Sqrt")
class Sqrt(RealFunction):
    """The square root (Sqrt-1)."""

    exact = staticmethod(_root)


@DIALECT.op("Abs")
class Abs(Function):
    """|x| (Abs-1)."""

    exact = staticmethod(np.abs)
    partial = staticmethod(magnitude)


@DIALECT.op("Negative")
class Negative(Function):
    """−x (Negative-1)."""

    onnx_op = "Neg"
    exact = staticmethod(np.negative)
    partial = staticmethod(operator.neg)


@DIALECT.op("Sign")
class Sign(Function):
    """−1, 0 or 1, as x is negative, zero or positive (Sign-1)."""

    exact = staticmethod(np.sign)


class Rounding(Function):
    partial = staticmethod(lambda item: item)  # bounds are whole numbers

    def lower(self, ctx: LowerContext) -> Value:
        data = ctx.value(self.data)
        return data if data.type.element and data.type.element.is_integer else super().lower(ctx)


@DIALECT.op("Floor")
class Floor(Rounding):
    """Rounds down (Floor-1)."""

    exact = staticmethod(lambda x: x if x.dtype.kind in "iu" else np.floor(x))


@DIALECT.op("Ceiling")
class Ceiling(Rounding):
    """Rounds up (Ceiling-1)."""

    onnx_op = "Ceil"
    exact = staticmethod(lambda x: x if x.dtype.kind in "iu" else np.ceil(x))


@DIALECT.op("Round", opset=5)
class Round(Rounding):
    """Rounds to the nearest whole number (Round-5)."""

    mode = choice("half_to_even", "half_away_from_zero")

    def apply(self, ctx: LowerContext, data: Value) -> Value:
        nearest = ctx.emit("Round", data)
        if ctx.attr(self.mode) == "half_to_even":
            return nearest
        # Adding a half and rounding down would be wrong just below a half.
        half = ctx.like(0.5, data)
        is_tie = ctx.emit("Equal", ctx.emit("Abs", ctx.emit("Sub", data, nearest)), half)
        away = ctx.emit("Add", data, ctx.emit("Mul", ctx.emit("Sign", data), half))
        return ctx.emit("Where", is_tie, away, nearest)


class Predicate(Function):
    def infer(self, ctx: InferContext) -> Inferred:
        float_element(ctx, self.data)
        return ctx.type(self.data).with_element(ElementType.BOOL)


@DIALECT.op("IsNaN", opset=10)
class IsNaN(Predicate):
    """Whether x is not a number (IsNaN-10)."""

    onnx_op = "IsNaN"


@DIALECT.op("IsInf", opset=10)
class IsInf(Predicate):
    """Whether x is infinite (IsInf-10)."""

    detect_negative = Attribute(BOOL, default=True)
    detect_positive = Attribute(BOOL, default=True)

    def apply(self, ctx: LowerContext, data: Value) -> Value:
        signs = {key: int(ctx.attr(spec)) for key, spec in self.attributes.items()}
        return ctx.emit("IsInf", data, **signs)


@DIALECT.op("IsFinite", opset=10)
class IsFinite(Predicate):
    """Whether x is a number and not infinite (IsFinite-10)."""

    def apply(self, ctx: LowerContext, data: Value) -> Value:
        return ctx.emit("Less", ctx.emit("Abs", data), ctx.like(np.inf, data))
