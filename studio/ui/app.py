"""Starts the editor."""

import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtWidgets import QApplication

from studio.ui.appearance import follow_theme
from studio.ui.garbage import Collector
from studio.ui.text import describe_failure
from studio.ui.window import MainWindow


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
    window.document_closed.connect(Collector(app).thaw_soon)
    # A background job holds the interpreter for this long whenever the window lets go of it.
    sys.setswitchinterval(0.0005)
    return app.exec()
