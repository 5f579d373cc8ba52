"""The way back: how the module's tensors give the document's weights."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from studio.convert.torch.program import Constant, Program
from studio.convert.torch.tracing import Numbering
from studio.graph import Array


@dataclass
class WayBack:
    entries: list[str] = field(default_factory=list)  # of ORIGINAL_WEIGHTS, as source
    tables: dict[str, Array] = field(default_factory=dict)  # for orders that no strides describe
    fixed: list[str] = field(default_factory=list)  # trainable in the document, but not saved
    copied: list[str] = field(default_factory=list)  # trained in several places independently


def way_back(program: Program, numbering: Numbering, lowered: Iterable[Constant]) -> WayBack:
    traced = {at for c in lowered if c.origins is not None for at in numbering.owners(c.origins)}
    holders: dict[int, dict[str, Array]] = defaultdict(dict)
    for key, constant in program.stored.items():
        if constant.origins is not None:
            for number in numbering.owners(constant.origins):
                holders[number][key] = constant.origins.ravel()
    result = WayBack()
    for number, weight in enumerate(numbering.weights):
        keys, shape = list(holders[number]), weight.tensor.shape
        if not keys:
            if weight.trainable and number not in traced:  # else it is a setting in the source
                result.fixed.append(weight.name)
            continue
        offsets = np.concatenate(list(holders[number].values())) - numbering.starts[number]
        (held,) = np.nonzero((offsets >= 0) & (offsets < weight.tensor.count))
        places = np.full(weight.tensor.count, -1)
        places[offsets[held[::-1]]] = held[::-1]  # so that the first copy counts
        is_whole = bool(places.min() >= 0)
        if weight.trainable and not is_whole:
            result.fixed.append(weight.name)
        elif weight.trainable and held.size > places.size:
            result.copied.append(weight.name)
        if is_whole:
            order: object = _strides(places.reshape(shape))
            if order is None:
                order = f"places of weight {number}"
                result.tables[order] = places
            result.entries.append(f"{weight.name!a}: ({keys}, {shape}, {order!r}),")
    return result


def _strides(places: Array) -> tuple[tuple[int, ...], int] | None:
    """The strides and the offset that give these places, if there are any."""
    first = int(places.flat[0])
    strides = tuple(
        int(np.moveaxis(places, axis, -1).flat[1]) - first if size > 1 else 0
        for axis, size in enumerate(places.shape)
    )
    grids: tuple[Array, ...] = np.indices(places.shape, sparse=True)
    expected = first + sum(grid * stride for grid, stride in zip(grids, strides, strict=True))
    return (strides, first) if min(strides, default=0) >= 0 and np.all(places == expected) else None
