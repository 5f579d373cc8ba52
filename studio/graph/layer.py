"""Layers, their ports, and the connections between ports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from studio.graph.port_data import PortData
from studio.graph.types import TensorType

if TYPE_CHECKING:
    from studio.graph.network import Network

LayerId: TypeAlias = int
Position: TypeAlias = tuple[float, float]  # of the node's centre on the canvas

# The values in attributes, records and network properties are what a project can store: None,
# bool, int, float, str, bytes, ElementType, Dynamic, TensorType, Tensor, Network, and tuples and
# str-keyed mappings of these. They are never changed in place.
Values: TypeAlias = Mapping[str, Any]


class OpId(NamedTuple):
    dialect: str
    name: str
    domain: str = ""  # ONNX's domain; OpenVINO's opset

    def __str__(self) -> str:
        return f"{self.domain}.{self.name}" if self.domain else self.name


class InputPort(NamedTuple):
    layer: LayerId
    slot: int
    side: str = "in"  # keeps it unequal to the OutputPort with the same numbers


class OutputPort(NamedTuple):
    layer: LayerId
    slot: int
    side: str = "out"


Port: TypeAlias = InputPort | OutputPort


class Connection(NamedTuple):
    source: OutputPort
    target: InputPort


class Role(StrEnum):
    DATA = "data"
    WEIGHTS = "weights"
    CAPTURE = "capture"  # an outer value that the layer's bodies read


@dataclass(frozen=True, slots=True)
class Slot:
    """What a layer stores for one of its ports."""

    # On an output, the tensor's name if it has its own. On an input, a capture's or blob's key.
    name: str = ""
    role: Role | None = None  # None: as the op's definition says
    declared: PortData | None = None
    hint: TensorType | None = None  # the type that the file records, which may be stale


BLANK_SLOT = Slot()


@dataclass(frozen=True, slots=True)
class Layer:
    id: LayerId
    op: OpId
    name: str  # unique in its network
    attributes: Values = field(default_factory=dict)
    input_slots: tuple[Slot, ...] = ()
    output_slots: tuple[Slot, ...] = ()
    bodies: Mapping[str, Network] = field(default_factory=dict)  # replaced, never edited in place
    record: Values = field(default_factory=dict)  # what else the file said; only its writer looks
    awaits_weights: bool = False  # newly added: gets weights once their shapes can be known

    @property
    def inputs(self) -> tuple[InputPort, ...]:
        return tuple([InputPort(self.id, slot) for slot in range(len(self.input_slots))])

    @property
    def outputs(self) -> tuple[OutputPort, ...]:
        return tuple([OutputPort(self.id, slot) for slot in range(len(self.output_slots))])

    def slot_of(self, port: Port) -> Slot:
        return (self.input_slots if isinstance(port, InputPort) else self.output_slots)[port.slot]

    def tensor_name(self, slot: int) -> str:
        if own_name := self.output_slots[slot].name:
            return own_name
        return self.name if len(self.output_slots) == 1 else f"{self.name}.{slot}"
