"""A text field that lies over a node's name."""

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QLineEdit

from studio.document.layout.faces import HEADER_HEIGHT
from studio.graph import LayerId
from studio.ui.canvas.viewport import Viewport
from studio.ui.session import Session

_MIN_WIDTH = 180


class NameField(QLineEdit):
    """Enter or a click elsewhere renames, and Esc does not. A refused name can be corrected."""

    def __init__(self, canvas: Viewport, session: Session) -> None:
        super().__init__(canvas)
        self._canvas, self._session = canvas, session
        self._layer: LayerId | None = None
        self.setAccessibleName("Layer name")
        self.hide()
        session.scope_changed.connect(self._close)
        session.selection_changed.connect(self._close)
        canvas.zoom_changed.connect(self._close)

    def open_on(self, layer: LayerId) -> None:
        self._session.reveal(layer)
        self._layer = layer
        node, height = self._canvas.node_rect(layer), self.sizeHint().height()
        is_row = layer in self._canvas.stage.diagram.hosts
        top = node.top() + (0 if is_row else round(HEADER_HEIGHT * self._canvas.zoom))
        width = max(node.width(), _MIN_WIDTH)
        self.setGeometry(QRect(node.center().x() - width // 2 + 1, top, width, height))
        self.setText(self._session.model.network[layer].name)
        self.selectAll()
        self.show()
        self.setFocus()

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._close()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self._rename():
            self._close()
        event.accept()  # the canvas must not act on what is typed here

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._rename()
            self._close()

    def _rename(self) -> bool:
        layer, name = self._layer, self.text().strip()
        if layer is None or not self.isModified():
            return True
        return self._session.edit("Rename", lambda edit: edit.rename(layer, name))

    def _close(self) -> None:
        self._layer = None
        if self.hasFocus():
            self._canvas.setFocus()
        self.hide()
