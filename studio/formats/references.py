"""A network's references to weights files that were not there when it was opened."""

from collections.abc import Mapping
from typing import Any

from studio.graph import MissingSlice, Network, Tensor


def missing_weight_files(network: Network) -> set[str]:
    names = set()
    pending: list[Any] = [network]
    while pending:
        match value := pending.pop():
            case str() | int() | float() | bytes():
                pass  # the commonest, and Mapping is slow to rule out
            case Tensor(storage=MissingSlice(file_name=name)):
                names.add(name)
            case tuple():
                pending += value
            case Mapping():
                pending += value.values()
            case Network():
                pending.append(value.properties)
                for layer in value.layers.values():
                    pending += layer.attributes.values()
                    pending += layer.record.values()
                    pending += layer.bodies.values()
    return names
