"""Which axes of a tensor become maps, rows, columns and colours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from studio.graph import Array
from studio.ui.tensors.contents import Content

_MOST_KERNELS_AT_ONCE = 512
_LONGEST_PICTURE_RATIO = 4


@dataclass(frozen=True)
class Arrangement:
    """Every axis that it does not name is fixed at one index, which the user picks."""

    title: str
    shape: tuple[int, ...]
    row: int | None
    column: int | None
    maps: tuple[int, ...] = ()
    colour: int | None = None
    reversed_colours: bool = False

    @property
    def is_vector(self) -> bool:
        return self.row is None

    @property
    def is_table(self) -> bool:
        """Whether the cells may be stretched, since the whole is no picture of anything."""
        if self.row is None or self.column is None or self.colour is not None:
            return False
        short, long = sorted((self.shape[self.row], self.shape[self.column]))
        alone = all(self.shape[axis] == 1 for axis in self.maps)
        return alone and (not self.maps or long > short * _LONGEST_PICTURE_RATIO)

    @property
    def picked(self) -> dict[int, int]:
        """The sizes of the axes that leave the user a choice."""
        shown = self._shown_axes()
        return {at: size for at, size in enumerate(self.shape) if size > 1 and at not in shown}

    def take(self, array: Array, picks: dict[int, int]) -> Array:
        """A view, with the axes in the order maps, row, column, colour."""
        shown = self._shown_axes()
        key: list[Any] = [
            slice(None) if at in shown else picks.get(at, 0) for at in range(array.ndim)
        ]
        return array[(*key, ...)].transpose([sorted(shown).index(at) for at in shown])

    def index(self, picks: dict[int, int], place: Sequence[int]) -> tuple[int, ...]:
        """The index in the tensor of a place in what `take` gives."""
        known = picks | dict(zip(self._shown_axes(), place, strict=True))
        return tuple(int(known.get(axis, 0)) for axis in range(len(self.shape)))

    def map_index(self, number: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(number, [self.shape[at] for at in self.maps])))

    def _shown_axes(self) -> list[int]:
        return [at for at in (*self.maps, self.row, self.column, self.colour) if at is not None]


def flat_arrangement(shape: tuple[int, ...]) -> Arrangement:
    """Rows and columns from the last two axes that have more than one place."""
    long = [None, None, *(axis for axis, size in enumerate(shape) if size > 1)]
    return Arrangement("Heat map", shape, long[-2], long[-1])


def arrangements(content: Content) -> list[Arrangement]:
    """The sensible ways to draw a tensor of several numbers, the likeliest first."""
    shape = content.array.shape
    if content.sequence is not None:
        return _over_time(content)
    rank = len(shape)
    flat = flat_arrangement(shape)
    bars = replace(flat, title="Vector", row=None)
    if flat.is_vector:
        return [bars]
    if rank == 2 or shape[-2:] == (1, 1):
        return [flat, bars] if rank == 2 or content.kernels else [bars, flat]
    if content.kernels and rank >= 4:
        return _kernels(shape)
    first = Arrangement("Channels first", shape, rank - 2, rank - 1, (rank - 3,))
    last = Arrangement("Channels last", shape, rank - 3, rank - 2, (rank - 1,))
    depth, height, width = shape[-3:]
    looks_last = depth > 4 and (width in (1, 3) or (rank >= 4 and depth == height != width))
    planes = [last, first] if looks_last and height > 1 else [first, last]
    if depth == 1:
        planes = [replace(first, title="Heat map")]
    pictures = _pictures(planes[0], content.picture)
    return [*pictures, *planes] if content.picture else [*planes, *pictures]


def _over_time(content: Content) -> list[Arrangement]:
    """Time runs to the right if a step is a vector. Larger steps are shown one at a time."""
    shape = content.array.shape
    long = [axis for axis, size in enumerate(shape) if axis and size > 1]
    if not long:
        return [Arrangement("Over time", shape, None, 0)]
    if len(long) == 1:
        one_step = Arrangement("One step", shape, None, long[0])
        return [Arrangement("Over time", shape, long[0], 0), one_step]
    step = Content(content.array[:1], picture=content.picture if len(shape) > 3 else "")
    return [
        replace(way, shape=shape, maps=tuple(axis for axis in way.maps if axis))
        for way in arrangements(step)
    ]


def _pictures(planes: Arrangement, known_order: str) -> list[Arrangement]:
    (axis,) = planes.maps
    picture = replace(planes, title="Grey picture", maps=(), colour=axis)
    if planes.shape[axis] == 1 and known_order:
        return [picture]
    if planes.shape[axis] not in ((3, 4) if known_order else (3,)):
        return []
    return [
        replace(picture, title=f"{order} picture", reversed_colours=order == "BGR")
        for order in sorted(("RGB", "BGR"), key=lambda order: order != known_order)
    ]


def _kernels(shape: tuple[int, ...]) -> list[Arrangement]:
    row, column = len(shape) - 2, len(shape) - 1
    every = Arrangement("All kernels", shape, row, column, tuple(range(row)))
    if sum(size > 1 for size in shape[:row]) < 2:
        return [every]
    one = Arrangement("One filter", shape, row, column, tuple(range(1, row)))
    found = [every, one] if np.prod(shape[:row]) <= _MOST_KERNELS_AT_ONCE else [one, every]
    if shape[1:row] == (3,):
        found += [
            Arrangement(f"{order} filters", shape, row, column, (0,), 1, order == "BGR")
            for order in ("RGB", "BGR")
        ]
    return found
