"""Strided slices, which index a tensor as Python does."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import constant_ints, require_integer_lists
from studio.graph import UNKNOWN, Dim, Dynamic, Shape, TensorType, format_shape, is_static
from studio.ops import (
    Attribute,
    Category,
    Fact,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.values import INTS

_FAR = 2**63 - 1


class Action(Enum):
    SLICE = auto()
    SHRINK = auto()  # picks one index and drops the axis
    INSERT = auto()


@dataclass(frozen=True)
class Step:
    """What happens to one axis. A bound of None is open."""

    action: Action = Action.SLICE
    size: Dim = 1
    begin: Dim | None = None
    end: Dim | None = None
    stride: Dim = 1

    @property
    def keeps_all(self) -> bool:
        return self.begin in (None, 0) and self.end in (None, self.size, _FAR) and self.stride == 1

    def indices(self) -> range | None:
        """The positions that it takes, if they are known."""
        size, begin, end, stride = self.size, self.begin, self.end, self.stride
        if isinstance(size, Dynamic) or any(isinstance(x, Dynamic) for x in (begin, end, stride)):
            return None
        if isinstance(begin, int):
            # Unlike Python, OpenVINO starts a backward slice from before the data at index 0.
            begin = max(begin, -size)
        return range(*slice(begin, end, stride).indices(size))

    def length(self) -> Dim:
        if (indices := self.indices()) is not None:
            return len(indices)
        reverses_all = (self.begin, self.end, self.stride) == (None, None, -1)
        return self.size if self.keeps_all or reverses_all else UNKNOWN


@dataclass(frozen=True)
class Masks:
    """In each, 1 is on: for `begin` and `end`, that bound is ignored. Missing items are 0."""

    begin: Sequence[int] = ()
    end: Sequence[int] = ()
    new_axis: Sequence[int] = ()
    shrink_axis: Sequence[int] = ()
    ellipsis: Sequence[int] = ()


def plan_slice(shape: Shape, begin: Shape, end: Shape, strides: Shape, masks: Masks) -> list[Step]:
    """A step for each axis of the data and for each new one, in order."""
    if not len(begin) == len(end) == len(strides):
        raise _bad_slice(
            f"begin, end and stride have {len(begin)}, {len(end)} and {len(strides)} values.",
            "Give all three the same length.",
        )
    entries = range(len(begin))
    ellipses = [i for i in entries if _is_on(masks.ellipsis, i)]
    if len(ellipses) > 1:
        raise _bad_slice(f"ellipsis_mask has {len(ellipses)} ones.", "Keep at most one.")
    indexed = [i for i in entries if i not in ellipses and not _is_on(masks.new_axis, i)]
    if len(indexed) > len(shape):
        raise _bad_slice(
            f"{len(indexed)} axes are sliced, but {format_shape(shape)} has {len(shape)}.",
            "Shorten begin, end and stride.",
        )
    sizes, steps = iter(shape), []
    for i in entries:
        if i in ellipses:
            steps += [Step(size=next(sizes)) for _ in range(len(shape) - len(indexed))]
        elif i not in indexed:
            steps.append(Step(Action.INSERT))
        elif _is_on(masks.shrink_axis, i):
            steps.append(_shrink(next(sizes), 0 if _is_on(masks.begin, i) else begin[i]))
        elif strides[i] == 0:
            raise _bad_slice(f"Stride {i} is 0.", "Use 1 to take every value.")
        else:
            first = None if _is_on(masks.begin, i) else begin[i]
            last = None if _is_on(masks.end, i) else end[i]
            steps.append(Step(Action.SLICE, next(sizes), first, last, strides[i]))
    return steps + [Step(size=size) for size in sizes]


def sliced_shape(steps: Sequence[Step]) -> Shape:
    return tuple(step.length() for step in steps if step.action is not Action.SHRINK)


def _is_on(mask: Sequence[int], index: int) -> bool:
    return index < len(mask) and bool(mask[index])


def _shrink(size: Dim, index: Dim) -> Step:
    if isinstance(size, int) and isinstance(index, int) and not -size <= index < size:
        raise _bad_slice(
            f"Index {index} does not exist on an axis of {size}.",
            f"Choose an index from 0 to {size - 1}.",
        )
    return Step(Action.SHRINK, size, index, None if index == -1 else index + 1)


def _bad_slice(message: str, hint: str) -> Invalid:
    return Invalid("bad-slice", message, hint)


def _mask(doc: str, required: bool = False) -> Attribute[tuple[int, ...]]:
    initial = (0,) if required else None
    return Attribute(INTS, default=(), initial=initial, choices=(0, 1), doc=doc)


@DIALECT.op("StridedSlice")
class StridedSlice(Op):
    """Takes begin:end:stride along each axis (StridedSlice-1)."""

    category = Category.SHAPE

    data = Input()
    begin = Input()
    end = Input()
    stride = Input(optional=True)
    output = Output()
    begin_mask = _mask("1: start at the very beginning, whatever begin says.", required=True)
    end_mask = _mask("1: go to the very end, whatever end says.", required=True)
    new_axis_mask = _mask("1: insert an axis of size 1 here.")
    shrink_axis_mask = _mask("1: take the index in begin, and drop the axis.")
    ellipsis_mask = _mask("1: stands for all axes that the other entries leave.")

    def infer(self, ctx: InferContext) -> Inferred:
        require_integer_lists(ctx, self.begin, self.end, self.stride)
        fact = ctx.fact(self.data)
        with ctx.blaming(self.begin):
            steps = self._steps(ctx)
        if steps is None:
            return TensorType(fact.type.element)
        shape, element = sliced_shape(steps), fact.type.element
        # Pieces of shapes are followed, for the Reshapes that they feed.
        if element and element.is_integer and (values := fact.values()) is not None:
            taken = [step.indices() for step in steps if step.action is not Action.INSERT]
            known = [np.array(indices, int) for indices in taken if indices is not None]
            if known and len(known) == len(taken) and is_static(shape):
                return Fact.from_values(values[np.ix_(*known)].reshape(shape), element)
        return TensorType(element, shape)

    def _steps(self, ctx: LayerContext) -> list[Step] | None:
        shape, begin, end = ctx.type(self.data).shape, ctx.dims(self.begin), ctx.dims(self.end)
        if shape is None or begin is None or end is None:
            return None
        strides = ctx.dims(self.stride) if ctx.connected(self.stride) else (1,) * len(begin)
        masks = Masks(*(ctx.attr(mask) for mask in self.attributes.values()))
        strides = (UNKNOWN,) * len(begin) if strides is None else strides
        return plan_slice(shape, begin, end, strides, masks)

    def lower(self, ctx: LowerContext) -> Value:
        for port in filter(ctx.connected, self.inputs[1:]):
            constant_ints(ctx, port)
        if (steps := self._steps(ctx)) is None:
            ctx.refuse("the shape of its input is not known")
        value = ctx.value(self.data)
        present = [step for step in steps if step.action is not Action.INSERT]
        cuts = [(axis, *_onnx_bounds(s)) for axis, s in enumerate(present) if not s.keeps_all]
        if cuts:
            axes, starts, ends, strides = map(ctx.ints, zip(*cuts, strict=True))
            value = ctx.emit("Slice", value, starts, ends, axes, strides)
        if dropped := [axis for axis, s in enumerate(present) if s.action is Action.SHRINK]:
            value = ctx.emit("Squeeze", value, ctx.ints(dropped))
        kept = [step for step in steps if step.action is not Action.SHRINK]
        if added := [axis for axis, step in enumerate(kept) if step.action is Action.INSERT]:
            value = folding.unsqueeze(ctx, value, added)
        return value


def _onnx_bounds(step: Step) -> tuple[Dim, Dim, Dim]:
    if (indices := step.indices()) is not None:
        if not indices:
            return 0, 0, 1
        return indices.start, -_FAR if indices.stop < 0 else indices.stop, indices.step
    backward = isinstance(step.stride, int) and step.stride < 0
    first, last = (-1, -_FAR) if backward else (0, _FAR)
    return (
        first if step.begin is None else step.begin,
        last if step.end is None else step.end,
        step.stride,
    )
