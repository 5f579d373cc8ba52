"""Delays, and the other ops that look along sequences (RecurrentNodes.h, RNNNodes.h)."""

from typing import Any, ClassVar

from studio.dialects.cntk1.dialect import DIALECT
from studio.dialects.cntk1.renamed import Renamed, rename
from studio.dialects.cntk1.translated import Draft
from studio.dialects.cntk2.axes import AXIS
from studio.graph import Role, Values
from studio.ops import Attribute, Input, LayerContext, Value
from studio.ops.values import FLOAT, INTS

rename(
    "Where",
    defaults={"newDynamicAxes": ("time:WhereNodeAxis", "batch")},
    fixed={"newSequenceAxisLengthScalingFactor": None, "newSequenceAxisLengthAdditiveFactor": None},
)
rename("PackedIndex")
rename("GatherPacked", order=(1, 0))
rename("ScatterPacked", order=(2, 1, 0))
rename("ReconcileDynamicAxis", aliases=["ReconcileMBLayout"])

# CNTK 2.7 writes these into v1 files, but does not load them again.
rename("ToSequenceLike", listed=False)
rename("UnpackSequence", listed=False)
rename("ToBatchAxisNode", "ToBatch", listed=False)
rename("UnpackBatchAxis", "UnpackBatch", listed=False)


@DIALECT.op("ToSequence")
class ToSequence(Renamed):
    listed = False

    def twin_attributes(self, ctx: LayerContext) -> dict[str, Any]:
        name = ctx.layer.attributes.get("sequenceAxis") or ctx.layer.name
        return super().twin_attributes(ctx) | {"newDynamicAxes": (f"time:{name}", "batch")}


class Delay(Renamed):
    makes_weights = False

    initial_state = Input(role=Role.WEIGHTS, optional=True, doc="Replaces initialValue.")
    initial_value = Attribute(
        FLOAT, key="initialValue", default=0.1, initial=0.0, doc="What lies beyond the sequence."
    )
    recorded_shape = Attribute(INTS, key="shape", hidden=True)

    def translate(self, ctx: Draft) -> Value:
        data = ctx.value(0)
        if ctx.connected(self.initial_state):
            return self.emit_twin(ctx, data, ctx.value(self.initial_state))
        return self.emit_twin(ctx, data, ctx.constant(ctx.attr(self.initial_value), data))


@DIALECT.op("PastValue", aliases=["Delay"])
class PastValue(Delay):
    pass


@DIALECT.op("FutureValue")
class FutureValue(Delay):
    pass


@DIALECT.op("OptimizedRNNStack", aliases=["RNN"])
class OptimizedRNNStack(Renamed):
    order = (1, 0)
    defaults: ClassVar[Values] = {"bidirectional": False, "numLayers": 1, "recurrentOp": "lstm"}

    axis = Attribute(AXIS, default="time", hidden=True)

    def obstacle(self, ctx: LayerContext) -> str:
        along_time = ctx.attr(self.axis) == "time"
        return "" if along_time else "it runs along a static axis, and v2 only runs along time"
