"""Times opening a model and painting its canvas, on generated graphs of several sizes.

Fails if a frame at 100% zoom costs more than twice as much on the largest as on the smallest.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from studio.document import Document
from studio.ui.canvas import Canvas, prepare
from studio.ui.session import Session
from studio.ui.theme import apply_theme

T = TypeVar("T")

MAKE_GRAPH = Path(__file__).resolve().parents[2] / "shared" / "bench" / "make_graph.py"
WARM_UP_NODES = 100
FRAMES = 200
MAX_FRAME_RATIO = 2
PANNING = "frame at 100%, panning"


class Subject:
    """One graph, opened as the window opens it."""

    def __init__(self, nodes: int, folder: Path) -> None:
        path = folder / f"{nodes}.onnx"
        subprocess.run([sys.executable, MAKE_GRAPH, str(nodes), path], check=True)
        self.seconds: dict[str, list[float]] = {}
        self.session = Session(self.timed("read and analyse", lambda: Document.open(path)))
        self._prepared = self.timed("layout", lambda: prepare(self.session.document.analysis))
        self.canvas = self.timed("first paint", self._show)
        self.seconds["open, in all"] = [sum(times[0] for times in self.seconds.values())]

    def timed(self, measure: str, work: Callable[[], T]) -> T:
        start = time.process_time()
        result = work()
        self.seconds.setdefault(measure, []).append(time.process_time() - start)
        return result

    def scroll_and_paint(self, key: Qt.Key) -> None:
        QTest.keyClick(self.canvas, key)
        self.canvas.repaint()

    def _show(self) -> Canvas:
        canvas = Canvas(self.session, prepared=self._prepared)
        canvas.resize(1280, 720)
        canvas.show()
        QTest.qWaitForWindowExposed(canvas)
        canvas.repaint()
        return canvas


def time_frames(subjects: list[Subject]) -> None:
    """The graphs take turns, so that other load on the machine falls on all alike."""
    for subject in subjects:
        subject.canvas.set_zoom(1)
    for _ in range(FRAMES):
        for subject in subjects:
            subject.timed(PANNING, partial(subject.scroll_and_paint, Qt.Key.Key_Down))
    for subject in subjects:
        subject.canvas.fit()
    for _ in range(FRAMES):
        for subject in subjects:
            subject.timed("frame, whole graph", subject.canvas.repaint)


def report(sizes: list[int], subjects: list[Subject]) -> dict[str, float]:
    """Prints the medians. Gives, for each measure, the largest graph's over the smallest's."""
    print(f"{'ms of CPU time':24}" + "".join(f"{size:>10,}" for size in sizes) + f"{'ratio':>8}")
    ratios = {}
    for measure in subjects[0].seconds:
        medians = [1000 * statistics.median(subject.seconds[measure]) for subject in subjects]
        ratios[measure] = medians[-1] / medians[0]
        figures = "".join(f"{median:>10,.1f}" for median in medians)
        print(f"{measure:24}{figures}{ratios[measure]:>8.2f}")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[1000, 10000])
    sizes = sorted(parser.parse_args().nodes)
    if not MAKE_GRAPH.is_file():
        parser.error(f"the graph generator is not at {MAKE_GRAPH}")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    apply_theme(QApplication([]))
    with tempfile.TemporaryDirectory() as folder:
        Subject(WARM_UP_NODES, Path(folder)).canvas.close()  # pays for imports and fonts
        subjects = [Subject(size, Path(folder)) for size in sizes]
        time_frames(subjects)
    if (ratio := report(sizes, subjects)[PANNING]) > MAX_FRAME_RATIO:
        sys.exit(
            f"A frame at 100% costs {ratio:.2f} times as much; the limit is {MAX_FRAME_RATIO}."
        )


if __name__ == "__main__":
    main()
