"""Orders each rank from left to right, so that few wires cross."""

from bisect import bisect_right, insort
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

from fast_sugiyama import from_edges

from studio.document.layout.ranking import Link, Ranked
from studio.progress import Progress, tracked

Order: TypeAlias = list[list[int]]

# fast-sugiyama holds the GIL and recurses, so it gets only pieces that it finishes in a blink.
_MAX_LIBRARY_LINKS = 600
_SWEEPS = 4
_PORT_WEIGHT = 1e-4  # per pixel: ports decide only among the wires of one node


def order_ranks(ranked: Ranked, progress: Progress) -> None:
    """A rank with one vertex cuts the graph into pieces that cannot affect each other."""
    ranks = ranked.ranks
    cuts = sorted({0, len(ranks) - 1, *(at for at, rank in enumerate(ranks) if len(rank) == 1)})
    pieces = [slice(first, last + 1) for first, last in pairwise(cuts)]
    for piece in tracked(pieces, "Arranging layers", progress):
        if any(len(rank) > 1 for rank in ranks[piece]):
            ranks[piece] = _best_order(ranked, ranks[piece])


def _best_order(ranked: Ranked, piece: Order) -> Order:
    best, fewest = piece, None
    for start in _starting_orders(ranked, piece):
        for order in _swept(ranked, start):
            count = _crossings(ranked, order)
            if count == 0:
                return order
            if fewest is None or count < fewest:
                best, fewest = order, count
    return best


def _starting_orders(ranked: Ranked, piece: Order) -> Iterator[Order]:
    yield _depth_first(ranked, piece)
    # Links join different ranks, so there is no self-loop, which would abort the process.
    links = {(v, link.other) for rank in piece[:-1] for v in rank for link in ranked.below[v]}
    if len(links) <= _MAX_LIBRARY_LINKS:
        places = {
            vertex: (part, x)
            for part, (positions, *_) in enumerate(from_edges(sorted(links), dummy_vertices=False))
            for vertex, (x, _) in positions
        }
        order = [sorted(rank, key=lambda v: places.get(v, (-1, 0))) for rank in piece]
        yield order
        yield [rank[::-1] for rank in order]  # it knows nothing of ports


def _depth_first(ranked: Ranked, piece: Order) -> Order:
    """Climbs from the results through each node's inputs in turn, which untangles any tree."""
    order: Order = [[] for _ in piece]
    seen: set[int] = set()
    pending = [(depth, vertex) for depth, rank in enumerate(piece) for vertex in reversed(rank)]
    while pending:
        depth, vertex = pending.pop()
        if vertex not in seen:
            seen.add(vertex)
            order[depth].append(vertex)
            if depth:
                pending += [(depth - 1, link.other) for link in reversed(ranked.above[vertex])]
    return order


def _swept(ranked: Ranked, order: Order) -> Iterator[Order]:
    """The order, and what becomes of it as ranks follow their neighbours, down and up in turn."""
    yield order
    for sweep in range(_SWEEPS):
        step, links = (-1, ranked.below) if sweep % 2 else (1, ranked.above)
        ranks = order[::step]
        for at in range(1, len(ranks)):
            ranks[at] = _follow(ranks[at], ranks[at - 1], links)
        order = ranks[::step]
        yield order


def _follow(rank: list[int], fixed: list[int], links: Sequence[list[Link]]) -> list[int]:
    """Sorts by the mean place of the neighbours; a vertex that has none keeps its place."""
    places = {vertex: place for place, vertex in enumerate(fixed)}

    def pull(vertex: int) -> float:
        ends = links[vertex]
        return sum(places[end.other] + end.other_port * _PORT_WEIGHT for end in ends) / len(ends)

    linked = iter(sorted((vertex for vertex in rank if links[vertex]), key=pull))
    return [next(linked) if links[vertex] else vertex for vertex in rank]


def _crossings(ranked: Ranked, order: Order) -> int:
    count = 0
    for upper, lower in pairwise(order):
        places = {vertex: place for place, vertex in enumerate(lower)}
        wires = sorted(
            (place, link.own_port, places[link.other] + link.other_port * _PORT_WEIGHT)
            for place, vertex in enumerate(upper)
            for link in ranked.below[vertex]
        )
        ends: list[float] = []
        for *_, end in wires:
            count += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return count
