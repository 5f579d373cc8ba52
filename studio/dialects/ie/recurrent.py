"""Recurrent cells, and the iterator that runs them over a sequence."""

from collections.abc import Mapping, Sequence

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import (
    check_size,
    computed_inputs,
    floats,
    moved,
    operand,
    plan,
    weights,
)
from studio.dialects.openvino import cells
from studio.dialects.openvino.iterators import BODY, IteratorRules
from studio.graph import Layer, OpId, Role, Shape, format_shape
from studio.graph.shapes import element_count, shapes_conflict
from studio.ops import (
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    Kind,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
    WeightPlan,
)


class Cell(Op):
    """Its inputs are the data, the states, weights and biases; its outputs are the new states."""

    category = Category.RECURRENT
    gates: int
    successor: OpId
    weights: Input
    biases: Input

    data = Input(doc="[batch, features]")
    hidden_state = Input(doc="[batch, hidden_size]")
    new_hidden_state = Output()
    hidden_size = cells.Cell.hidden_size
    activations = cells.Cell.activations
    clip = cells.Cell.clip

    @property
    def states(self) -> Sequence[Input]:
        return self.inputs[1 : self.weights.slot]

    def bias_rows(self, ctx: LayerContext) -> int:
        return self.gates

    def infer(self, ctx: InferContext) -> Inferred:
        needed = (ctx.shape(self.data, 2, 2)[0], ctx.attr(self.hidden_size))
        if len(ctx.attr(self.activations)) != (count := len(self.activations.default or ())):
            message = f"The cell has {count} activations."
            raise Invalid("bad-attribute", message, f"Name {count}.", self.activations)
        for state in self.states:
            if shapes_conflict(actual := ctx.type(state).shape, needed):
                message = (
                    f"{ctx.label(state)} is {format_shape(actual)}, not {format_shape(needed)}."
                )
                hint = "Connect a state of batch × hidden_size, or change hidden_size."
                raise Invalid("cell-mismatch", message, hint, state)
        for port, shape in self._weight_shapes(ctx).items():
            check_size(ctx, port, element_count(shape), f"a table of {format_shape(shape)}")
        return [floats(needed)] * len(self.states)

    def plan_weights(self, ctx: InferContext) -> Mapping[Input, WeightPlan]:
        shapes = self._weight_shapes(ctx)
        return {
            self.weights: plan(ctx, shapes[self.weights], fan_in=shapes[self.weights][-1]),
            self.biases: plan(ctx, shapes[self.biases], fill=0),
        }

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        hidden = ctx.attr(self.hidden_size)
        if (table := weights(ctx, self.weights, (self.gates * hidden, -1)).fact.constant) is None:
            ctx.refuse("its weights must be a constant")
        rows = table.array()
        inputs = [operand(ctx, port) for port in (self.data, *self.states)]
        inputs += [ctx.constant(rows[:, :-hidden]), ctx.constant(rows[:, -hidden:])]
        if ctx.connected(self.biases):
            inputs.append(weights(ctx, self.biases, (-1,)))
        attributes = {key: ctx.attr(spec) for key, spec in self.attributes.items()}
        return ctx.emitter.emit_many(self.successor, inputs, attributes, len(self.states))

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('hidden_size', '?')} units"

    def _weight_shapes(self, ctx: LayerContext) -> dict[Input, Shape]:
        hidden = ctx.attr(self.hidden_size)
        return {
            self.weights: (self.gates, hidden, ctx.shape(self.data, 2, 2)[1] + hidden),
            self.biases: (self.bias_rows(ctx), hidden),
        }


@DIALECT.op("GRUCell")
class GRUCell(Cell):
    """One step of a gated recurrent unit. Weights are [z r h, hidden, features + hidden]."""

    gates = 3
    successor = OpId("openvino", "GRUCell")

    weights = Input(role=Role.WEIGHTS)
    biases = Input(role=Role.WEIGHTS, optional=True)
    linear_before_reset = cells.GRUCell.linear_before_reset

    def bias_rows(self, ctx: LayerContext) -> int:
        return 4 if ctx.attr(self.linear_before_reset) else 3


@DIALECT.op("LSTMCell")
class LSTMCell(Cell):
    """One step of a long short-term memory. Weights are [f i c o, hidden, features + hidden]."""

    gates = 4
    successor = OpId("openvino", "LSTMCell", "opset4")

    cell_state = Input(doc="[batch, hidden_size]")
    weights = Input(role=Role.WEIGHTS)
    biases = Input(role=Role.WEIGHTS, optional=True)
    new_cell_state = Output()
    activations = cells.LSTMCell4.activations


@DIALECT.op("TensorIterator")
class TensorIterator(IteratorRules):
    """Runs its body once for each slice of its inputs, carrying states along."""

    def infer(self, ctx: InferContext) -> Inferred:
        with computed_inputs(ctx):
            return super().infer(ctx)

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        inputs = [
            operand(ctx, slot, moved(ctx, slot, None).element) if fact else None
            for slot, fact in enumerate(ctx.inputs)
        ]
        body, analysed = ctx.emitter.nested(), ctx.result.bodies[BODY]
        fed = [
            body.input(layer.name, analysed.type(layer.outputs[0]))
            for layer in analysed.layers_of(Kind.INPUT)
        ]
        for result in ctx.lower_body(BODY, body, fed):
            body.output(result)
        attributes = {key: ctx.attr(spec) for key, spec in self.attributes.items()}
        count = len(ctx.layer.output_slots)
        return ctx.emitter.emit_many("TensorIterator", inputs, attributes, count, {BODY: body})
