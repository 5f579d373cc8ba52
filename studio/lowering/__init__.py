"""The one way to run or export a network: lower it to ONNX."""

from studio.lowering.driver import Lowered, lower, require_sound

__all__ = ["Lowered", "lower", "require_sound"]
