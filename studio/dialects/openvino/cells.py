"""Recurrent cells. A single step is lowered to ONNX's recurrent ops on a sequence of one."""

import math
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
    onnx_op: str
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

    def leading(self, ctx: LayerContext) -> tuple[int, ...]:
        """The axes that the weights have before their gates."""
        return ()

    def weight_shapes(self, ctx: LayerContext, features: Dim) -> dict[Input, Shape]:
        hidden, leading = ctx.attr(self.hidden_size), self.leading(ctx)
        return {
            self.W: (*leading, self.gates * hidden, features),
            self.R: (*leading, self.gates * hidden, hidden),
            self.B: (*leading, self.bias_rows(ctx) * hidden),
        }

    def infer(self, ctx: InferContext) -> Inferred:
        element, hidden = float_element(ctx, *self.inputs), ctx.attr(self.hidden_size)
        batch, features = ctx.shape(self.X, 2, 2)
        for state in self.states:
            self.require(ctx, state, (batch, hidden))
            batch = merge_dims(batch, ctx.shape(state, 2, 2)[0])
        self.check_gates(ctx, features)
        return [TensorType(element, (batch, hidden))] * len(self.states)

    def check_gates(self, ctx: InferContext, features: Dim) -> None:
        given, needed = len(ctx.attr(self.activations)), len(self.activations.default or ())
        if given != needed:
            message = f"There are {given} activations, but the cell has {needed}."
            raise Invalid("bad-attribute", message, f"Name {needed}.", self.activations)
        for port, shape in self.weight_shapes(ctx, features).items():
            if ctx.connected(port):
                self.require(ctx, port, shape)

    def require(self, ctx: InferContext, port: Input, needed: Shape) -> None:
        if shapes_conflict(actual := ctx.type(port).shape, needed):
            raise Invalid(
                "cell-mismatch",
                f"{ctx.label(port)} is {format_shape(actual)}, but the data and a hidden_size of "
                f"{ctx.attr(self.hidden_size)} call for {format_shape(needed)}.",
                f"Connect {format_shape(needed)} values, or change hidden_size.",
                port,
            )

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        features, hidden = ctx.shape(self.X, 2, 3)[-1], ctx.attr(self.hidden_size)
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
            for port, shape in self.weight_shapes(ctx, features).items()
        }

    def onnx_weights(self, ctx: LowerContext, axis: int) -> list[Value | None]:
        """W, R and B as ONNX orders them. Their gates lie along `axis`."""
        bias = ctx.optional_value(self.B)
        return [ctx.value(self.W), ctx.value(self.R), bias and self.onnx_bias(ctx, bias, axis)]

    def onnx_bias(self, ctx: LowerContext, bias: Value, axis: int) -> Value:
        """ONNX has a second bias for each gate, on the recurrent side."""
        return folding.concat(ctx, [bias, self.zeros(ctx, self.gates)], axis)

    def onnx_attributes(self, ctx: LowerContext) -> dict[str, Any]:
        clip, activations = ctx.attr(self.clip), ctx.attr(self.activations)
        names = [name.capitalize() for name in activations] * math.prod(self.leading(ctx))
        return {
            "hidden_size": ctx.attr(self.hidden_size),
            "clip": clip if 0 < clip < np.inf else None,
            "activations": None if activations == self.activations.default else names,
        }

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        data, *states = (
            folding.unsqueeze(ctx, ctx.value(port), [0]) for port in (self.X, *self.states)
        )
        weights = [w and folding.unsqueeze(ctx, w, [0]) for w in self.onnx_weights(ctx, 0)]
        operands, attributes = [data, *weights, None, *states], self.onnx_attributes(ctx)
        _, *results = ctx.emitter.emit_many(self.onnx_op, operands, attributes, 1 + len(states))
        return [ctx.emit("Squeeze", result, ctx.ints([0])) for result in results]

    def zeros(self, ctx: LowerContext, rows: int) -> Value:
        shape = (*self.leading(ctx), rows * ctx.attr(self.hidden_size))
        return ctx.like(np.zeros(shape), ctx.value(self.W))

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('hidden_size', '?')} units"


