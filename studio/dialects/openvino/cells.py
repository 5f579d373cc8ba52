"""Single steps of recurrent networks, lowered to ONNX's recurrent ops on a sequence of one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.graph import Dim, ElementType, Layer, Role, Shape, TensorType, format_shape
from studio.graph.shapes import merge_dims, shapes_conflict
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.values import BOOL, FLOAT, FLOATS, INT, STRING, STRINGS

_ACTIVATIONS = ("sigmoid", "tanh", "relu")


class Cell(Op):
    """Its inputs are the data, the states, W, R and B; its outputs are the new states."""

    category = Category.RECURRENT
    gates: int
    W: Input
    R: Input
    B: Input

    X = Input(doc="[batch, features]")
    hidden_size = Attribute(INT, required=True, initial=16, minimum=1)
    activations = Attribute(STRINGS, default=("sigmoid", "tanh"), choices=_ACTIVATIONS)
    activations_alpha = Attribute(FLOATS, default=(), doc="None of the activations reads it.")
    activations_beta = Attribute(FLOATS, default=(), doc="None of the activations reads it.")
    clip = Attribute(FLOAT, default=0.0, minimum=0, doc="Limits the gates' inputs; 0 is no limit.")

    @property
    def states(self) -> Sequence[Input]:
        return self.inputs[1 : self.W.slot]

    def bias_rows(self, ctx: LayerContext) -> int:
        return self.gates

    def _weight_shapes(self, ctx: LayerContext, features: Dim) -> dict[Input, Shape]:
        hidden = ctx.attr(self.hidden_size)
        return {
            self.W: (self.gates * hidden, features),
            self.R: (self.gates * hidden, hidden),
            self.B: (self.bias_rows(ctx) * hidden,),
        }

    def infer(self, ctx: InferContext) -> Inferred:
        element, hidden = float_element(ctx, *self.inputs), ctx.attr(self.hidden_size)
        given, needed = len(ctx.attr(self.activations)), len(self.activations.default or ())
        if given != needed:
            message = f"There are {given} activations, but the cell has {needed}."
            raise Invalid("bad-attribute", message, f"Name {needed}.", self.activations)
        batch, features = ctx.shape(self.X, 2, 2)
        for state in self.states:
            self._require(ctx, state, (batch, hidden))
            batch = merge_dims(batch, ctx.shape(state, 2, 2)[0])
        for port, shape in self._weight_shapes(ctx, features).items():
            if ctx.connected(port):
                self._require(ctx, port, shape)
        return [TensorType(element, (batch, hidden))] * len(self.states)

    def _require(self, ctx: InferContext, port: Input, needed: Shape) -> None:
        if shapes_conflict(actual := ctx.type(port).shape, needed):
            raise Invalid(
                "cell-mismatch",
                f"{ctx.label(port)} is {format_shape(actual)}, but the data and a hidden_size of "
                f"{ctx.attr(self.hidden_size)} call for {format_shape(needed)}.",
                f"Connect {format_shape(needed)} values, or change hidden_size.",
                port,
            )

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        features, hidden = ctx.shape(self.X, 2, 2)[1], ctx.attr(self.hidden_size)
        if not isinstance(features, int):
            return None
        element = ctx.type(self.X).element or ElementType.FLOAT32
        return {
            port: WeightPlan(
                tuple(size for size in shape if isinstance(size, int)),
                0 if port is self.B else None,
                features + hidden,
                element,
            )
            for port, shape in self._weight_shapes(ctx, features).items()
        }

    def step(
        self, ctx: LowerContext, op: str, weights: Sequence[Value | None], **attributes: Any
    ) -> list[Value]:
        """`weights` are W, R and B as ONNX orders them, without the axis for directions."""
        data, *states = (
            folding.unsqueeze(ctx, ctx.value(port), [0]) for port in (self.X, *self.states)
        )
        stacked = [value and folding.unsqueeze(ctx, value, [0]) for value in weights]
        clip, activations = ctx.attr(self.clip), ctx.attr(self.activations)
        attributes |= {
            "hidden_size": ctx.attr(self.hidden_size),
            "clip": clip if 0 < clip < np.inf else None,
        }
        if activations != self.activations.default:
            attributes["activations"] = [name.capitalize() for name in activations]
        operands = [data, *stacked, None, *states]
        _, *results = ctx.emitter.emit_many(op, operands, attributes, 1 + len(states))
        return [ctx.emit("Squeeze", result, ctx.ints([0])) for result in results]

    def zeros(self, ctx: LowerContext, rows: int) -> Value:
        return ctx.like(np.zeros(rows * ctx.attr(self.hidden_size)), ctx.value(self.W))

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('hidden_size', '?')} units"


@DIALECT.op("GRUCell", opset=3)
class GRUCell(Cell):
    """One step of a gated recurrent unit, with its gates in the order z, r, h (GRUCell-3)."""

    gates = 3

    initial_hidden_state = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS, optional=True)
    Ho = Output()
    linear_before_reset = Attribute(
        BOOL, default=False, doc="Resets after the recurrent product, whose bias then ends B."
    )

    def bias_rows(self, ctx: LayerContext) -> int:
        return 4 if ctx.attr(self.linear_before_reset) else 3

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        late_reset, hidden = ctx.attr(self.linear_before_reset), ctx.attr(self.hidden_size)
        if bias := ctx.optional_value(self.B):
            # ONNX has a second bias for each gate, on the recurrent side.
            parts = [bias, self.zeros(ctx, 3)]
            if late_reset:
                last = folding.cut(ctx, bias, 0, 3 * hidden, 4 * hidden)
                parts = [folding.cut(ctx, bias, 0, 0, 3 * hidden), self.zeros(ctx, 2), last]
            bias = folding.concat(ctx, parts, 0)
        weights = [ctx.value(self.W), ctx.value(self.R), bias]
        return self.step(ctx, "GRU", weights, linear_before_reset=int(late_reset))


@DIALECT.op("LSTMCell", opset=4)
class LSTMCell4(Cell):
    """One step of a long short-term memory, with its gates in the order f, i, c, o (LSTMCell-4)."""

    gates = 4

    initial_hidden_state = Input()
    initial_cell_state = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS, optional=True)
    Ho = Output()
    Co = Output()
    activations = replace(Cell.activations, default=("sigmoid", "tanh", "tanh"))

    def gate_order(self, ctx: LowerContext) -> str:
        return "fico"

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        order = self.gate_order(ctx)
        blocks = np.arange(4 * ctx.attr(self.hidden_size)).reshape(4, -1)
        rows = blocks[[order.index(gate) for gate in "iofc"]].ravel()
        w, r, bias = (
            value and folding.take(ctx, value, 0, rows)
            for value in map(ctx.optional_value, (self.W, self.R, self.B))
        )
        bias = bias and folding.concat(ctx, [bias, self.zeros(ctx, 4)], 0)
        return self.step(ctx, "LSTM", [w, r, bias])


@DIALECT.op("LSTMCell")
class LSTMCell(LSTMCell4):
    """One step of a long short-term memory, with a choice of gate orders (LSTMCell-1)."""

    P = Input(role=Role.WEIGHTS, optional=True, doc="Peephole weights.")
    weights_format = Attribute(
        STRING, default="fico", choices=("fico", "icof", "ifco", "ifoc", "iofc")
    )
    input_forget = Attribute(BOOL, default=False, doc="Couples the input and forget gates.")

    def gate_order(self, ctx: LowerContext) -> str:
        return ctx.attr(self.weights_format)

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        peepholes = folding.contents(ctx.value(self.P)) if ctx.connected(self.P) else np.zeros(1)
        if peepholes is None or peepholes.any() or ctx.attr(self.input_forget):
            ctx.refuse("a cell with peepholes or coupled gates cannot be computed")
        return super().lower(ctx)
