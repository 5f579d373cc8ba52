"""What the panel says when it has no tensor to show."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QPushButton, QScrollArea, QVBoxLayout, QWidget

from studio.ui.tensors.controls import breakable
from studio.ui.text import plain_label
from studio.ui.theme import THEME, icon


class Notice(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.title = plain_label(role="title")
        self.detail = plain_label(role="muted", wrap=True)
        self.detail.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.run_button = QPushButton(icon("run", THEME.success), "Run")
        self.cancel_button = QPushButton(icon("stop"), "Cancel")
        self.bar = QProgressBar(textVisible=False, maximum=0)
        self.bar.setFixedWidth(180)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(page := QWidget())
        column = QVBoxLayout(page)
        column.setContentsMargins(24, 4, 24, 12)
        column.setSpacing(8)
        column.addStretch()
        for label in (self.title, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            column.addWidget(label)
        for widget in (self.bar, self.run_button, self.cancel_button):
            column.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addStretch()

    def say(self, title: str, detail: str, offer_run: bool = False, busy: bool = False) -> None:
        self.title.setText(title)
        self.detail.setText(breakable(detail))
        self.run_button.setVisible(offer_run)
        self.bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
