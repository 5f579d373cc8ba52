"""Tells whether the dims that a file recorded still speak of the same network."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from studio.graph import Layer, Network, Tensor

# Shapes and axes are no longer than this. The values of larger tensors decide no dims.
_MAX_SHAPE_VALUES = 8
# The attributes of the layer types without a definition that are known to leave dims alone.
_SHAPE_NEUTRAL = {
    "across_channels", "across_spatial", "alpha", "antialias", "beta", "bias", "channel_shared",
    "ctc_merge_repeated", "direction", "eps", "epsilon", "k", "levels", "local-size", "local_size",
    "normalize_variance", "offset", "pad_mode", "pad_value", "region", "type",
}  # fmt: skip


def network_fingerprint(network: Network) -> str:
    """Changes with every edit but renaming and giving new values to large weights."""
    layers = [
        (layer.id, layer.op, layer.attributes, layer.bodies, len(layer.output_slots))
        for layer in network
    ]
    return _digest([layers, sorted(network.sources.items())])


def layer_fingerprint(network: Network, layer: Layer) -> str:
    """Covers what decides a layer's output dims, apart from the dims of its inputs."""
    attributes = {key: layer.attributes[key] for key in layer.attributes.keys() - _SHAPE_NEUTRAL}
    values = [
        network.layers[source.layer].attributes.get("value")
        for source, target in network.incoming(layer.id)
        if layer.slot_of(target).role is None
    ]
    return _digest([attributes, [v for v in values if isinstance(v, Tensor) and _may_be_shape(v)]])


def _may_be_shape(tensor: Tensor) -> bool:
    return len(tensor.shape) <= 1 and tensor.count <= _MAX_SHAPE_VALUES


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, Network):
        return network_fingerprint(value)
    if isinstance(value, Tensor):
        readable = _may_be_shape(value) and not value.is_missing and value.element.bits
        return str(value.type), value.read_bytes().hex() if readable else None
    return dict(value) if isinstance(value, Mapping) else str(value)
