"""What `import studio` offers."""

from studio.document import Document
from studio.document.document import PathLike
from studio.document.templates import from_template
from studio.errors import Cancelled, EditError, FormatError, LayerError, StudioError
from studio.graph import (
    Connection,
    Diagnostic,
    ElementType,
    InputPort,
    Layer,
    OpId,
    OutputPort,
    PortData,
    Severity,
    Tensor,
    TensorType,
)
from studio.rewrite import Edit

__all__ = [
    "Cancelled", "Connection", "Diagnostic", "Document", "Edit", "EditError", "ElementType",
    "FormatError", "InputPort", "Layer", "LayerError", "OpId", "OutputPort", "PortData",
    "Severity", "StudioError", "Tensor", "TensorType", "from_template", "new", "open",
]  # fmt: skip


def open(path: PathLike) -> Document:
    """Open a model or a project. The format is known by the content, whatever the suffix."""
    return Document.open(path)


def new(dialect: str = "onnx") -> Document:
    """An empty network in the dialect "onnx", "ie", "cntk1" or "cntk2"."""
    return Document.new(dialect)
