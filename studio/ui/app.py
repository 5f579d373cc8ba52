"""Starts the editor."""

import gc
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from studio.ui.appearance import follow_theme
from studio.ui.text import describe_failure
from studio.ui.window import MainWindow

_COLLECT_EVERY_MS = 1000


def run_editor(paths: Sequence[Path]) -> int:
    """Open the window, with a tab for each file."""
    app = QApplication(["studio"])
    app.setApplicationName("Network Studio")
    follow_theme(app)
    window = MainWindow()
    window.show()
    window.files.open(*paths)

    def report(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        window.notice.tell("error", describe_failure(error))

    sys.excepthook = report
    # Ctrl+C in the terminal asks about unsaved work, as closing does.
    signal.signal(signal.SIGINT, lambda *_: window.close())
    _collect_garbage_on_this_thread(app)
    # A background job holds the interpreter for this long whenever the window lets go of it.
    sys.setswitchinterval(0.0005)
    return app.exec()


def _collect_garbage_on_this_thread(app: QApplication) -> None:
    """Qt objects must be freed where they live, but Python collects on whatever thread is busy."""

    def collect() -> None:
        counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
        due = [generation for generation, (count, limit) in enumerate(counts) if count > limit]
        if due:
            gc.collect(max(due))

    gc.disable()
    timer = QTimer(app, interval=_COLLECT_EVERY_MS)
    timer.timeout.connect(collect)
    timer.start()
