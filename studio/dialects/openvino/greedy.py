"""Suppression as a loop, for the kinds that ONNX's NonMaxSuppression does not cover."""

from collections.abc import Callable

import numpy as np

from studio.graph import ElementType, TensorType
from studio.ops import LowerContext, Value
from studio.ops.emitter import Emitter

# Takes the loop's body, the scores and each box's overlap with the chosen one; gives new scores.
Rescorer = Callable[[Emitter, Value, Value], Value]


def pick_greedily(
    ctx: LowerContext,
    corners: tuple[Value, Value],
    scores: Value,
    rounds: Value,
    rescore: Rescorer,
    margin: float = 0,
) -> tuple[Value, Value]:
    """The indices and scores [batch, classes, rounds] of the boxes, in the order of their choice.

    `corners` are the low and the high ones [batch, boxes, 2], `scores` is [batch, classes, boxes],
    and `margin` is added to every length. Once no box is left, the score is -inf.
    """
    body = ctx.emitter.nested()
    body.input("round", TensorType(ElementType.INT64, ()))
    going = body.input("going", TensorType(ElementType.BOOL, ()))
    left = body.input("scores", scores.type)
    zero, extra = ctx.like(0, scores), ctx.like(margin, scores)

    def area(emitter: Emitter, sides: Value) -> Value:
        return emitter.emit("ReduceProd", sides, ctx.ints([-1]), keepdims=0)

    def box_area(emitter: Emitter, low: Value, high: Value) -> Value:
        return area(emitter, emitter.emit("Add", emitter.emit("Sub", high, low), extra))

    index = body.emit("ArgMax", left, axis=2)
    low, high = (ctx.emit("Unsqueeze", corner, ctx.ints([1])) for corner in corners)
    own_low, own_high = (
        body.emit("Unsqueeze", body.emit("GatherND", corner, index, batch_dims=1), ctx.ints([2]))
        for corner in corners
    )
    gaps = body.emit("Sub", body.emit("Min", high, own_high), body.emit("Max", low, own_low))
    sides = body.emit("Where", body.emit("Less", gaps, zero), zero, body.emit("Add", gaps, extra))
    shared = area(body, sides)
    both = body.emit("Add", box_area(ctx.emitter, low, high), box_area(body, own_low, own_high))
    ratio = body.emit("Div", shared, body.emit("Sub", both, shared))
    overlap = body.emit("Where", body.emit("Greater", shared, zero), ratio, zero)
    best = body.emit("GatherElements", left, index, axis=2)
    spent = body.emit("Expand", ctx.like(-np.inf, scores), body.emit("Shape", index))
    updated = body.emit("ScatterElements", rescore(body, left, overlap), index, spent, axis=2)
    body.output(body.emit("Identity", going), "still_going")
    body.output(updated, "left")
    body.output(body.emit("Squeeze", index, ctx.ints([2])), "index")
    body.output(body.emit("Squeeze", best, ctx.ints([2])), "best")
    inputs = [rounds, ctx.constant(True, ElementType.BOOL), scores]
    _, indices, picked = ctx.emitter.emit_many("Loop", inputs, {}, 3, {"body": body})
    order = [1, 2, 0]
    return ctx.emit("Transpose", indices, perm=order), ctx.emit("Transpose", picked, perm=order)
