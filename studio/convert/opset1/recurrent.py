"""Recurrent cells, and sequences as TensorIterators over them."""

from collections.abc import Sequence

from studio.convert.opset1.rules import first_revision, operands, rule, setting
from studio.dialects.openvino.operands import known_ints
from studio.ops import Emitter, LowerContext, Value

_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "ReLU"}
_CELL_SETTINGS = ("hidden_size", "activations", "activations_alpha", "activations_beta", "clip")


@rule("LSTMCell", 4)
def lstm_cell(ctx: LowerContext) -> Sequence[Value]:
    return first_revision(ctx, outputs=2, weights_format="fico")


@rule("GRUCell", 3)
def gru_cell(ctx: LowerContext) -> Value:
    return _gru_step(ctx, ctx.emitter, operands(ctx))


@rule("LSTMSequence", 5)
@rule("GRUSequence", 5)
@rule("RNNSequence", 5)
def sequence(ctx: LowerContext) -> Sequence[Value]:
    data, *states, _, w, r, b = operands(ctx)
    steps = ctx.shape(0, 3, 3)[1]
    if set(known_ints(ctx, len(states) + 1) or ()) != {steps}:
        ctx.refuse("its sequences may be shorter than the time axis")
    strides = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[setting(ctx, "direction")]
    passes = []
    for index, stride in enumerate(strides):
        firsts = [_direction(ctx, state, 1, index) for state in states]
        weights = [_direction(ctx, value, 0, index) for value in (w, r, b)]
        results = _iterate(ctx, data, firsts, weights, stride)
        passes.append([ctx.emit("Unsqueeze", value, ctx.ints([1])) for value in results])
    if len(passes) == 1:
        return passes[0]
    return [ctx.emit("Concat", *pair, axis=1) for pair in zip(*passes, strict=True)]


def _direction(ctx: LowerContext, value: Value, axis: int, index: int) -> Value:
    if (tensor := value.fact.constant) is not None:
        return ctx.constant(tensor.array().take(index, axis), tensor.element)
    return ctx.emit("Gather", value, ctx.ints(index), ctx.ints(axis))


def _iterate(
    ctx: LowerContext, data: Value, states: list[Value], weights: list[Value], stride: int
) -> Sequence[Value]:
    """The hidden state of every step, then the last states."""
    body, (batch, _, features) = ctx.emitter.nested(), ctx.shape(0, 3, 3)
    time_axis = ctx.ints([1])
    step = body.input("step", data.type.with_shape(batch, 1, features))
    # The body gets its own copies of constants; other weights come in through ports.
    fed = [*states, *(value for value in weights if value.fact.constant is None)]
    inner = [body.input(f"input{place}", value.type) for place, value in enumerate(fed, 1)]
    passed = dict(zip(fed[len(states) :], inner[len(states) :], strict=True))
    given = [body.emit("Squeeze", step, time_axis), *inner[: len(states)]]
    given += [passed.get(value, value) for value in weights]
    if (kind := ctx.op.id.name.removesuffix("Sequence")) == "GRU":
        results: Sequence[Value] = [_gru_step(ctx, body, given)]
    else:
        attributes = {key: setting(ctx, key) for key in _CELL_SETTINGS}
        results = body.emit_many(f"{kind}Cell", given, attributes, len(states))
    for place, value in enumerate((body.emit("Unsqueeze", results[0], time_axis), *results)):
        body.output(value, f"output{place}")
    start, end = (0, -1) if stride > 0 else (-1, 0)
    walk = {"axis": 1, "start": start, "end": end, "stride": stride, "part_size": 1}
    places = range(1, len(states) + 1)
    maps = {
        "input_map": [{"port": 0, **walk}, *({"port": at + 1} for at in range(len(fed)))],
        "output_map": [{"result": 0, **walk}, *({"result": at} for at in places)],
        "back_edges": [(at, at) for at in places],
    }
    count = 1 + len(states)
    return ctx.emitter.emit_many("TensorIterator", [data, *fed], maps, count, {"body": body})


def _gru_step(ctx: LowerContext, into: Emitter, given: Sequence[Value]) -> Value:
    data, state, w, r, *bias = given
    size, clip = setting(ctx, "hidden_size"), setting(ctx, "clip")

    def gate_of(weights: Value, gate: int) -> Value:
        rows = slice(gate * size, (gate + 1) * size)
        if (tensor := weights.fact.constant) is not None:
            return into.constant(tensor.array()[rows], tensor.element)
        bounds = ctx.ints([rows.start]), ctx.ints([rows.stop]), ctx.ints([1])
        return into.emit("StridedSlice", weights, *bounds, begin_mask=(0,), end_mask=(0,))

    def product(value: Value, weights: Value, gate: int) -> Value:
        return into.emit("MatMul", value, gate_of(weights, gate), transpose_b=True)

    def biased(value: Value, gate: int) -> Value:
        return into.emit("Add", value, gate_of(bias[0], gate)) if bias else value

    def activated(gate: int, recurrent: Value, function: str) -> Value:
        total = into.emit("Add", biased(product(data, w, gate), gate), recurrent)
        clipped = into.emit("Clamp", total, min=-clip, max=clip) if clip else total
        return into.emit(_ACTIVATIONS[function], clipped)

    gating, squashing = setting(ctx, "activations")
    update, reset = (activated(gate, product(state, r, gate), gating) for gate in (0, 1))
    if setting(ctx, "linear_before_reset"):
        recalled = into.emit("Multiply", reset, biased(product(state, r, 2), 3))
    else:
        recalled = product(into.emit("Multiply", reset, state), r, 2)
    candidate = activated(2, recalled, squashing)
    kept = into.emit("Multiply", update, into.emit("Subtract", state, candidate))
    return into.emit("Add", candidate, kept)
