"""Recurrent cells."""

from collections.abc import Sequence

from studio.convert.opset1.rules import first_revision, rule, setting
from studio.ops import LowerContext, Value

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "ReLU"}


@rule("LSTMCell", 4)
def lstm_cell(ctx: LowerContext) -> Sequence[Value]:
    return first_revision(ctx, outputs=2, weights_format="fico")


@rule("GRUCell", 3)
def gru_cell(ctx: LowerContext) -> Value:
    size, clip, state = setting(ctx, "hidden_size"), setting(ctx, "clip"), ctx.value(1)

    def gate_of(slot: int, gate: int) -> Value:
        rows = slice(gate * size, (gate + 1) * size)
        if (weights := ctx.fact(slot).constant) is not None:
            return ctx.constant(weights.array()[rows], weights.element)
        bounds = ctx.ints([rows.start]), ctx.ints([rows.stop]), ctx.ints([1])
        return ctx.emit("StridedSlice", ctx.value(slot), *bounds, begin_mask=(0,), end_mask=(0,))

    def product(value: Value, slot: int, gate: int) -> Value:
        return ctx.emit("MatMul", value, gate_of(slot, gate), transpose_b=True)

    def biased(value: Value, gate: int) -> Value:
        return ctx.emit("Add", value, gate_of(4, gate)) if ctx.connected(4) else value

    def activated(gate: int, recurrent: Value, function: str) -> Value:
        total = ctx.emit("Add", biased(product(ctx.value(0), 2, gate), gate), recurrent)
        clipped = ctx.emit("Clamp", total, min=-clip, max=clip) if clip else total
        return ctx.emit(_ACTIVATIONS[function.lower()], clipped)

    gating, squashing = setting(ctx, "activations")[:2]
    update, reset = (activated(gate, product(state, 3, gate), gating) for gate in (0, 1))
    if setting(ctx, "linear_before_reset"):
        recalled = ctx.emit("Multiply", reset, biased(product(state, 3, 2), 3))
    else:
        recalled = product(ctx.emit("Multiply", reset, state), 3, 2)
    candidate = activated(2, recalled, squashing)
    kept = ctx.emit("Multiply", update, ctx.emit("Subtract", state, candidate))
    return ctx.emit("Add", candidate, kept)
