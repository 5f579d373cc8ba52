"""The one way to run or export a network: lower it to ONNX."""

from studio.lowering.driver import Lowered, lower

__all__ = ["Lowered", "lower"]
