"""Decides which layer of one network is which of another, in near-linear time."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias

from studio.graph import LayerId, OutputPort
from studio.graph.traversal import topological_order
from studio.ops import Analysed, Kind
from studio.progress import Progress, tracked
from studio.surgery.diff.values import digest, settled_attributes


class _Side:
    """One of the networks, with hashes of what each layer is, comes from and leads to."""

    def __init__(self, model: Analysed) -> None:
        self.model, self.network = model, model.network
        self.order = topological_order(self.network)
        self.matched: dict[LayerId, LayerId] = {}  # to the pair's id in the first network
        self.own: dict[LayerId, int] = {}
        self.past: dict[LayerId, int] = {}
        self.future: dict[LayerId, int] = {}

    def take_hashes(self, progress: Progress) -> None:
        network = self.network
        for key in tracked(self.order, "Matching layers", progress):
            if key in self.matched:
                self.own[key] = self.past[key] = self.future[key] = hash((self.matched[key],))
                continue
            layer = network[key]
            attributes = settled_attributes(self.model.op(layer), layer)
            self.own[key] = hash((self.op(key), digest(attributes), digest(layer.bodies)))
            feeds = ((self.past.get(s.layer), s.slot, t.slot) for s, t in network.incoming(key))
            self.past[key] = hash((self.own[key], *feeds))
        for key in reversed(self.unmatched()):
            uses = ((self.future.get(t.layer, 0), s.slot, t.slot) for s, t in network.outgoing(key))
            self.future[key] = hash((self.own[key], *sorted(uses)))

    def op(self, key: LayerId) -> str:
        return self.network[key].op.name

    def unmatched(self) -> list[LayerId]:
        return [key for key in self.order if key not in self.matched]

    def neighbours(self, key: LayerId) -> list[tuple[LayerId, Hashable]]:
        """The unmatched ones, each with the way in which it is attached."""
        feeders = [(s.layer, ("in", s.slot, t.slot)) for s, t in self.network.incoming(key)]
        users = [(t.layer, ("out", s.slot, t.slot)) for s, t in self.network.outgoing(key)]
        return [item for item in feeders + users if item[0] not in self.matched]

    def constants(self) -> list[tuple[LayerId, Hashable]]:
        return [(key, None) for key in self.unmatched() if self._is_constant(key)]

    def anchored(self) -> list[tuple[LayerId, Hashable]]:
        """The unmatched layers, each with the nearest matched one up its main input."""
        anchors: dict[LayerId, LayerId | None] = dict(self.matched)
        found: list[tuple[LayerId, Hashable]] = []
        for key in self.unmatched():
            data = (item for item in self.network.predecessors(key) if not self._is_constant(item))
            anchors[key] = anchors.get(next(data, key))
            # A constant that is in use goes with its user.
            if not (self._is_constant(key) and self.network.successors(key)):
                found.append((key, anchors[key]))
        return found

    def _is_constant(self, key: LayerId) -> bool:
        return self.model.op(key).kind is Kind.CONSTANT


_Likeness: TypeAlias = Callable[[_Side, LayerId], Hashable]
_Candidates: TypeAlias = Iterable[tuple[LayerId, Hashable]]


def _own(side: _Side, key: LayerId) -> int:
    return side.own[key]


def _future(side: _Side, key: LayerId) -> int:
    return side.future[key]


def _whole(side: _Side, key: LayerId) -> Hashable:
    return side.past[key], side.future[key]


# How neighbours of a pair are paired, surest first, and whether the likeness must be unique.
_LIKENESSES: tuple[tuple[_Likeness, bool], ...] = (
    (_whole, False),
    (_future, True),
    (lambda side, key: side.past[key], True),
    (_own, True),
    (_own, False),
    (_Side.op, False),
)


class _Matcher:
    def __init__(self, before: Analysed, after: Analysed) -> None:
        self.old, self.new = _Side(before), _Side(after)
        self.pairs: dict[LayerId, LayerId] = {}
        self._waiting: list[deque[LayerId]] = [deque() for _ in _LIKENESSES]

    def by_name(self, same_op: bool) -> None:
        for key in self.old.unmatched():
            twin = self.new.network.names.get(self.old.network[key].name)
            if twin is not None and (not same_op or self.old.op(key) == self.new.op(twin)):
                self._pair(key, twin)

    def by_structure(self, progress: Progress) -> None:
        old, new = self.old, self.new
        if not (old.unmatched() and new.unmatched()):
            return
        old.take_hashes(progress)
        new.take_hashes(progress)
        self._spread(depth=1)
        # Trained weights identify their layer wherever it has gone. Single numbers do not.
        for key, twin in self._alike(old.constants(), new.constants(), _own, unique=True):
            value = old.model.fact(OutputPort(key, 0)).constant
            if value and value.element.is_float and value.count > 1:
                self._pair(key, twin)
        self._spread()
        self.by_name(same_op=False)
        self._spread()
        # What is left is cut off from all pairs by added or removed layers.
        for likeness in (_whole, _future, _own, _Side.op):
            mine, theirs = _grouped(old, old.anchored(), likeness), new.anchored()
            queues = {group: deque(members) for group, members in mine.items()}
            for twin, anchor in theirs:
                queue = queues.get((anchor, likeness(new, twin)))
                while queue and twin not in new.matched:
                    self._pair(queue.popleft(), twin)
                    self._spread()

    def _spread(self, depth: int = len(_LIKENESSES)) -> None:
        """Pair the neighbours of pairs. A weaker likeness waits until all surer ones are spent."""
        while (level := next((n for n in range(depth) if self._waiting[n]), None)) is not None:
            key = self._waiting[level].popleft()
            mine, theirs = self.old.neighbours(key), self.new.neighbours(self.pairs[key])
            if mine and theirs:
                for pair in self._alike(mine, theirs, *_LIKENESSES[level]):
                    self._pair(*pair)
                if level + 1 < len(_LIKENESSES):
                    self._waiting[level + 1].append(key)

    def _alike(
        self, mine: _Candidates, theirs: _Candidates, likeness: _Likeness, unique: bool
    ) -> Iterator[tuple[LayerId, LayerId]]:
        others = _grouped(self.new, theirs, likeness)
        for group, members in _grouped(self.old, mine, likeness).items():
            twins = others.get(group, [])
            if not unique or len(members) == len(twins) == 1:
                yield from zip(members, twins, strict=False)

    def _pair(self, key: LayerId, twin: LayerId) -> None:
        if key not in self.old.matched and twin not in self.new.matched:
            self.pairs[key] = twin
            self.old.matched[key] = self.new.matched[twin] = key
            self._waiting[0].append(key)


def _grouped(
    side: _Side, candidates: _Candidates, likeness: _Likeness
) -> dict[Hashable, list[LayerId]]:
    groups: dict[Hashable, list[LayerId]] = {}
    for key, context in candidates:
        groups.setdefault((context, likeness(side, key)), []).append(key)
    return groups


def match_layers(before: Analysed, after: Analysed, progress: Progress) -> dict[LayerId, LayerId]:
    """By name, then by structure. For networks of one dialect."""
    matcher = _Matcher(before, after)
    matcher.by_name(same_op=True)
    matcher.by_structure(progress)
    return matcher.pairs


def match_tensors(before: Analysed, after: Analysed) -> dict[OutputPort, OutputPort]:
    """The tensors that have the same name, as outputs or else as tensors."""
    pairs: dict[OutputPort, OutputPort] = {}
    taken: set[OutputPort] = set()
    theirs = _named_tensors(after)
    for name, port in _named_tensors(before).items():
        if (twin := theirs.get(name)) and port not in pairs and twin not in taken:
            pairs[port] = twin
            taken.add(twin)
    return pairs


def _named_tensors(model: Analysed) -> Mapping[str, OutputPort]:
    named = model.outputs()
    for layer in model.network:
        for port in layer.outputs:
            named.setdefault(layer.tensor_name(port.slot), port)
    return named
