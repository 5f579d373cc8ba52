"""Puts the layers of blocks in the place of the blocks."""

from dataclasses import dataclass, replace

from studio.graph import InputPort, Layer, LayerId, Network, OutputPort
from studio.graph.names import unique_name
from studio.ops import Analysed, Kind


@dataclass(frozen=True)
class Inlined:
    network: Network
    provenance: dict[LayerId, LayerId]  # for each layer, itself or the outermost block around it


def inline_blocks(model: Analysed) -> Inlined | None:
    """None if there are no blocks. Other layers keep their ids, and all tensors their names."""
    pending = [layer.id for layer in model.network if model.op(layer).block_body]
    if not pending:
        return None
    inliner = _Inliner(model)
    while pending:
        pending += inliner.expand(pending.pop())
    return inliner.finish()


class _Inliner:
    def __init__(self, model: Analysed) -> None:
        self._model = model
        self._layers = dict(model.network.layers)
        self._sources = dict(model.network.sources)
        self._names = set(model.network.names)
        self._origins = {key: key for key in self._layers}
        self._next_id = model.network.next_id
        self._aliases: dict[OutputPort, OutputPort | None] = {}

    def expand(self, key: LayerId) -> list[LayerId]:
        """Returns the blocks that this one held."""
        block, op = self._layers.pop(key), self._model.op
        body = block.bodies[op(block).block_body]
        ids = {layer.id: self._next_id + place for place, layer in enumerate(body)}
        self._next_id += len(ids)
        given, results = iter(block.inputs), iter(block.outputs)
        for layer in body:
            feeds = [body.source_of(port) for port in layer.inputs]
            feeds = [port and OutputPort(ids[port.layer], port.slot) for port in feeds]
            if op(layer).kind is Kind.INPUT:
                self._aliases[OutputPort(ids[layer.id], 0)] = self._sources.pop(next(given), None)
            elif op(layer).kind is Kind.OUTPUT:
                if result := next(results, None):
                    self._aliases[result] = feeds[0]
            else:
                self._adopt(replace(layer, id=ids[layer.id]), block, feeds)
        return [ids[layer.id] for layer in body if op(layer).block_body]

    def _adopt(self, layer: Layer, block: Layer, feeds: list[OutputPort | None]) -> None:
        name = unique_name(f"{block.name}/{layer.name}", self._names)
        self._names.add(name)
        # Inner tensor names are unique only within their block.
        slots = tuple(replace(slot, name="") for slot in layer.output_slots)
        self._layers[layer.id] = replace(layer, name=name, output_slots=slots)
        self._origins[layer.id] = self._origins[block.id]
        for slot, source in enumerate(feeds):
            if source:
                self._sources[InputPort(layer.id, slot)] = source

    def finish(self) -> Inlined:
        outer = self._model.network
        for port in self._aliases:
            source = self._resolve(port)
            if port.layer in outer.layers and source and source.layer not in outer.layers:
                layer = self._layers[source.layer]
                slots = list(layer.output_slots)
                slots[source.slot] = replace(slots[source.slot], name=outer.tensor_name(port))
                self._layers[layer.id] = replace(layer, output_slots=tuple(slots))
        sources = {
            target: source
            for target, port in self._sources.items()
            if target.layer in self._layers and (source := self._resolve(port))
        }
        network = Network(outer.dialect, self._layers.values(), sources, outer.properties)
        return Inlined(network, {key: self._origins[key] for key in self._layers})

    def _resolve(self, port: OutputPort | None) -> OutputPort | None:
        seen = set()
        while port in self._aliases and port:
            if port in seen:  # a loop of nothing but wires
                return None
            seen.add(port)
            port = self._aliases[port]
        return port
