"""The gesture that draws, moves and removes wires."""

import math

from PySide6.QtCore import QPointF

from studio.document.fitting import Judge
from studio.document.layout import Box, face_of, host_of
from studio.document.layout.placement import free_spot
from studio.document.layout.routing import direct_route
from studio.errors import EditError
from studio.graph import Connection, InputPort, LayerId, OutputPort, Port, Role
from studio.ops import Kind
from studio.rewrite import Edit
from studio.ui.canvas.gestures import Gesture, select_hit
from studio.ui.canvas.hits import node_at, port_near
from studio.ui.canvas.stage import Hit, Stage

_SNAP_PIXELS = 20


class Wiring(Gesture):
    """One end is anchored and the other follows the mouse. A connected input gives up its wire."""

    def __init__(self, stage: Stage, start: QPointF, port: Port) -> None:
        super().__init__(stage, start)
        self._pressed = port
        source = stage.model.network.source_of(port) if isinstance(port, InputPort) else None
        self._lifted = Connection(source, port) if source and isinstance(port, InputPort) else None
        self._anchor = source or port
        self._seeking = InputPort if isinstance(self._anchor, OutputPort) else OutputPort
        self._found: Port | None = None
        self._point = self.origin
        self._judge = Judge(stage.model, self._anchor)

    def click(self) -> None:
        select_hit(self.stage, Hit(port=self._pressed))

    def drag(self, to: QPointF) -> None:
        diagram, marks = self.stage.diagram, self.stage.marks
        self._point = self.stage.camera.to_diagram(to)
        found = self._found = self._port_in_reach()
        ends = diagram.port_point(self._anchor), diagram.port_point(found) if found else self._point
        marks.draft = direct_route(
            *(ends if self._seeking is InputPort else ends[::-1]), diagram.across
        )
        marks.seeking, marks.lifted = self._seeking, self._lifted
        marks.judge = self._judge
        marks.hover = Hit(found.layer, found) if found else Hit()

    def drop(self) -> None:
        session = self.stage.session
        if self._found is None:
            # Letting go on a node that has no room for the wire is a miss, not a wish to cut it.
            if node_at(self.stage, self._point) is not None:
                return
            if self._lifted:
                session.edit("Disconnect", self._disconnect)
            elif math.dist(self._point, self.origin) * self.stage.camera.zoom > _SNAP_PIXELS:
                session.wire_dropped.emit(self._anchor, self._point)
        elif self._found != self._pressed:
            session.edit("Reconnect" if self._lifted else "Connect", self._connect)

    def _connect(self, edit: Edit) -> None:
        ends = self._anchor, self._found
        source, target = ends if self._seeking is InputPort else ends[::-1]
        assert isinstance(source, OutputPort) and isinstance(target, InputPort)
        if self._lifted:
            edit.disconnect(self._lifted)
        if edit.network.source_of(target) != source:
            if edit.dialect.loop_seed and edit.closes_cycle(source, target):
                raise EditError(
                    f"This wire makes a cycle in which {edit.layer(target.layer).name!r} needs its "
                    "own result of the same step. Lead it through a PastValue or a FutureValue."
                )
            edit.rewire(source, target)
        if host_of(self.stage.model, source.layer):
            edit.unplace(source.layer)  # its old place may be taken by the time it unfolds

    def _disconnect(self, edit: Edit) -> None:
        assert self._lifted
        edit.disconnect(self._lifted)
        diagram, constant = self.stage.diagram, self._anchor.layer
        if constant in diagram.hosts:  # pulled out of its row, it becomes a node
            face = face_of(self.stage.model, edit.layer(constant))
            wanted = Box.at(self._point, face.width, face.height)
            edit.move(constant, free_spot(diagram.nodes, wanted))

    def _port_in_reach(self) -> Port | None:
        port = port_near(self.stage, self._point, _SNAP_PIXELS, self._seeking)
        if port and port.layer != self._anchor.layer:
            return port
        layer = node_at(self.stage, self._point)
        if layer is None or layer == self._anchor.layer:
            return None
        return self._free_input(layer) if self._seeking is InputPort else self._output(layer)

    def _output(self, key: LayerId) -> OutputPort | None:
        network = self.stage.model.network
        return min(
            network.layers[key].outputs, key=lambda p: bool(network.targets_of(p)), default=None
        )

    def _free_input(self, key: LayerId) -> InputPort | None:
        """Constants go to weight ports and data to the others, where there is a choice."""
        model = self.stage.model
        layer, sockets = model.network.layers[key], self.stage.diagram.faces[key].sockets
        is_constant = model.op(self._anchor.layer).kind is Kind.CONSTANT

        def misfit(port: InputPort) -> tuple[bool, bool, int]:
            takes_weights = model.op(layer).role(layer, port.slot) is Role.WEIGHTS
            return sockets[port].spare, takes_weights != is_constant, port.slot

        free = [
            port
            for port in sockets
            if isinstance(port, InputPort)
            and (port == self._pressed or not model.network.source_of(port))
        ]
        return min(free, key=misfit, default=None)
