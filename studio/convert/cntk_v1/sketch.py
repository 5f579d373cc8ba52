"""The v1 nodes that the rules build with. Shapes and axes are those of one sample."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from studio.dialects.cntk2.axes import Sample
from studio.graph import Tensor, is_static
from studio.ops import LowerContext, Value

Operand: TypeAlias = Value | float


class Sketch:
    """What stands for one v2 layer."""

    def __init__(self, ctx: LowerContext) -> None:
        self.ctx = ctx
        self._element = ctx.output_type().element

    def input(self, slot: int = 0) -> Value:
        """v2 casts a constant to the type of the data; v1 does not."""
        value = self.ctx.value(slot)
        tensor = value.fact.constant
        if tensor is None or tensor.element is self._element:
            return value
        return self.constant(tensor.array())

    def inputs(self) -> list[Value]:
        return [
            self.input(slot) for slot in range(len(self.ctx.inputs)) if self.ctx.connected(slot)
        ]

    def setting(self, key: str) -> Any:
        return self.ctx.optional(self.ctx.op.attributes[key])

    @property
    def result_shape(self) -> tuple[int, ...]:
        return self._fixed(Sample.of(self.ctx.output_type()))

    def shape(self, value: Value) -> tuple[int, ...]:
        return self._fixed(Sample.of(value.type))

    def _fixed(self, sample: Sample) -> tuple[int, ...]:
        if not is_static(shape := sample.shape):
            self.ctx.refuse("v1 has no open sizes")
        return shape

    def node(self, op: str, *operands: Operand, **attributes: Any) -> Value:
        values = (item if isinstance(item, Value) else self.constant(item) for item in operands)
        return self.ctx.emit(op, *values, **attributes)

    def constant(self, values: ArrayLike) -> Value:
        tensor = Tensor.from_array(values, self._element)
        return self.ctx.emit("LearnableParameter", value=tensor, learningRateMultiplier=0.0)

    def weights(self, values: ArrayLike) -> Value:
        return self.ctx.constant(values, self._element)

    def times(self, first: Operand, second: Operand) -> Value:
        return self.node("ElementTimes", first, second)

    def reshaped(self, value: Value, shape: Sequence[int]) -> Value:
        if self.shape(value) == tuple(shape):
            return value
        return self.node("Reshape", value, newShape=tuple(shape))

    def with_rank(self, value: Value, rank: int) -> Value:
        shape = self.shape(value)
        return self.reshaped(value, (1,) * (rank - len(shape)) + shape)

    def cut(self, value: Value, axis: int, begin: int, end: int) -> Value:
        shape = self.shape(value)
        if (begin, end) == (0, shape[axis]):
            return value
        return self.node("Slice", value, axis=axis - len(shape), beginIndex=begin, endIndex=end)

    def joined(self, parts: Sequence[Value], axis: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        return self.node("RowStack", *parts, axis=axis - len(self.shape(parts[0])))

    def picked(self, value: Value, axis: int, indices: Sequence[int]) -> Value:
        """A Slice for each run of neighbours. Unlike a product, that leaves infinities alone."""
        if not indices:
            self.ctx.refuse("v1 has no empty tensors")
        runs = [list(run) for _, run in groupby(enumerate(indices), lambda at: at[1] - at[0])]
        return self.joined([self.cut(value, axis, r[0][1], r[-1][1] + 1) for r in runs], axis)

    def reduced(self, value: Value, operation: str, axis: int) -> Value:
        """The axis stays, with size 1."""
        return self.node(
            "ReduceElements",
            value,
            reductionOpName=operation,
            axis=axis - len(self.shape(value)),
            reductionKeepDimensions=True,
        )

    def positions(self, count: int, axes_after: int = 0) -> Value:
        return self.constant(np.arange(count).reshape(count, *(1,) * axes_after))


Rule: TypeAlias = Callable[[Sketch], Value | Sequence[Value]]
