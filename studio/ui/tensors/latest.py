"""Background work of which only the latest request matters."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal

from studio.progress import Progress, silent
from studio.ui.jobs import Job

# Up to this many elements the work takes a few milliseconds, and a thread would only flicker.
QUICK_SIZE = 100_000


class Latest(QObject):
    """One thread at most, so clicking through large tensors piles up neither work nor memory."""

    done = Signal(object)
    failed = Signal(object)  # the exception
    progressed = Signal(str)  # the stage

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: Job | None = None
        self._wanted = False
        self._next: Callable[[Progress], Any] | None = None

    def request(self, work: Callable[[Progress], Any], quick: bool = False) -> None:
        """Quick work, which must not fail, is done at once."""
        self.drop()
        if quick:
            self.done.emit(work(silent))
        else:
            self._next = work
            self._advance()

    def drop(self) -> None:
        self._wanted, self._next = False, None
        if self._job:
            self._job.cancel()

    def _advance(self) -> None:
        if self._job is None and self._next:
            self._job, self._next, self._wanted = Job(self._next), None, True
            self._job.succeeded.connect(self._succeeded)
            self._job.failed.connect(self._failed)
            self._job.progressed.connect(self._progressed)
            self._job.start()

    def _progressed(self, stage: str) -> None:
        if self._wanted:
            self.progressed.emit(stage)

    def _succeeded(self, result: object) -> None:
        self._job = None
        if self._wanted:
            self.done.emit(result)
        self._advance()

    def _failed(self, error: Exception) -> None:
        self._job = None
        if self._wanted:
            self.failed.emit(error)
        self._advance()
