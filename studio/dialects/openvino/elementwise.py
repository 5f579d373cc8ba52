"""Arithmetic on two inputs, element by element."""

import operator

import numpy as np

from studio.dialects.openvino import known_values
from studio.dialects.openvino.biases import fuse_bias
from studio.dialects.openvino.broadcasting import Broadcasting
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.known_values import Rule
from studio.dialects.openvino.operands import numeric_element
from studio.graph import Array, ElementType, TensorType
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    LowerContext,
    Output,
    Value,
)
from studio.ops.values import BOOL


class Binary(Broadcasting):
    category = Category.MATH
    onnx_op = ""  # if it differs from the op's own name
    exact: Rule | None = None  # see `known_values.follow`
    partial: Rule | None = None

    a = Input()
    b = Input()
    output = Output()

    def element(self, ctx: InferContext) -> ElementType | None:
        return numeric_element(ctx, self.a, self.b)

    def rules(self, ctx: InferContext) -> tuple[Rule | None, Rule | None]:
        return self.exact, self.partial

    def infer(self, ctx: InferContext) -> Inferred:
        type = TensorType(self.element(ctx), self.common_shape(ctx, self.a, self.b))
        if self.is_pdpd(ctx):
            return type
        return known_values.follow(known_values.input_facts(ctx), type, *self.rules(ctx))

    def lower(self, ctx: LowerContext) -> Value:
        return known_values.folded(ctx) or self.combine(
            ctx, ctx.value(self.a), self.aligned(ctx, self.a, self.b)
        )

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        return ctx.emit(self.onnx_op or self.id.name, a, b)


def _is_integer(type: TensorType) -> bool:
    return type.element is not None and type.element.is_integer


def _divisor(values: Array) -> Array:
    if not values.all():
        raise ZeroDivisionError
    return values


def _power(base: Array, exponent: Array) -> Array:
    if exponent.dtype.kind == "i" and (exponent < 0).any():
        raise ArithmeticError
    return np.asarray(base**exponent)


@DIALECT.op("Add")
class Add(Binary):
    """a + b (Add-1)."""

    exact = staticmethod(np.add)
    partial = staticmethod(operator.add)

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        if self.is_pdpd(ctx):
            return super().combine(ctx, a, b)
        fused = fuse_bias(ctx, self.a, self.b) or fuse_bias(ctx, self.b, self.a)
        return fused or super().combine(ctx, a, b)


@DIALECT.op("Subtract")
class Subtract(Binary):
    """a − b (Subtract-1)."""

    exact = staticmethod(np.subtract)
    partial = staticmethod(operator.sub)
    onnx_op = "Sub"


@DIALECT.op("Multiply")
class Multiply(Binary):
    """a × b (Multiply-1)."""

    exact = staticmethod(np.multiply)
    partial = staticmethod(operator.mul)
    onnx_op = "Mul"


@DIALECT.op("Divide")
class Divide(Binary):
    """a / b (Divide-1)."""

    m_pythondiv = Attribute(
        BOOL, default=True, doc="Whole numbers are rounded down rather than towards zero."
    )

    def rules(self, ctx: InferContext) -> tuple[Rule | None, Rule | None]:
        if not _is_integer(ctx.type(self.a)):
            return np.divide, None
        if ctx.attr(self.m_pythondiv):
            return lambda a, b: a // _divisor(b), operator.floordiv
        return lambda a, b: (a - np.fmod(a, _divisor(b))) // b, known_values.truncated_quotient

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        if _is_integer(a.type) and ctx.attr(self.m_pythondiv):
            a = ctx.emit("Sub", a, ctx.emit("Mod", a, b))
        return ctx.emit("Div", a, b)


@DIALECT.op("Maximum")
class Maximum(Binary):
    """The larger of a and b (Maximum-1)."""

    exact = staticmethod(np.maximum)
    partial = staticmethod(known_values.larger)
    onnx_op = "Max"


@DIALECT.op("Minimum")
class Minimum(Binary):
    """The smaller of a and b (Minimum-1)."""

    exact = staticmethod(np.minimum)
    partial = staticmethod(known_values.smaller)
    onnx_op = "Min"


@DIALECT.op("Power")
class Power(Binary):
    """a to the power of b (Power-1)."""

    exact = staticmethod(_power)
    onnx_op = "Pow"


@DIALECT.op("SquaredDifference")
class SquaredDifference(Binary):
    """(a − b)² (SquaredDifference-1)."""

    exact = staticmethod(lambda a, b: (a - b) ** 2)

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        difference = ctx.emit("Sub", a, b)
        return ctx.emit("Mul", difference, difference)


@DIALECT.op("FloorMod")
class FloorMod(Binary):
    """The remainder of a / b, with the sign of b (FloorMod-1)."""

    exact = staticmethod(lambda a, b: np.mod(a, _divisor(b)))

    def rules(self, ctx: InferContext) -> tuple[Rule | None, Rule | None]:
        return self.exact, known_values.remainder if _is_integer(ctx.type(self.a)) else None

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        if _is_integer(a.type):
            return ctx.emit("Mod", a, b)
        quotient = ctx.emit("Floor", ctx.emit("Div", a, b))
        return ctx.emit("Sub", a, ctx.emit("Mul", quotient, b))


@DIALECT.op("Mod")
class Mod(Binary):
    """The remainder of a / b, with the sign of a (Mod-1)."""

    exact = staticmethod(lambda a, b: np.fmod(a, _divisor(b)))

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        return ctx.emit("Mod", a, b, fmod=1)
