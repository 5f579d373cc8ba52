"""Memory, which keeps a value from one run to the next."""

from collections.abc import Sequence

import numpy as np

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import floats, operand
from studio.graph import Layer, OpId, Values, is_static
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.values import INT, SHAPE, STRING


@DIALECT.op("Memory")
class Memory(Op):
    """With index 0, stores its input. With index 1, gives what was stored in the run before."""

    category = Category.RECURRENT

    input = Input(optional=True)
    output = Output()
    variable = Attribute(STRING, key="id", required=True, initial="state", doc="Pairs the two.")
    index = Attribute(INT, required=True, initial=1, choices=(0, 1), doc="0 stores, 1 gives.")
    size = Attribute(INT, initial=2, hidden=True)
    shape = Attribute(SHAPE, initial=(1, 16), doc="Of what index 1 gives. It starts at zero.")

    def output_count(self, attributes: Values) -> int | None:
        return 0 if attributes.get("index") == 0 else 1

    def reads_state(self, layer: Layer) -> str | None:
        return layer.attributes.get("id") if layer.attributes.get("index") == 1 else None

    def writes_state(self, layer: Layer) -> str | None:
        return layer.attributes.get("id") if layer.attributes.get("index") == 0 else None

    def infer(self, ctx: InferContext) -> Inferred:
        if ctx.attr(self.index) == 0:
            ctx.fact(self.input)  # objects if it is not connected
            return ()
        if ctx.connected(self.input):
            message = "A Memory with index 1 gives a value and takes none."
            raise Invalid("extra-input", message, "Disconnect it, or set index to 0.", self.input)
        if not is_static(shape := ctx.attr(self.shape)):
            message = "The state must have a fixed shape."
            raise Invalid("bad-attribute", message, "Give each size as a number.", self.shape)
        return floats(shape)

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        shape = ctx.output_type().shape if ctx.attr(self.index) else None
        attributes = {"variable_id": ctx.attr(self.variable)}
        if is_static(shape):
            op, value = "ReadValue", ctx.constant(np.zeros(shape, np.float32))
        else:
            op, value = "Assign", operand(ctx, self.input)
        return ctx.emitter.emit_many(OpId("openvino", op, "opset3"), [value], attributes, 1)

    def summary(self, layer: Layer) -> str:
        verb = "gives" if layer.attributes.get("index") else "stores"
        return f"{verb} {layer.attributes.get('id', '')}"
