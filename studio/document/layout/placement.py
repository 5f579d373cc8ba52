"""Places single nodes among those that are there, which stay as they are."""

import math

from studio.document.layout.arrangement import ACROSS_GAP, RANK_GAP
from studio.document.layout.boxes import Box, BoxIndex, TurnedIndex
from studio.document.layout.columns import NODE_GAP
from studio.document.layout.direction import flows_across, turned
from studio.document.layout.faces import Face
from studio.graph import LayerId, Network, Position

_MARGIN = 16  # the least room around a node that is placed by hand


def free_spot(nodes: BoxIndex[LayerId], wanted: Box, may_sink: bool = True) -> Position:
    """The wanted centre if there is room, else the nearest one to its sides or below it."""
    directions = [(1, 0), (-1, 0), (0, 1)] if may_sink else [(1, 0), (-1, 0)]
    spots = [_slide(nodes, wanted, *direction).centre for direction in directions]
    return min(spots, key=lambda spot: math.dist(spot, wanted.centre))


def free_spot_in_rank(nodes: BoxIndex[LayerId], wanted: Box, across: bool) -> Position:
    """As far along the flow as is wanted."""
    index = TurnedIndex(nodes) if across else nodes
    return turned(free_spot(index, wanted.turned(across), may_sink=False), across)


def _slide(nodes: BoxIndex[LayerId], box: Box, across: int, down: int) -> Box:
    while in_the_way := nodes.within(box.grown(_MARGIN, _MARGIN)):
        wall = Box.union(in_the_way.values()).grown(NODE_GAP, RANK_GAP)
        if down:
            box = box.moved(0, wall.bottom - box.top)
        else:
            box = box.moved(wall.right - box.left if across > 0 else wall.left - box.right, 0)
    return box


def box_below(above: Box, face: Face, across: bool = False) -> Box:
    """Next along the flow. Across, level tops make a straight wire."""
    if across:
        left = above.right + ACROSS_GAP
        return Box(left, above.top, left + face.width, above.top + face.height)
    centre = above.centre[0], above.bottom + RANK_GAP + face.height / 2
    return Box.at(centre, face.width, face.height)


def box_above(below: Box, face: Face, across: bool = False) -> Box:
    if across:
        right = below.left - ACROSS_GAP
        return Box(right - face.width, below.top, right, below.top + face.height)
    centre = below.centre[0], below.top - RANK_GAP - face.height / 2
    return Box.at(centre, face.width, face.height)


def beside_neighbours(
    network: Network, nodes: BoxIndex[LayerId], layer: LayerId, face: Face
) -> Position | None:
    """Below what feeds the layer, else above what it feeds. None if neither has a place."""
    feeders = [nodes.boxes[key] for key in network.predecessors(layer) if key in nodes.boxes]
    users = [nodes.boxes[key] for key in network.successors(layer) if key in nodes.boxes]
    across = flows_across(network)
    if feeders:
        wanted = box_below(max(feeders, key=lambda box: box.turned(across).bottom), face, across)
    elif users:
        wanted = box_above(min(users, key=lambda box: box.turned(across).top), face, across)
    else:
        return None
    return free_spot_in_rank(nodes, wanted, across)
