"""Reading feature maps at computed places, in standard ONNX ops."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from studio.dialects import folding
from studio.graph import Array, ElementType
from studio.ops import LowerContext, Value


@dataclass(frozen=True, eq=False)
class Term:
    """A value with arithmetic operators, so that a formula reads as one."""

    ctx: LowerContext
    value: Value

    def apply(self, op: str, *others: Operand) -> Term:
        return Term(self.ctx, self.ctx.emit(op, self.value, *map(self._operand, others)))

    def _operand(self, other: Operand) -> Value:
        return other.value if isinstance(other, Term) else self.ctx.like(other, self.value)

    def __add__(self, other: Operand) -> Term:
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> Term:
        return self.apply("Sub", other)

    def __mul__(self, other: Operand) -> Term:
        return self.apply("Mul", other)

    def __truediv__(self, other: Operand) -> Term:
        return self.apply("Div", other)

    def cast(self, element: ElementType | None) -> Term:
        return Term(self.ctx, folding.cast(self.ctx, self.value, element))

    def clamp(self, low: Operand, high: Operand) -> Term:
        return self.apply("Max", low).apply("Min", high)

    def within(self, low: Operand, high: Operand) -> Term:
        """1 from `low` to `high`, else 0."""
        return self.clamp(low, high).apply("Equal", self).cast(self.value.type.element)

    def rounded(self) -> Term:
        """Halves go away from zero, whereas ONNX's go to the even number."""
        return (self.apply("Abs") + 0.5).apply("Floor") * self.apply("Sign")

    def summed(self, *axes: int) -> Term:
        total = self.ctx.emit("ReduceSum", self.value, self.ctx.ints(axes), keepdims=0)
        return Term(self.ctx, total)


Operand: TypeAlias = Term | float | Array


class Planes:
    """Feature maps [batch, channels, height, width]. Places broadcast against each other."""

    def __init__(self, ctx: LowerContext, maps: Value, images: Term, channels: Array) -> None:
        shape = ctx.emit("Shape", maps)
        count, self._rows, self._columns = (
            Term(ctx, ctx.emit("Gather", shape, ctx.ints(axis))) for axis in (1, 2, 3)
        )
        self._flat = Term(ctx, folding.reshape(ctx, maps, [-1]))
        self._first_row = (images.cast(ElementType.INT64) * count + channels) * self._rows
        self.height = self._rows.cast(ElementType.FLOAT32)
        self.width = self._columns.cast(ElementType.FLOAT32)

    def at(self, y: Term, x: Term) -> Term:
        row, column = y.cast(ElementType.INT64), x.cast(ElementType.INT64)
        return self._flat.apply("Gather", (self._first_row + row) * self._columns + column)

    def interpolated(self, y: Term, x: Term, reach: float = 0) -> tuple[Term, Term]:
        """The values, and 1 where they count: up to `reach` beyond the edge. Others are 0."""
        last_row, last_column = self.height - 1, self.width - 1
        valid = y.within(-reach, last_row + reach) * x.within(-reach, last_column + reach)
        y, x = y.clamp(0, last_row), x.clamp(0, last_column)
        top, left, right = y.apply("Floor"), x.apply("Floor"), x.apply("Ceil")
        upper, lower = (
            _blend(self.at(row, left), self.at(row, right), x - left)
            for row in (top, y.apply("Ceil"))
        )
        return _blend(upper, lower, y - top) * valid, valid


def _blend(first: Term, second: Term, share: Term) -> Term:
    return first + (second - first) * share
