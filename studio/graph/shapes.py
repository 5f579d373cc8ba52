"""Dimensions that are known, symbolic or unknown, and shapes made of them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias, TypeGuard


@dataclass(frozen=True, slots=True)
class Dynamic:
    """A size known only at run time: `factor` times the product of `symbols`.

    Without symbols nothing is known. Products are enough to follow a batch through reshapes;
    arithmetic that leaves them gives UNKNOWN.
    """

    symbols: tuple[str, ...] = ()
    factor: int = 1

    def __str__(self) -> str:
        if not self.symbols:
            return "?"
        return "*".join(self.symbols if self.factor == 1 else (str(self.factor), *self.symbols))

    def __add__(self, other: Dim) -> Dim:
        if other == 0:
            return self
        if isinstance(other, Dynamic) and self.symbols and other.symbols == self.symbols:
            return _term(self.symbols, self.factor + other.factor)
        return UNKNOWN

    __radd__ = __add__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __mul__(self, other: Dim) -> Dim:
        if other == 0:
            return 0
        if not self.symbols or other == UNKNOWN:
            return UNKNOWN
        symbols, factor = _parts(other)
        return _term(self.symbols + symbols, self.factor * factor)

    __rmul__ = __mul__

    def __floordiv__(self, other: Dim) -> Dim:
        if not self.symbols or other in (0, UNKNOWN):
            return UNKNOWN
        symbols, factor = _parts(other)
        if self.factor % factor or not Counter(symbols) <= Counter(self.symbols):
            return UNKNOWN
        return _term((Counter(self.symbols) - Counter(symbols)).elements(), self.factor // factor)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return UNKNOWN


Dim: TypeAlias = int | Dynamic
Shape: TypeAlias = tuple[Dim, ...]  # where the rank may be unknown too, `Shape | None`

UNKNOWN = Dynamic()


def _parts(dim: Dim) -> tuple[tuple[str, ...], int]:
    return (dim.symbols, dim.factor) if isinstance(dim, Dynamic) else ((), int(dim))


def _term(symbols: Iterable[str], factor: int) -> Dim:
    ordered = tuple(sorted(symbols))
    return Dynamic(ordered, factor) if ordered and factor else factor


def symbol(name: str) -> Dynamic:
    return Dynamic((name,))


def is_static(shape: Shape | None) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and all(isinstance(dim, int) for dim in shape)


def element_count(shape: Iterable[Dim]) -> Dim:
    return math.prod(shape)


def dims_conflict(a: Dim, b: Dim) -> bool:
    """Two symbols may turn out equal, so only two numbers can conflict."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def merge_dims(a: Dim, b: Dim) -> Dim:
    """Whichever of two compatible dimensions says more."""
    return b if isinstance(b, int) or a == UNKNOWN else a


def shapes_conflict(a: Shape | None, b: Shape | None) -> bool:
    if a is None or b is None:
        return False
    return len(a) != len(b) or any(map(dims_conflict, a, b))


def merge_shapes(a: Shape | None, b: Shape | None) -> Shape | None:
    """All that two compatible shapes say."""
    if a is None or b is None:
        return b if a is None else a
    return tuple(map(merge_dims, a, b))


def format_shape(shape: Shape | None) -> str:
    if shape is None:
        return "any shape"
    return "×".join(map(str, shape)) if shape else "scalar"
