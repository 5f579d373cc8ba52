"""Draws maps in a grid that fills the widget, with zoom, pan and hover."""

import math
from collections.abc import Callable

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from studio.graph import Array
from studio.ui.tensors.colouring import Maps
from studio.ui.tensors.controls import small_font
from studio.ui.theme import THEME

_MARGIN = 6
_GAP = 3
_LONGEST_RATIO = 8  # a longer map is drawn with oblong cells
_LARGEST_CELL = 64  # pixels; zooming stops about here
_MOST_COLUMNS = 400
_LARGEST_GROUP = 32  # rows break only between groups up to this size
_AXIS_WIDTH, _AXIS_HEIGHT = 44, 16


class MapGrid(QWidget):
    """Gaps and numbers keep their size on screen, which a scaled mosaic could not do."""

    hovered = Signal(object, object)  # (map, row, column) or None, and the pointer
    zoomed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.maps: Maps | None = None
        self.zoom = 1.0
        self._is_table = False
        self._caption: Callable[[int], str] = str
        self._centre = QPointF(0.5, 0.5)  # the point of the grid that is in the middle, 0 to 1
        self._grabbed: QPointF | None = None

    def set_maps(self, maps: Maps, is_table: bool, caption: Callable[[int], str]) -> None:
        """`caption` names a map, or a column of a table."""
        self.maps, self._is_table, self._caption = maps, is_table, caption
        self.update()

    def clear(self) -> None:
        self.maps = None
        self.update()

    def fit(self) -> None:
        self._look(1.0, QPointF(0.5, 0.5))

    def map_rect(self, number: int) -> QRectF:
        columns, _, whole, pitch = self._geometry()
        return self._tile(number % columns, number // columns, whole, pitch)

    def cell_at(self, point: QPointF) -> tuple[int, int, int] | None:
        """The map, row and column whose value is drawn at this point."""
        if self.maps is None or not self._area().contains(point):
            return None
        columns, _, whole, pitch = self._geometry()
        across = math.floor((point.x() - whole.x()) / pitch.width())
        down = math.floor((point.y() - whole.y()) / pitch.height())
        number, tile = down * columns + across, self._tile(across, down, whole, pitch)
        count, height, width = self.maps.pixels.shape
        if not (0 <= across < columns and 0 <= number < count and tile.contains(point)):
            return None
        row = min(height - 1, int((point.y() - tile.y()) / tile.height() * height))
        column = min(width - 1, int((point.x() - tile.x()) / tile.width() * width))
        return number, row * self.maps.steps[0], column * self.maps.steps[1]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(THEME.base))
            if self.maps is None:
                return
            painter.setFont(small_font(self))
            if self._is_table:
                self._paint_axes(painter, self.maps)
            painter.setClipRect(self._area().adjusted(-1, -1, 1, 1))
            self._paint_maps(painter, self.maps, QRectF(event.rect().adjusted(-1, -1, 1, 1)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.maps is None:
            return
        _, _, whole, pitch = self._geometry()
        cell = min(pitch.height() / self.maps.size[0], pitch.width() / self.maps.size[1])
        factor = min(1.25 ** (event.angleDelta().y() / 120), max(1, _LARGEST_CELL / cell))
        zoom = max(1.0, self.zoom * factor)
        # The point under the pointer stays there.
        offset = (event.position() - self._area().center()) * (1 - self.zoom / zoom)
        self._look(zoom, self._centre + _fraction(offset, whole))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grabbed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.maps and event.buttons() and self._grabbed is not None:
            moved, self._grabbed = event.position() - self._grabbed, event.position()
            self._look(self.zoom, self._centre - _fraction(moved, self._geometry()[2]))
        self.hovered.emit(self.cell_at(event.position()), event.globalPosition())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Enlarges the map under the pointer, or goes back to all of them."""
        cell = self.cell_at(event.position())
        if cell is None or self.zoom > 1:
            self.fit()
            return
        _, _, whole, pitch = self._geometry()
        area = self._area()
        zoom = min(area.width() / pitch.width(), area.height() / pitch.height())
        self._look(zoom, _fraction(self.map_rect(cell[0]).center() - whole.topLeft(), whole))

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None, None)

    def _look(self, zoom: float, centre: QPointF) -> None:
        self.zoom, self._centre = zoom, centre
        if self.maps:
            whole = self._geometry()[2]
            self._centre = _fraction(self._area().center() - whole.topLeft(), whole)
        panning = Qt.CursorShape.OpenHandCursor
        self.setCursor(panning if zoom > 1 else Qt.CursorShape.ArrowCursor)
        self.update()
        self.zoomed.emit()

    def _area(self) -> QRectF:
        left, top = (_AXIS_WIDTH, _AXIS_HEIGHT) if self._is_table else (_MARGIN, _MARGIN)
        width, height = self.width() - left - _MARGIN, self.height() - top - _MARGIN
        return QRectF(left, top, max(1, width), max(1, height))

    def _geometry(self) -> tuple[int, int, QRectF, QSizeF]:
        """The columns and rows of the grid, where all of it lies, and the room for one map."""
        assert self.maps is not None
        area, count = self._area(), len(self.maps.pixels)
        ratio = min(_LONGEST_RATIO, max(1 / _LONGEST_RATIO, self.maps.size[1] / self.maps.size[0]))
        if self._is_table:
            ratio = area.width() / area.height()

        def height_with(columns: int) -> float:
            return min(area.height() / math.ceil(count / columns), area.width() / columns / ratio)

        group = self.maps.group if self.maps.group <= _LARGEST_GROUP else 1
        columns = max(range(group, min(count, _MOST_COLUMNS) + 1, group), key=height_with)
        pitch = QSizeF(ratio, 1) * height_with(columns) * self.zoom
        rows = math.ceil(count / columns)
        width, height = columns * pitch.width(), rows * pitch.height()
        x = area.center().x() - _within(self._centre.x(), area.width() / width) * width
        y = area.center().y() - _within(self._centre.y(), area.height() / height) * height
        return columns, rows, QRectF(x, y, width, height), pitch

    def _tile(self, across: int, down: int, whole: QRectF, pitch: QSizeF) -> QRectF:
        gap = 0 if self._is_table else min(_GAP, int(min(pitch.width(), pitch.height()) + 6) // 10)
        left, top = whole.x() + across * pitch.width(), whole.y() + down * pitch.height()
        right, bottom = round(left + pitch.width()) - gap, round(top + pitch.height()) - gap
        return QRectF(
            round(left), round(top), max(1, right - round(left)), max(1, bottom - round(top))
        )

    def _paint_maps(self, painter: QPainter, maps: Maps, exposed: QRectF) -> None:
        columns, rows, whole, pitch = self._geometry()
        seen = exposed.translated(-whole.topLeft())
        count = len(maps.pixels)
        room = painter.fontMetrics().horizontalAdvance(self._caption(count - 1)) + 6
        captioned = 0  # in so many columns: all, or for small maps only where a row starts
        if count > 1 and pitch.width() >= room and pitch.height() >= 14:
            captioned = columns if pitch.width() >= room * 1.5 and pitch.height() >= 24 else 1
        for down in _visible(seen.top(), seen.bottom(), pitch.height(), rows):
            for across in _visible(seen.left(), seen.right(), pitch.width(), columns):
                if (number := down * columns + across) < count:
                    caption = self._caption(number) if across < captioned else ""
                    tile = self._tile(across, down, whole, pitch)
                    _paint_map(painter, tile, maps.pixels[number], caption)

    def _paint_axes(self, painter: QPainter, maps: Maps) -> None:
        area, tile, (rows, columns) = self._area(), self.map_rect(0), maps.size
        seen = area.translated(-tile.topLeft())
        painter.setPen(QColor(THEME.muted))
        height, width = tile.height() / rows, tile.width() / columns
        for row in _ticks(_visible(seen.top(), seen.bottom(), height, rows), 22 / height):
            box = QRectF(0, tile.y() + (row + 0.5) * height - 8, _AXIS_WIDTH - 4, 16)
            if area.top() <= box.center().y() <= area.bottom():
                flags = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                painter.drawText(box, flags, str(row))
        for column in _ticks(_visible(seen.left(), seen.right(), width, columns), 48 / width):
            room = max(48, width)
            box = QRectF(tile.x() + (column + 0.5) * width - room / 2, 0, room, _AXIS_HEIGHT)
            text = painter.fontMetrics().elidedText(
                self._caption(column), Qt.TextElideMode.ElideRight, int(room)
            )
            if area.left() <= box.center().x() <= area.right() - 12:
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _paint_map(painter: QPainter, tile: QRectF, pixels: Array, caption: str) -> None:
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGB32)
    room = (tile.size() * painter.device().devicePixelRatioF()).toSize().boundedTo(image.size())
    if room != image.size():
        # Averaged, so that no row or column is lost; enlarged cells keep their sharp edges.
        image = image.scaled(room, mode=Qt.TransformationMode.SmoothTransformation)
    painter.drawImage(tile, image)
    if tile.height() >= 12:  # or a map of zeros could not be seen at all
        painter.setPen(QColor(THEME.raised))
        painter.drawRect(tile.adjusted(0, 0, -1, -1))
    if caption:
        metrics, shade = painter.fontMetrics(), QColor(THEME.canvas)
        shade.setAlpha(170)
        size = QSizeF(metrics.horizontalAdvance(caption) + 4, metrics.ascent() + 1)
        painter.fillRect(tag := QRectF(tile.topLeft(), size), shade)
        painter.setPen(QColor(THEME.text))
        painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, caption)


def _fraction(offset: QPointF, whole: QRectF) -> QPointF:
    return QPointF(offset.x() / whole.width(), offset.y() / whole.height())


def _within(centre: float, seen_share: float) -> float:
    """Keeps the grid from being dragged out of view, and centres one that fits."""
    margin = min(0.5, seen_share / 2)
    return min(1 - margin, max(margin, centre))


def _visible(start: float, end: float, pitch: float, count: int) -> range:
    return range(max(0, math.floor(start / pitch)), min(count, math.ceil(end / pitch)))


def _ticks(places: range, least_step: float) -> range:
    """The round numbers among these places."""
    power = 10 ** max(0, math.floor(math.log10(least_step)))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
    return range(-(-places.start // step) * step, places.stop, step)
