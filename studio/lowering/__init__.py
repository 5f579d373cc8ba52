"""The one way to run or export a network: lower it to ONNX."""

from studio.lowering.driver import Lowered, lower, require_sound, translate
from studio.lowering.translation import Rules

__all__ = ["Lowered", "Rules", "lower", "require_sound", "translate"]
