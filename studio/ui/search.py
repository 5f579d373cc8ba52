"""Ranks layers and ops by how well they match typed text."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from studio.graph import Layer
from studio.ops import Analysed, Category, Kind, Op

T = TypeVar("T")

# What people call the things that ops do, by the ops' names in lower case.
_EVERYDAY_NAMES = {
    "gemm": "dense linear fully connected",
    "matmul": "dense linear",
    "fullyconnected": "dense linear",
    "times": "dense linear fully connected matmul embedding",
    "pastvalue": "delay loop recurrence",
    "futurevalue": "delay loop recurrence",
    "conv": "convolution",
    "convtranspose": "deconvolution",
    "const": "weights parameter initializer",
    "gather": "embedding",
    "batchnormalization": "batchnorm",
    "resize": "upsample interpolate",
    "interp": "upsample resize",
    "transpose": "permute",
    "permute": "transpose",
    "eltwise": "add sum multiply",
}


def best_matches(
    query: str, items: Iterable[T], texts: Callable[[T], Sequence[str]], limit: int
) -> list[T]:
    """An item's first text is its name: equal names come first, then those that start alike."""
    typed = query.strip()
    folded = typed.casefold()
    words = folded.split()
    ranked = []
    for order, item in enumerate(items):
        name, *others = texts(item)
        own = name.casefold()
        everything = " ".join((own, *others)).casefold()
        if all(word in everything for word in words):
            tests = name == typed, own == folded, own.startswith(folded), folded in own, True
            ranked.append((tests.index(True), order, item))
    return [item for *_, item in heapq.nsmallest(limit, ranked, key=lambda entry: entry[:2])]


def listed_ops(model: Analysed) -> list[Op]:
    """What can be added to this network, in the palette's order."""
    order = {category: place for place, category in enumerate(Category)}
    ops = [op for op in model.dialect.catalogue(model.environment) if op.listed]
    return sorted(ops, key=lambda op: (order[op.category], op.id.domain, op.id.name.casefold()))


def find_ops(query: str, ops: Sequence[Op]) -> list[Op]:
    def texts(op: Op) -> tuple[str, ...]:
        return op.id.name, op.id.domain, _EVERYDAY_NAMES.get(op.id.name.lower(), "")

    return best_matches(query, ops, texts, len(ops))


def find_layers(query: str, model: Analysed, limit: int) -> list[Layer]:
    def texts(layer: Layer) -> tuple[str, ...]:
        return (
            layer.name,
            layer.op.name,
            model.op(layer).title(layer),
            *(slot.name for slot in layer.output_slots),
        )

    # Weights are named after their layer, and would otherwise crowd it out.
    layers = sorted(model.network, key=lambda layer: model.op(layer).kind is Kind.CONSTANT)
    return best_matches(query, layers, texts, limit)
