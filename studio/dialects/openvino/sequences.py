"""Recurrent cells run over whole sequences."""

from collections.abc import Sequence
from typing import Any

from studio.dialects import folding
from studio.dialects.openvino.cells import Cell, FirstLSTMGates, GRUGates, LSTMGates, RNNGates
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.graph import ElementType, Layer, Role, TensorType
from studio.graph.shapes import is_anonymous, merge_dims
from studio.ops import (
    Attribute,
    InferContext,
    Inferred,
    Input,
    LayerContext,
    LowerContext,
    Output,
    Value,
)
from studio.ops.values import STRING


class OverSequence(Cell):
    """The states are [batch, directions, hidden]. Steps beyond a sequence's length give zeros."""

    sequence_lengths: Input

    X = Input(doc="[batch, steps, features]")
    Y = Output(doc="[batch, directions, steps, hidden]")
    Ho = Output()
    direction = Attribute(
        STRING, required=True, initial="forward", choices=("forward", "reverse", "bidirectional")
    )

    @property
    def states(self) -> Sequence[Input]:
        return self.inputs[1 : self.sequence_lengths.slot]

    def leading(self, ctx: LayerContext) -> tuple[int, ...]:
        return (2 if ctx.attr(self.direction) == "bidirectional" else 1,)

    def infer(self, ctx: InferContext) -> Inferred:
        element = float_element(ctx, *(p for p in self.inputs if p is not self.sequence_lengths))
        (directions,), hidden = self.leading(ctx), ctx.attr(self.hidden_size)
        batch, steps, features = ctx.shape(self.X, 3, 3)
        for state in self.states:
            self.require(ctx, state, (batch, directions, hidden))
            batch = merge_dims(batch, ctx.shape(state, 3, 3)[0])
        self.require(ctx, self.sequence_lengths, (batch,))
        self.check_gates(ctx, features)
        last = TensorType(element, (batch, directions, hidden))
        return [last.with_shape(batch, directions, steps, hidden), *[last] * len(self.states)]

    def onnx_attributes(self, ctx: LowerContext) -> dict[str, Any]:
        return super().onnx_attributes(ctx) | {"direction": ctx.attr(self.direction)}

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        # ONNX Runtime computes only the layout that has the batch second.
        data, *states = (
            folding.transpose(ctx, ctx.value(port), [1, 0, 2]) for port in (self.X, *self.states)
        )
        operands = [data, *self.onnx_weights(ctx, 1), self._lengths(ctx), *states]
        attributes = self.onnx_attributes(ctx)
        steps, *last = ctx.emitter.emit_many(self.onnx_op, operands, attributes, 1 + len(states))
        return [
            folding.transpose(ctx, steps, [2, 1, 0, 3]),
            *(folding.transpose(ctx, state, [1, 0, 2]) for state in last),
        ]

    def _lengths(self, ctx: LowerContext) -> Value | None:
        """None if all sequences fill the time axis."""
        steps, lengths = ctx.shape(self.X, 3, 3)[1], ctx.dims(self.sequence_lengths)
        if lengths and not is_anonymous(steps) and set(lengths) == {steps}:
            return None
        return folding.cast(ctx, ctx.value(self.sequence_lengths), ElementType.INT32)

    def summary(self, layer: Layer) -> str:
        direction = layer.attributes.get("direction", "forward")
        return super().summary(layer) + ("" if direction == "forward" else f", {direction}")


class OneStateSequence(OverSequence):
    initial_hidden_state = Input()
    sequence_lengths = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS)


@DIALECT.op("RNNSequence", opset=5)
class RNNSequence(OneStateSequence, RNNGates):
    """A plain recurrent network over a sequence (RNNSequence-5)."""


@DIALECT.op("GRUSequence", opset=5)
class GRUSequence(OneStateSequence, GRUGates):
    """Gated recurrent units over a sequence, with gates in the order z, r, h (GRUSequence-5)."""


@DIALECT.op("LSTMSequence", opset=5)
class LSTMSequence5(OverSequence, LSTMGates):
    """A long short-term memory over a sequence, with gates f, i, c, o (LSTMSequence-5)."""

    initial_hidden_state = Input()
    initial_cell_state = Input()
    sequence_lengths = Input()
    W = Input(role=Role.WEIGHTS)
    R = Input(role=Role.WEIGHTS)
    B = Input(role=Role.WEIGHTS)
    Co = Output()


@DIALECT.op("LSTMSequence")
class LSTMSequence(LSTMSequence5, FirstLSTMGates):
    """A long short-term memory over a sequence, with a choice of gate orders (LSTMSequence-1)."""

    unverified = "current OpenVINO no longer has this revision"

    P = Input(role=Role.WEIGHTS, optional=True, doc="Peephole weights.")
