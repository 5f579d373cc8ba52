"""Finds the wire that a loose node is held over, and room for a node in a wire."""

from __future__ import annotations

from collections.abc import Sequence

from studio.document.layout import Box, Face
from studio.document.layout.curves import Route, enters, nearest
from studio.document.layout.direction import turned
from studio.document.layout.placement import free_spot_in_rank
from studio.document.layout.routing import direct_route
from studio.document.layout.splicing import make_room
from studio.graph import Connection, InputPort, LayerId, OutputPort, Position
from studio.ops import Kind
from studio.ui.canvas.camera import SHAPE_ZOOM
from studio.ui.canvas.stage import Stage


class Insertion:
    def __init__(self, stage: Stage, layer: LayerId) -> None:
        self._stage = stage
        self._entry = InputPort(layer, stage.model.op(layer).data_slot)
        self._exit = OutputPort(layer, 0)
        # Wires dodge a node that comes near, so they count as lying where they were first seen.
        self._routes: dict[Connection, Route] = {}
        self.wire: Connection | None = None

    @staticmethod
    def of(stage: Stage, layer: LayerId) -> Insertion | None:
        """None unless the layer has ports for it, and no wires but those from constants."""
        model, network = stage.model, stage.model.network
        entry = InputPort(layer, model.op(layer).data_slot)
        loose = (
            {entry, OutputPort(layer, 0)} <= stage.diagram.faces[layer].sockets.keys()
            and not (network.outgoing(layer) or network.source_of(entry))
            and all(model.op(key).kind is Kind.CONSTANT for key in network.predecessors(layer))
        )
        return Insertion(stage, layer) if loose and stage.camera.zoom >= SHAPE_ZOOM else None

    def aim(self, box: Box) -> None:
        """Call this before the node is drawn in that box."""
        for wire in self._stage.diagram.wires.within(self._stage.camera.visible):
            if wire.connection.target.layer != self._entry.layer:
                self._routes.setdefault(wire.connection, wire.route)
        core = box.grown(-box.width / 4, -box.height / 4)
        under = [wire for wire, route in self._routes.items() if enters(route, core)]
        self.wire = min(under, key=lambda w: nearest(self._routes[w], box.centre)[0], default=None)

    def preview(self) -> None:
        marks, point = self._stage.marks, self._stage.diagram.port_point
        wire = marks.lifted = self.wire
        ends = [(wire.source, self._entry), (self._exit, wire.target)] if wire else []
        marks.detour = [
            direct_route(point(source), point(target), self._stage.diagram.across)
            for source, target in ends
        ]


def clear_of_others(stage: Stage, layer: LayerId, wire: Connection) -> dict[LayerId, Position]:
    """The moves that a node needs if it was let go on a wire that is too short for it."""
    diagram = stage.diagram
    box = diagram.nodes.boxes[layer]
    if diagram.nodes.within(box).keys() == {layer}:
        return {}
    above, user = (diagram.nodes.boxes[port.layer] for port in wire)
    diagram.nodes.discard(layer)  # it is not in its own way
    centre, pushed = room_between(stage, diagram.faces[layer], above, [user], box.centre)
    diagram.nodes.put(layer, box)
    return {**pushed, layer: centre}


def room_between(
    stage: Stage, face: Face, above: Box, users: Sequence[Box], near: Position | None
) -> tuple[Position, dict[LayerId, Position]]:
    """As `make_room`, but it goes beside the chain if a node that the user placed is in the way."""
    nodes, positions = stage.diagram.nodes, stage.model.network.positions
    across = stage.diagram.across
    centre, pushed = make_room(nodes, face, above, users, near, across)
    if all((layer, positions.get(layer)) in stage.unchosen for layer in pushed):
        stage.unchosen.update(pushed.items())
        return centre, pushed
    floor = above.turned(across).bottom
    ceiling = min(top for user in users if (top := user.turned(across).top) >= floor)
    middle = turned((turned(centre, across)[0], round((floor + ceiling) / 2)), across)
    return free_spot_in_rank(nodes, Box.at(middle, face.width, face.height), across), {}
