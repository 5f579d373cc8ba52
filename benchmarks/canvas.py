"""Frames and edits, in CPU time of the window's thread, painted by Qt's raster engine.

Frames: a 1600×1000 canvas shows all layers, at zooms from the whole graph to 200%. A frame is a
wheel event and its repaint. The figure is the median at the slowest zoom.
Edits: the whole window with its default panels, the layer selected and in view, from the edit
until the canvas and the panels are painted. Replacing is timed from Apply, as its dialog works
out the change in the background. The minimap follows a moment later, and is not included.
"""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from benchmarks.editor import application, editor, ungrouped
from benchmarks.harness import Bench, Figure
from studio.document import Document
from studio.graph import ChangeSet, Layer
from studio.ui.canvas import Canvas
from studio.ui.canvas.camera import SHAPE_ZOOM, TEXT_ZOOM
from studio.ui.session import Session

# The most is drawn just past the zooms at which more detail appears.
_ZOOMS = (0.002, 0.02, 0.1, SHAPE_ZOOM * 1.01, TEXT_ZOOM * 1.01, 1.0, 2.0)
_ROUNDS = 20


def measure(bench: Bench) -> Iterable[Figure]:
    application()
    gc.disable()  # as in the editor, which collects between events
    try:
        yield from _sizes(bench)
        yield from _edits(bench)
        yield from _frames(bench)
    finally:
        gc.enable()


def median_ms(work: Callable[[], object], rounds: int = _ROUNDS) -> float:
    times = []
    for _ in range(rounds):
        started = time.thread_time()
        work()
        times.append(time.thread_time() - started)
    return 1000 * statistics.median(times)


def open_canvas(path: Path) -> Canvas:
    canvas = Canvas(Session(Document.open(path)))
    canvas.resize(1600, 1000)
    canvas.show()
    QApplication.processEvents()
    return canvas


def frame_ms(canvas: Canvas, zoom: float | None, zooming: bool) -> float:
    """Halfway down the graph. Without a zoom, all of it is in view."""
    canvas.fit()
    canvas.set_zoom(zoom or canvas.zoom)
    turns, at = cycle((30, -30) if zooming else (-40,)), QPointF(canvas.rect().center())
    keys = Qt.KeyboardModifier.NoModifier if zooming else Qt.KeyboardModifier.ShiftModifier

    def frame() -> None:
        turn = QPoint(0, next(turns) if zoom or zooming else 1)
        button, phase = Qt.MouseButton.NoButton, Qt.ScrollPhase.NoScrollPhase
        QApplication.sendEvent(
            canvas, QWheelEvent(at, at, QPoint(), turn, button, keys, phase, False)
        )
        canvas.repaint()

    return median_ms(frame)


def _sizes(bench: Bench) -> Iterator[Figure]:
    open_canvas(bench.graph(1000)).close()  # pays for imports and fonts
    opening, frames = [], []
    for path in (bench.graph(10_000), bench.graph(1000)):
        started = time.process_time()
        canvas = open_canvas(path)
        opening.append(time.process_time() - started)
        frames.append(frame_ms(canvas, 1, zooming=False))
        canvas.close()
    what = "Read, analyse, lay out and paint 10,000 nodes"
    yield Figure(what, opening[0], "1,000 nodes", opening[1], "s", None)
    yield Figure("Frame at 100%, 10,000 nodes", frames[0], "1,000 nodes", frames[1], "ms", 2)


def _frames(bench: Bench) -> Iterator[Figure]:
    canvas = open_canvas(path := bench.graph(20_000))
    pan, zoom = (max(frame_ms(canvas, z, way) for z in (None, *_ZOOMS)) for way in (False, True))
    canvas.close()
    netron = bench.netron(path)
    yield Figure("Pan frame, 20,000 nodes", pan, "Netron", netron["pan_frame_ms"], "ms", 1 / 15)
    yield Figure("Zoom frame, 20,000 nodes", zoom, "Netron", netron["zoom_frame_ms"], "ms", 0.01)


def _edits(bench: Bench) -> Iterator[Figure]:
    for view, opened in (("grouped", Document.open), ("ungrouped", ungrouped)):
        large, small = (edit_ms(opened(bench.graph(nodes))) for nodes in (50_000, 1000))
        for edit, cost in large.items():
            yield Figure(f"{edit}, 50,000 nodes, {view}", cost, "1,000 nodes", small[edit], "ms", 2)
        gc.collect()


def edit_ms(document: Document) -> dict[str, float]:
    with editor(document) as window:
        assert window.workspace
        session = window.workspace.session

        def timed(op: str, change: Callable[[Layer], None]) -> float:
            keys = [layer.id for layer in document.network if layer.op.name == op]
            session.go_to(key := keys[len(keys) // 2])
            QApplication.processEvents()
            before = document.revision
            cost = median_ms(partial(_change_and_paint, document, key, change))
            assert document.revision == before + _ROUNDS
            return cost

        axes, ops = cycle((2, 3)), cycle(("Tanh", "Relu"))

        def set_axis(layer: Layer) -> None:
            session.edit("Set", lambda edit: edit.set_attribute(layer.id, "axis", next(axes)))

        def replace_op(layer: Layer) -> None:
            after = replace(layer, op=layer.op._replace(name=next(ops)))
            document.commit("Replace", ChangeSet({layer.id: (layer, after)}), document.revision)

        return {
            "Set an attribute": timed("Softmax", set_axis),
            "Replace an activation": timed("Relu", replace_op),
        }


def _change_and_paint(document: Document, key: int, change: Callable[[Layer], None]) -> None:
    change(document.network[key])
    for _ in range(2):  # a new layout asks for a repaint in turn
        QApplication.sendPostedEvents()
