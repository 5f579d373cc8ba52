"""What CNTK meets, and in which order, when it loads a network."""

from collections.abc import Sequence, Set

from studio.dialects.cntk2.blocks import BODY
from studio.dialects.cntk2.dialect import DIALECT
from studio.graph import Layer, LayerId, Network
from studio.graph.traversal import order_within
from studio.ops import Kind


def loading_order(
    network: Network, loops: Sequence[Set[LayerId]]
) -> tuple[list[Layer], Layer | None]:
    """Producers first, with loops cut at their delays; and a layer of a loop that has none."""
    cut = {
        target
        for members in loops
        for layer in map(network.__getitem__, members)
        for source, target in network.incoming(layer.id)
        if source.layer in members and DIALECT.definition(layer.op, {}).delays(layer, target.slot)
    }
    order = order_within(network, network.layers, cut)
    stuck = {key for members in loops for key in members}.difference(order)
    return [network.layers[key] for key in order], network[min(stuck)] if stuck else None


def used_inputs(body: Network) -> set[int]:
    """The slots of a Block that its results depend on, also through the Blocks within."""
    kinds = {layer.id: DIALECT.definition(layer.op, {}).kind for layer in body}
    pending = [key for key, kind in kinds.items() if kind is Kind.OUTPUT]
    reached = set(pending)
    while pending:
        layer = body.layers[pending.pop()]
        slots = used_inputs(layer.bodies[BODY]) if BODY in layer.bodies else None
        for source, target in body.incoming(layer.id):
            if source.layer not in reached and (slots is None or target.slot in slots):
                reached.add(source.layer)
                pending.append(source.layer)
    inputs = [key for key, kind in kinds.items() if kind is Kind.INPUT]
    return {slot for slot, key in enumerate(inputs) if key in reached}
