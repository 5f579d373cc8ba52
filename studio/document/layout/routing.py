"""Finds a wire's way around the nodes, from nothing but where those are."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice, pairwise, product
from typing import NamedTuple, TypeAlias

import numpy as np

from studio.document.layout.boxes import Box, BoxIndex
from studio.document.layout.curves import (
    MIN_DROP,
    TURN_REACH,
    Route,
    crossings,
    enters,
    runs_back,
    turned_route,
)
from studio.document.layout.direction import turned
from studio.graph import Array, LayerId, Position

CLEARANCE = 20  # between a node and a wire that runs beside it
LANE_PITCH = 12  # between wires that run side by side

_GRAZE = 6  # a wire that comes closer to a node than this must go another way
_MAX_DRIFT = 60  # sideways travel up to which a wire counts as running straight down
_ROOMY_GAP = 30
_ATTEMPTS = 12
_REACH = 1500  # how far to each side of an obstacle the rest of its rank is looked for
_MAX_LANES = 64
# Costs, in pixels of sideways travel.
_BEND = 90
_CRAMPED = 30  # for each pixel that a gap lacks to be roomy
_CROSSING = 160
_SHARED_LANE = 400
_BLOCKED = 1e6

Traffic: TypeAlias = Callable[[Box], list[Route]]  # other outputs' wires in a region, upright


class _Band(NamedTuple):
    """Obstacles at about one height. A wire passes them vertically."""

    top: float
    bottom: float
    boxes: list[Box]


def find_route(start: Position, end: Position, nodes: BoxIndex[LayerId], traffic: Traffic) -> Route:
    """Only nodes that get in the way become obstacles, so a stray one nearby changes nothing."""
    forwards = not runs_back((start, end))
    if start[1] - end[1] >= _ROOMY_GAP:
        return _climb(start, end, nodes, traffic)
    route = direct_route(start, end)
    in_the_way = _hit_by(route, nodes)
    best, fewest = route, len(in_the_way)
    if forwards and not in_the_way and abs(end[0] - start[0]) > _MAX_DRIFT:
        # A long slant would cut across the wires that run down beside the nodes that it passes.
        near = nodes.within(Box.around(route)).values()
        in_the_way = {box for box in near if start[1] < box.top and box.bottom < end[1]}
    obstacles: set[Box] = set()
    for _ in range(_ATTEMPTS):
        if in_the_way <= obstacles:
            break
        for box in in_the_way:
            rank = nodes.within(Box(box.left - _REACH, box.top, box.right + _REACH, box.top + 1))
            obstacles.update(mate for mate in rank.values() if mate.top == box.top)
        if forwards:
            route = _weave(start, end, _bands(obstacles, start[1], end[1]), traffic)
        else:
            route = _loop_back(start, end, obstacles)
        in_the_way = _hit_by(route, nodes)
        if len(in_the_way) <= fewest:
            best, fewest = route, len(in_the_way)
    return best


def _climb(start: Position, end: Position, nodes: BoxIndex[LayerId], traffic: Traffic) -> Route:
    """Out around one node and in around the other; between them straight up, or else weaving."""
    span = Box.around([start, end])
    others = traffic(span.grown(_REACH, TURN_REACH))
    sides = _beside(nodes.within(span.grown(_REACH, 0)).values())
    lanes = _lanes(start[0], end[0], sides or [start[0]], others).tolist()
    routes: list[Route] = [
        (start, (x, start[1]), (x, end[1]), end)
        for x in lanes
        if not nodes.within(span._replace(left=x, right=x).grown(CLEARANCE / 2, 0))
    ]
    clear = (route for route in sorted(routes, key=_travel) if not _hit_by(route, nodes))
    woven = (
        (start, *reversed(find_route(head, foot, nodes, traffic)), end)
        for foot, head in product(_corners(start, nodes), _corners(end, nodes))
    )

    def cost(route: Route) -> float:
        near = traffic(Box.around(route).grown(LANE_PITCH, TURN_REACH))
        return (
            _travel(route)
            + _BLOCKED * len(_hit_by(route, nodes))
            + _CROSSING * crossings(route, near)
            + _SHARED_LANE * any(_shares_lane(route, other) for other in near)
        )

    return min(list(islice(clear, _ATTEMPTS)) or woven, key=cost)


def _travel(route: Route) -> float:
    return sum(abs(a[0] - b[0]) + _BEND for a, b in pairwise(route) if a[0] != b[0])


def _corners(port: Position, nodes: BoxIndex[LayerId]) -> list[Position]:
    """Level with a port, to the right of its node and to the left."""
    own = Box.union([Box.at(port, 0, 0), *nodes.within(Box.at(port, 1, 1)).values()])
    return [(x, port[1]) for x in _beside([own])]


def _shares_lane(route: Route, other: Route) -> bool:
    def runs(route: Route) -> list[Box]:
        ends = (pair for pair in pairwise(route) if pair[0][0] == pair[1][0])
        return [Box.around(pair).grown(LANE_PITCH / 2 - 1, 0) for pair in ends]

    return any(a.overlaps(b) for a, b in product(runs(route), runs(other)))


def _hit_by(route: Route, nodes: BoxIndex[LayerId]) -> set[Box]:
    near = nodes.within(Box.around(route).grown(_GRAZE, TURN_REACH if runs_back(route) else -1))
    return {box for box in near.values() if enters(route, box.grown(_GRAZE, 0))}


def direct_route(start: Position, end: Position, across: bool = False) -> Route:
    """The route if nothing were in the way."""
    if across:
        return turned_route(direct_route(turned(start), turned(end)))
    return _loop_back(start, end, []) if runs_back((start, end)) else (start, end)


def _loop_back(start: Position, end: Position, obstacles: Collection[Box]) -> Route:
    middle = (start[0] + end[0]) / 2
    free = (
        x
        for x in sorted([middle, *_beside(obstacles)], key=lambda x: (abs(x - middle), -x))
        if not any(box.left - _GRAZE <= x <= box.right + _GRAZE for box in obstacles)
    )
    lane = next(free)
    return start, (lane, start[1]), (lane, end[1]), end


def _beside(boxes: Iterable[Box]) -> list[float]:
    return [x for box in boxes for x in (box.right + CLEARANCE, box.left - CLEARANCE)]


def _bands(obstacles: Iterable[Box], top: float, bottom: float) -> list[_Band]:
    bands: list[_Band] = []
    for box in sorted(obstacles, key=lambda box: box.top):
        upper, lower = max(box.top, top), min(box.bottom, bottom)
        if lower <= upper:
            continue
        if bands and upper < bands[-1].bottom + MIN_DROP:
            last = bands.pop()
            last.boxes.append(box)
            bands.append(_Band(last.top, max(last.bottom, lower), last.boxes))
        else:
            bands.append(_Band(upper, lower, [box]))
    return bands


def _weave(start: Position, end: Position, bands: Sequence[_Band], traffic: Traffic) -> Route:
    """The cheapest choice of one lane for each band, by dynamic programming."""
    sides = _beside(box for band in bands for box in band.boxes)
    region = Box.around([start, end, *((x, start[1]) for x in sides)])
    others = traffic(region.grown(4 * LANE_PITCH, -1))
    lanes = _lanes(start[0], end[0], sides, others)
    heights = np.array([start[1], *(y for band in bands for y in band[:2]), end[1]])
    steps = _step_costs(lanes, heights, others, bands)

    cost = np.where(lanes == start[0], 0.0, np.inf)
    choices = []
    for step in steps:
        total = cost[:, None] + step
        choices.append(total.argmin(axis=0))
        cost = total.min(axis=0)
    lane = int(np.argmax(lanes == end[0]))
    knots = [end]
    for band, choice in zip(reversed(bands), reversed(choices), strict=False):
        lane = choice[lane]
        knots += [(float(lanes[lane]), band.bottom), (float(lanes[lane]), band.top)]
    return _simplified([start, *reversed(knots)])


def _lanes(start: float, end: float, sides: Sequence[float], others: Sequence[Route]) -> Array:
    """The x that a wire might run at, nearest first."""
    taken = {a[0] for route in others for a, b in pairwise(route) if a[0] == b[0]}
    offered = {*sides, *(x + side * LANE_PITCH for x in taken for side in (-1, 1))} - {start, end}
    ordered = sorted(offered, key=lambda x: (min(abs(x - start), abs(x - end)), -x))
    # The outermost ones are free for certain.
    return np.array([start, end, *ordered[:_MAX_LANES], min(sides), max(sides)])


def _step_costs(
    lanes: Array, heights: Array, others: Sequence[Route], bands: Sequence[_Band]
) -> Array:
    """For each gap, the cost of moving from one lane to another and past the band below."""
    travel = np.abs(lanes[:, None] - lanes)
    gaps = np.maximum(heights[1::2] - heights[::2], 0)
    # A bend costs more in a low gap, where it is sharp, and cannot be made without one.
    sharpness = _BEND / (1 + gaps) + _CRAMPED * np.maximum(_ROOMY_GAP - gaps, 0)
    bends = np.where(gaps < MIN_DROP / 2, _BLOCKED, _BEND + sharpness)
    costs: Array = travel + (travel > 0) * bends[:, None, None]
    for gap, band in enumerate(bands):
        edges = np.array(band.boxes)
        inside = (lanes[:, None] > edges[:, 0] - CLEARANCE + 1) & (
            lanes[:, None] < edges[:, 2] + CLEARANCE - 1
        )
        costs[gap] += _BLOCKED * inside.any(axis=1)
    if others:
        tracks = [np.array(route) for route in others]
        xs = np.array([np.interp(heights, track[:, 1], track[:, 0]) for track in tracks]).T
        tops, bottoms = np.array([(route[0][1], route[-1][1]) for route in others]).T
        present = (tops < heights[1:, None]) & (heights[:-1, None] < bottoms)
        offsets = lanes[:, None] - xs[:, None, :]  # by height, lane and other wire
        side = np.sign(offsets)
        before, after = side[::2] * present[::2, None], side[1::2] * present[::2, None]
        agreement = before @ after.transpose(0, 2, 1)
        costs += _CROSSING / 2 * (present[::2].sum(axis=1)[:, None, None] - agreement)
        close = np.abs(offsets) < LANE_PITCH - 1
        shared = (close[1:-1:2] | close[2::2]) & present[1::2, None]
        costs[:-1] += _SHARED_LANE * shared.any(axis=2)[:, None, :]
    return costs


def _simplified(knots: Sequence[Position]) -> Route:
    """Without repeated knots, or those in the middle of a vertical run."""
    kept = [knots[0]]
    for knot, following in pairwise(knots[1:]):
        if knot not in (kept[-1], following) and not kept[-1][0] == knot[0] == following[0]:
            kept.append(knot)
    return (*kept, knots[-1])
