"""Ops that rearrange, join and split tensors."""

from collections.abc import Sequence

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import (
    common_element,
    constant_ints,
    known_ints,
    require_integer_lists,
)
from studio.graph import UNKNOWN, Dim, ElementType, Layer, Shape, TensorType, is_static
from studio.graph.shapes import dims_conflict
from studio.ops import (
    Attribute,
    Category,
    Fact,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.shape_rules import concatenate, normalise_axis, permute, reshape
from studio.ops.values import BOOL, INT


@DIALECT.op("Reshape")
class Reshape(Op):
    """The same values in another shape, in which -1 takes what is left (Reshape-1)."""

    category = Category.SHAPE

    data = Input()
    shape = Input()
    output = Output()
    special_zero = Attribute(
        BOOL, required=True, initial=True, doc="A 0 in the shape keeps the input's size."
    )

    def infer(self, ctx: InferContext) -> Inferred:
        require_integer_lists(ctx, self.shape)
        fact = ctx.fact(self.data)
        if (target := ctx.dims(self.shape)) is None:
            return TensorType(fact.type.element)
        with ctx.blaming(self.shape):
            shape = reshape(fact.type.shape, target, ctx.attr(self.special_zero))
        if fact.constant is not None and is_static(shape):
            return Fact.of(fact.constant.reshaped(shape))
        return Fact(fact.type.with_shape(*shape), partial=fact.partial)

    def lower(self, ctx: LowerContext) -> Value:
        data, target = ctx.value(self.data), known_ints(ctx, self.shape)
        zero_copies = ctx.attr(self.special_zero)
        if target is not None and (zero_copies or 0 not in target):
            return folding.reshape(ctx, data, target)
        shape = folding.cast(ctx, ctx.value(self.shape), ElementType.INT64)
        if shape.type.shape == ():
            shape = folding.unsqueeze(ctx, shape, [0])
        return ctx.emit("Reshape", data, shape, allowzero=int(not zero_copies))


@DIALECT.op("Transpose")
class Transpose(Op):
    """Reorders the axes; an empty order reverses them (Transpose-1)."""

    category = Category.SHAPE

    data = Input()
    order = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        require_integer_lists(ctx, self.order)
        data, order = ctx.type(self.data), known_ints(ctx, self.order)
        shape = (UNKNOWN,) * len(order) if data.shape is None and order else data.shape
        if shape is None:
            return data
        if order is None:
            return data.with_shape(*(UNKNOWN,) * len(shape))
        with ctx.blaming(self.order):
            return data.with_shape(*(permute(shape, order) if order else shape[::-1]))

    def lower(self, ctx: LowerContext) -> Value:
        order = constant_ints(ctx, self.order) or range(len(ctx.shape(self.data)))[::-1]
        return folding.transpose(ctx, ctx.value(self.data), order)


@DIALECT.op("Concat")
class Concat(Op):
    """Joins tensors along one axis (Concat-1)."""

    category = Category.SHAPE

    parts = Input(name="input", variadic=True, count=2)
    output = Output()
    axis = Attribute(INT, required=True, initial=1)

    def infer(self, ctx: InferContext) -> Inferred:
        slots = ctx.slots(self.parts)
        element = common_element(ctx, slots)
        ranked = [shape for slot in slots if (shape := ctx.type(slot).shape) is not None]
        if not ranked:
            return TensorType(element)
        with ctx.blaming(self.axis):
            axis = normalise_axis(ctx.attr(self.axis), len(ranked[0]))
        joined = ranked[0]
        for index, slot in enumerate(slots):
            shape = ctx.type(slot).shape
            shape = (UNKNOWN,) * len(joined) if shape is None else shape
            with ctx.blaming(slot):
                joined = concatenate(joined, shape, axis) if index else shape
        if element and element.is_integer:
            values = [part for slot in slots if (part := ctx.fact(slot).values()) is not None]
            if len(values) == len(slots):
                return Fact.from_values(np.concatenate(values, axis), element)
        return TensorType(element, joined)

    def lower(self, ctx: LowerContext) -> Value:
        parts = [ctx.value(slot) for slot in ctx.slots(self.parts)]
        return folding.concat(ctx, parts, ctx.attr(self.axis))

    def summary(self, layer: Layer) -> str:
        return f"axis {layer.attributes.get('axis', '?')}"


@DIALECT.op("VariadicSplit")
class VariadicSplit(Op):
    """Cuts a tensor into parts of given lengths, one of which may be -1 (VariadicSplit-1)."""

    category = Category.SHAPE

    data = Input()
    axis = Input()
    split_lengths = Input()
    parts = Output(name="output", variadic=True, count=2)

    def infer(self, ctx: InferContext) -> Inferred:
        require_integer_lists(ctx, self.axis, self.split_lengths)
        data, count = ctx.type(self.data), len(ctx.layer.output_slots)
        if data.shape is None:
            return [data] * count
        if (axis := self._axis(ctx)) is None:
            return [data.with_shape(*(UNKNOWN,) * len(data.shape))] * count
        lengths = ctx.dims(self.split_lengths)
        with ctx.blaming(self.split_lengths):
            lengths = (UNKNOWN,) * count if lengths is None else lengths
            sizes = _split_sizes(data.shape[axis], lengths, count)
        return [data.with_shape(*data.shape[:axis], n, *data.shape[axis + 1 :]) for n in sizes]

    def _axis(self, ctx: InferContext) -> int | None:
        if (axes := known_ints(ctx, self.axis)) is None:
            return None
        if len(axes) != 1:
            message = f"{list(axes)} is not one axis."
            raise Invalid("bad-axis", message, "Give a single number.", self.axis)
        with ctx.blaming(self.axis):
            return normalise_axis(axes[0], len(ctx.shape(self.data)))

    def lower(self, ctx: LowerContext) -> Sequence[Value]:
        data, (axis,) = ctx.value(self.data), constant_ints(ctx, self.axis)
        lengths = constant_ints(ctx, self.split_lengths)
        sizes = _split_sizes(ctx.shape(self.data)[axis], lengths, len(lengths))
        if is_static(sizes):
            split = ctx.ints(sizes)
        else:
            size = folding.take(ctx, ctx.emit("Shape", data), 0, [axis])
            rest = ctx.emit("Sub", size, ctx.ints(sum(lengths) + 1))
            split = ctx.emit("Where", ctx.constant(np.equal(lengths, -1)), rest, ctx.ints(lengths))
        return ctx.emitter.emit_many("Split", [data, split], {"axis": axis}, len(lengths))


def _split_sizes(size: Dim, lengths: Shape, count: int) -> Shape:
    shown = f"[{', '.join(map(str, lengths))}]"
    if len(lengths) != count:
        message = f"{shown} makes {len(lengths)} parts, but the layer has {count} outputs."
        raise Invalid("bad-split", message, "Give one length for each output.")
    given = [length for length in lengths if length != -1]
    rest = size - sum(given)
    open_count = len(lengths) - len(given)
    negative = any(isinstance(length, int) and length < 0 for length in (*given, rest))
    if negative or open_count > 1 or (not open_count and dims_conflict(rest, 0)):
        raise Invalid(
            "bad-split",
            f"An axis of {size} cannot be cut into {shown}.",
            f"Give lengths that add up to {size}, or let one be -1.",
        )
    return tuple(rest if length == -1 else length for length in lengths)
