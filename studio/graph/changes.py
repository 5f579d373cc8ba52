"""What a transaction did. Undo, analysis and views all work from this."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

from studio.graph.layer import InputPort, Layer, LayerId, OutputPort, Position

K = TypeVar("K")
V = TypeVar("V")

Differences: TypeAlias = dict[K, tuple[V | None, V | None]]  # (before, after); None is absent


def is_view_key(key: str) -> bool:
    """Whether a property is about how the network is shown or fed, which only a project keeps."""
    return key.startswith("view.")


@dataclass(frozen=True, slots=True)
class ChangeSet:
    layers: Differences[LayerId, Layer] = field(default_factory=dict)
    sources: Differences[InputPort, OutputPort] = field(default_factory=dict)
    positions: Differences[LayerId, Position] = field(default_factory=dict)
    properties: Differences[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.layers or self.sources or self.properties or self.positions)

    @property
    def affects_properties(self) -> bool:
        """Whether a property changed that any layer's meaning may depend on."""
        return not all(map(is_view_key, self.properties))

    @property
    def affects_model(self) -> bool:
        """False if nodes only moved, be it inside a body."""
        return bool(self.sources or self.affects_properties) or not all(
            _differ_in_layout(*pair) for pair in self.layers.values()
        )

    @property
    def added(self) -> list[LayerId]:
        return [key for key, (before, _) in self.layers.items() if before is None]

    @property
    def removed(self) -> list[LayerId]:
        return [key for key, (_, after) in self.layers.items() if after is None]

    def inverse(self) -> ChangeSet:
        return ChangeSet(
            _invert(self.layers),
            _invert(self.sources),
            _invert(self.positions),
            _invert(self.properties),
        )

    def absorb(self, later: ChangeSet) -> None:
        """Extend this change by one that followed it."""
        _chain(self.layers, later.layers)
        _chain(self.sources, later.sources)
        _chain(self.positions, later.positions)
        _chain(self.properties, later.properties)


def _differ_in_layout(before: Layer | None, after: Layer | None) -> bool:
    """Whether nothing sets them apart but the positions in their bodies."""
    pending = [(before, after)]
    while pending:
        old, new = pending.pop()
        if not (old and new and old.bodies) or old.bodies.keys() != new.bodies.keys():
            return False
        if replace(old, bodies={}) != replace(new, bodies={}):
            return False
        for key, one in old.bodies.items():
            other = new.bodies[key]
            keys = (k for k in {*one.properties, *other.properties} if not is_view_key(k))
            if one.sources != other.sources or any(
                one.properties.get(k) != other.properties.get(k) for k in keys
            ):
                return False
            pairs = ((one.layers.get(k), other.layers.get(k)) for k in {*one.layers, *other.layers})
            pending += (pair for pair in pairs if pair[0] is not pair[1])
    return True


def _invert(differences: Differences[K, V]) -> Differences[K, V]:
    return {key: (after, before) for key, (before, after) in differences.items()}


def _chain(earlier: Differences[K, V], later: Differences[K, V]) -> None:
    for key, (before, after) in later.items():
        first = earlier[key][0] if key in earlier else before
        if first == after:
            earlier.pop(key, None)
        else:
            earlier[key] = first, after
