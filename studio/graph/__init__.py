"""Types, tensors, the network and its transactions."""

from studio.graph.builder import NetworkBuilder
from studio.graph.changes import ChangeSet
from studio.graph.diagnostics import Diagnostic, Severity
from studio.graph.elements import ElementType
from studio.graph.layer import (
    BLANK_SLOT,
    Connection,
    InputPort,
    Layer,
    LayerId,
    OpId,
    OutputPort,
    Port,
    Position,
    Role,
    Slot,
    Values,
)
from studio.graph.network import Network
from studio.graph.port_data import PortConflict, PortData
from studio.graph.shapes import UNKNOWN, Dim, Dynamic, Shape, format_shape, is_static, symbol
from studio.graph.storage import FileSlice, MissingSlice, WeightFile
from studio.graph.tensor import Array, Tensor
from studio.graph.transaction import LayerRef, Transaction
from studio.graph.types import ANY_TYPE, TensorType

__all__ = [
    "ANY_TYPE", "BLANK_SLOT", "UNKNOWN", "Array", "ChangeSet", "Connection", "Diagnostic", "Dim",
    "Dynamic", "ElementType", "FileSlice", "InputPort", "Layer", "LayerId", "LayerRef",
    "MissingSlice", "Network", "NetworkBuilder", "OpId", "OutputPort", "Port", "PortConflict",
    "PortData", "Position", "Role", "Severity", "Shape", "Slot", "Tensor", "TensorType",
    "Transaction", "Values", "WeightFile", "format_shape", "is_static", "symbol",
]  # fmt: skip
