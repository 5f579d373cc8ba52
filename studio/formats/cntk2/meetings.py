"""Where values meet, CNTK v2 is stricter about their axes than a network here is."""

from collections.abc import Sequence, Set

from studio.dialects.cntk2.axes import Sample, dynamic_rank
from studio.formats.cntk2.attributes import stored_axis
from studio.formats.cntk2.entries import OP_CODES
from studio.graph import Layer, LayerId, OutputPort, TensorType, Values
from studio.graph.shapes import element_count, is_static, shapes_conflict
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


def flattening(layer: Layer, types: Sequence[TensorType]) -> Values | None:
    """The attributes of the Reshape that data needs if several of its axes meet a flat matrix."""
    is_product = layer.op.name in ("Times", "TransposeTimes") and len(types) == 2
    if not is_product or any(type.shape is None for type in types):
        return None
    weights, data = (Sample.of(type).shape for type in types)
    kept = len(weights) - layer.attributes.get("outputRank", 1)
    inner = weights[:kept] if layer.op.name == "Times" else weights[-1:]
    if len(inner) != 1 or not is_static(inner) or not shapes_conflict(data[-1:], inner):
        return None
    for count in range(2, len(data) + 1):
        if element_count(data[-count:]) == inner[0]:
            span = {"beginAxis": stored_axis(-1), "endAxis": stored_axis(-count - 1)}
            return {"newShape": ("shape", inner), **span}
    return None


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
