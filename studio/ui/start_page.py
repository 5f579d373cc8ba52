"""What the window shows while no document is open."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from studio.ui.text import plain_label
from studio.ui.theme import THEME, icon


class StartPage(QWidget):
    def __init__(self, cards: Sequence[tuple[QAction, str, str, str]]) -> None:
        """Each card has its action, an icon's name, a title and an explanation."""
        super().__init__()
        self.setObjectName("start")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.cards = {
            title: _card(action, mark, title, text) for action, mark, title, text in cards
        }
        row = QHBoxLayout()
        row.setSpacing(16)
        row.addStretch()
        for card in self.cards.values():
            row.addWidget(card)
        row.addStretch()
        layout = QVBoxLayout(self)
        layout.addStretch(3)
        for widget in (
            _picture("studio", 64),
            plain_label("Network Studio", "hero"),
            plain_label("Open, edit, run and export neural networks.", "muted"),
        ):
            layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        layout.addSpacing(28)
        layout.addLayout(row)
        layout.addSpacing(20)
        hint = plain_label("Or drop a model file anywhere on this window.", "muted")
        layout.addWidget(hint, alignment=Qt.AlignmentFlag.AlignHCenter)
        layout.addStretch(4)


def _picture(name: str, size: int) -> QLabel:
    label = QLabel()
    label.setPixmap(icon(name, THEME.accent).pixmap(size, size))
    return label


def _card(action: QAction, mark: str, title: str, text: str) -> QPushButton:
    card = QPushButton()
    card.setObjectName("card")
    card.setAccessibleName(title)
    card.setAutoDefault(True)
    card.setCursor(Qt.CursorShape.PointingHandCursor)
    card.setFixedSize(236, 148)
    card.clicked.connect(action.trigger)
    layout = QVBoxLayout(card)
    layout.setContentsMargins(18, 16, 18, 12)
    for widget in (
        _picture(mark, 28),
        plain_label(title, "title"),
        plain_label(text, "muted", True),
    ):
        layout.addWidget(widget)
    layout.addStretch()
    return card
