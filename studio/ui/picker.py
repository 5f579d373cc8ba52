"""A search box with a list of results, floating over the canvas."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QColor, QIcon, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from studio.ui.text import plain_label
from studio.ui.theme import THEME

_WIDTH = 420
_VISIBLE_ROWS = 9
_MARGIN = 10
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


@dataclass(frozen=True)
class Choice:
    icon: QIcon
    text: str
    detail: str
    take: Callable[[], None]


class Picker(QFrame):
    """When it closes, its parent gets the focus."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("picker")
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self._host = parent
        self._search: Callable[[str], list[Choice]] = lambda _: []
        self._choices: list[Choice] = []
        self._anchor = QPoint()
        self.field = QLineEdit()
        self.field.installEventFilter(self)
        self.field.textChanged.connect(self._refresh)
        self.results = QTreeWidget(columnCount=2)
        self.results.setHeaderHidden(True)
        self.results.setRootIsDecorated(False)
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.results.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.results.header().setStretchLastSection(False)
        self.results.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.results.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.results.itemClicked.connect(self._take_current)
        self._nothing = plain_label("Nothing matches.", "muted")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        for widget in (self.field, self.results, self._nothing):
            layout.addWidget(widget)
        self.hide()

    def ask(self, prompt: str, search: Callable[[str], list[Choice]], at: QPoint | None) -> None:
        """Open at a point of the parent, or at the top of it."""
        self._search = search
        self._anchor = QPoint((self._host.width() - _WIDTH) // 2, 0) if at is None else at
        self.field.setPlaceholderText(prompt)
        self.field.blockSignals(True)
        self.field.clear()
        self.field.blockSignals(False)
        self.show()
        self._refresh()
        self.raise_()
        self.field.setFocus()

    def dismiss(self) -> bool:
        """False if it was not open."""
        if self.isHidden():
            return False
        self._host.setFocus()
        self.hide()
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.hide()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            if event.key() in _LIST_KEYS:
                QApplication.sendEvent(self.results, event)
            elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
                self._take_current()
            else:
                return event.key() == Qt.Key.Key_Tab
            return True
        return False

    def _refresh(self) -> None:
        self._choices = self._search(self.field.text())
        self.results.clear()
        for choice in self._choices:
            item = QTreeWidgetItem(self.results, [choice.text, choice.detail])
            item.setIcon(0, choice.icon)
            item.setForeground(1, QColor(THEME.muted))
        self.results.setCurrentIndex(self.results.model().index(0, 0))
        self.results.setVisible(bool(self._choices))
        self._nothing.setVisible(not self._choices)
        row = max(self.results.sizeHintForRow(0), 1)
        room = max((self._host.height() - 3 * self.field.sizeHint().height()) // row, 1)
        self.results.setFixedHeight(row * min(len(self._choices), _VISIBLE_ROWS, room))
        self.setFixedWidth(min(_WIDTH, self._host.width() - 2 * _MARGIN))
        self.adjustSize()
        self.move(
            max(_MARGIN, min(self._anchor.x(), self._host.width() - self.width() - _MARGIN)),
            max(_MARGIN, min(self._anchor.y(), self._host.height() - self.height() - _MARGIN)),
        )

    def _take_current(self) -> None:
        if self._choices:
            choice = self._choices[max(self.results.currentIndex().row(), 0)]
            self.dismiss()
            choice.take()
