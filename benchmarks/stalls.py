"""The longest time for which the window answers nothing while it opens, runs and saves a model.

Each model gets an editor in a process of its own, started as `studio` starts it. A timer asks for
a turn every 2 ms, and the figure is the longest gap between two turns, in wall time. Opening
includes the analysis. Each step lasts until its result has been on the screen for 1.2 s.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks.harness import ROOT, Bench, Figure
from benchmarks.large_models import onnx_model
from studio.ui.app import run_editor
from studio.ui.window import MainWindow

_FRAME_MS = 16
_AFTERMATH_S = 1.2  # covers the minimap and a garbage collection


def measure(bench: Bench) -> Iterable[Figure]:
    for name, model in (("50,000 nodes", bench.graph(50_000)), ("2 GB", onnx_model(bench))):
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            command = [sys.executable, "-m", "benchmarks.stalls", str(model), folder]
            environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": folder}
            stalls = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))
        for step, stall in stalls.items():
            yield Figure(f"Longest stall, {step} {name}", stall, "a frame", _FRAME_MS, "ms", 6)


class Watch:
    """Takes the editor through the steps, from within its event loop."""

    def __init__(self, model: Path, folder: Path) -> None:
        self.stalls: dict[str, float] = {}
        self._model, self._copy = model, folder / model.name
        self._steps: list[tuple[str, Callable[[MainWindow], None]]] = [
            ("opening", lambda window: window.files.open(self._model)),
            ("running", lambda window: window.commands["run"].trigger()),
            ("saving", self._save),
        ]
        self._step = ""
        self._last_turn = self._last_busy = time.perf_counter()

    def start(self) -> None:
        widgets = QApplication.topLevelWidgets()
        self._window = next(widget for widget in widgets if isinstance(widget, MainWindow))
        self._timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._turn)
        self._timer.start()

    def _turn(self) -> None:
        now = time.perf_counter()
        if self._step:
            gap = 1000 * (now - self._last_turn)
            self.stalls[self._step] = max(self.stalls.get(self._step, 0), gap)
        self._last_turn = now
        if self._window.busy:
            self._last_busy = now
        elif now - self._last_busy > _AFTERMATH_S:
            self._last_busy = now
            if self._steps:
                self._step, begin = self._steps.pop(0)
                begin(self._window)
            else:
                workspace = self._window.workspace
                worked = workspace and workspace.runs.result and self._copy.exists()
                QApplication.exit(0 if worked else 1)

    def _save(self, window: MainWindow) -> None:
        if window.workspace:
            window.workspace.document.path = self._copy
        window.files.save()


def main() -> int:
    watch = Watch(Path(sys.argv[1]), Path(sys.argv[2]))
    show = MainWindow.show

    def show_and_watch(window: MainWindow) -> None:
        show(window)
        watch.start()

    MainWindow.show = show_and_watch  # type: ignore[method-assign, assignment]
    status = run_editor([])
    print(json.dumps(watch.stalls))
    return status


if __name__ == "__main__":
    sys.exit(main())
