"""How ops are defined, registered, inferred and lowered."""

from studio.ops.analysed import Analysed, LayerResult
from studio.ops.emitter import Emitter, Value
from studio.ops.facts import Fact
from studio.ops.inference import InferContext, Invalid, LayerContext, Undetermined
from studio.ops.lowering import LowerContext
from studio.ops.op import Inferred, Kind, Op
from studio.ops.registry import Dialect, dialect
from studio.ops.specs import Attribute, Category, Input, Output, WeightPlan

__all__ = [
    "Analysed", "Attribute", "Category", "Dialect", "Emitter", "Fact", "InferContext",
    "Inferred", "Input", "Invalid", "Kind", "LayerContext", "LayerResult", "LowerContext", "Op",
    "Output", "Undetermined", "Value", "WeightPlan", "dialect",
]  # fmt: skip
