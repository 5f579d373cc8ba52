"""Arithmetic, comparisons, logic and conversion, element by element."""

from studio.dialects import folding
from studio.dialects.openvino.biases import fuse_bias
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import common_element, numeric_element, wrong_element
from studio.graph import ElementType, Layer, Shape, TensorType, format_shape
from studio.graph.shapes import merge_shapes, shapes_conflict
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
from studio.ops.shape_rules import broadcast
from studio.ops.values import BOOL, STRING, ValueKind

ELEMENT_TYPES = {
    "f32": ElementType.FLOAT32, "f16": ElementType.FLOAT16, "f64": ElementType.FLOAT64,
    "bf16": ElementType.BFLOAT16, "boolean": ElementType.BOOL,
    "i4": ElementType.INT4, "i8": ElementType.INT8, "i16": ElementType.INT16,
    "i32": ElementType.INT32, "i64": ElementType.INT64,
    "u4": ElementType.UINT4, "u8": ElementType.UINT8, "u16": ElementType.UINT16,
    "u32": ElementType.UINT32, "u64": ElementType.UINT64,
}  # fmt: skip
_SPELLINGS = {element: spelling for spelling, element in ELEMENT_TYPES.items()}
_ELEMENT_NAME: ValueKind[str] = ValueKind(
    "an element type", lambda value: STRING.coerce(_SPELLINGS.get(value, value)), str
)


@DIALECT.op("Convert")
class Convert(Op):
    """Changes the element type (Convert-1)."""

    category = Category.MATH

    data = Input()
    output = Output()
    destination_type = Attribute(
        _ELEMENT_NAME, required=True, initial="f32", choices=tuple(ELEMENT_TYPES)
    )

    def infer(self, ctx: InferContext) -> Inferred:
        fact, element = ctx.fact(self.data), ELEMENT_TYPES[ctx.attr(self.destination_type)]
        # Shapes are often converted between these two on their way to a Reshape.
        is_index = {fact.type.element, element} <= {ElementType.INT32, ElementType.INT64}
        if is_index and (values := fact.values()) is not None:
            return Fact.from_values(values, element)
        return fact.type.with_element(element)

    def lower(self, ctx: LowerContext) -> Value:
        return folding.cast(ctx, ctx.value(self.data), ctx.output_type().element)

    def summary(self, layer: Layer) -> str:
        return f"to {layer.attributes.get('destination_type', '?')}"


class Binary(Op):
    category = Category.MATH
    onnx_op = ""  # if it differs from the op's own name

    a = Input()
    b = Input()
    output = Output()
    auto_broadcast = Attribute(
        STRING,
        default="numpy",
        choices=("numpy", "none", "pdpd"),
        doc="How inputs of different shapes are matched. With none, they must be equal.",
    )

    def element(self, ctx: InferContext) -> ElementType | None:
        return numeric_element(ctx, self.a, self.b)

    def infer(self, ctx: InferContext) -> Inferred:
        element = self.element(ctx)
        with ctx.blaming(self.b):
            return TensorType(element, self._shape(ctx))

    def _shape(self, ctx: InferContext) -> Shape | None:
        first, second = ctx.type(self.a).shape, ctx.type(self.b).shape
        rule = ctx.attr(self.auto_broadcast)
        if rule == "numpy":
            return None if first is None or second is None else broadcast(first, second)
        if rule == "pdpd":
            return first
        if shapes_conflict(first, second):
            raise Invalid(
                "broadcast-mismatch",
                f"{format_shape(first)} and {format_shape(second)} differ.",
                "Make them equal, or set auto_broadcast to numpy.",
            )
        return merge_shapes(first, second)

    def lower(self, ctx: LowerContext) -> Value:
        if ctx.attr(self.auto_broadcast) == "pdpd":
            ctx.refuse("the broadcasting rule pdpd cannot be computed; use numpy")
        return self.combine(ctx, ctx.value(self.a), ctx.value(self.b))

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        return ctx.emit(self.onnx_op or self.id.name, a, b)


@DIALECT.op("Add")
class Add(Binary):
    """a + b (Add-1)."""

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        fused = fuse_bias(ctx, self.a, self.b) or fuse_bias(ctx, self.b, self.a)
        return fused or super().combine(ctx, a, b)


