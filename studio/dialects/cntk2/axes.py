"""CNTK's dynamic axes, as the leading axes of a row-major shape.

A value has none, the batch, or the batch and a time axis. Files list the static axes fastest
first; here they are reversed, as in CNTK's Python API, and so are all per-axis attributes.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from studio.graph import Dim, Dynamic, ElementType, Shape, TensorType, format_shape, symbol
from studio.ops import Invalid, Undetermined
from studio.ops.values import ValueKind, list_of

BATCH = symbol("batch")
TIME = symbol("time")
SOME_TIME = symbol("time:?")  # while a loop is being settled: whichever axis it turns out to have

# An index into the static axes, or a word. A file's axis k is -k - 1 here.
Axis: TypeAlias = int | str
ALL_STATIC, ALL_AXES = "static", "all"
BEFORE_FIRST = "end"  # what files call the axis past the last
_WORDS = ("batch", "time", ALL_STATIC, ALL_AXES, BEFORE_FIRST, "unknown")


def time_axis(name: str) -> Dynamic:
    """The sequence axis of this name; without one, the default."""
    return symbol(f"time:{name}") if name else TIME


def is_time(axis: Dim | Axis) -> bool:
    """For a dimension, or for an attribute's value: "time", or "time:NAME" for another axis."""
    return not isinstance(axis, int) and str(axis).partition(":")[0] == "time"


def dynamic_rank(type: TensorType) -> int:
    shape = type.shape or ()
    return 0 if shape[:1] != (BATCH,) else 2 if shape[1:] and is_time(shape[1]) else 1


@dataclass(frozen=True, slots=True)
class Sample:
    """A type taken apart. A static size that is free is UNKNOWN, never a symbol."""

    element: ElementType | None
    axes: Shape  # dynamic
    shape: Shape  # static

    @staticmethod
    def of(type: TensorType) -> Sample:
        """Raises Undetermined if the rank is unknown."""
        if type.shape is None:
            raise Undetermined
        count = dynamic_rank(type)
        return Sample(type.element, type.shape[:count], type.shape[count:])

    @property
    def type(self) -> TensorType:
        return TensorType(self.element, self.axes + self.shape)

    @property
    def is_sequence(self) -> bool:
        return len(self.axes) == 2

    def with_shape(self, *dims: Dim) -> TensorType:
        return replace(self, shape=dims).type

    def with_axes(self, *axes: Dim) -> TensorType:
        return replace(self, axes=axes).type


def joint_axes(samples: Iterable[Sample]) -> Shape:
    """The dynamic axes of a result that combines these values."""
    joint: Shape = ()
    for axes in (sample.axes for sample in samples):
        if len(axes) == len(joint) == 2 and axes != joint and SOME_TIME not in (*axes, *joint):
            raise Invalid(
                "axis-mismatch",
                f"Sequences on {format_shape(joint)} meet sequences on {format_shape(axes)}.",
                "Give both inputs one sequence axis, or put a ReconcileDynamicAxis between them.",
            )
        if len(axes) > len(joint) or (len(axes) == 2 and SOME_TIME in joint):
            joint = axes
    return joint


def _coerce_axis(value: Any) -> Axis:
    if not isinstance(value, str):
        return operator.index(value)
    if value not in _WORDS and not is_time(value):
        raise ValueError(value)
    return value


def _parse_axis(text: str) -> Axis:
    word = text.strip()
    return int(word) if word.lstrip("+-").isdigit() else _coerce_axis(word)


AXIS: ValueKind[Axis] = ValueKind(
    "an axis of the sample (-1 is the last), batch, time, static or all", _coerce_axis, _parse_axis
)
AXES = list_of(AXIS, "a list of axes of the sample (-1 is the last), batch or time", ",")
