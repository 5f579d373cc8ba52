"""Logic and shifts on the bits of whole numbers."""

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.elementwise import Binary
from studio.dialects.openvino.operands import common_element, wrong_element
from studio.graph import ElementType
from studio.ops import Category, InferContext, Inferred, Input, LowerContext, Op, Output, Value


def _bit_element(ctx: InferContext, truths: bool = True) -> ElementType | None:
    element = common_element(ctx, ctx.op.inputs)
    if element and not element.is_integer and not (truths and element is ElementType.BOOL):
        raise wrong_element(ctx, 0, "whole numbers or truth values" if truths else "whole numbers")
    return element


def _emit(ctx: LowerContext, *operands: Value) -> Value:
    name = ctx.op.id.name
    is_logic = operands[0].type.element is ElementType.BOOL
    return ctx.emit(name.removeprefix("Bitwise") if is_logic else name, *operands)


@DIALECT.op("BitwiseNot", opset=13)
class BitwiseNot(Op):
    """Flips each bit (BitwiseNot-13)."""

    category = Category.MATH

    data = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return ctx.type(self.data).with_element(_bit_element(ctx))

    def lower(self, ctx: LowerContext) -> Value:
        return _emit(ctx, ctx.value(self.data))


class Bitwise(Binary):
    def element(self, ctx: InferContext) -> ElementType | None:
        return _bit_element(ctx)

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        return _emit(ctx, a, b)


@DIALECT.op("BitwiseAnd", opset=13)
class BitwiseAnd(Bitwise):
    """The bits that both a and b have (BitwiseAnd-13)."""


@DIALECT.op("BitwiseOr", opset=13)
class BitwiseOr(Bitwise):
    """The bits that a or b has (BitwiseOr-13)."""


@DIALECT.op("BitwiseXor", opset=13)
class BitwiseXor(Bitwise):
    """The bits that just one of a and b has (BitwiseXor-13)."""


class Shift(Binary):
    direction: str

    def element(self, ctx: InferContext) -> ElementType | None:
        return _bit_element(ctx, truths=False)

    def shifted(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        """ONNX shifts only unsigned numbers."""
        operands = (folding.cast(ctx, value, ElementType.UINT64) for value in (a, b))
        moved = ctx.emit("BitShift", *operands, direction=self.direction)
        return folding.cast(ctx, moved, a.type.element)


@DIALECT.op("BitwiseLeftShift", opset=15)
class BitwiseLeftShift(Shift):
    """Moves the bits of a up by b places (BitwiseLeftShift-15)."""

    direction = "LEFT"

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        return self.shifted(ctx, a, b)


@DIALECT.op("BitwiseRightShift", opset=15)
class BitwiseRightShift(Shift):
    """Moves the bits of a down by b places, keeping its sign (BitwiseRightShift-15)."""

    direction = "RIGHT"

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        if a.type.element and a.type.element.dtype.kind == "u":
            return self.shifted(ctx, a, b)
        # A negative number is flipped before and after, so that ones move in.
        is_negative = ctx.emit("Less", a, ctx.like(0, a))
        flip = ctx.emit("Neg", folding.cast(ctx, is_negative, a.type.element))
        return ctx.emit("BitwiseXor", self.shifted(ctx, ctx.emit("BitwiseXor", a, flip), b), flip)
