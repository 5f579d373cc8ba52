"""Moves between space and the batch, as reshapes around one transposition."""

import math

from studio.convert.opset1.rules import rule
from studio.dialects.openvino.operands import constant_ints
from studio.graph import is_static
from studio.ops import LowerContext, Value


@rule("SpaceToBatch", 2)
def space_to_batch(ctx: LowerContext) -> Value:
    (batch, *_), result = _fixed_shapes(ctx)
    blocks, rank = constant_ints(ctx, 1)[1:], len(result)
    pads = (ctx.ints(constant_ints(ctx, slot)) for slot in (2, 3))
    padded = ctx.emit("Pad", ctx.value(0), *pads, pad_mode="constant")
    cut = [batch, *(size for pair in zip(result[1:], blocks, strict=True) for size in pair)]
    order = [*range(2, 2 * rank, 2), 0, *range(1, 2 * rank - 1, 2)]
    return _regrouped(ctx, padded, cut, order, list(result))


@rule("BatchToSpace", 2)
def batch_to_space(ctx: LowerContext) -> Value:
    (batch, *sizes), result = _fixed_shapes(ctx)
    blocks, count = constant_ints(ctx, 1)[1:], len(sizes)
    cut = [*blocks, batch // math.prod(blocks), *sizes]
    order = [count, *(axis for place in range(count) for axis in (count + 1 + place, place))]
    whole = [result[0], *(size * block for size, block in zip(sizes, blocks, strict=True))]
    starts = constant_ints(ctx, 2)
    ends = [start + size for start, size in zip(starts, result, strict=True)]
    bounds, mask = map(ctx.ints, (starts, ends, [1] * len(ends))), (0,) * len(ends)
    joined = _regrouped(ctx, ctx.value(0), cut, order, whole)
    return ctx.emit("StridedSlice", joined, *bounds, begin_mask=mask, end_mask=mask)


def _fixed_shapes(ctx: LowerContext) -> tuple[tuple[int, ...], tuple[int, ...]]:
    given, result = ctx.shape(0), ctx.output_type().shape
    if not (is_static(given) and is_static(result)):
        ctx.refuse("its sizes are not fixed")
    return given, result


def _regrouped(
    ctx: LowerContext, value: Value, cut: list[int], order: list[int], joined: list[int]
) -> Value:
    parts = ctx.emit("Reshape", value, ctx.ints(cut), special_zero=False)
    moved = ctx.emit("Transpose", parts, ctx.ints(order))
    return ctx.emit("Reshape", moved, ctx.ints(joined), special_zero=False)
