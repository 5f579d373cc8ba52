"""Open documents: history, layout, saving, exporting and running."""

from studio.document.document import Document, Snapshot
from studio.document.editable import Changed

__all__ = ["Changed", "Document", "Snapshot"]
