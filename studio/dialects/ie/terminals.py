"""Inputs, outputs and constants."""

import numpy as np

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import FLOAT32
from studio.graph import ElementType, format_shape
from studio.graph.shapes import shapes_conflict
from studio.ops import Attribute, InferContext, Inferred, Invalid, LowerContext, Value
from studio.ops.terminals import ConstOp, InputOp, OutputOp
from studio.ops.values import ELEMENT, FLOATS, TENSOR

_INPUT_ELEMENTS = ("FLOAT32", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "BOOL")


@DIALECT.op("Input")
class NetworkInput(InputOp):
    """Data that is supplied for each run, less its mean. The layer's name is the input's name."""

    element = Attribute(
        ELEMENT,
        initial=FLOAT32,
        choices=[ElementType[name] for name in _INPUT_ELEMENTS],
        doc="The type of its values. FP16 networks take float32.",
    )
    mean_values = Attribute(FLOATS, default=(), doc="One number to subtract from each channel.")
    mean_image = Attribute(TENSOR, doc="Subtracted from each item of the batch.")

    def infer(self, ctx: InferContext) -> Inferred:
        shape = ctx.optional(self.shape)
        values, image = ctx.attr(self.mean_values), ctx.optional(self.mean_image)
        if values and image:
            message = "The input has both mean values and a mean image."
            raise Invalid("bad-mean", message, "Remove one of them.", self.mean_values)
        if values and shape is not None and shapes_conflict(shape[1:2], (len(values),)):
            message = (
                f"There are {len(values)} mean values for the channels of {format_shape(shape)}."
            )
            raise Invalid("bad-mean", message, "Give one for each channel.", self.mean_values)
        if image and shape is not None and shapes_conflict(shape[1:], image.shape):
            message = (
                f"The mean image is {format_shape(image.shape)}, "
                f"but one item of the batch is {format_shape(shape[1:])}."
            )
            raise Invalid("bad-mean", message, "Replace or remove the image.", self.mean_image)
        return super().infer(ctx)

    def lower(self, ctx: LowerContext) -> Value:
        value = ctx.fed_value()
        if image := ctx.optional(self.mean_image):
            mean = image.array()
        elif values := ctx.attr(self.mean_values):
            if value.type.shape is None:
                ctx.refuse("its mean values need a shape. Give it one")
            mean = np.reshape(values, (-1, *(1,) * (len(value.type.shape) - 2)))
        else:
            return value
        if value.type.element is not FLOAT32:
            value = ctx.emit("Convert", value, destination_type=FLOAT32)
        return ctx.emit("Subtract", value, ctx.constant(mean, FLOAT32))


@DIALECT.op("Output")
class NetworkOutput(OutputOp):
    """Marks a result of the network. In the file, that is a port without an edge."""


@DIALECT.op("Const")
class Const(ConstOp):
    """Weights, or any other fixed tensor."""
