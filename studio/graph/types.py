"""The type of what a wire carries."""

from __future__ import annotations

from dataclasses import dataclass

from studio.graph.elements import ElementType
from studio.graph.shapes import Dim, Shape, format_shape, merge_shapes, shapes_conflict


@dataclass(frozen=True, slots=True)
class TensorType:
    """None stands for unknown.

    `containers` wrap the tensor, outermost first: "sequence", "optional", "sparse",
    "map<int64>" (with the key's type) or "opaque<domain,name>".
    """

    element: ElementType | None = None
    shape: Shape | None = None
    containers: tuple[str, ...] = ()

    def __str__(self) -> str:
        text = f"{self.element or 'any type'} {format_shape(self.shape)}"
        return " of ".join((*self.containers, text))

    def with_shape(self, *dims: Dim) -> TensorType:
        return TensorType(self.element, dims, self.containers)

    def with_element(self, element: ElementType | None) -> TensorType:
        return TensorType(element, self.shape, self.containers)

    def conflicts_with(self, other: TensorType) -> bool:
        differ = (self.element, self.containers) != (other.element, other.containers)
        if differ and self.element and other.element:
            return True
        return shapes_conflict(self.shape, other.shape)

    def merge(self, other: TensorType) -> TensorType:
        """All that two compatible types say."""
        return TensorType(
            self.element or other.element,
            merge_shapes(self.shape, other.shape),
            self.containers or other.containers,
        )


ANY_TYPE = TensorType()
