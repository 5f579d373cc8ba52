"""The field in which a note or a frame's title is typed, in its place on the canvas."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

_MAX_LINES = 12


class AnnotationEditor(QPlainTextEdit):
    """Enter or leaving it accepts, and Esc cancels. Shift+Enter begins a line."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._accept: Callable[[str], object] | None = None
        self._least_height = 0
        self.setAccessibleName("Text of the note or frame")
        self.setTabChangesFocus(True)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.hide()

    def ask(self, text: str, hint: str, where: QRect, accept: Callable[[str], object]) -> None:
        self._finish(True)
        self._accept, self._least_height = accept, where.height()
        self.setGeometry(where)
        self.setPlaceholderText(hint)
        self.setPlainText(text)
        self.selectAll()
        self.show()
        self._fit()
        self.setFocus()

    def dismiss(self) -> None:
        self._finish(False)

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shift = Qt.KeyboardModifier.ShiftModifier in event.modifiers()
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
            event.accept()  # or the canvas would scroll
        elif shift:
            self.insertPlainText("\n")
        else:
            self._finish(True)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._finish(True)

    def _fit(self) -> None:
        lines = min(max(round(self.document().size().height()), 1), _MAX_LINES)
        height = lines * self.fontMetrics().lineSpacing() + 20
        self.resize(self.width(), max(height, self._least_height))

    def _finish(self, accepted: bool) -> None:
        accept, self._accept = self._accept, None
        if accept:
            if self.hasFocus():
                self._canvas.setFocus()
            self.hide()
            if accepted:
                accept(self.toPlainText().strip())
