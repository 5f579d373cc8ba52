"""Finds where the document's weights end up, by lowering weights that hold their own places."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from studio.analysis import Analysis
from studio.errors import LayerError
from studio.graph import Array, Layer, LayerId, Network, OutputPort, Tensor
from studio.lowering import Merging, lower
from studio.ops import Analysed
from studio.progress import Progress, tracked

BodyPath: TypeAlias = tuple[tuple[LayerId, str], ...]
Address: TypeAlias = tuple[BodyPath, LayerId]

_EXACT_UP_TO = {"bfloat16": 2**8, "float16": 2**11, "float32": 2**24, "float64": 2**24}
_CHECK_FACTOR, _CHECK_MODULUS = 97, 251
_LONGEST_SETTING = 5  # such as the scales of a resize


@dataclass(frozen=True)
class SourceWeight:
    name: str
    address: Address
    tensor: Tensor
    trainable: bool
    is_on_weights_port: bool


class Numbering:
    """The weights laid end to end, so that each value has a number: its origin."""

    def __init__(self, weights: Sequence[SourceWeight]) -> None:
        self.weights = [
            weight
            for weight in weights
            if weight.tensor.count and weight.tensor.element.dtype.name in _EXACT_UP_TO
        ]
        self.starts = np.cumsum([0, *(weight.tensor.count for weight in self.weights)])

    def origins(self, number: int) -> Array:
        places = np.arange(self.starts[number], self.starts[number + 1])
        return places.reshape(self.weights[number].tensor.shape)

    def trainable(self, origins: Array) -> Array:
        """For each of these values, whether it comes from a trainable weight."""
        flags = np.array([False, *(weight.trainable for weight in self.weights)])
        return np.asarray(flags[np.searchsorted(self.starts, origins, "right")])

    def owners(self, origins: Array) -> list[int]:
        """The numbers of the weights that these values come from."""
        known = origins[origins >= 0]
        if known.size == 0:
            return []
        ends = np.searchsorted(self.starts, [known.min(), known.max()], "right")
        found = ends if ends[0] == ends[1] else np.searchsorted(self.starts, known, "right")
        return [int(number) - 1 for number in np.unique(found)]


def trace(
    source: Analysed,
    outputs: Mapping[str, OutputPort],
    lowered: Analysed,
    numbering: Numbering,
    progress: Progress,
) -> dict[Address, Array]:
    """The origins of the lowered constants' values; -1 for one that is no plain copy."""
    weights = numbering.weights
    if source.dialect.name == lowered.dialect.name or not weights:
        return {weight.address: numbering.origins(at) for at, weight in enumerate(weights)}
    try:
        return _probe(source, outputs, lowered, numbering, range(len(weights)), progress)
    except LayerError:  # some constant is a setting, which cannot take just any values
        chosen = [
            number
            for number, weight in enumerate(weights)
            if weight.is_on_weights_port or weight.tensor.count > _LONGEST_SETTING
        ]
        return _probe(source, outputs, lowered, numbering, chosen, progress)


def _probe(
    source: Analysed,
    outputs: Mapping[str, OutputPort],
    lowered: Analysed,
    numbering: Numbering,
    chosen: Sequence[int],
    progress: Progress,
) -> dict[Address, Array]:
    """Short floats hold few integers, so each lowering carries one digit, the last a checksum."""
    weights, total = numbering.weights, int(numbering.starts[-1])
    base = min(_EXACT_UP_TO[weight.tensor.element.dtype.name] for weight in weights)
    units = [base**power for power in range(math.ceil(total.bit_length() / math.log2(base)))]

    def code(origins: Array, unit: int) -> Array:
        digits = origins // unit % base if unit else origins * _CHECK_FACTOR % _CHECK_MODULUS
        return np.asarray(digits + 1)

    real = dict(_constants(lowered.network))
    found = {key: np.zeros(tensor.shape, np.int64) for key, (_, tensor) in real.items()}
    with np.errstate(all="ignore"):
        for unit in tracked([*units, 0], "Following the weights", progress):
            marked = {
                weights[at].address: Tensor.from_array(
                    code(numbering.origins(at), unit), weights[at].tensor.element
                )
                for at in chosen
            }
            probed = Analysis(_with_values(source.network, marked))
            probe = lower(probed, outputs, merging=Merging.NONE).model
            seen = {key: tensor for key, (_, tensor) in _constants(probe.network)}
            for key in list(found):
                if key not in seen:
                    del found[key]
                elif unit:
                    found[key] += (seen[key].array().astype(np.int64) - 1) * unit
                else:
                    fits = (found[key] >= 0) & (found[key] < total)
                    fits &= code(found[key], 0) == seen[key].array()
                    found[key] = np.where(fits, found[key], -1)
        values = np.concatenate([w.tensor.array().ravel() for w in weights], dtype=np.float64)
        traced = {}
        for key, origins in found.items():
            address, tensor = real[key]
            copies = tensor.array()
            same = (values[origins].astype(copies.dtype) == copies) | np.isnan(copies)
            traced[address] = np.where(same, origins, -1)
    return traced


def _constants(network: Network) -> Iterator[tuple[object, tuple[Address, Tensor]]]:
    """Each under a key that holds from one lowering to the next, even if ids shift."""
    counts: Counter[object] = Counter()
    pending: list[tuple[BodyPath, Network]] = [((), network)]
    while pending:
        path, network = pending.pop()
        for layer in network:
            pending += [((*path, (layer.id, key)), body) for key, body in layer.bodies.items()]
            value = layer.attributes.get("value")
            if isinstance(value, Tensor) and value.element.is_float:
                kind = re.sub(r"_\d+$", "", layer.name), value.shape
                counts[kind] += 1
                yield (kind, counts[kind]), ((path, layer.id), value)


def _with_values(network: Network, values: Mapping[Address, Tensor]) -> Network:
    layers: dict[LayerId, Layer] = dict(network.layers)
    inner: dict[tuple[LayerId, str], dict[Address, Tensor]] = defaultdict(dict)
    for (path, key), tensor in values.items():
        if path:
            inner[path[0]][path[1:], key] = tensor
        else:
            layers[key] = replace(
                layers[key], attributes={**layers[key].attributes, "value": tensor}
            )
    for (key, name), within in inner.items():
        bodies = {**layers[key].bodies, name: _with_values(layers[key].bodies[name], within)}
        layers[key] = replace(layers[key], bodies=bodies)
    return Network(network.dialect, layers.values(), network.sources, network.properties)
