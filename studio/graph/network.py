"""The store of layers and connections, indexed both ways."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from studio.errors import StudioError
from studio.graph.changes import ChangeSet, Differences
from studio.graph.layer import (
    Connection,
    InputPort,
    Layer,
    LayerId,
    OutputPort,
    Position,
    Values,
)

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
        self._sources = dict(sources or {})
        self._properties = dict(properties or {})
        self._positions = dict(positions or {})
        self._next_id = max(next_id, max(self._layers, default=-1) + 1)
        targets: dict[OutputPort, list[InputPort]] = {}
        for target, source in self._sources.items():
            targets.setdefault(source, []).append(target)
        # Tuples, so that a snapshot needs only shallow copies.
        self._targets = {source: tuple(sorted(ports)) for source, ports in targets.items()}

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
        return [connection.source.layer for connection in self.incoming(layer)]

    def successors(self, layer: LayerId) -> list[LayerId]:
        return [connection.target.layer for connection in self.outgoing(layer)]

    def tensor_name(self, port: OutputPort) -> str:
        return self._layers[port.layer].tensor_name(port.slot)

    def snapshot(self) -> Network:
        """An independent copy that shares all layers and tensors."""
        twin = copy.copy(self)
        twin.__dict__ = {key: copy.copy(table) for key, table in self.__dict__.items()}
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
        for _, after in change.layers.values():
            if after:
                self._ids_by_name[after.name] = after.id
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
