"""Colours the nodes by how long their layers take."""

from __future__ import annotations

import bisect
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

from PySide6.QtCore import QObject, QRectF, QTimer, Signal
from PySide6.QtGui import QColor, QPainter

from studio.graph import LayerId
from studio.progress import Progress
from studio.ui.canvas import inks
from studio.ui.canvas.lettering import Style, width_of, write
from studio.ui.canvas.stage import Stage
from studio.ui.canvas.tints import Tint, Tints
from studio.ui.canvas.viewport import Viewport
from studio.ui.run_work import Outcome, Sources, final_ports
from studio.ui.runs import Runs
from studio.ui.session import Session
from studio.ui.theme import live_colour

if TYPE_CHECKING:
    from studio.document import Snapshot
    from studio.document.running import Runner

_BOUNDS = 0.03, 0.15, 0.5  # between the colours, as shares of the slowest layer's time
_LINE, _MARGIN = 17, 10


class Times(NamedTuple):
    seconds: Mapping[LayerId | None, float]
    tints: Tints
    title: str
    key: list[tuple[QColor, str]]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:,.{0 if seconds >= 100 * size else 1}f} {unit}"
    return f"{seconds * 1e6:.{0 if seconds >= 1e-5 else 1}f} µs"


def _label(seconds: float, total: float) -> str:
    share = seconds / (total or 1)
    return duration(seconds) + (f" · {share:.0%}" if share >= 0.01 else "")


def _measure(runner: Runner, snapshot: Snapshot, sources: Sources, progress: Progress) -> Times:
    ports = list(final_ports(snapshot.model).values())
    result = runner.run(snapshot, sources, ports, progress=progress, again=True, profiled=True)
    seconds = result.layer_seconds
    total = sum(seconds.values())
    slowest = max((time for key, time in seconds.items() if key is not None), default=0)
    bounds = [slowest * share for share in _BOUNDS]
    colours = [live_colour(role) for role in ("accent", "success", "warning", "error")]
    tints = dict.fromkeys(snapshot.model.network.layers, Tint(live_colour("muted")))
    for layer, time in seconds.items():
        if layer is not None:
            tints[layer] = Tint(colours[bisect.bisect_left(bounds, time)], _label(time, total))
    texts = [f"up to {duration(bound)} a layer" for bound in (*bounds, slowest)]
    key = [*zip(colours, texts, strict=True)][::-1]
    key.append((live_colour("muted"), "folded, fused or not run"))
    title = f"Run time {duration(total)}"
    if seconds.get(None):
        title += f", {duration(seconds[None])} in no one layer"
    return Times(seconds, Tints(tints), title, key)


class RunTimes(QObject):
    """Measures when it is switched on, and again after each run that follows an edit."""

    failed = Signal(str)

    def __init__(self, session: Session, runs: Runs, canvas: Viewport) -> None:
        super().__init__(canvas)
        self.enabled = False
        self.times: Times | None = None
        self._session, self._runs, self._canvas = session, runs, canvas
        self._due = False
        self._idle = QTimer(self, singleShot=True)
        self._idle.timeout.connect(self._measure_if_due)
        runs.outdated.connect(self._outdate)
        runs.finished.connect(self._run_finished)
        runs.state_changed.connect(self._idle.start)
        session.scope_changed.connect(self._tint)
        canvas.overlays.append(self._paint_legend)

    def set_enabled(self, enabled: bool) -> None:
        self.enabled = self._due = enabled
        self.times = None
        self._tint()
        self._measure_if_due()

    def _outdate(self) -> None:
        self.times, self._due = None, False
        self._tint()

    def _run_finished(self) -> None:
        self._due = self.enabled and self.times is None and not self._runs.stale

    def _measure_if_due(self) -> None:
        if self._due and not self._runs.running:
            self._due = False
            self._runs.study(_measure, self._measured)

    def _measured(self, outcome: Outcome) -> None:
        if self.enabled and outcome.error:
            self.failed.emit(f"The run times cannot be measured. {outcome.error}")
        elif self.enabled:
            self.times = cast(Times, outcome.finding)
            self._tint()

    def _tint(self) -> None:
        if not self._session.bodies:
            self._canvas.set_tints(self._shown(self.times) if self.times else Tints())
        self._canvas.update()

    def _shown(self, times: Times) -> Tints:
        """A group gets the sum of its layers' times, and the colour of the slowest."""
        if (scope := self._session.level) is None:
            return times.tints
        seconds, nodes = times.seconds, times.tints.nodes
        tints = {key: nodes[key] for key in scope.network.layers if key in nodes}
        total = sum(seconds.values())
        for group in scope.level.groups:
            layers = scope.real_layers(group)
            time = sum(seconds.get(key, 0) for key in layers)
            slowest = nodes[max(layers, key=lambda key: seconds.get(key, 0))]
            tints[group] = Tint(slowest.colour, _label(time, total))
        return Tints(tints)

    def _paint_legend(self, painter: QPainter, stage: Stage) -> None:
        if not self.enabled or self._session.bodies:
            return
        title = "Run time: " + ("measuring…" if self._runs.running else "run (F5) to measure")
        title, key = (self.times.title, self.times.key) if self.times else (title, [])
        widths = [width_of(title, Style.TITLE), *(width_of(t, Style.BODY) + 16 for _, t in key)]
        height = _LINE * (len(key) + 1) + _MARGIN
        top, left = stage.camera.size.height() - height - _MARGIN, 2 * _MARGIN
        painter.resetTransform()
        painter.setPen(inks.pen(inks.BORDER))
        painter.setBrush(inks.INSET)
        painter.drawRoundedRect(QRectF(_MARGIN, top, max(widths) + 2 * _MARGIN, height), 6, 6)
        y = top + (_MARGIN + _LINE) / 2
        write(painter, title, Style.TITLE, inks.TEXT, left, y)
        for colour, text in key:
            y += _LINE
            painter.fillRect(QRectF(left, y - 5, 10, 10), colour)
            write(painter, text, Style.BODY, inks.MUTED, left + 16, y)
