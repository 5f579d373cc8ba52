"""Which part of the diagram the widget shows."""

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QTransform

from studio.document.layout import Box
from studio.graph import Position

MAX_ZOOM = 3.0
READABLE_ZOOM = 0.75
TEXT_ZOOM = 0.45  # below this, nodes are blocks with the op's name
SHAPE_ZOOM = 0.16  # below this, all is drawn in batches
MARGIN = 36  # pixels left free around what is brought into view


def rect_of(box: Box) -> QRectF:
    return QRectF(box.left, box.top, box.width, box.height)


class Camera:
    def __init__(self) -> None:
        self.zoom = 1.0
        self.size = QSizeF()
        self.at_start = False  # the first view, which follows the widget's size until it is used
        self._corner = QPointF()  # where the diagram's origin is in the widget

    @property
    def transform(self) -> QTransform:
        return QTransform(self.zoom, 0, 0, self.zoom, self._corner.x(), self._corner.y())

    @property
    def middle(self) -> QPointF:
        return QPointF(self.size.width() / 2, self.size.height() / 2)

    @property
    def visible(self) -> Box:
        return Box(*self.to_diagram(QPointF()), *self.to_diagram(self.middle * 2))

    def to_diagram(self, point: QPointF) -> Position:
        offset = point - self._corner
        return offset.x() / self.zoom, offset.y() / self.zoom

    def to_widget(self, point: Position) -> QPointF:
        return QPointF(*point) * self.zoom + self._corner

    def pan(self, pixels: QPointF) -> None:
        self._corner += pixels
        self.at_start = False

    def pin(self, point: Position, at: QPointF, zoom: float) -> None:
        """Show this point of the diagram at that point of the widget."""
        self.zoom, self.at_start = zoom, False
        corner = at - QPointF(*point) * zoom
        self._corner = QPointF(round(corner.x()), round(corner.y()))  # whole pixels stay sharp

    def zoom_to_fit(self, box: Box) -> float:
        """The zoom, at most 1, that shows all of the box."""
        width = max(self.size.width() - 2 * MARGIN, MARGIN)
        height = max(self.size.height() - 2 * MARGIN, MARGIN)
        return min(1.0, width / box.width, height / box.height)

    def bring_into_view(self, box: Box) -> None:
        """Pans as little as will do."""
        inner = self.visible.grown(-MARGIN / self.zoom, -MARGIN / self.zoom)
        x = max(inner.left - box.left, min(inner.right - box.right, 0))
        y = max(inner.top - box.top, min(inner.bottom - box.bottom, 0))
        self.pan(QPointF(round(x * self.zoom), round(y * self.zoom)))
