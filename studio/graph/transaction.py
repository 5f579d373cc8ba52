"""Structural edits: all or nothing, recorded as one change set."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

from studio.errors import EditError
from studio.graph.changes import ChangeSet
from studio.graph.layer import (
    Connection,
    InputPort,
    Layer,
    LayerId,
    OutputPort,
    Port,
    Position,
    Slot,
)
from studio.graph.names import unique_name
from studio.graph.network import Network
from studio.graph.port_data import PortConflict, PortData
from studio.graph.traversal import downstream

LayerRef: TypeAlias = Layer | LayerId | str


class Transaction:
    """Each call takes effect at once, or raises EditError and does nothing.

    Only structural impossibilities and conflicting declarations are refused. Wrong shapes and
    values are left to analysis, since people pass through invalid states while they work.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.changes = ChangeSet()
        self._unseen = ChangeSet()
        self._steps: list[ChangeSet] = []
        self._closed = False

    def layer(self, ref: LayerRef) -> Layer:
        """The current state of a layer given by an earlier state, its id or its name."""
        return self.network[ref.id if isinstance(ref, Layer) else ref]

    def insert(self, template: Layer, at: Position | None = None) -> Layer:
        """Add a copy of a layer, unconnected, with a new id and a name that is free."""
        if template.op.dialect != self.network.dialect:
            raise EditError(
                f"{template.op} is an op of the {template.op.dialect} dialect, "
                f"but this network is {self.network.dialect}."
            )
        name = unique_name(template.name or template.op.name.lower(), self.network.names)
        layer = replace(template, id=self.network.allocate_id(), name=name)
        self._apply(ChangeSet(layers={layer.id: (None, layer)}))
        if at is not None:
            self.move(layer, at)
        return layer

    def remove_layer(self, ref: LayerRef) -> None:
        """Remove a layer with all its connections."""
        layer = self.layer(ref)
        connections = self.network.incoming(layer.id) + self.network.outgoing(layer.id)
        position = self.network.positions.get(layer.id)
        self._apply(
            ChangeSet(
                layers={layer.id: (layer, None)},
                sources={target: (source, None) for source, target in connections},
                positions={layer.id: (position, None)} if position else {},
            )
        )

    def update(self, ref: LayerRef, **fields: Any) -> Layer:
        """Replace fields of a layer. Ports that go lose their connections."""
        before = self.layer(ref)
        after = replace(before, **fields)
        if after.id != before.id:
            raise EditError("A layer's id cannot change.")
        if not after.name:
            raise EditError("A layer needs a name.")
        if self.network.names.get(after.name, before.id) != before.id:
            raise EditError(f"Another layer is already named {after.name!r}.")
        cut = [self._connection_at(port) for port in before.inputs[len(after.input_slots) :]]
        for source in before.outputs[len(after.output_slots) :]:
            cut += [Connection(source, target) for target in self.network.targets_of(source)]
        sources = {target: (source, None) for source, target in filter(None, cut)}
        self._apply(ChangeSet(layers={before.id: (before, after)}, sources=dict(sources)))
        return after

    def rename(self, ref: LayerRef, name: str) -> Layer:
        return self.update(ref, name=name)

    def update_slot(self, port: Port, **fields: Any) -> Layer:
        layer = self._owner(port)
        side = "input_slots" if isinstance(port, InputPort) else "output_slots"
        slots: list[Slot] = list(getattr(layer, side))
        slots[port.slot] = replace(slots[port.slot], **fields)
        return self.update(layer, **{side: tuple(slots)})

    def move(self, ref: LayerRef, to: Position) -> None:
        layer = self.layer(ref).id
        move = self.network.positions.get(layer), (float(to[0]), float(to[1]))
        self._apply(ChangeSet(positions={layer: move}))

    def unplace(self, ref: LayerRef) -> None:
        """Forget where a layer was put."""
        layer = self.layer(ref).id
        self._apply(ChangeSet(positions={layer: (self.network.positions.get(layer), None)}))

    def set_property(self, key: str, value: Any) -> None:
        """Set a property of the network; None removes it."""
        self._apply(ChangeSet(properties={key: (self.network.properties.get(key), value)}))

    def connect(self, source: OutputPort, target: InputPort) -> Connection:
        if not (isinstance(source, OutputPort) and isinstance(target, InputPort)):
            raise EditError("A connection goes from an output port to an input port.")
        producer, consumer = self._owner(source), self._owner(target)
        if occupant := self.network.source_of(target):
            raise EditError(
                f"Input {target.slot} of {consumer.name!r} is already connected to "
                f"{self.network[occupant.layer].name!r}. Disconnect it first."
            )
        if self.closes_cycle(source, target):
            raise EditError(f"Connecting {producer.name!r} to {consumer.name!r} makes a cycle.")
        self._check_declarations(source, [consumer.slot_of(target).declared])
        self._apply(ChangeSet(sources={target: (None, source)}))
        return Connection(source, target)

    def closes_cycle(self, source: OutputPort, target: InputPort) -> bool:
        """Whether this connection would make a cycle that passes through no delay."""
        if self._delays(target):
            return False
        if not self.network.incoming(source.layer):
            return source.layer == target.layer
        return source.layer in downstream(self.network, [target.layer], self._delays)

    def disconnect(self, what: Connection | InputPort) -> None:
        target = what.target if isinstance(what, Connection) else what
        connection = self._connection_at(target)
        if connection is None or (isinstance(what, Connection) and what != connection):
            raise EditError("There is no such connection.")
        self._apply(ChangeSet(sources={target: (connection.source, None)}))

    def declare(self, port: Port, data: PortData | None) -> None:
        """State what a port carries. It must agree with the other ends of its connection."""
        self._owner(port)
        source = port if isinstance(port, OutputPort) else self.network.source_of(port)
        if source:
            self._check_declarations(source, [data], without=port)
        self.update_slot(port, declared=data)

    @property
    def has_unseen(self) -> bool:
        return bool(self._unseen)

    def take_unseen(self) -> ChangeSet:
        """What changed since the last call."""
        unseen, self._unseen = self._unseen, ChangeSet()
        return unseen

    def roll_back(self) -> None:
        self._apply(self.changes.inverse())

    def close(self) -> None:
        self._closed = True

    def _apply(self, change: ChangeSet) -> None:
        if self._closed:
            raise EditError("This edit has ended. Start another with document.edit().")
        self.network.apply(change)
        for record in (self.changes, self._unseen, *self._steps):
            record.absorb(change)

    @contextmanager
    def whole(self) -> Iterator[None]:
        """Makes several calls as one: if a later one is refused, the earlier ones are undone."""
        self._steps.append(step := ChangeSet())
        try:
            yield
        except BaseException:
            self._apply(step.inverse())
            raise
        finally:
            self._steps.pop()

    def _owner(self, port: Port) -> Layer:
        layer = self.layer(port.layer)
        count = len(layer.input_slots if isinstance(port, InputPort) else layer.output_slots)
        if not 0 <= port.slot < count:
            raise EditError(f"{layer.name!r} has no {port.side}put {port.slot}; it has {count}.")
        return layer

    def _connection_at(self, target: InputPort) -> Connection | None:
        source = self.network.source_of(target)
        return Connection(source, target) if source else None

    def _delays(self, target: InputPort) -> bool:
        """Whether a loop may return to this input. That takes knowing its op."""
        return False

    def _implied_by(self, source: OutputPort) -> PortData | None:
        """What a layer declares through its attributes. That takes knowing its op."""
        return None

    def _check_declarations(
        self, source: OutputPort, extra: Iterable[PortData | None], without: Port | None = None
    ) -> None:
        declared = [*extra, *declarations(self.network, source, without)]
        try:
            if any(declared):
                merge_declarations([self._implied_by(source), *declared])
        except PortConflict as conflict:
            name = self.network.tensor_name(source)
            raise PortConflict(f"The ports that carry {name!r} disagree: {conflict}.") from None


def declarations(
    network: Network, source: OutputPort, without: Port | None = None
) -> list[PortData]:
    """What an output and each of its consumers declare."""
    layers = network.layers
    own = layers[source.layer].output_slots[source.slot].declared
    found = [own] if own and source != without else []
    for target in network.targets_of(source):
        if target != without and (other := layers[target.layer].input_slots[target.slot].declared):
            found.append(other)
    return found


def merge_declarations(declared: Iterable[PortData | None]) -> PortData:
    merged = PortData()
    for data in filter(None, declared):
        merged = merged.merge(data)
    return merged
