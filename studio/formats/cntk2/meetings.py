"""CNTK wants equal dynamic axes wherever values meet. A network here need not have them."""

from collections.abc import Sequence, Set

from studio.dialects.cntk2.axes import Sample, dynamic_rank
from studio.formats.cntk2.entries import OP_CODES
from studio.graph import Layer, LayerId, OutputPort, TensorType, Values
from studio.graph.traversal import downstream, upstream
from studio.ops import Analysed, Kind

_TAKE_MIXED_AXES = {
    "Block",
    "FutureValue",
    "GatherPacked",
    "PackedIndex",
    "PastValue",
    "ReconcileDynamicAxis",
    "ScatterPacked",
    "ToSequenceLike",
}
_BATCH_ONLY = {"dynamic_axes": "batch"}


def slots_to_spread(layer: Layer, types: Sequence[TensorType]) -> list[int]:
    """The batch-only inputs that must be repeated over time, since they meet sequences."""
    ranks = [dynamic_rank(type) for type in types]
    if 2 not in ranks or layer.op.name in _TAKE_MIXED_AXES or layer.op.name not in OP_CODES:
        return []
    return [slot for slot, rank in enumerate(ranks) if rank == 1]


def sequence_to_match(model: Analysed, layer: Layer, looped: Set[LayerId]) -> OutputPort | None:
    """One on the layer's sequence axis. CNTK cannot repeat a value within a loop."""
    network = model.network
    ports = [source for source, _ in network.incoming(layer.id)]
    like = next(port for port in ports if dynamic_rank(model.type(port)) == 2)
    if layer.id not in looped:
        return like
    after = downstream(network, [layer.id])
    before = upstream(network, after & looped) - after
    axes = Sample.of(model.type(like)).axes
    outside = (port for key in sorted(before - looped) for port in network.layers[key].outputs)
    return next((port for port in outside if (model.type(port).shape or ())[:2] == axes), None)


def common_input_axes(model: Analysed) -> dict[LayerId, Values]:
    """For a network without time: the axis attributes that each Input takes from those it meets.

    Every sample stands alone there, so no number changes. A ReconcileDynamicAxis would give the
    results a time axis.
    """
    inputs = model.layers_of(Kind.INPUT)
    found: dict[LayerId, Values] = {}
    for first in inputs:
        if first.id in found or first.attributes.get("dynamic_axes") == "none":
            continue
        members = [model.network.layers[key] for key in _meeting(model, first.id)]
        has_batch = any(
            layer.op.name == "ToBatch" or layer.attributes.get("dynamic_axes") == "batch"
            for layer in members
        )
        axes = _BATCH_ONLY if has_batch else first.attributes
        found |= {layer.id: axes for layer in members if model.op(layer).kind is Kind.INPUT}
    return found


def _meeting(model: Analysed, start: LayerId) -> set[LayerId]:
    network, reached, pending = model.network, {start}, [start]
    while pending:
        key = pending.pop()
        for source, target in network.incoming(key) + network.outgoing(key):
            reconciles = network.layers[target.layer].op.name == "ReconcileDynamicAxis"
            if dynamic_rank(model.type(source)) and not (reconciles and target.slot == 0):
                pending += (ends := {source.layer, target.layer} - reached)
                reached |= ends
    return reached
