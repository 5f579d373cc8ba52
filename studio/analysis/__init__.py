"""Port merging, inference and validation."""

from studio.analysis.engine import Analysis, Update, infer_layer

__all__ = ["Analysis", "Update", "infer_layer"]
