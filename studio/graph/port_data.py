"""What a port declares about its data, and how declarations combine."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from studio.errors import EditError
from studio.graph.elements import ElementType
from studio.graph.shapes import Shape
from studio.graph.tensor import Tensor
from studio.graph.types import TensorType


class PortConflict(EditError):
    """Two ends of a connection declare different things."""


@dataclass(frozen=True, slots=True)
class PortData:
    element: ElementType | None = None
    shape: Shape | None = None
    layout: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    contents: Tensor | None = None

    def __post_init__(self) -> None:
        declared = TensorType(self.element, self.shape)
        if self.contents and declared.conflicts_with(self.contents.type):
            raise PortConflict(f"Contents of type {self.contents.type} are not {declared}.")

    @property
    def type(self) -> TensorType:
        return self.contents.type if self.contents else TensorType(self.element, self.shape)

    def merge(self, other: PortData) -> PortData:
        """All that both declare, field by field. Raises PortConflict where they disagree."""
        if self.type.conflicts_with(other.type):
            raise PortConflict(f"one end declares {self.type} and another {other.type}")
        if self.layout and other.layout and self.layout != other.layout:
            raise PortConflict(f"one end declares layout {self.layout} and another {other.layout}")
        for key in self.parameters.keys() & other.parameters.keys():
            if (mine := self.parameters[key]) != (theirs := other.parameters[key]):
                raise PortConflict(f"one end declares {key}={mine!r} and another {theirs!r}")
        if self.contents and other.contents and not self.contents.same_values(other.contents):
            raise PortConflict("two ends declare different contents")
        merged = self.type.merge(other.type)
        return PortData(
            merged.element,
            merged.shape,
            self.layout or other.layout,
            {**other.parameters, **self.parameters},
            self.contents or other.contents,
        )
