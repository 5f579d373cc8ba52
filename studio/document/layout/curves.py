"""The shape of a wire: knots, joined by curves that leave and arrive along the flow."""

import functools
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from studio.document.layout.boxes import Box
from studio.document.layout.direction import turned
from studio.graph import Array, Position

Route: TypeAlias = tuple[Position, ...]
Cubic: TypeAlias = tuple[Position, Position, Position, Position]

MIN_DROP = 8  # an input that is not this far below the output is reached by looping back
TURN_REACH = 30  # how far the handles of a U-turn stick out
_TURN_DEPTH = 0.75 * TURN_REACH  # and how far the curve does

# The fractions of its width and height that an S-curve has covered, at even steps.
_STEPS = [step / 32 for step in range(33)]
_ACROSS = [3 * t**2 - 2 * t**3 for t in _STEPS]
_DOWN = [1.5 * t - 1.5 * t**2 + t**3 for t in _STEPS]


class Sideways(tuple[Position, ...]):
    """A route that flows from left to right."""

    __slots__ = ()


def turned_route(route: Route, across: bool = True) -> Route:
    """With x and y swapped: a route that flows down then flows across, and the reverse."""
    if not across:
        return route
    knots = tuple(map(turned, route))
    return knots if isinstance(route, Sideways) else Sideways(knots)


def climbs(route: Route) -> bool:
    """Whether it ends before its start, against the flow."""
    along = 0 if isinstance(route, Sideways) else 1
    return route[-1][along] < route[0][along]


def cubics(route: Route) -> Iterator[Cubic]:
    """Two knots at one height make a U-turn: below them at the start, above them later on."""
    if isinstance(route, Sideways):
        for a, b, c, d in cubics(turned_route(route)):
            yield turned(a), turned(b), turned(c), turned(d)
        return
    for index, ((x0, y0), (x1, y1)) in enumerate(pairwise(route)):
        handles = (y0 + y1) / 2
        if y0 == y1 and x0 != x1:
            handles += -TURN_REACH if index else TURN_REACH
        yield (x0, y0), (x0, handles), (x1, handles), (x1, y1)


def runs_back(route: Route) -> bool:
    along = 0 if isinstance(route, Sideways) else 1
    return route[-1][along] - route[0][along] < MIN_DROP


def upright(route: Route) -> Route:
    """The knots from top to bottom, without U-turns."""
    return tuple(sorted(route[1:-1], key=lambda knot: knot[1])) if runs_back(route) else route


def flatten(route: Route, steps: int = 12) -> list[Position]:
    """Points along the route, to be joined by straight lines."""
    if isinstance(route, Sideways):
        return list(map(turned, flatten(turned_route(route), steps)))
    points = [route[0]]
    for (x0, y0), (_, handles), _, (x1, y1) in cubics(route):
        for step in range(1, steps if x0 != x1 else 1):
            t = step / steps
            y = (1 - t) ** 3 * y0 + 3 * t * (1 - t) * handles + t**3 * y1
            points.append((x0 + (x1 - x0) * (3 * t**2 - 2 * t**3), y))
        points.append((x1, y1))
    return points


def enters(route: Sequence[Position], box: Box) -> bool:
    """Whether the route passes through the box. A U-turn counts as all that it encloses."""
    if isinstance(route, Sideways):
        route, box = turned_route(route), box.turned()
    for index, (start, end) in enumerate(pairwise(route)):
        if start[1] == end[1]:
            apex = start[0], start[1] + (-_TURN_DEPTH if index else _TURN_DEPTH)
            if Box.around([apex, end]).overlaps(box):
                return True
        (x0, y0), (x1, y1) = (start, end) if start[1] < end[1] else (end, start)
        if y0 < y1 and y0 < box.bottom and box.top < y1:
            first = max(bisect_left(_DOWN, (box.top - y0) / (y1 - y0)) - 1, 0)
            last = min(bisect_left(_DOWN, (box.bottom - y0) / (y1 - y0)), len(_DOWN) - 1)
            a, b = x0 + (x1 - x0) * _ACROSS[first], x0 + (x1 - x0) * _ACROSS[last]
            if min(a, b) < box.right and box.left < max(a, b):
                return True
    return False


def crossings(route: Route, others: Sequence[Route]) -> int:
    def parted(pieces: Array, by: Array) -> Array:
        """For each of `by` and of `pieces`: does the line of the one part the other's ends?"""
        starts, directions = by[:, :1, None], np.diff(by)[:, None]
        left = ((pieces - starts) * directions.conj()).imag > 0
        differ: Array = left[..., 0] != left[..., 1]
        return differ

    if not others:
        return 0
    own, theirs = _pieces(route), np.vstack([_pieces(other) for other in others])
    return int((parted(own, theirs) & parted(theirs, own).T).sum())


@functools.lru_cache(256)
def _pieces(route: Route) -> Array:
    """Rows of two ends, as complex numbers."""
    return np.array(list(pairwise(complex(*point) for point in flatten(route, steps=4))))


def nearest(route: Route, point: Position) -> tuple[float, Position]:
    """The distance from a point to the route, and the place on it that is closest."""
    given = complex(*point)
    places = []
    for start, end in pairwise(complex(*each) for each in flatten(route)):
        along = ((given - start) / (end - start)).real if end != start else 0
        places.append(start + (end - start) * min(max(along, 0), 1))
    best = min(places, key=lambda place: abs(place - given))
    return abs(best - given), (best.real, best.imag)


def midpoint(route: Route) -> Position:
    """The middle of the longest stretch along the flow."""
    if isinstance(route, Sideways):
        return turned(midpoint(turned_route(route)))
    stretch = max(pairwise(route), key=lambda ends: abs(ends[0][1] - ends[1][1]))
    return Box.around(stretch).centre
