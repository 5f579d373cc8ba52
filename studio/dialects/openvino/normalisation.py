"""Ops that rescale values by their statistics, or by stored ones."""

from functools import reduce
from typing import ClassVar

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import choice, float_element
from studio.dialects.openvino.reductions import axes_value, check_axes, known_axes, reduced
from studio.graph import UNKNOWN, ElementType, Role, is_static
from studio.graph.shapes import merge_dims
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LowerContext,
    Op,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.shape_rules import require_filled
from studio.ops.values import BOOL, FLOAT, INT

_END = np.iinfo(np.int64).max


class Normalisation(Op):
    category = Category.NORMALISATION


class PerChannel(Normalisation):
    """Its weights have one value for each channel. `fills` has those that a new layer gets."""

    data: Input
    fills: ClassVar[dict[str, float]]

    def infer(self, ctx: InferContext) -> Inferred:
        float_element(ctx, *self.inputs)
        data = ctx.type(self.data)
        channels = UNKNOWN if data.shape is None else ctx.shape(self.data, min_rank=2)[1]
        for port in self.inputs:
            if port is not self.data:
                (length,) = ctx.shape(port, 1, 1)
                ctx.require_size(port, channels, f"data with {channels} channels")
                channels = merge_dims(channels, length)
        with ctx.blaming(self.data):
            require_filled((channels,), "channels")
        return data.with_shape(data.shape[0], channels, *data.shape[2:]) if data.shape else data

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        if not isinstance(channels := ctx.shape(self.data, min_rank=2)[1], int):
            return None
        element = ctx.type(self.data).element or ElementType.FLOAT32
        return {
            port: WeightPlan((channels,), fill=self.fills[port.name], element=element)
            for port in self.inputs
            if port is not self.data
        }


class BatchNorm(PerChannel):
    fills: ClassVar = {"gamma": 1.0, "beta": 0.0, "mean": 0.0, "variance": 1.0}

    output = Output()
    epsilon = Attribute(FLOAT, required=True, initial=1e-5, minimum=0)

    def lower(self, ctx: LowerContext) -> Value:
        weights = (ctx.value(port) for port in self.inputs if port is not self.data)
        epsilon = ctx.attr(self.epsilon)
        return ctx.emit("BatchNormalization", ctx.value(self.data), *weights, epsilon=epsilon)


@DIALECT.op("BatchNormInference")
class BatchNormInference(BatchNorm):
    """gamma × (x − mean) / sqrt(variance + epsilon) + beta, with the data as the third input
    (BatchNormInference-1)."""

    gamma = Input(role=Role.WEIGHTS)
    beta = Input(role=Role.WEIGHTS)
    data = Input()
    mean = Input(role=Role.WEIGHTS)
    variance = Input(role=Role.WEIGHTS)


@DIALECT.op("BatchNormInference", opset=5)
class BatchNormInference5(BatchNorm):
    """gamma × (x − mean) / sqrt(variance + epsilon) + beta (BatchNormInference-5)."""

    data = Input()
    gamma = Input(role=Role.WEIGHTS)
    beta = Input(role=Role.WEIGHTS)
    mean = Input(role=Role.WEIGHTS)
    variance = Input(role=Role.WEIGHTS)


