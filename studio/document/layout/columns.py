"""Gives ordered vertices their x: chains become straight columns, packed around the longest."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import median

from studio.document.layout.ranking import Ranked
from studio.document.layout.routing import CLEARANCE, LANE_PITCH

NODE_GAP = 32

Reach = tuple[float, float]  # of a node, to the left and to the right of its column


def horizontal_centres(ranked: Ranked, reaches: Sequence[Reach]) -> list[float]:
    """`reaches` has one entry for each layer."""
    column_of = _join_columns(ranked)
    packing = _Packing(ranked, reaches, column_of)
    sizes = dict.fromkeys(column_of, 0.0)
    neighbours: dict[int, list[int]] = {column: [] for column in sizes}
    for vertex, column in enumerate(column_of):
        sizes[column] += 0.01 if ranked.is_lane(vertex) else 1
        links = ranked.above[vertex] + ranked.below[vertex]
        neighbours[column] += [column_of[link.other] for link in links]

    # Outwards from the longest column, each as near as it can get to those it is wired to.
    placed: dict[int, float] = {}
    for seed in sorted(sizes, key=lambda column: -sizes[column]):
        queue = [(0.0, seed)]
        while queue:
            _, column = heapq.heappop(queue)
            if column in placed:
                continue
            anchors = [placed[other] for other in neighbours[column] if other in placed]
            placed[column] = packing.fix(column, round(median(anchors or [0])))
            for other in set(neighbours[column]).difference(placed):
                heapq.heappush(queue, (-sizes[other], other))
    return [placed[column] for column in column_of]


def _join_columns(ranked: Ranked) -> list[int]:
    """For each vertex, the topmost of its column. Columns never cross each other."""
    column_of = list(range(len(ranked.above)))
    through = _layers_on_longest_path(ranked)
    for upper, lower in pairwise(ranked.ranks):
        places = {vertex: place for place, vertex in enumerate(lower)}
        candidates = []
        for place, vertex in enumerate(upper):
            ends = sorted(ranked.below[vertex], key=lambda link: places[link.other])
            for index, (other, other_port, _) in enumerate(ends):
                lanes = ranked.is_lane(vertex) + ranked.is_lane(other)
                importance = min(through[vertex], through[other])
                off_centre = abs(index - (len(ends) - 1) / 2) + abs(other_port) / 32
                preference = (0, 2, 1)[lanes], -importance, off_centre
                candidates.append((preference, place, places[other]))
        joined: list[tuple[int, int]] = []
        for _, top, bottom in sorted(candidates):
            at = bisect_left(joined, (top, bottom))
            clear_left = at == 0 or (joined[at - 1][0] < top and joined[at - 1][1] < bottom)
            clear_right = at == len(joined) or (top < joined[at][0] and bottom < joined[at][1])
            if clear_left and clear_right:
                joined.insert(at, (top, bottom))
                column_of[lower[bottom]] = column_of[upper[top]]
    return column_of


def _layers_on_longest_path(ranked: Ranked) -> list[int]:
    """For each vertex, how many layers the longest path through it has."""
    total = [0] * len(ranked.above)
    for ranks, links in ((ranked.ranks, ranked.above), (ranked.ranks[::-1], ranked.below)):
        reach = [0] * len(total)
        for rank in ranks:
            for vertex in rank:
                beyond = max([reach[link.other] for link in links[vertex]], default=0)
                reach[vertex] = beyond + (not ranked.is_lane(vertex))
                total[vertex] += beyond
    return total


class _Packing:
    """The range left to each column, given those that are fixed and the room the rest need."""

    def __init__(self, ranked: Ranked, reaches: Sequence[Reach], column_of: list[int]) -> None:
        # By direction (1 is rightwards): the distance that each column keeps from the next ones.
        self._spacing: dict[int, dict[int, dict[int, float]]] = {
            direction: {column: {} for column in column_of} for direction in (1, -1)
        }
        for rank in ranked.ranks:
            for pair in pairwise(rank):
                halves = [reaches[v][1 - at] for at, v in enumerate(pair) if not ranked.is_lane(v)]
                distance = sum(halves) + (LANE_PITCH, CLEARANCE, NODE_GAP)[len(halves)]
                left, right = column_of[pair[0]], column_of[pair[1]]
                distance = max(distance, self._spacing[1][left].get(right, 0))
                self._spacing[1][left][right] = self._spacing[-1][right][left] = distance
        left_to_right = TopologicalSorter(self._spacing[-1]).static_order()
        self._turn = {column: turn for turn, column in enumerate(left_to_right)}
        # By direction: the least that direction * x may be.
        self._least = {direction: dict.fromkeys(column_of, -math.inf) for direction in (1, -1)}

    def fix(self, column: int, wanted: float) -> float:
        x = min(max(wanted, self._least[1][column]), -self._least[-1][column])
        for direction, least in self._least.items():
            least[column] = direction * x
            queue, queued = [(0, column)], {column}
            while queue:
                _, pushing = heapq.heappop(queue)
                for other, distance in self._spacing[direction][pushing].items():
                    if least[pushing] + distance > least[other]:
                        least[other] = least[pushing] + distance
                        if other not in queued:
                            queued.add(other)
                            heapq.heappush(queue, (direction * self._turn[other], other))
        return x
