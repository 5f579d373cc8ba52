"""Picks the rule for each layer, and refuses those that have none."""

from collections.abc import Sequence

from studio.convert.cntk_v1 import arithmetic, counterparts, shapes, windows
from studio.convert.cntk_v1.sketch import Sketch
from studio.graph import ElementType, is_static
from studio.lowering import Rules
from studio.ops import Kind, LowerContext, Value

_RULES = counterparts.RULES | arithmetic.RULES | shapes.RULES | windows.RULES
_WAY_OUT = "Keep the model in v2, or choose earlier tensors as the outputs"


class V1Rules(Rules):
    def __init__(self) -> None:
        self._sparse: set[Value] = set()

    def input(self, ctx: LowerContext) -> Value:
        keys = "element", "shape", "dynamic_axes", "sequence_axis", "sparse"
        declared = {key: ctx.optional(ctx.op.attributes[key]) for key in keys}
        if not is_static(declared["shape"]):
            ctx.refuse("v1 has no open sizes. Give this input a fixed shape")
        if declared["dynamic_axes"] == "none":
            ctx.refuse("a v1 input needs a dynamic axis. Set dynamic_axes to batch or sequence")
        if declared["element"] is ElementType.FLOAT16:
            ctx.refuse("v1 holds only float32 and float64")
        op = "SparseInputValue" if declared["sparse"] else "InputValue"
        value = ctx.emitter.declare_input(ctx.layer.name, declared, op)
        if declared["sparse"]:
            self._sparse.add(value)
        return value

    def layer(self, ctx: LowerContext) -> Value | Sequence[Value]:
        name = ctx.op.id.name
        if ctx.op.kind is Kind.INPUT:
            return ctx.fed_value()
        if ctx.op.kind is Kind.CONSTANT:
            value, rate = ctx.layer.attributes["value"], float(name == "Parameter")
            return ctx.emit("LearnableParameter", value=value, learningRateMultiplier=rate)
        if name == "NoOp" and ctx.value(0) in self._sparse:
            return ctx.value(0)  # a Pass would copy it, which CNTK cannot do with sparse data
        if name not in _RULES:
            ctx.refuse(f"CNTK reads no {name} from a v1 file. {_WAY_OUT}")
        return _RULES[name](Sketch(ctx))

    def output(self, ctx: LowerContext, name: str) -> None:
        ctx.emitter.output(ctx.value(0), name)
