"""Gives the layers of a converted CNTK network the uids and names of those they stand for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from studio.dialects.cntk2.identity import Identity, identity_of, identity_record, uid_names
from studio.graph import BLANK_SLOT, InputPort, Layer, LayerId, Network, OpId, OutputPort, Slot
from studio.graph.names import unique_name
from studio.lowering import Lowered
from studio.ops import Analysed, Kind


def with_identities(source: Analysed, lowered: Lowered) -> Network:
    """No two layers get one uid, and each output is a node of the name that it was asked by."""
    return _Namer(source, lowered).network()


class _Namer:
    def __init__(self, source: Analysed, lowered: Lowered) -> None:
        self._source, self._model, self._origins = source, lowered.model, lowered.provenance
        self._sources = dict(lowered.model.network.sources)
        self._layers: dict[LayerId, Layer] = {}
        self._names = set(source.network.names) | set(lowered.model.outputs())
        # v1 compares names without case.
        self._uids = {identity_of(layer).uid.lower() for layer in source.network}
        self._results = {port.layer for port in lowered.model.outputs().values()}
        self._given_uids: set[str] = set()
        self._placed_names: set[str] = set()
        self._numbers: Iterator[int] = count(1)

    def network(self) -> Network:
        model = self._model
        heirs = self._heirs()
        for layer in model.network:
            if model.op(layer).kind is Kind.OUTPUT:
                continue
            if original := heirs.get(layer.id):
                self._inherit(layer, original)
            else:
                self._christen(layer)
        for key, output in enumerate(model.layers_of(Kind.OUTPUT), model.network.next_id):
            self._name_output(output, key)
        network = model.network
        return Network(network.dialect, self._layers.values(), self._sources, network.properties)

    def _heirs(self) -> dict[LayerId, Layer]:
        """For each new layer that gives what one of the source's gave: that one."""
        heirs: dict[LayerId, Layer] = {}
        views: list[tuple[Layer, Layer]] = []
        for layer in self._model.network:
            kind = self._model.op(layer).kind
            if kind is Kind.OUTPUT or layer.id not in self._origins:
                continue
            origin = self._source.network[self._origins[layer.id]]
            alike = len(origin.output_slots) == len(layer.output_slots) > 0
            if kind is Kind.INPUT or (alike and origin.tensor_name(0) == layer.tensor_name(0)):
                heirs[layer.id] = origin
            elif kind is Kind.CONSTANT and (weights := self._viewed(layer, origin)):
                views.append((layer, weights))
        settled = {original.id for original in heirs.values()}
        for layer, weights in views:
            if weights.id not in settled:
                settled.add(weights.id)
                heirs[layer.id] = weights
        return heirs

    def _viewed(self, constant: Layer, reader: Layer) -> Layer | None:
        """The reader's weights, if the constant is those under another shape."""
        network, storage = self._source.network, constant.attributes["value"].storage
        for layer in map(network.__getitem__, network.predecessors(reader.id)):
            if (value := layer.attributes.get("value")) is not None and value.storage is storage:
                return layer
        return None

    def _inherit(self, layer: Layer, original: Layer) -> None:
        uid, name = identity_of(original)
        if not uid or uid.lower() in self._given_uids:
            uid, name = self._new_uid(layer), original.name
        self._given_uids.add(uid.lower())
        slots = tuple(Slot(slot.name) for slot in original.output_slots)
        # The versions spell a nameless tensor differently. A result keeps what it was asked by.
        if original.tensor_name(0) in uid_names(original, 0) and layer.id not in self._results:
            is_function = layer.op.dialect == "cntk2" and layer.input_slots
            slots = (Slot(uid_names(original, 0)[0]) if is_function else BLANK_SLOT, *slots[1:])
        self._place(layer, original.name, Identity(uid, name), slots)

    def _christen(self, layer: Layer) -> None:
        origin = self._origins.get(layer.id)
        stem = "" if origin is None else f"{self._source.network[origin].name}."
        name = self._new_name(stem + layer.op.name)
        slots = (BLANK_SLOT,) * len(layer.output_slots)
        self._place(layer, name, Identity(self._new_uid(layer), name), slots)

    def _name_output(self, output: Layer, spare_id: LayerId) -> None:
        """Files name nodes, not outputs. A result under another name needs a node of its own."""
        name, port = self._model.output_name(output), self._sources[output.inputs[0]]
        giver = self._layers[port.layer]
        if name not in (giver.name, giver.tensor_name(port.slot), *uid_names(giver, port.slot)):
            alias = Layer(spare_id, OpId(giver.op.dialect, "Pass"), name, {}, (BLANK_SLOT,))
            identity = Identity(self._new_uid(alias), name)
            self._place(alias, unique_name(name, self._placed_names), identity, (BLANK_SLOT,))
            self._sources[InputPort(spare_id, 0)] = port
            self._sources[output.inputs[0]] = OutputPort(spare_id, 0)
        self._layers[output.id] = replace(output, name=self._new_name(output.name), attributes={})
        self._placed_names.add(self._layers[output.id].name)

    def _place(self, layer: Layer, name: str, identity: Identity, slots: tuple[Slot, ...]) -> None:
        record = {**layer.record, **identity_record(identity, name)}
        self._layers[layer.id] = replace(layer, name=name, output_slots=slots, record=record)
        self._placed_names.add(name)

    def _new_name(self, wanted: str) -> str:
        name = unique_name(wanted, self._names, first_number=len(self._names))
        self._names.add(name)
        return name

    def _new_uid(self, layer: Layer) -> str:
        # CNTK's own have no underscore, so those that it makes up while loading stay distinct.
        uids = (f"{layer.op.name}_{number}" for number in self._numbers)
        return next(uid for uid in uids if uid.lower() not in self._uids)