@DIALECT.op("Subtract")
class Subtract(Binary):
    """a − b (Subtract-1)."""

    onnx_op = "Sub"


@DIALECT.op("Multiply")
class Multiply(Binary):
    """a × b (Multiply-1)."""

    onnx_op = "Mul"


@DIALECT.op("Divide")
class Divide(Binary):
    """a / b (Divide-1)."""

    m_pythondiv = Attribute(
        BOOL, default=True, doc="Whole numbers are rounded down rather than towards zero."
    )

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        if _is_integer(a) and ctx.attr(self.m_pythondiv):
            a = ctx.emit("Sub", a, ctx.emit("Mod", a, b))
        return ctx.emit("Div", a, b)


@DIALECT.op("Maximum")
class Maximum(Binary):
    """The larger of a and b (Maximum-1)."""

    onnx_op = "Max"


@DIALECT.op("Minimum")
class Minimum(Binary):
    """The smaller of a and b (Minimum-1)."""

    onnx_op = "Min"


@DIALECT.op("Power")
class Power(Binary):
    """a to the power of b (Power-1)."""

    onnx_op = "Pow"


@DIALECT.op("SquaredDifference")
class SquaredDifference(Binary):
    """(a − b)² (SquaredDifference-1)."""

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        difference = ctx.emit("Sub", a, b)
        return ctx.emit("Mul", difference, difference)


@DIALECT.op("FloorMod")
class FloorMod(Binary):
    """The remainder of a / b, with the sign of b (FloorMod-1)."""

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        if _is_integer(a):
            return ctx.emit("Mod", a, b)
        quotient = ctx.emit("Floor", ctx.emit("Div", a, b))
        return ctx.emit("Sub", a, ctx.emit("Mul", quotient, b))


class Comparison(Binary):
    def element(self, ctx: InferContext) -> ElementType:
        super().element(ctx)
        return ElementType.BOOL


@DIALECT.op("Equal")
class Equal(Binary):
    """Whether a equals b (Equal-1)."""

    def element(self, ctx: InferContext) -> ElementType:
        common_element(ctx, self.inputs)
        return ElementType.BOOL


@DIALECT.op("NotEqual")
class NotEqual(Equal):
    """Whether a differs from b (NotEqual-1)."""

    def combine(self, ctx: LowerContext, a: Value, b: Value) -> Value:
        return ctx.emit("Not", ctx.emit("Equal", a, b))


@DIALECT.op("Less")
class Less(Comparison):
    """Whether a < b (Less-1)."""


@DIALECT.op("LessEqual")
class LessEqual(Comparison):
    """Whether a ≤ b (LessEqual-1)."""

    onnx_op = "LessOrEqual"


@DIALECT.op("Greater")
class Greater(Comparison):
    """Whether a > b (Greater-1)."""


@DIALECT.op("GreaterEqual")
class GreaterEqual(Comparison):
    """Whether a ≥ b (GreaterEqual-1)."""

    onnx_op = "GreaterOrEqual"


class Logical(Binary):
    def element(self, ctx: InferContext) -> ElementType:
        return _truth_element(ctx)


@DIALECT.op("LogicalAnd")
class LogicalAnd(Logical):
    """Whether both a and b are true (LogicalAnd-1)."""

    onnx_op = "And"


@DIALECT.op("LogicalOr")
class LogicalOr(Logical):
    """Whether a or b is true (LogicalOr-1)."""

    onnx_op = "Or"


@DIALECT.op("LogicalXor")
class LogicalXor(Logical):
    """Whether just one of a and b is true (LogicalXor-1)."""

    onnx_op = "Xor"


@DIALECT.op("LogicalNot")
class LogicalNot(Op):
    """Swaps true and false (LogicalNot-1)."""

    category = Category.MATH

    data = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return ctx.type(self.data).with_element(_truth_element(ctx))

    def lower(self, ctx: LowerContext) -> Value:
        return ctx.emit("Not", ctx.value(self.data))


def _is_integer(value: Value) -> bool:
    return value.type.element is not None and value.type.element.is_integer


def _truth_element(ctx: InferContext) -> ElementType:
    for port in ctx.op.inputs:
        if ctx.type(port).element not in (None, ElementType.BOOL):
            raise wrong_element(ctx, port, "truth values")
    return ElementType.BOOL
