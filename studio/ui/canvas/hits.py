"""Finds what lies under a point of the diagram."""

import math

from studio.document.layout import Box
from studio.document.layout.curves import nearest
from studio.graph import Connection, LayerId, Port, Position
from studio.ui.canvas.camera import SHAPE_ZOOM, TEXT_ZOOM
from studio.ui.canvas.stage import Hit, Stage

# In pixels.
_PORT_REACH = 8
_WIRE_REACH = 6
_NODE_REACH = 2  # so that the smallest node can still be clicked


def hit_at(stage: Stage, point: Position) -> Hit:
    zoom = stage.camera.zoom
    if zoom >= TEXT_ZOOM and (port := port_near(stage, point, _PORT_REACH * max(zoom, 0.8))):
        return Hit(port.layer, port)
    if (layer := node_at(stage, point)) is not None:
        for row in stage.diagram.faces[layer].rows if zoom >= TEXT_ZOOM else ():
            if (
                row.constant is not None
                and row.port
                and stage.diagram.row_box(row.port).contains(point)
            ):
                return Hit(row.constant)
        return Hit(layer)
    wire = wire_near(stage, point, _WIRE_REACH)
    label = stage.labels.at(point) if zoom >= TEXT_ZOOM else None
    if label and (label.stubs or not wire):
        return Hit(wire=label.stubs[0] if label.stubs else None, label=label)
    return Hit(wire=wire)


def node_at(stage: Stage, point: Position) -> LayerId | None:
    """Of nodes that overlap, the one that is painted last."""
    nodes = stage.diagram.nodes.within(_surroundings(stage, point, _NODE_REACH))
    return max(nodes, key=lambda layer: (layer in stage.selected, layer), default=None)


def port_near(
    stage: Stage, point: Position, pixels: float, kind: type[Port] | None = None
) -> Port | None:
    diagram = stage.diagram
    distances = {
        port: math.dist(diagram.port_point(port), point)
        for layer in diagram.nodes.within(_surroundings(stage, point, pixels))
        for port in diagram.faces[layer].sockets
        if kind in (None, type(port))
    }
    port = min(distances, key=distances.__getitem__, default=None)
    return port if port and distances[port] * stage.camera.zoom <= pixels else None


def wire_near(stage: Stage, point: Position, pixels: float) -> Connection | None:
    if stage.camera.zoom < SHAPE_ZOOM:
        return None
    wires = stage.diagram.wires.within(_surroundings(stage, point, pixels))
    found = [(nearest(wire.route, point)[0], wire.connection) for wire in wires]
    distance, connection = min(found, default=(math.inf, None))
    return connection if distance * stage.camera.zoom <= pixels else None


def _surroundings(stage: Stage, point: Position, pixels: float) -> Box:
    side = 2 * pixels / stage.camera.zoom
    return Box.at(point, side, side)
