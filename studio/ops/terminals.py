"""Inputs, outputs, constants and captures, which every dialect has under some name."""

import numpy as np

from studio.graph import ANY_TYPE, ElementType, Layer, Tensor, TensorType, Values, format_shape
from studio.ops.emitter import Value
from studio.ops.facts import Fact
from studio.ops.inference import InferContext
from studio.ops.lowering import LowerContext
from studio.ops.op import Inferred, Kind, Op
from studio.ops.specs import Attribute, Category, Input, Output
from studio.ops.values import ELEMENT, SHAPE, STRING, STRINGS, TENSOR


class InputOp(Op):
    """Data that is supplied for each run. The layer's name is the input's name."""

    kind = Kind.INPUT
    category = Category.IO

    output = Output()
    element = Attribute(ELEMENT, initial=ElementType.FLOAT32, doc="The type of its values.")
    shape = Attribute(
        SHAPE, initial=(1, 3, 32, 32), doc="Sizes, batch first. A name or ? leaves a size open."
    )
    containers = Attribute(STRINGS, default=(), hidden=True)

    def infer(self, ctx: InferContext) -> Inferred:
        return self.declared_type(ctx.layer.attributes, ctx.environment)

    def declared_type(self, attributes: Values, environment: Values) -> TensorType:
        containers = attributes.get("containers", ())
        return TensorType(attributes.get("element"), attributes.get("shape"), containers)

    def lower_input(self, ctx: LowerContext) -> Value:
        """Declare the successor's input."""
        return ctx.emitter.input(ctx.layer.name, ctx.output_type())

    def lower(self, ctx: LowerContext) -> Value:
        """Receives the successor's input, so that a dialect can add its pre-processing."""
        return ctx.fed_value()

    def summary(self, layer: Layer) -> str:
        element = layer.attributes.get("element", "")
        return f"{element} {format_shape(layer.attributes.get('shape'))}".strip()


class OutputOp(Op):
    """Marks a result of the network."""

    kind = Kind.OUTPUT
    category = Category.IO

    input = Input()
    name = Attribute(STRING, default="", doc="The result's name; if empty, that of its tensor.")

    def infer(self, ctx: InferContext) -> Inferred:
        return ()

    def lower_output(self, ctx: LowerContext, name: str) -> None:
        """Declare the successor's output."""
        ctx.emitter.output(ctx.value(self.input), name)

    def summary(self, layer: Layer) -> str:
        return str(layer.attributes.get("name", ""))


class ConstOp(Op):
    """Weights, or any other fixed tensor."""

    kind = Kind.CONSTANT
    category = Category.CONSTANT

    output = Output()
    value = Attribute(TENSOR, required=True, initial=Tensor.from_array(np.zeros(1, np.float32)))

    def infer(self, ctx: InferContext) -> Inferred:
        return Fact.of(ctx.attr(self.value))

    def lower(self, ctx: LowerContext) -> Value:
        return ctx.constant(ctx.attr(self.value))

    def summary(self, layer: Layer) -> str:
        value = layer.attributes.get("value")
        return str(value.type) if isinstance(value, Tensor) else ""


class CaptureOp(Op):
    """A value of the network around this body, passed in through the owner's port of this key."""

    kind = Kind.CAPTURE
    category = Category.IO
    listed = False

    output = Output()
    key = Attribute(STRING, required=True, hidden=True)

    def infer(self, ctx: InferContext) -> Inferred:
        return ANY_TYPE
