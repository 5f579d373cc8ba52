"""Inputs, outputs, parameters and constants."""

from studio.dialects.cntk2 import steps
from studio.dialects.cntk2.axes import BATCH, dynamic_rank, time_axis
from studio.dialects.cntk2.dialect import DIALECT, TIMED
from studio.graph import ANY_TYPE, UNKNOWN, ElementType, Layer, Shape, TensorType, Values
from studio.ops import Attribute, InferContext, Inferred, LowerContext, Value
from studio.ops.emitter import LENGTHS
from studio.ops.terminals import ConstOp, InputOp, OutputOp
from studio.ops.values import BOOL, ELEMENT, SHAPE, STRING

_FLOATS = (ElementType.FLOAT32, ElementType.FLOAT64, ElementType.FLOAT16)


class CntkInput(InputOp):
    """Data that is supplied for each run. The layer's name is the input's name."""

    element = Attribute(ELEMENT, initial=ElementType.FLOAT32, required=True, choices=_FLOATS)
    shape = Attribute(
        SHAPE,
        initial=(3, 32, 32),
        doc="Of one sample, without the batch and time axes. A ? leaves a size open.",
    )
    dynamic_axes = Attribute(
        STRING,
        default="sequence",
        initial="sequence",
        choices=("sequence", "batch", "none"),
        doc="A sequence has a time axis only if some layer of the network looks along it.",
    )
    sequence_axis = Attribute(
        STRING, default="", doc="Inputs on one axis have equal lengths. Empty is the default axis."
    )
    sparse = Attribute(BOOL, default=False, doc="One-hot data. It is fed as dense values here.")

    def declared_type(self, attributes: Values, environment: Values) -> TensorType:
        shape, kind = attributes.get("shape"), attributes.get("dynamic_axes", "sequence")
        if shape is None:
            return TensorType(attributes.get("element"))
        axes: Shape = () if kind == "none" else (BATCH,)
        if kind == "sequence" and environment.get(TIMED):
            axes += (time_axis(attributes.get("sequence_axis", "")),)
        static = tuple(dim if isinstance(dim, int) else UNKNOWN for dim in shape)
        return TensorType(attributes.get("element"), axes + static)

    def summary(self, layer: Layer) -> str:
        return f"{super().summary(layer)}{', sparse' if layer.attributes.get('sparse') else ''}"


@DIALECT.op("Input")
class Input(CntkInput):
    """Data that is supplied for each run. The layer's name is the input's name."""

    def lower_input(self, ctx: LowerContext) -> Value:
        value = super().lower_input(ctx)
        if ctx.emitter.with_lengths and dynamic_rank(value.type) == 2:
            lengths = TensorType(ElementType.INT64, (BATCH,))
            return value.with_lengths(ctx.emitter.input(ctx.layer.name + LENGTHS, lengths))
        return value


@DIALECT.op("Placeholder")
class Placeholder(InputOp):
    """In a Block: what one of the Block's inputs receives."""

    listed = False
    element = Attribute(ELEMENT, hidden=True)
    shape = Attribute(SHAPE, hidden=True)

    def infer(self, ctx: InferContext) -> Inferred:
        return ANY_TYPE

    def summary(self, layer: Layer) -> str:
        return ""


@DIALECT.op("Output")
class Output(OutputOp):
    """Marks a result of the network."""

    def lower_output(self, ctx: LowerContext, name: str) -> None:
        value = ctx.value(self.input)
        if dynamic_rank(ctx.type(self.input)) == 2 and ctx.emitter.with_lengths:
            value = value.with_lengths(steps.lengths_of(ctx, value))
        ctx.emitter.output(steps.masked(ctx, value), name)
        if value.lengths:
            ctx.emitter.output(ctx.emit("Identity", value.lengths), name + LENGTHS)


@DIALECT.op("Constant")
class Constant(ConstOp):
    """A tensor that training leaves alone."""


@DIALECT.op("Parameter")
class Parameter(ConstOp):
    """Weights that training changes."""
