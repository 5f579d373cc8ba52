"""Views of the tensors that a network holds and computes."""

from studio.ui.tensors.panel import TensorPanel

__all__ = ["TensorPanel"]