@DIALECT.op("GroupNormalization", opset=12)
class GroupNormalization(PerChannel):
    """Standardises each group of channels, then scales and shifts (GroupNormalization-12)."""

    fills: ClassVar = {"scale": 1.0, "bias": 0.0}

    data = Input()
    scale = Input(role=Role.WEIGHTS)
    bias = Input(role=Role.WEIGHTS)
    output = Output()
    num_groups = Attribute(INT, required=True, initial=1, minimum=1)
    epsilon = Attribute(FLOAT, required=True, initial=1e-5, minimum=0)

    def infer(self, ctx: InferContext) -> Inferred:
        result, groups = super().infer(ctx), ctx.attr(self.num_groups)
        shape = ctx.type(self.data).shape
        if shape and isinstance(shape[1], int) and shape[1] % groups:
            message = f"{shape[1]} channels do not divide into {groups} groups."
            raise Invalid("bad-attribute", message, "Choose a divisor.", self.num_groups)
        return result

    def lower(self, ctx: LowerContext) -> Value:
        # ONNX's own op changed its meaning between opsets, so exporters spell it out like this.
        data, groups = ctx.value(self.data), ctx.attr(self.num_groups)
        rows = folding.reshape(ctx, data, [0, groups, -1])
        neutral = ctx.like(np.ones(groups), data), ctx.like(np.zeros(groups), data)
        rows = ctx.emit("InstanceNormalization", rows, *neutral, epsilon=ctx.attr(self.epsilon))
        shape = ctx.shape(self.data)
        sizes = ctx.ints(shape) if is_static(shape) else ctx.emit("Shape", data)
        column = [-1] + [1] * (len(shape) - 2)
        scale, bias = (folding.reshape(ctx, ctx.value(port), column) for port in self.inputs[1:])
        return ctx.emit("Add", ctx.emit("Mul", ctx.emit("Reshape", rows, sizes), scale), bias)


class AlongAxes(Normalisation):
    data = Input()
    axes = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        float_element(ctx, self.data)
        check_axes(ctx, self.data, self.axes)
        return ctx.type(self.data)


