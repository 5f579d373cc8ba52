"""Sorts nodes into ranks, and threads the wires that skip ranks through those between."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from studio.document.layout.faces import Face
from studio.document.layout.wires import is_widely_shared
from studio.graph import Connection, LayerId, OutputPort
from studio.ops import Analysed, Kind

# Longer wires become stubs and get no room. Without that bound, ordering takes minutes.
_MAX_SPAN = 32
_MAX_SHARED_SPAN = 3


class Link(NamedTuple):
    """A wire's passage from one rank to the next, as one of its ends sees it."""

    other: int  # the vertex at the far end
    other_port: float  # the ports' offsets from their nodes' centres
    own_port: float


@dataclass
class Ranked:
    """Vertices are numbered: first the layers, then the lanes that wires take past a rank."""

    layers: Sequence[LayerId]
    ranks: list[list[int]] = field(default_factory=list)
    above: list[list[Link]] = field(default_factory=list)
    below: list[list[Link]] = field(default_factory=list)
    # The layers that need room for the tag of a stub, or for the turn of a loop.
    roomy_below: set[int] = field(default_factory=set)
    roomy_above: set[int] = field(default_factory=set)

    def is_lane(self, vertex: int) -> bool:
        return vertex >= len(self.layers)

    def add(self, rank: int) -> int:
        self.ranks[rank].append(len(self.above))
        self.above.append([])
        self.below.append([])
        return len(self.above) - 1

    def link(self, upper: int, upper_port: float, lower: int, lower_port: float) -> None:
        self.below[upper].append(Link(lower, lower_port, upper_port))
        self.above[lower].append(Link(upper, upper_port, lower_port))


def rank_layers(
    model: Analysed, layers: Sequence[LayerId], faces: Mapping[LayerId, Face]
) -> Ranked:
    """`layers` are connected and in flow order. Wires that close a loop decide no rank."""
    vertices = {layer: vertex for vertex, layer in enumerate(layers)}
    wires = list(_wires_among(model, vertices))
    edges = {(vertices[source.layer], vertices[target.layer]) for source, target in wires}
    forward = sorted(edge for edge in edges if edge[0] < edge[1])
    ranks = _ranks([model.op(layer).kind is Kind.INPUT for layer in layers], forward)
    ranked = Ranked(layers, [[] for _ in range(max(ranks) + 1)])
    for rank in ranks:
        ranked.add(rank)
    lanes: dict[OutputPort, list[tuple[int, float]]] = {}  # an output's wires travel together
    for source, target in wires:
        upper, lower = vertices[source.layer], vertices[target.layer]
        span = ranks[lower] - ranks[upper]
        if span <= 0:
            ranked.roomy_below.add(upper)
            ranked.roomy_above.add(lower)
            if 0 < -span <= _MAX_SPAN:
                sides = faces[target.layer].width / 2, faces[source.layer].width / 2
                _reserve_way_back(
                    ranked, lower, upper, range(ranks[lower] + 1, ranks[upper]), sides
                )
            continue
        if span > _MAX_SPAN or (span > _MAX_SHARED_SPAN and is_widely_shared(model, source)):
            ranked.roomy_below.add(upper)
            ranked.roomy_above.add(lower)
            continue
        lane = lanes.setdefault(source, [(upper, faces[source.layer].sockets[source].x)])
        while len(lane) < span:
            lane.append((ranked.add(ranks[upper] + len(lane)), 0.0))
            ranked.link(*lane[-2], *lane[-1])
        ranked.link(*lane[span - 1], lower, faces[target.layer].sockets[target].x)
    return ranked


def _reserve_way_back(
    ranked: Ranked, head: int, foot: int, between: range, sides: tuple[float, float]
) -> None:
    """A lane along the loop's right side, which also holds the loop's two ends together."""
    stops = [(head, sides[0]), *((ranked.add(rank), 0.0) for rank in between), (foot, sides[1])]
    for upper, lower in pairwise(stops):
        ranked.link(*upper, *lower)


def _wires_among(model: Analysed, vertices: Mapping[LayerId, int]) -> Iterator[Connection]:
    for layer in vertices:
        for wire in model.network.incoming(layer):
            if wire.source.layer in vertices:
                yield wire


def _ranks(is_input: Sequence[bool], edges: Sequence[tuple[int, int]]) -> list[int]:
    """As high as possible, except that what merely supplies a layer sits just above it."""
    feeders: list[list[int]] = [[] for _ in is_input]
    users: list[list[int]] = [[] for _ in is_input]
    for upper, lower in edges:
        users[upper].append(lower)
        feeders[lower].append(upper)
    ranks: list[int] = []
    carries_data: list[bool] = []
    is_tributary: list[bool] = []  # nothing upstream of it feeds anything else
    for vertex, sources in enumerate(feeders):
        ranks.append(max((ranks[source] + 1 for source in sources), default=0))
        carries_data.append(is_input[vertex] or any(carries_data[source] for source in sources))
        is_tributary.append(all(is_tributary[s] and len(users[s]) == 1 for s in sources))
    for vertex in reversed(range(len(ranks))):
        supplies = is_tributary[vertex] or not carries_data[vertex]
        if users[vertex] and (supplies or len(users[vertex]) > len(feeders[vertex])):
            ranks[vertex] = min(ranks[user] for user in users[vertex]) - 1
    renumbered = {rank: number for number, rank in enumerate(sorted(set(ranks)))}
    return [renumbered[rank] for rank in ranks]
