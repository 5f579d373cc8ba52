"""The drawn wires of a diagram, and which of them have yet to find their way."""

from collections.abc import Iterable
from typing import NamedTuple

from studio.document.layout.boxes import Box, BoxIndex, TurnedIndex
from studio.document.layout.curves import TURN_REACH, Route, runs_back, turned_route, upright
from studio.document.layout.direction import turned
from studio.document.layout.routing import direct_route, find_route
from studio.graph import Connection, InputPort, LayerId, OutputPort, Position
from studio.ops import Analysed, Kind

# Beyond these distances only a wire's two ends are drawn.
_MAX_LENGTH = 4000
_MAX_SHARED_LENGTH = 420
_MANY_USERS = 3
_ACROSS_STRETCH = 2.6  # how much further apart the ranks are in a flow across


class Wire(NamedTuple):
    connection: Connection
    route: Route
    is_stub: bool


def is_widely_shared(model: Analysed, source: OutputPort) -> bool:
    users = model.network.targets_of(source)
    return len(users) >= _MANY_USERS and model.op(source.layer).kind is Kind.CONSTANT


class Wires:
    """Keyed by the input that they feed. A wire runs direct until `route` has seen to it."""

    def __init__(self, nodes: BoxIndex[LayerId], across: bool) -> None:
        self.across = across
        self.by_target: dict[InputPort, Wire] = {}
        self.unrouted: set[InputPort] = set()
        self.touched: set[InputPort] = set()  # for a view to read and clear
        self._nodes = nodes
        self._index: BoxIndex[InputPort] = BoxIndex()

    def put(self, connection: Connection, start: Position, end: Position, shared: bool) -> None:
        stretch = _ACROSS_STRETCH if self.across else 1
        length = max(abs(end[0] - start[0]) / stretch, abs(end[1] - start[1]))
        is_stub = length > (_MAX_SHARED_LENGTH if shared else _MAX_LENGTH)
        old = self.by_target.get(connection.target)
        ends = connection, start, end, is_stub
        if old and (old.connection, old.route[0], old.route[-1], old.is_stub) == ends:
            return
        self.discard(connection.target)
        self._store(Wire(connection, direct_route(start, end, self.across), is_stub))
        if not is_stub:
            self.unrouted.add(connection.target)

    def discard(self, target: InputPort) -> None:
        if self.by_target.pop(target, None):
            self._index.discard(target)
            self.unrouted.discard(target)
            self.touched.add(target)

    def turn(self, across: bool) -> None:
        """All wires must be put again."""
        self.across = across
        for target in list(self.by_target):
            self.discard(target)

    def within(self, region: Box) -> list[Wire]:
        """The wires, other than stubs, that may pass through the region."""
        return [self.by_target[target] for target in self._index.within(region)]

    def stubs_among(self, connections: Iterable[Connection]) -> tuple[Connection, ...]:
        wires = (self.by_target.get(each.target) for each in connections)
        return tuple(wire.connection for wire in wires if wire and wire.is_stub)

    def disturb(self, region: Box) -> None:
        """A node came or went here, so the wires nearby may have to go another way."""
        self.unrouted.update(self._index.within(region))

    def shortest_first(self, targets: Iterable[InputPort]) -> list[InputPort]:
        """The order in which to route: long wires then go around the short ones."""

        def drop(target: InputPort) -> tuple[float, InputPort]:
            route = self.by_target[target].route
            along = 0 if self.across else 1
            return abs(route[-1][along] - route[0][along]), target

        return sorted(targets, key=drop)

    def route(self, target: InputPort) -> None:
        wire, across = self.by_target[target], self.across

        def traffic(region: Box) -> list[Route]:
            return [
                upright(turned_route(other.route, across))
                for other in self.within(region.turned(across))
                if other.connection.source != wire.connection.source
                and other.connection.target not in self.unrouted
            ]

        start, end = turned(wire.route[0], across), turned(wire.route[-1], across)
        nodes = TurnedIndex(self._nodes) if across else self._nodes
        route = turned_route(find_route(start, end, nodes, traffic), across)
        self.unrouted.remove(target)
        if route != wire.route:
            self._store(wire._replace(route=route))

    def route_within(self, region: Box) -> None:
        if self.unrouted:
            for target in self.shortest_first(self._index.within(region).keys() & self.unrouted):
                self.route(target)

    def _store(self, wire: Wire) -> None:
        target, route = wire.connection.target, wire.route
        self.by_target[target] = wire
        self.touched.add(target)
        if not wire.is_stub:
            margins = turned((1, TURN_REACH * runs_back(route)), self.across)
            self._index.put(target, Box.around(route).grown(*margins))
