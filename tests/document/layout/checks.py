"""Measures of a picture, taken by brute force and with none of the layout's own geometry."""

import numpy as np

from studio.document.layout.curves import cubics


def _boxes(diagram):
    return list(diagram.nodes.boxes), np.array(list(diagram.nodes.boxes.values())).reshape(-1, 4)


def overlapping_nodes(diagram):
    keys, boxes = _boxes(diagram)
    low, high = boxes[:, :2], boxes[:, 2:]
    overlap = ((low[:, None] < high) & (low < high[:, None])).all(axis=2)
    return [(keys[a], keys[b]) for a, b in np.argwhere(np.triu(overlap, 1))]


def points_along(route):
    t = np.linspace(0, 1, 80)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ np.array(cubic) for cubic in cubics(route)])


def wires_through_nodes(diagram):
    diagram.wires.route_within(diagram.outline().grown(1e3, 1e3))
    keys, boxes = _boxes(diagram)
    low, high = boxes[:, :2] + 0.5, boxes[:, 2:] - 0.5
    found = []
    for wire in diagram.wires.by_target.values():
        if not wire.is_stub:
            points = points_along(wire.route)
            near = np.flatnonzero(((low < points.max(0)) & (points.min(0) < high)).all(axis=1))
            inside = ((low[near] < points[:, None]) & (points[:, None] < high[near])).all(axis=2)
            found += [(wire.connection, keys[index]) for index in near[inside.any(axis=0)]]
    return found
