"""Draws wires and what is written beside them."""

import functools
from collections.abc import Container, Iterable

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPainterPath

from studio.document.layout import Box
from studio.document.layout.curves import Route, cubics, midpoint, runs_back
from studio.graph import Connection, InputPort, LayerId, Port
from studio.ui.canvas import inks
from studio.ui.canvas.camera import rect_of
from studio.ui.canvas.labels import HEIGHT, TAG_PADDING, Label, landing
from studio.ui.canvas.lettering import Style, elided, width_of, write
from studio.ui.canvas.stage import Stage
from studio.ui.canvas.tooltips import port_name

_WIDTH = 1.5
_ARROW = 4.5
_MAX_NAMED_PORTS = 8
_REACH = 24  # from a port to what is shown for it


class WirePainter:
    """Made for one frame."""

    def __init__(self, painter: QPainter, stage: Stage, selection: Container[LayerId]) -> None:
        self._painter, self._stage, self._selection = painter, stage, selection
        self._weight = max(1, 0.7 / stage.camera.zoom)

    def wires(self, region: Box) -> None:
        wires = self._stage.diagram.wires.within(region)
        looks = [(self._look(wire.connection), wire) for wire in wires]
        for (ink, width), wire in sorted(looks, key=lambda look: look[0][1]):
            if wire.connection != self._stage.marks.lifted:
                climbs = runs_back(wire.route) and wire.route[-1][1] < wire.route[0][1]
                shown = inks.RETURNING if climbs and ink is inks.WIRE else ink
                tint = self._stage.tints.wires.get(wire.connection.target)
                self.stroke(wire.route, shown, width, dashed=bool(tint and tint.dashed))
                if climbs:
                    self._arrow_up(wire.route, shown)

    def labels(self, labels: Iterable[Label]) -> None:
        for label in labels:
            if label.stubs:
                self._tag(label)
            else:
                self._pill(label.box, label.text, inks.MUTED, inks.faded(inks.CANVAS, 0.85))

    def loose_ends(self, layers: Iterable[LayerId]) -> None:
        """Shows where stubs are when their tags would be too small to read."""
        diagram, network = self._stage.diagram, self._stage.model.network
        for layer in layers:
            stubs = diagram.wires.stubs_among(network.incoming(layer) + network.outgoing(layer))
            for port in {port for stub in stubs for port in stub if port.layer == layer}:
                x, y = diagram.port_point(port)
                tip = x, y + _reach_from(port)
                self.stroke(((x, y), tip), inks.WIRE, _WIDTH)
                self._painter.setPen(inks.pen(inks.WIRE, _WIDTH * self._weight))
                self._painter.setBrush(inks.CANVAS)
                self._painter.drawEllipse(QPointF(*tip), 7, 7)

    def port_names(self) -> None:
        """Names the port under the cursor, and those beside it so that one can choose."""
        diagram, pointed_at = self._stage.diagram, self._stage.marks.hover.port
        if pointed_at is None:
            return
        face = diagram.faces[pointed_at.layer]
        edge = face.sockets[pointed_at].y
        if face.is_on_row(pointed_at):
            return  # a row carries its own name
        ports = [port for port, socket in face.sockets.items() if socket.y == edge]
        ports = ports if len(ports) <= _MAX_NAMED_PORTS else [pointed_at]
        names = [elided(port_name(self._stage.model, port), Style.LABEL, 120) for port in ports]
        widths = [width_of(name, Style.LABEL) + 2 * TAG_PADDING for name in names]
        x, y = Box.around(map(diagram.port_point, ports)).centre
        x -= (sum(widths) + 3 * (len(ports) - 1)) / 2
        y += _reach_from(pointed_at)
        for port, name, width in zip(ports, names, widths, strict=True):
            ink = inks.ACCENT if port == pointed_at else inks.WIRE
            port_x, port_y = diagram.port_point(port)
            self.stroke(((port_x, port_y + (y - port_y) / 5), (x + width / 2, y)), ink, 1)
            self._pill(Box.at((x + width / 2, y), width, HEIGHT), name, inks.TEXT, inks.BODY, ink)
            x += width + 3

    def stroke(self, route: Route, ink: QColor, width: float, dashed: bool = False) -> None:
        self._painter.strokePath(_path(route), inks.pen(ink, width * self._weight, dashed))

    def _arrow_up(self, route: Route, ink: QColor) -> None:
        """All else flows downwards, so only a wire that climbs shows its direction."""
        middle, size = QPointF(*midpoint(route)), _ARROW * self._weight
        self._painter.setPen(inks.NO_PEN)
        self._painter.setBrush(ink)
        corners = (0, -1.2), (1, 1), (-1, 1)
        self._painter.drawPolygon([middle + QPointF(*corner) * size for corner in corners])

    def _look(self, connection: Connection) -> tuple[QColor, float]:
        stage = self._stage
        if connection == stage.session.selected_wire:
            return inks.ACCENT, 2 * _WIDTH
        if connection == stage.marks.hover.wire:
            return inks.TEXT, 1.5 * _WIDTH
        if tint := stage.tints.wires.get(connection.target):
            return tint.colour, 1.4 * _WIDTH
        if any(port.layer in self._selection for port in connection):
            return inks.ACCENT, 1.15 * _WIDTH
        return inks.WIRE, _WIDTH

    def _tag(self, label: Label) -> None:
        ink, _ = max(map(self._look, label.stubs), key=lambda look: look[1])
        box = label.box
        for port in label.ports:
            point = self._stage.diagram.port_point(port)
            self.stroke((point, landing(point, box)), ink, _WIDTH, dashed=True)
        self._pill(box, label.text, inks.TEXT, inks.INSET, ink)

    def _pill(
        self, box: Box, text: str, ink: QColor, fill: QColor, border: QColor | None = None
    ) -> None:
        self._painter.setPen(inks.pen(border) if border else inks.NO_PEN)
        self._painter.setBrush(fill)
        self._painter.drawRoundedRect(rect_of(box), HEIGHT / 2, HEIGHT / 2)
        write(self._painter, text, Style.LABEL, ink, *box.centre, 0.5)


def _reach_from(port: Port) -> float:
    return -_REACH if isinstance(port, InputPort) else _REACH


@functools.lru_cache(4096)
def _path(route: Route) -> QPainterPath:
    path = QPainterPath(QPointF(*route[0]))
    for _, first, second, end in cubics(route):
        path.cubicTo(*first, *second, *end)
    return path
