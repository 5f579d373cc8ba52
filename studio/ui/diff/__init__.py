"""Two models on one canvas, with their differences in colour."""

from studio.ui.diff.view import Compared, DiffView, compare

__all__ = ["Compared", "DiffView", "compare"]