class RNNGates(Cell):
    gates = 1
    onnx_op = "RNN"

    activations = replace(Cell.activations, default=("tanh",))


class GRUGates(Cell):
    gates = 3
    onnx_op = "GRU"

    linear_before_reset = Attribute(
        BOOL, default=False, doc="Resets after the recurrent product, whose bias then ends B."
    )

    def bias_rows(self, ctx: LayerContext) -> int:
        return 4 if ctx.attr(self.linear_before_reset) else 3

    def onnx_bias(self, ctx: LowerContext, bias: Value, axis: int) -> Value:
        if not ctx.attr(self.linear_before_reset):
            return super().onnx_bias(ctx, bias, axis)
        hidden = ctx.attr(self.hidden_size)
        first = folding.cut(ctx, bias, axis, 0, 3 * hidden)
        last = folding.cut(ctx, bias, axis, 3 * hidden, 4 * hidden)
        return folding.concat(ctx, [first, self.zeros(ctx, 2), last], axis)

    def onnx_attributes(self, ctx: LowerContext) -> dict[str, Any]:
        late_reset = int(ctx.attr(self.linear_before_reset))
        return super().onnx_attributes(ctx) | {"linear_before_reset": late_reset}


class LSTMGates(Cell):
    gates = 4
    onnx_op = "LSTM"

    activations = replace(Cell.activations, default=("sigmoid", "tanh", "tanh"))

    def gate_order(self, ctx: LowerContext) -> str:
        return "fico"

    def onnx_weights(self, ctx: LowerContext, axis: int) -> list[Value | None]:
        order = self.gate_order(ctx)
        blocks = np.arange(4 * ctx.attr(self.hidden_size)).reshape(4, -1)
        rows = blocks[[order.index(gate) for gate in "iofc"]].ravel()
        w, r, bias = (
            value and folding.take(ctx, value, axis, rows)
            for value in map(ctx.optional_value, (self.W, self.R, self.B))
        )
        return [w, r, bias and self.onnx_bias(ctx, bias, axis)]


class FirstLSTMGates(LSTMGates):
    """As opset 1 has them."""

    P: Input

    weights_format = Attribute(
        STRING, default="fico", choices=("fico", "icof", "ifco", "ifoc", "iofc")
    )
    input_forget = Attribute(BOOL, default=False, doc="Couples the input and forget gates.")

    def gate_order(self, ctx: LowerContext) -> str:
        return ctx.attr(self.weights_format)

    def onnx_weights(self, ctx: LowerContext, axis: int) -> list[Value | None]:
        peepholes = folding.contents(ctx.value(self.P)) if ctx.connected(self.P) else np.zeros(1)
        if peepholes is None or peepholes.any() or ctx.attr(self.input_forget):
            ctx.refuse("a cell with peepholes or coupled gates cannot be computed")
        return super().onnx_weights(ctx, axis)


@DIALECT.op("RNNCell")
class RNNCell(RNNGates):
    """One step of a plain recurrent network (RNNCell-1)."""

    initial_hidden_state = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS, optional=True)
    Ho = Output()


@DIALECT.op("GRUCell", opset=3)
class GRUCell(GRUGates):
    """One step of a gated recurrent unit, with its gates in the order z, r, h (GRUCell-3)."""

    initial_hidden_state = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS, optional=True)
    Ho = Output()


@DIALECT.op("LSTMCell", opset=4)
class LSTMCell4(LSTMGates):
    """One step of a long short-term memory, with its gates in the order f, i, c, o (LSTMCell-4)."""

    initial_hidden_state = Input()
    initial_cell_state = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS, optional=True)
    Ho = Output()
    Co = Output()


@DIALECT.op("LSTMCell")
class LSTMCell(FirstLSTMGates, LSTMCell4):
    """One step of a long short-term memory, with a choice of gate orders (LSTMCell-1)."""

    P = Input(role=Role.WEIGHTS, optional=True, doc="Peephole weights.")
