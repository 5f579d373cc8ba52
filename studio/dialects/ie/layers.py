"""Convolutions and dense layers (the legacy IR layer catalogue)."""

from collections.abc import Mapping
from dataclasses import replace

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import (
    FLOAT32,
    add_biases,
    check_size,
    floats,
    operand,
    plan,
    reshape,
    weights,
)
from studio.dialects.ie.windows import Windowed, window_attributes
from studio.dialects.openvino.windows import WindowAxis
from studio.graph import Dim, Layer, Role, Shape, Values, format_shape
from studio.graph.shapes import element_count, shapes_conflict
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
    WeightPlan,
)
from studio.ops.shape_rules import broadcast, matrix_product
from studio.ops.values import BOOL, FLOAT, INT, INTS


@DIALECT.op("Convolution")
class Convolution(Windowed):
    """Slides filters over 2-D or 3-D data. Weights are [output, channels / group, kernel…]."""

    category = Category.LAYER

    weights = Input(role=Role.WEIGHTS)
    biases = Input(role=Role.WEIGHTS, optional=True)
    pads_begin = replace(Windowed.pads_begin, initial=(1, 1))
    pads_end = replace(Windowed.pads_end, initial=(1, 1))
    dilations = Attribute(INTS, initial=(1, 1), minimum=1, doc="The spacing of a filter's taps.")
    filters = Attribute(
        INT, key="output", required=True, initial=16, minimum=1, doc="The output channels."
    )
    group = Attribute(
        INT, default=1, initial=1, minimum=1, doc="Each group of filters sees its own channels."
    )

    def infer(self, ctx: InferContext) -> Inferred:
        window, filters = self.window(ctx, self.dilations), self.filter_shape(ctx)
        with ctx.blaming(self.kernel):
            sizes = tuple(map(self.output_size, window, ctx.shape(self.data)[2:]))
        reason = f"a filter bank of {format_shape(filters)}"
        check_size(ctx, self.weights, self.stored_count(filters), reason)
        check_size(ctx, self.biases, filters[0], f"a layer with {filters[0]} outputs")
        return floats((ctx.shape(self.data)[0], filters[0], *sizes))

    def plan_weights(self, ctx: InferContext) -> Mapping[Input, WeightPlan]:
        filters = self.filter_shape(ctx)
        return {
            self.weights: plan(ctx, self.weight_shape(ctx), fan_in=element_count(filters[1:])),
            self.biases: plan(ctx, filters[:1], fill=0),
        }

    def lower(self, ctx: LowerContext) -> Value:
        axes = self.window(ctx, self.dilations)
        group, filters = ctx.attr(self.group), ctx.attr(self.filters)
        outputs = (filters,) if group == 1 else (group, filters // group)
        data, window = self.padded_data(ctx, axes)
        result = ctx.emit(
            "Convolution" if group == 1 else "GroupConvolution",
            data,
            self.filter_values(ctx, (*outputs, -1, *(axis.kernel for axis in axes))),
            dilations=[axis.dilation for axis in axes],
            **window,
        )
        return add_biases(ctx, result, self.biases, len(axes) + 2)

    def summary(self, layer: Layer) -> str:
        group = layer.attributes.get("group", 1)
        words = [super().summary(layer), f"{layer.attributes.get('output', '?')} filters"]
        return ", ".join(filter(None, [*words, f"{group} groups" if group != 1 else ""]))

    def output_size(self, axis: WindowAxis, size: Dim) -> Dim:
        return axis.count(size)

    def stored_count(self, filters: Shape) -> Dim:
        return element_count(filters)

    def weight_shape(self, ctx: LayerContext) -> Shape:
        return self.filter_shape(ctx)

    def filter_values(self, ctx: LowerContext, shape: tuple[int, ...]) -> Value:
        return weights(ctx, self.weights, shape)

    def padded_data(self, ctx: LowerContext, axes: list[WindowAxis]) -> tuple[Value, Values]:
        """The data, and the attributes of the window that remains to be slid over it."""
        return operand(ctx, self.data), window_attributes(axes)

    def filter_shape(self, ctx: LayerContext) -> Shape:
        """[output, channels / group, kernel…]"""
        channels, group = ctx.shape(self.data, min_rank=4, max_rank=5)[1], ctx.attr(self.group)
        for count, side in ((channels, "input"), (ctx.attr(self.filters), "output")):
            if isinstance(count, int) and count % group:
                raise Invalid(
                    "bad-group",
                    f"{count} {side} channels do not divide into {group} groups.",
                    "Choose a group that divides the input and the output channels.",
                    self.group,
                )
        kernel = (axis.kernel for axis in self.window(ctx))
        return (ctx.attr(self.filters), channels // group, *kernel)


@DIALECT.op("FullyConnected", aliases=["InnerProduct"])
class FullyConnected(Op):
    """A dense layer over all axes after the batch. Weights are [out-size, inputs]."""

    category = Category.LAYER

    data = Input()
    weights = Input(role=Role.WEIGHTS)
    biases = Input(role=Role.WEIGHTS, optional=True)
    output = Output()
    out_size = Attribute(
        INT, key="out-size", required=True, initial=10, minimum=1, doc="The number of outputs."
    )

    def infer(self, ctx: InferContext) -> Inferred:
        shape, size = ctx.shape(self.data, min_rank=2), ctx.attr(self.out_size)
        features = element_count(shape[1:])
        reason = f"a layer from {features} inputs to {size} outputs"
        check_size(ctx, self.weights, features * size, reason)
        check_size(ctx, self.biases, size, f"a layer with {size} outputs")
        return floats((shape[0], size))

    def plan_weights(self, ctx: InferContext) -> Mapping[Input, WeightPlan]:
        features = element_count(ctx.shape(self.data, min_rank=2)[1:])
        size = ctx.attr(self.out_size)
        return {
            self.weights: plan(ctx, (size, features), fan_in=features),
            self.biases: plan(ctx, (size,), fill=0),
        }

    def lower(self, ctx: LowerContext) -> Value:
        rows = operand(ctx, self.data)
        if len(ctx.shape(self.data)) > 2:
            rows = reshape(ctx, rows, (0, -1))
        matrix = weights(ctx, self.weights, (ctx.attr(self.out_size), -1))
        product = ctx.emit("MatMul", rows, matrix, transpose_a=False, transpose_b=True)
        return add_biases(ctx, product, self.biases, 2)

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('out-size', '?')} outputs"


@DIALECT.op("GEMM")
class Gemm(Op):
    """alpha · a × b + beta · c, with the matrix product over the last two axes."""

    category = Category.LAYER

    a = Input()
    b = Input()
    c = Input(optional=True)
    output = Output()
    alpha = Attribute(FLOAT, default=1.0)
    beta = Attribute(FLOAT, default=1.0)
    transpose_a = Attribute(BOOL, default=False, doc="Swaps the last two axes of a first.")
    transpose_b = Attribute(BOOL, default=False, doc="Swaps the last two axes of b first.")

    def infer(self, ctx: InferContext) -> Inferred:
        factors = []
        for port, flag in ((self.a, self.transpose_a), (self.b, self.transpose_b)):
            *batch, rows, columns = ctx.shape(port, min_rank=2)
            factors.append((*batch, columns, rows) if ctx.attr(flag) else (*batch, rows, columns))
        with ctx.blaming(self.b):
            shape = matrix_product(*factors)
        with ctx.blaming(self.c):
            addend = ctx.shape(self.c) if ctx.connected(self.c) else ()
            if shapes_conflict(broadcast(shape, addend), shape):
                message = f"c is {format_shape(addend)}, but the product {format_shape(shape)}."
                raise Invalid("shape-mismatch", message, "Give c the product's shape.")
        return floats(shape)

    def lower(self, ctx: LowerContext) -> Value:
        def scaled(value: Value, spec: Attribute[float]) -> Value:
            factor = ctx.attr(spec)
            return (
                value if factor == 1 else ctx.emit("Multiply", value, ctx.constant(factor, FLOAT32))
            )

        flags = {flag.key: ctx.attr(flag) for flag in (self.transpose_a, self.transpose_b)}
        product = ctx.emit("MatMul", operand(ctx, self.a), operand(ctx, self.b), **flags)
        result = scaled(product, self.alpha)
        if not ctx.connected(self.c):
            return result
        return ctx.emit("Add", result, scaled(operand(ctx, self.c), self.beta))
