"""Lets the user choose what ONNX Runtime computes on."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QIcon

from studio.ui.jobs import Job
from studio.ui.picker import Choice

if TYPE_CHECKING:
    from studio.ui.workspace import Workspace


class ProviderChooser(QObject):
    """Asks the worker, so that the window never loads ONNX Runtime."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._job = Job(workspace.document.runner.providers)
        self._job.succeeded.connect(self._offer)
        self._job.failed.connect(self._report)
        self._job.start()

    def _offer(self, names: list[str]) -> None:
        used = self._workspace.document.runner.worker.provider

        def search(query: str) -> list[Choice]:
            return [
                Choice(QIcon(), name, "in use" * (name == used), partial(self._use, name))
                for name in names
                if query.lower() in name.lower()
            ]

        self._workspace.picker.ask("Choose an installed execution provider", search, None)

    def _use(self, name: str) -> None:
        self._workspace.document.runner.worker.provider = name
        self._workspace.operated.emit(f"The next run uses the {name} provider")

    def _report(self, error: Exception) -> None:
        self._workspace.session.refused.emit(str(error))
