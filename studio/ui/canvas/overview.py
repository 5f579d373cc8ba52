"""The diagram from afar: geometry in arrays, drawn in a few batches."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLine, QRect
from PySide6.QtGui import QColor, QPainter

from studio.document.layout import Box, Diagram
from studio.graph import Array
from studio.ops import Category
from studio.ui.canvas import inks
from studio.ui.canvas.camera import Camera
from studio.ui.theme import category_colour

_CATEGORIES = {category: number for number, category in enumerate(Category)}
_MIN_NODE_PIXELS = 3  # across, so that the longest chain is still seen
_MAX_PIXEL = 2**14  # far enough outside any widget, and small enough to pack four in an int64


class _Table:
    """Rows of x0, y0, x1, y1 and a group. A key owns any number; free rows are NaN."""

    def __init__(self) -> None:
        self._columns = np.full((5, 64), np.nan)
        self._free = list(range(64))
        self.rows: dict[Hashable, list[int]] = {}

    def replace(self, entries: Iterable[tuple[Hashable, Sequence[Sequence[float]]]]) -> None:
        places: list[int] = []
        values: list[Sequence[float]] = []
        freed: list[int] = []
        for key, rows in entries:
            freed += self.rows.pop(key, ())
            if rows:
                self.rows[key] = [self._take_row() for _ in rows]
                places += self.rows[key]
                values += rows
        self._columns[:, freed] = np.nan
        self._columns[:, places] = np.reshape(values, (-1, 5)).T
        self._free += freed

    def _take_row(self) -> int:
        if not self._free:
            size = self._columns.shape[1]
            self._columns = np.hstack([self._columns, np.full((5, size), np.nan)])
            self._free = list(range(2 * size - 1, size - 1, -1))
        return self._free.pop()

    def outline(self) -> Box | None:
        if not self.rows:
            return None
        low, high = np.nanmin(self._columns[:2], axis=1), np.nanmax(self._columns[2:4], axis=1)
        return Box(*low.tolist(), *high.tolist())

    def in_view(self, view: Box, scale: Array, rows: Sequence[int] | None = None) -> Array:
        """The columns of the visible rows, in whole device pixels."""
        columns = self._columns if rows is None else self._columns[:, rows]
        x0, y0, x1, y1, _ = columns
        seen = (np.maximum(y0, y1) >= view.top) & (np.minimum(y0, y1) <= view.bottom)
        seen &= (np.maximum(x0, x1) >= view.left) & (np.minimum(x0, x1) <= view.right)
        pixels = columns.compress(seen, axis=1)
        pixels[:4] -= np.array([view.left, view.top] * 2)[:, None]
        pixels[:4] *= np.tile(scale, 2)[:, None]
        whole: Array = np.rint(pixels).clip(-_MAX_PIXEL, _MAX_PIXEL - 1).astype(np.int64)
        return whole


class Overview:
    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self._nodes, self._wires = _Table(), _Table()
        self.catch_up()

    def catch_up(self) -> None:
        diagram, wires = self._diagram, self._diagram.wires
        boxes = diagram.nodes.boxes
        self._nodes.replace(
            (
                key,
                [(*boxes[key], _CATEGORIES[diagram.model.op(key).category])]
                if key in boxes
                else [],
            )
            for key in diagram.touched
        )
        drawn = ((target, wires.by_target.get(target)) for target in wires.touched)
        self._wires.replace(
            (
                key,
                [(*a, *b, 0) for a, b in pairwise(wire.route)] if wire and not wire.is_stub else [],
            )
            for key, wire in drawn
        )
        diagram.touched.clear()
        wires.touched.clear()

    def outline(self) -> Box | None:
        """The diagram's, without a loop over its nodes."""
        self.catch_up()
        boxes = [*filter(None, [self._nodes.outline()]), *self._diagram.annotations.boxes.values()]
        return Box.union(boxes) if boxes else None

    def paint(
        self, painter: QPainter, camera: Camera, marked: Iterable[tuple[QColor, Iterable[int]]]
    ) -> None:
        """`marked` layers stand out in their colour. The painter must be untransformed."""
        self.paint_region(painter, camera.visible, (camera.zoom, camera.zoom), marked)

    def paint_region(
        self,
        painter: QPainter,
        view: Box,
        zooms: tuple[float, float],
        marked: Iterable[tuple[QColor, Iterable[int]]],
    ) -> None:
        """With a zoom for each axis."""
        self.catch_up()
        ratio = painter.device().devicePixelRatioF()
        scale, across = np.array(zooms) * ratio, self._diagram.across
        painter.save()
        painter.scale(1 / ratio, 1 / ratio)
        painter.setPen(inks.pen(inks.WIRE.darker(130), 0))
        lines = self._wires.in_view(view, scale)
        painter.drawLines([QLine(*line) for line in _distinct(lines)[:4].T.tolist()])
        nodes = _distinct(self._nodes.in_view(view, scale))
        for category, number in _CATEGORIES.items():
            ink = category_colour(category.name).lighter(120)
            _fill(painter, nodes[:, nodes[4] == number], ink, 0, across)
        for ink, layers in marked:
            rows = [self._nodes.rows[self._diagram.node_of(layer)][0] for layer in layers]
            _fill(
                painter,
                _distinct(self._nodes.in_view(view, scale, rows)),
                ink,
                round(ratio),
                across,
            )
        painter.restore()


def _distinct(pixels: Array) -> Array:
    """One of all that fall on the same pixels, so that the screen bounds the work of drawing."""
    packed = (pixels[:4] + _MAX_PIXEL) << np.array([[0], [15], [30], [45]])
    return pixels[:, np.unique(packed.sum(axis=0), return_index=True)[1]]


def _fill(painter: QPainter, pixels: Array, ink: QColor, swell: int, across: bool) -> None:
    left, top, right, bottom, _ = pixels
    width = np.maximum(right - left, 1 if across else _MIN_NODE_PIXELS) + 2 * swell
    height = np.maximum(bottom - top, _MIN_NODE_PIXELS if across else 1) + 2 * swell
    rects = np.stack([(left + right - width + 1) // 2, top - swell, width, height], axis=1)
    painter.setPen(inks.NO_PEN)
    painter.setBrush(ink)
    painter.drawRects([QRect(*rect) for rect in rects.tolist()])
