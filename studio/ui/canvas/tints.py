"""Colours that a view lays over nodes and wires, in place of their usual ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from PySide6.QtGui import QColor

from studio.graph import InputPort, LayerId


class Tint(NamedTuple):
    colour: QColor  # a light one, which reads on the canvas
    label: str = ""  # says in words what the colour means; a tint without one stays quiet
    dashed: bool = False

    @property
    def fill(self) -> QColor:
        """Dark enough for white text."""
        return self.colour.darker(210)


@dataclass(frozen=True)
class Tints:
    """A folded constant's tint goes to its row. Wires are keyed by the input that they feed."""

    nodes: Mapping[LayerId, Tint] = field(default_factory=dict)
    wires: Mapping[InputPort, Tint] = field(default_factory=dict)

    @cached_property
    def batches(self) -> list[tuple[QColor, list[LayerId]]]:
        """The layers by colour, for the view from afar. The quiet ones are painted first."""
        groups: dict[int, list[LayerId]] = {}
        for layer, tint in sorted(self.nodes.items(), key=lambda item: bool(item[1].label)):
            groups.setdefault(tint.colour.rgb(), []).append(layer)
        return [(QColor(colour), layers) for colour, layers in groups.items()]
