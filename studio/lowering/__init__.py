"""The one way to run or export a network: lower it to ONNX."""

from studio.lowering.driver import Lowered, lower, require_sound, translate
from studio.lowering.translation import Rules
from studio.ops.emitter import Merging

__all__ = ["Lowered", "Merging", "Rules", "lower", "require_sound", "translate"]