@DIALECT.op("LRN")
class LRN(AlongAxes):
    """x / (bias + alpha × the mean of x² in a window along some axes)^beta (LRN-1)."""

    alpha = Attribute(FLOAT, required=True, initial=1e-4)
    beta = Attribute(FLOAT, required=True, initial=0.75)
    bias = Attribute(FLOAT, required=True, initial=1.0)
    size = Attribute(INT, required=True, initial=5, minimum=1)

    def lower(self, ctx: LowerContext) -> Value:
        data, rank, size = ctx.value(self.data), len(ctx.shape(self.data)), ctx.attr(self.size)
        alpha, beta, bias = map(ctx.attr, (self.alpha, self.beta, self.bias))
        if (axes := known_axes(ctx, self.data, self.axes)) is None:
            ctx.refuse(f"{ctx.label(self.axes)} is known only at run time; connect a constant")
        if size % 2 == 0:
            ctx.refuse("OpenVINO has no one way to centre a window of even size; make size odd")
        # ONNX Runtime's LRN takes nothing else.
        if axes == (1,) and rank == 4 and min(alpha, beta) > 0:
            return ctx.emit("LRN", data, alpha=alpha, beta=beta, bias=bias, size=size)
        squares = ctx.emit("Mul", data, data)
        if axes and axes == tuple(range(2, rank)) and rank <= 5:
            window = {"kernel_shape": [size] * len(axes), "pads": [size // 2] * 2 * len(axes)}
            total = ctx.emit("AveragePool", squares, count_include_pad=1, **window)
        else:
            total = reduce(lambda part, axis: _window_sum(ctx, part, axis, size), axes, squares)
            alpha /= size ** len(axes)
        base = ctx.emit("Add", ctx.emit("Mul", total, ctx.like(alpha, data)), ctx.like(bias, data))
        return ctx.emit("Div", data, ctx.emit("Pow", base, ctx.like(beta, data)))


def _window_sum(ctx: LowerContext, data: Value, axis: int, size: int) -> Value:
    padded = ctx.emit("Pad", data, ctx.ints([size // 2] * 2), None, ctx.ints([axis]))
    parts = [folding.cut(ctx, padded, axis, at, at + 1 - size or _END) for at in range(size)]
    return ctx.emit("Sum", *parts)


@DIALECT.op("NormalizeL2")
class NormalizeL2(AlongAxes):
    """x / sqrt(Σx²) along some axes (NormalizeL2-1). With no axes, all but 0 becomes 1."""

    eps = Attribute(FLOAT, required=True, initial=1e-10, minimum=0)
    eps_mode = choice("add", "max", doc="Whether eps is added to the sum, or is its least value.")

    def lower(self, ctx: LowerContext) -> Value:
        data = ctx.value(self.data)
        if (axes := ctx.dims(self.axes)) is None:
            ctx.refuse(f"the length of {ctx.label(self.axes)} is not known; connect a constant")
        if not axes:
            return ctx.emit("Abs", ctx.emit("Sign", data))
        total = reduced(ctx, "ReduceSumSquare", data, axes_value(ctx, self.data, self.axes))
        guard = ctx.attr(self.eps_mode).capitalize()
        guarded = ctx.emit(guard, total, ctx.like(ctx.attr(self.eps), data))
        return ctx.emit("Div", data, ctx.emit("Sqrt", guarded))


@DIALECT.op("GRN")
class GRN(Normalisation):
    """x / sqrt(Σx² + bias), summed over the channels (GRN-1)."""

    data = Input()
    output = Output()
    bias = Attribute(FLOAT, required=True, initial=1.0)

    def infer(self, ctx: InferContext) -> Inferred:
        float_element(ctx, self.data)
        if ctx.type(self.data).shape is not None:
            ctx.shape(self.data, 2, 4)
        return ctx.type(self.data)

    def lower(self, ctx: LowerContext) -> Value:
        data = ctx.value(self.data)
        total = reduced(ctx, "ReduceSumSquare", data, ctx.ints([1]))
        guarded = ctx.emit("Add", total, ctx.like(ctx.attr(self.bias), data))
        return ctx.emit("Div", data, ctx.emit("Sqrt", guarded))


@DIALECT.op("MVN", opset=2)
class MVN(Normalisation):
    """Gives each channel, or each sample, mean 0 and variance 1 (MVN-1)."""

    data = Input()
    output = Output()
    across_channels = Attribute(BOOL, default=False)
    normalize_variance = Attribute(BOOL, default=True)
    eps = Attribute(FLOAT, required=True, initial=1e-9, minimum=0)

    def infer(self, ctx: InferContext) -> Inferred:
        float_element(ctx, self.data)
        return ctx.type(self.data)

    def lower(self, ctx: LowerContext) -> Value:
        axes = range(1 if ctx.attr(self.across_channels) else 2, len(ctx.shape(self.data)))
        eps = ctx.attr(self.eps) if ctx.attr(self.normalize_variance) else None
        return _standardise(ctx, ctx.value(self.data), ctx.ints(axes), eps, inside=True)


@DIALECT.op("MVN")
class EarlyMVN(MVN):
    """MVN-1 as the first v10 files name it, before it had a place in opset 2."""

    listed = False


@DIALECT.op("MVN", opset=6)
class MVN6(AlongAxes):
    """Gives values mean 0 and variance 1 along some axes, as in layer normalisation (MVN-6)."""

    normalize_variance = Attribute(BOOL, default=True)
    eps = Attribute(FLOAT, required=True, initial=1e-9, minimum=0)
    eps_mode = choice("INSIDE_SQRT", "OUTSIDE_SQRT")

    def lower(self, ctx: LowerContext) -> Value:
        eps = ctx.attr(self.eps) if ctx.attr(self.normalize_variance) else None
        axes, inside = (
            axes_value(ctx, self.data, self.axes),
            ctx.attr(self.eps_mode) == "INSIDE_SQRT",
        )
        return _standardise(ctx, ctx.value(self.data), axes, eps, inside)


def _standardise(
    ctx: LowerContext, data: Value, axes: Value, eps: float | None, inside: bool
) -> Value:
    """Without `eps`, only the mean is removed. `inside` adds it before the root is taken."""
    listed, shape = folding.contents(axes), data.type.shape
    if eps is not None and inside and shape and listed is not None and listed.size:
        sizes = shape[-listed.size :]
        if listed[0] == len(shape) - listed.size and is_static(sizes):
            ones = ctx.like(np.ones(sizes), data)
            return ctx.emit("LayerNormalization", data, ones, axis=-len(sizes), epsilon=eps)
    centred = ctx.emit("Sub", data, reduced(ctx, "ReduceMean", data, axes))
    if eps is None:
        return centred
    variance = reduced(ctx, "ReduceMean", ctx.emit("Mul", centred, centred), axes)
    if inside:
        spread = ctx.emit("Sqrt", ctx.emit("Add", variance, ctx.like(eps, data)))
    else:
        spread = ctx.emit("Add", ctx.emit("Sqrt", variance), ctx.like(eps, data))
    return ctx.emit("Div", centred, spread)
