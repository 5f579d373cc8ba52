"""The stroke that cuts wires."""

import math
from itertools import pairwise

from PySide6.QtCore import QLineF, QPointF

from studio.document.layout import Box
from studio.document.layout.curves import Route, flatten
from studio.graph import Connection
from studio.rewrite import Edit
from studio.ui.canvas.gestures import Gesture
from studio.ui.canvas.stage import Stage

_MIN_STEP = 2


class Cut(Gesture):
    def __init__(self, stage: Stage, start: QPointF) -> None:
        super().__init__(stage, start)
        self._points = [self.origin]
        self._crossed: set[Connection] = set()

    def drag(self, to: QPointF) -> None:
        last, point = self._points[-1], self.stage.camera.to_diagram(to)
        if math.dist(last, point) >= _MIN_STEP:
            self._points.append(point)
            step = QLineF(*last, *point)
            wires = self.stage.diagram.wires.within(Box.around([last, point]).grown(1, 1))
            self._crossed.update(wire.connection for wire in wires if _crosses(step, wire.route))
        self.stage.marks.stroke, self.stage.marks.doomed = self._points, self._crossed

    def drop(self) -> None:
        self.stage.session.edit("Cut Wires", self._cut)

    def _cut(self, edit: Edit) -> None:
        for wire in sorted(self._crossed):
            edit.disconnect(wire)


def _crosses(step: QLineF, route: Route) -> bool:
    points = flatten(route)
    pieces = (QLineF(*start, *end) for start, end in pairwise(points))
    bounded = QLineF.IntersectionType.BoundedIntersection
    return any(step.intersects(piece)[0] == bounded for piece in pieces)
