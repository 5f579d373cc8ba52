"""Reductions over static and dynamic axes (ReduceElementsNode in ReshapingNodes.cpp)."""

import math
from dataclasses import dataclass

from studio.dialects import folding
from studio.dialects.cntk2 import steps
from studio.dialects.cntk2.axes import ALL_AXES, ALL_STATIC, AXES, AXIS, Axis, Sample, is_time
from studio.dialects.cntk2.dialect import DIALECT
from studio.dialects.cntk2.primitive import Primitive, sample, sequence
from studio.dialects.cntk2.static_axes import existing, flattened
from studio.graph import Layer
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Output,
    Value,
)
from studio.ops.values import BOOL, STRING

# ONNX's op, and the value that leaves its result alone.
_REDUCTIONS = {
    "Sum": ("ReduceSum", 0),
    "Mean": ("ReduceMean", 0),
    "Max": ("ReduceMax", -math.inf),
    "Min": ("ReduceMin", math.inf),
    "Prod": ("ReduceProd", 1),
    "LogSum": ("ReduceLogSumExp", -math.inf),
}
_POSITIONS = {"Argmax": "ArgMax", "Argmin": "ArgMin"}


@dataclass(frozen=True)
class _Reduced:
    """Axes, counted from the first of their kind."""

    dynamic: tuple[int, ...]
    static: tuple[int, ...]


def _reduce(ctx: LowerContext, operation: str, reduced: _Reduced, keep: bool) -> Value:
    """Of the layer's first input. Dynamic axes are never kept."""
    data, value = sample(ctx, 0), ctx.value(0)
    axes = [*reduced.dynamic, *(len(data.axes) + axis for axis in reduced.static)]
    if not axes:
        return value
    op, neutral = _REDUCTIONS[operation]
    lengths = value.lengths if data.is_sequence and 1 in reduced.dynamic else None
    terms = steps.masked(ctx, value, neutral) if lengths else value
    kept = keep and bool(reduced.static)
    result = ctx.emit(op, terms, ctx.ints(axes), keepdims=int(kept))
    if kept and reduced.dynamic:
        result = ctx.emit("Squeeze", result, ctx.ints(reduced.dynamic))
    if lengths and operation == "Mean":
        # The padding was counted as zeros.
        real = folding.cast(ctx, steps.is_real(ctx, value), data.element)
        share = ctx.emit("ReduceMean", real, ctx.ints(reduced.dynamic), keepdims=0)
        rank = len(Sample.of(ctx.output_type()).shape)
        if rank and 0 not in reduced.dynamic:
            share = folding.unsqueeze(ctx, share, range(1, 1 + rank))
        result = ctx.emit("Div", result, share)
    return result


@DIALECT.op("ReduceElements")
class ReduceElements(Primitive):
    """Sums, averages or otherwise reduces over axes of the sample, the batch or time."""

    category = Category.MATH

    input = Input()
    output = Output()
    operation = Attribute(
        STRING,
        key="reductionOpName",
        initial="Sum",
        required=True,
        choices=(*_REDUCTIONS, *_POSITIONS),
    )
    axis = Attribute[Axis](
        AXIS, initial=-1, doc="static is the whole sample; all includes the batch and time."
    )
    axes = Attribute(AXES, key="axisVec", doc="For several axes. It overrides axis.")
    keep = Attribute(
        BOOL,
        key="reductionKeepDimensions",
        default=True,
        initial=True,
        doc="Whether reduced axes of the sample stay, with size 1.",
    )

    def infer(self, ctx: InferContext) -> Inferred:
        data, operation = sample(ctx, self.input), ctx.attr(self.operation)
        with ctx.blaming(self.axis if ctx.optional(self.axes) is None else self.axes):
            reduced = self.reduced(ctx)
            if operation in _POSITIONS and (
                reduced.dynamic or len(reduced.static) not in (1, len(data.shape))
            ):
                message = f"{operation} works on one axis of the sample, or on the whole sample."
                raise Invalid("bad-axis", message, "Choose one axis by number, or static.")
        axes = tuple(dim for at, dim in enumerate(data.axes) if at not in reduced.dynamic)
        shape = tuple(
            1 if at in reduced.static else dim
            for at, dim in enumerate(data.shape)
            if ctx.attr(self.keep) or at not in reduced.static
        )
        return Sample(data.element, axes, shape).type

    def needs_time(self, layer: Layer) -> bool:
        return any(map(is_time, self._listed(layer)))

    def is_stepwise(self, layer: Layer) -> bool:
        return all(isinstance(axis, int) or axis == ALL_STATIC for axis in self._listed(layer))

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get(self.operation.key)} over {AXES.format(self._listed(layer))}"

    def compute(self, ctx: LowerContext) -> Value:
        operation, reduced, keep = ctx.attr(self.operation), self.reduced(ctx), ctx.attr(self.keep)
        if operation in _REDUCTIONS:
            return _reduce(ctx, operation, reduced, keep)
        data, value, op = sample(ctx, self.input), ctx.value(self.input), _POSITIONS[operation]
        at = len(data.axes)
        if len(reduced.static) == 1:
            found = ctx.emit(op, value, axis=at + reduced.static[0], keepdims=int(keep))
        else:
            found = ctx.emit(op, flattened(ctx, value, data), axis=at, keepdims=0)
            if keep and data.shape:
                found = folding.unsqueeze(ctx, found, range(at, at + len(data.shape)))
        return folding.cast(ctx, found, data.element)

    def _listed(self, layer: Layer) -> tuple[Axis, ...]:
        listed = layer.attributes.get(self.axes.key)
        return listed if isinstance(listed, tuple) else (layer.attributes.get("axis", "unknown"),)

    def reduced(self, ctx: LayerContext) -> _Reduced:
        data, listed = sample(ctx, self.input), self._listed(ctx.layer)
        whole = tuple(range(len(data.shape)))
        if ALL_AXES in listed:
            return _Reduced(tuple(range(len(data.axes))), whole)
        dynamic: tuple[int, ...] = ()
        if self.needs_time(ctx.layer):
            sequence(ctx, self.input)
            dynamic = (1,)
        if "batch" in listed:
            if len(data.axes) - len(dynamic) != 1:
                raise Invalid(
                    "bad-axis",
                    f"Reducing the batch needs a batch and no time axis, not {data.type}.",
                    "Reduce over time first, or over all.",
                )
            dynamic = (0, *dynamic)
        rest = [axis for axis in listed if axis != "batch" and not is_time(axis)]
        return _Reduced(dynamic, whole if ALL_STATIC in rest else existing(rest, len(whole)))


@DIALECT.op("SumAll")
class SumAll(Primitive):
    """One number: the sum of all values of all samples."""

    category = Category.MATH

    input = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return ctx.type(self.input).with_shape()

    def is_stepwise(self, layer: Layer) -> bool:
        return False

    def compute(self, ctx: LowerContext) -> Value:
        data = sample(ctx, self.input)
        everything = _Reduced(tuple(range(len(data.axes))), tuple(range(len(data.shape))))
        return _reduce(ctx, "Sum", everything, keep=False)
