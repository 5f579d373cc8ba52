"""Runs the network again after each edit."""

from PySide6.QtCore import QObject, QTimer

from studio.ui.runs import Runs

_PAUSE_MS = 250  # edits that follow each other more closely wait for the last of them
_GRACE_MS = 1500


class Live(QObject):
    def __init__(self, runs: Runs) -> None:
        super().__init__(runs)
        self.enabled = False
        self._runs = runs
        self._pause = QTimer(self, singleShot=True)
        self._grace = QTimer(self, singleShot=True, interval=_GRACE_MS)
        self._recent = QTimer(self, singleShot=True, interval=_PAUSE_MS)  # active after an edit
        self._pause.timeout.connect(self._due)
        self._grace.timeout.connect(self._start)
        runs.outdated.connect(self._outdated)
        runs.state_changed.connect(self._state_changed)
        runs.cancelled.connect(self._stop_waiting)

    @property
    def waiting(self) -> bool:
        return self._pause.isActive() or self._grace.isActive()

    def set_enabled(self, enabled: bool) -> None:
        self.enabled = enabled
        self._stop_waiting()
        if enabled:
            self._due()

    def _outdated(self) -> None:
        if self.enabled:
            self._grace.stop()
            self._pause.start(_PAUSE_MS if self._recent.isActive() else 0)
            self._recent.start()

    def _due(self) -> None:
        runs = self._runs
        if runs.result and not runs.stale:
            return  # the user ran it meanwhile
        # Stopping the worker in mid-computation means killing it, so a short run may finish.
        if runs.running and runs.stage == "Running":
            self._grace.start()
        else:
            self._start()

    def _state_changed(self) -> None:
        if self._grace.isActive() and not self._runs.running:
            self._grace.stop()
            self._pause.start(0)  # after the finished run has been announced

    def _start(self) -> None:
        self._stop_waiting()
        self._runs.start(automatic=True)

    def _stop_waiting(self) -> None:
        self._pause.stop()
        self._grace.stop()
