"""Port merging, inference and validation."""

from studio.analysis.engine import Analysis, Update, infer_layer
from studio.analysis.evaluation import evaluate, upper_bound

__all__ = ["Analysis", "Update", "evaluate", "infer_layer", "upper_bound"]
