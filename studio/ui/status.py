"""The window's status bar: what is going on, and how far it has come."""

from PySide6.QtWidgets import QProgressBar, QStatusBar

from studio.ui.panels.form import ElidedLabel
from studio.ui.text import plain_label

_STEPS = 1000


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.setContentsMargins(8, 0, 8, 0)
        self._task = ""
        self.message = ElidedLabel(role="muted")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(160)
        self.bar.hide()
        self.facts = plain_label(role="muted")
        self.addWidget(self.bar)
        self.addWidget(self.message, 1)
        self.addPermanentWidget(self.facts)

    def say(self, text: str) -> None:
        self.message.setText(text)

    def begin(self, task: str) -> None:
        self._task = task
        self.advance("", None)
        self.bar.show()

    def advance(self, stage: str, fraction: float | None) -> None:
        if not self._task:
            return
        self.say(" · ".join(dict.fromkeys(filter(None, (self._task, stage, "Esc cancels")))))
        self.bar.setMaximum(0 if fraction is None else _STEPS)
        self.bar.setValue(round((fraction or 0) * _STEPS))

    def end(self, text: str = "") -> None:
        self._task = ""
        self.bar.hide()
        self.say(text)
