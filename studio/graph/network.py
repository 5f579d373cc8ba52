"""The store of layers and connections, indexed both ways."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, TypeVar

from studio.errors import StudioError
from studio.graph.changes import ChangeSet, Differences
from studio.graph.layer import (
    Connection,
    InputPort,
    Layer,
    LayerId,
    OpId,
    OutputPort,
    Position,
    Values,
)
from studio.graph.releasing import release_gradually

K = TypeVar("K")
V = TypeVar("V")


class Network:
    """Readers make one with NetworkBuilder; after that it changes only through a Transaction."""

    def __init__(
        self,
        dialect: str,
        layers: Iterable[Layer] = (),
        sources: Mapping[InputPort, OutputPort] | None = None,
        properties: Values | None = None,
        positions: Mapping[LayerId, Position] | None = None,
        next_id: LayerId = 0,
    ) -> None:
        self.dialect = dialect
        self._layers = {layer.id: layer for layer in layers}
        self._ids_by_name = {layer.name: layer.id for layer in self._layers.values()}
        self._ids_by_op: dict[OpId, set[LayerId]] = {}
        for layer in self._layers.values():
            self._ids_by_op.setdefault(layer.op, set()).add(layer.id)
        self._sources = dict(sources or {})
        self._properties = dict(properties or {})
        self._positions = dict(positions or {})
        self._next_id = max(next_id, max(self._layers, default=-1) + 1)
        targets: dict[OutputPort, list[InputPort]] = {}
        for target, source in self._sources.items():
            targets.setdefault(source, []).append(target)
        # Tuples, so that a snapshot needs only shallow copies.
        self._targets = {source: tuple(sorted(ports)) for source, ports in targets.items()}

    def __del__(self) -> None:
        release_gradually(self, len(vars(self).get("_layers", ())))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._content() == other._content()

    def _content(self) -> tuple[Any, ...]:
        # Undoing a layer that was placed automatically leaves its position, ready for a redo.
        positions = {key: at for key, at in self._positions.items() if key in self._layers}
        return self.dialect, self._layers, self._sources, self._properties, positions

    def __iter__(self) -> Iterator[Layer]:
        """Layers in the order in which they were added, whatever was undone since."""
        return (self._layers[key] for key in sorted(self._layers))

    def __getitem__(self, key: LayerId | str) -> Layer:
        """A layer by id or by name."""
        try:
            return self._layers[self._ids_by_name[key] if isinstance(key, str) else key]
        except KeyError:
            raise StudioError(f"There is no layer {key!r}.") from None

    @property
    def layers(self) -> Mapping[LayerId, Layer]:
        return self._layers

    @property
    def names(self) -> Mapping[str, LayerId]:
        return self._ids_by_name

    @property
    def ids_by_op(self) -> Mapping[OpId, Set[LayerId]]:
        return self._ids_by_op

    @property
    def sources(self) -> Mapping[InputPort, OutputPort]:
        return self._sources

    @property
    def properties(self) -> Values:
        return self._properties

    @property
    def positions(self) -> Mapping[LayerId, Position]:
        """Where nodes were put. A layer that was never placed has no entry."""
        return self._positions

    @property
    def next_id(self) -> LayerId:
        return self._next_id

    def source_of(self, target: InputPort) -> OutputPort | None:
        return self._sources.get(target)

    def targets_of(self, source: OutputPort) -> tuple[InputPort, ...]:
        return self._targets.get(source, ())

    def incoming(self, layer: LayerId) -> list[Connection]:
        return [
            Connection(source, target)
            for target in self._layers[layer].inputs
            if (source := self._sources.get(target))
        ]

    def outgoing(self, layer: LayerId) -> list[Connection]:
        return [
            Connection(source, target)
            for source in self._layers[layer].outputs
            for target in self.targets_of(source)
        ]

    def predecessors(self, layer: LayerId) -> list[LayerId]:
        # Here and below, a plain tuple finds the port that it equals, and is far cheaper to make.
        sources: Mapping[Any, OutputPort] = self._sources
        slots = range(len(self._layers[layer].input_slots))
        return [source.layer for slot in slots if (source := sources.get((layer, slot, "in")))]

    def successors(self, layer: LayerId) -> list[LayerId]:
        targets: Mapping[Any, tuple[InputPort, ...]] = self._targets
        slots = range(len(self._layers[layer].output_slots))
        return [to.layer for slot in slots for to in targets.get((layer, slot, "out"), ())]

    def tensor_name(self, port: OutputPort) -> str:
        return self._layers[port.layer].tensor_name(port.slot)

    def snapshot(self) -> Network:
        """An independent copy that shares all layers and tensors."""
        twin = copy.copy(self)
        twin.__dict__ = {key: copy.copy(table) for key, table in self.__dict__.items()}
        twin._ids_by_op = {op: ids.copy() for op, ids in self._ids_by_op.items()}
        return twin

    def allocate_id(self) -> LayerId:
        """Ids are never given twice, not even after an undo."""
        self._next_id += 1
        return self._next_id - 1

    def apply(self, change: ChangeSet) -> None:
        """The one way in, for transactions and history. It checks nothing."""
        for before, _ in change.layers.values():
            if before:
                del self._ids_by_name[before.name]
                self._ids_by_op[before.op].remove(before.id)
                if not self._ids_by_op[before.op]:
                    del self._ids_by_op[before.op]
        for _, after in change.layers.values():
            if after:
                self._ids_by_name[after.name] = after.id
                self._ids_by_op.setdefault(after.op, set()).add(after.id)
        for target, (old, new) in change.sources.items():
            if old:
                self._targets[old] = tuple(port for port in self._targets[old] if port != target)
                if not self._targets[old]:
                    del self._targets[old]
            if new:
                self._targets[new] = tuple(sorted((*self.targets_of(new), target)))
        _update(self._layers, change.layers)
        _update(self._sources, change.sources)
        _update(self._positions, change.positions)
        _update(self._properties, change.properties)


def _update(table: dict[K, V], differences: Differences[K, V]) -> None:
    for key, (_, after) in differences.items():
        if after is None:
            table.pop(key, None)
        else:
            table[key] = after
