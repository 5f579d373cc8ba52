"""Compares, digests and spells the values of attributes."""

import math
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from studio.graph import Array, Layer, Network, Tensor
from studio.ops import Op
from studio.surgery.diff.report import Gap

_CHUNK = 2**20  # elements that are widened to double precision at a time
_MAX_SPELLED_VALUES = 8


def settled_attributes(op: Op, layer: Layer) -> dict[str, Any]:
    """With defaults filled in, and without the settings that only steer generated weights."""
    specs = op.attributes
    defaults = {key: spec.default for key, spec in specs.items() if spec.default is not None}
    values = {**defaults, **layer.attributes}
    return {
        key: value for key, value in values.items() if not (key in specs and specs[key].setting)
    }


def digest(value: Any) -> Hashable:
    """Equal for equal values. Tensors are read, and not kept."""
    if isinstance(value, Tensor):
        if value.is_missing or isinstance(value.storage, tuple):
            return value.type, value.storage
        return value.type, zlib.crc32(value.read_bytes())
    if isinstance(value, Network):
        return tuple(sorted(layer.op for layer in value))
    if isinstance(value, Mapping):
        return tuple((key, digest(value[key])) for key in sorted(value))
    return tuple(map(digest, value)) if isinstance(value, tuple) else repr(value)


def same(old: Any, new: Any) -> bool:
    """NaN equals NaN, and a number equals what saving it in single precision makes of it."""
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(same, old, new))
    if isinstance(old, float) and isinstance(new, float):
        with np.errstate(over="ignore"):
            saved = float(np.float32(old)) == new or float(np.float32(new)) == old
        return (
            old == new or (saved and math.isfinite(old - new)) or all(map(math.isnan, (old, new)))
        )
    return bool(old == new)


def spell(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, Tensor):
        if value.is_missing or value.count > _MAX_SPELLED_VALUES:
            return str(value.type)
        return f"{value.type} = [{', '.join(map(str, value.array().flat))}]"
    if isinstance(value, Network):
        return f"{len(value.layers):,} layers"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return "[" + ", ".join(str(spell(item)) for item in value) + "]"
    return str(value) or '""'


def gap_between(old: Array, new: Array) -> Gap:
    """For arrays of one size. NaN equals NaN, and is infinitely far from any number."""
    old, new = old.reshape(-1), new.reshape(-1)
    if old.dtype.kind in "OUS" or new.dtype.kind in "OUS":
        return Gap(int(np.count_nonzero(old != new)), old.size, None, None)
    differing, largest, total = 0, 0.0, 0.0
    for start in range(0, old.size, _CHUNK):
        distances = _distances(old[start : start + _CHUNK], new[start : start + _CHUNK])
        differing += distances.size
        largest = max(largest, float(distances.max(initial=0)))
        total += float(distances.sum())
    return Gap(differing, old.size, largest, total / max(old.size, 1))


def _distances(old: Array, new: Array) -> Array:
    """Only those that are not zero."""
    if old.dtype == new.dtype and old.dtype.kind in "iu":
        # Doubles cannot tell large integers apart, and unsigned arithmetic holds any distance.
        high, low = np.maximum(old, new).astype(np.uint64), np.minimum(old, new).astype(np.uint64)
        exact: Array = (high - low)[old != new].astype(np.float64)
        return exact
    wide = np.complex128 if "c" in (old.dtype.kind, new.dtype.kind) else np.float64
    with np.errstate(invalid="ignore", over="ignore"):
        old, new = old.astype(wide), new.astype(wide)
        unequal = (old != new) & ~(np.isnan(old) & np.isnan(new))
        distances = np.abs(old[unequal] - new[unequal])
    return np.where(np.isnan(distances), np.inf, distances)
