"""A loop whose body is one recurrent cell between reshapes is ONNX's RNN, GRU or LSTM."""

from collections.abc import Mapping, Sequence

from studio.dialects import folding
from studio.dialects.openvino.bodies import Entry
from studio.dialects.openvino.walks import Walk, walked
from studio.graph import ElementType, Shape, is_static
from studio.ops import LowerContext, Value

_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Identity")
_STATE_COUNTS = {"RNN": 1, "GRU": 1, "LSTM": 2}


def as_recurrent_op(
    ctx: LowerContext,
    whole: Sequence[Value],
    fed: Sequence[Value],
    results: Sequence[Value],
    walks: Mapping[int, Walk],
    back_edges: Sequence[Sequence[int]],
    output_map: Sequence[Entry],
) -> list[Value] | None:
    """The loop's outputs, or None if it does anything else.

    `fed` and `results` are the ends of the lowered body, and `whole` is what `fed` is taken from.
    """
    if len(walks) != 1 or not results:
        return None
    ((sliced, walk),) = walks.items()
    ends = [_before_reshapes(result) for result in results]
    body, key = fed[sliced].emitter, ends[0].port.layer
    if any(end.emitter is not body or end.port.layer != key or not end.port.slot for end in ends):
        return None
    cell, operands = body.producer(ends[0])
    if cell.op.name not in _STATE_COUNTS or "direction" in cell.attributes:
        return None
    step, weights, states = operands[0], operands[1:4], operands[5:]
    if step is None or _before_reshapes(step) != fed[sliced] or walk.part_size != 1:
        return None
    features = (step.type.shape or ())[-1:]
    if step.type.element is not ElementType.FLOAT32 or not (features and is_static(features)):
        return None
    tensors = [weight.fact.constant if weight else None for weight in weights]
    if any(weight and tensor is None for weight, tensor in zip(weights, tensors, strict=True)):
        return None

    # Each state must come back from the cell's output of the same kind.
    carried = {(fed[target], ends[source].port.slot): target for source, target in back_edges}
    firsts = [
        carried.get((_before_reshapes(state), slot))
        for slot, state in enumerate(states, 1)
        if state
    ]
    if len(firsts) != _STATE_COUNTS[cell.op.name] or None in firsts:
        return None

    plans = []
    for entry in output_map:
        result, slot = results[entry["result"]], ends[entry["result"]].port.slot
        join, sizes = Walk.of(entry, result.type), _reshape_target(result.type.shape)
        if sizes is None:
            return None
        # The op stacks only the hidden state, and does so in the data's order.
        if join and (slot != 1 or sizes[join.axis] != 1 or (join.stride < 0) != (walk.stride < 0)):
            return None
        plans.append((slot, join, sizes))

    data, hidden = walked(ctx, whole[sliced], walk), cell.attributes["hidden_size"]
    data = _move_axis(ctx, data, walk.axis, 0, len(data.type.shape or ()))
    inputs = [
        folding.reshape(ctx, data, [0, -1, *features]),
        *(None if tensor is None else ctx.constant(tensor) for tensor in tensors),
        None,
        *(folding.reshape(ctx, whole[at], [1, -1, hidden]) for at in firsts if at is not None),
    ]
    attributes = {**cell.attributes, "direction": "reverse" if walk.stride < 0 else None}
    computed = ctx.emitter.emit_many(cell.op.name, inputs, attributes, 1 + len(firsts))
    return [
        _joined(ctx, computed[0], sizes, join.axis)
        if join
        else ctx.emit("Reshape", computed[slot], ctx.ints(sizes))
        for slot, join, sizes in plans
    ]


def _before_reshapes(value: Value) -> Value:
    while True:
        layer, operands = value.emitter.producer(value)
        if layer.op.name not in _RESHAPES or operands[0] is None:
            return value
        value = operands[0]


def _reshape_target(shape: Shape | None) -> list[int] | None:
    sizes = [size if isinstance(size, int) else -1 for size in shape or ()]
    return None if shape is None or 0 in sizes or sizes.count(-1) > 1 else sizes


def _joined(ctx: LowerContext, steps: Value, part: list[int], axis: int) -> Value:
    stack = ctx.emit("Reshape", steps, ctx.ints([0, *part[:axis], *part[axis + 1 :]]))
    return _move_axis(ctx, stack, 0, axis, len(part))


def _move_axis(ctx: LowerContext, value: Value, source: int, target: int, rank: int) -> Value:
    order = [axis for axis in range(rank) if axis != source]
    order.insert(target, source)
    return folding.transpose(ctx, value, order)
