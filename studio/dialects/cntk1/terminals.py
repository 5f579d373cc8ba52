"""Inputs, outputs, parameters and dynamic axes (InputAndParamNodes.h)."""

from dataclasses import replace

from studio.dialects.cntk1.dialect import DIALECT, Node
from studio.dialects.cntk1.translated import Translated
from studio.dialects.cntk2.terminals import CntkInput
from studio.graph import ANY_TYPE, Layer, Tensor
from studio.ops import Attribute, Category, InferContext, Inferred, LowerContext, Output, Value
from studio.ops.terminals import ConstOp, OutputOp
from studio.ops.values import FLOAT


@DIALECT.op("InputValue")
class InputValue(Node, CntkInput):
    """Data that is supplied for each run. The layer's name is the input's name."""

    sparse = replace(CntkInput.sparse, hidden=True)  # the op decides
    learning_rate = Attribute(FLOAT, key="learningRateMultiplier", default=0.0, hidden=True)

    def is_sparse(self, layer: Layer) -> bool:
        return bool(layer.attributes.get("sparse"))

    def lower_input(self, ctx: LowerContext) -> Value:
        if ctx.attr(self.dynamic_axes) == "none":
            ctx.refuse("a v1 input needs a dynamic axis. Set dynamic_axes to batch or sequence")
        kept = self.element, self.shape, self.dynamic_axes, self.sequence_axis
        attributes = {spec.key: ctx.optional(spec) for spec in kept}  # type: ignore[misc]
        sparse = {"sparse": self.is_sparse(ctx.layer)}
        return ctx.emitter.declare_input(ctx.layer.name, attributes | sparse)


@DIALECT.op("SparseInputValue")
class SparseInputValue(InputValue):
    """One-hot data that is supplied for each run. It is fed as dense values here."""

    shape = replace(CntkInput.shape, initial=(100,))

    def is_sparse(self, layer: Layer) -> bool:
        return True


@DIALECT.op("LearnableParameter")
class LearnableParameter(Node, ConstOp):
    """Weights, or with a learning rate of 0 a constant."""

    learning_rate = Attribute(
        FLOAT,
        key="learningRateMultiplier",
        default=1.0,
        initial=1.0,
        doc="Scales the learning rate. At 0, training leaves the values alone.",
    )

    def lower(self, ctx: LowerContext) -> Value:
        op = "Parameter" if ctx.attr(self.learning_rate) else "Constant"
        tensor = ctx.attr(self.value)
        # A flat kernel regains its shape here, once, unless its readers disagree about that.
        shapes = {_shape_for(reader, slot, tensor) for reader, slot in ctx.readers()}
        return ctx.emit(op, value=tensor.reshaped(*shapes) if len(shapes) == 1 else tensor)


def _shape_for(reader: Layer, slot: int, tensor: Tensor) -> tuple[int, ...]:
    op = DIALECT.definition(reader.op, {})
    return op.unfolded(reader, slot, tensor.shape) if isinstance(op, Translated) else tensor.shape


@DIALECT.op("DynamicAxis")
class DynamicAxis(Node):
    """Declares a sequence axis, which inputs refer to by this layer's name. It has no value."""

    category = Category.IO
    listed = False  # a saved file gets one for each axis that its inputs name

    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return ANY_TYPE


@DIALECT.op("Output")
class OutputMark(OutputOp):
    """Marks a result of the network: it puts a node into the output group."""
