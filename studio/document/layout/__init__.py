"""Where nodes and wires go. Nothing here needs Qt, and all of it may run on a snapshot."""

from studio.document.layout.arrangement import arrange
from studio.document.layout.boxes import Box, BoxIndex
from studio.document.layout.diagram import Diagram
from studio.document.layout.faces import Face, Row, Socket, face_of, host_of
from studio.document.layout.wires import Wire

__all__ = [
    "Box",
    "BoxIndex",
    "Diagram",
    "Face",
    "Row",
    "Socket",
    "Wire",
    "arrange",
    "face_of",
    "host_of",
]
