"""Rectangles, and finding those in a region without looking at the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import product
from typing import Generic, NamedTuple, TypeVar

from studio.graph import Position

K = TypeVar("K", bound=Hashable)

_CELL = 512


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def at(centre: Position, width: float, height: float) -> Box:
        x, y = centre
        return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @staticmethod
    def around(points: Iterable[Position]) -> Box:
        xs, ys = zip(*points, strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))

    @staticmethod
    def union(boxes: Iterable[Box]) -> Box:
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return Box(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> Position:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def grown(self, x: float, y: float) -> Box:
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y)

    def moved(self, x: float, y: float) -> Box:
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def turned(self, across: bool = True) -> Box:
        """With x and y swapped."""
        return Box(self.top, self.left, self.bottom, self.right) if across else self

    def overlaps(self, other: Box) -> bool:
        return (
            self.top < other.bottom
            and other.top < self.bottom
            and self.left < other.right
            and other.left < self.right
        )

    def contains(self, point: Position) -> bool:
        return self.left <= point[0] <= self.right and self.top <= point[1] <= self.bottom


class BoxIndex(Generic[K]):
    """Boxes by key, hashed into a grid."""

    def __init__(self) -> None:
        self.boxes: dict[K, Box] = {}
        self._cells: dict[tuple[int, int], dict[K, Box]] = {}

    def put(self, key: K, box: Box) -> None:
        self.discard(key)
        self.boxes[key] = box
        for cell in _cells_of(box):
            self._cells.setdefault(cell, {})[key] = box

    def discard(self, key: K) -> None:
        if box := self.boxes.pop(key, None):
            for cell in _cells_of(box):
                del self._cells[cell][key]

    def within(self, region: Box) -> dict[K, Box]:
        """The boxes that overlap the region."""
        left, top, right, bottom = region
        cell_count = ((right - left) / _CELL + 1) * ((bottom - top) / _CELL + 1)
        tables: Iterable[dict[K, Box] | None] = (
            [self.boxes]
            if cell_count > len(self.boxes)
            else map(self._cells.get, _cells_of(region))
        )
        return {
            key: box
            for table in tables
            if table
            for key, box in table.items()
            if box[1] < bottom and top < box[3] and box[0] < right and left < box[2]
        }


class TurnedIndex(BoxIndex[K]):
    """Looks into another index with x and y swapped."""

    def __init__(self, index: BoxIndex[K]) -> None:
        super().__init__()
        self._index = index

    def within(self, region: Box) -> dict[K, Box]:
        return {key: box.turned() for key, box in self._index.within(region.turned()).items()}


def _cells_of(box: Box) -> Iterable[tuple[int, int]]:
    left, top, right, bottom = box
    return product(
        range(int(left // _CELL), int(right // _CELL) + 1),
        range(int(top // _CELL), int(bottom // _CELL) + 1),
    )
