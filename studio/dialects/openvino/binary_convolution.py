"""Convolution of signs."""

from dataclasses import replace

from studio.dialects import folding
from studio.dialects.openvino.convolution import Convolution
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.dialects.openvino.windows import onnx_padding, onnx_window, padded
from studio.graph import ElementType
from studio.ops import Attribute, InferContext, Input, LowerContext, Value, WeightPlan
from studio.ops.values import FLOAT, STRING


@DIALECT.op("BinaryConvolution")
class BinaryConvolution(Convolution):
    """Convolves signs: values and weights above 0 count as 1, others as -1 (BinaryConvolution-1).

    Files store one bit for each weight.
    """

    unverified = "it is compared with NumPy only"

    mode = Attribute(STRING, required=True, initial="xnor-popcount", choices=("xnor-popcount",))
    pad_value = Attribute(FLOAT, required=True, initial=0.0, doc="What the padding counts as.")

    def element(self, ctx: InferContext) -> ElementType | None:
        return float_element(ctx, self.data)

    def lower(self, ctx: LowerContext) -> Value:
        bits, _, window = self.onnx_filters(ctx)
        data, sizes = ctx.value(self.data), self.shapes(ctx)[0][2:]
        filters, data = _signs(ctx, bits, data), _signs(ctx, data, data)
        fill = ctx.attr(self.pad_value)
        if fill or (padding := onnx_padding(window, sizes)) is None:
            data, padding = padded(ctx, data, window, sizes, fill), {}
        return ctx.emit("Conv", data, filters, **onnx_window(window), **padding)

    def plan_weights(self, ctx: InferContext) -> dict[Input, WeightPlan] | None:
        plans = super().plan_weights(ctx)
        return plans and {
            port: replace(plan, fill=1, element=ElementType.UINT8) for port, plan in plans.items()
        }


def _signs(ctx: LowerContext, value: Value, like: Value) -> Value:
    if (array := folding.contents(value)) is not None:
        return ctx.like((array > 0).astype("int8") * 2 - 1, like)
    positive = ctx.emit("Greater", folding.cast(ctx, value, like.type.element), ctx.like(0, like))
    return ctx.emit("Where", positive, ctx.like(1, like), ctx.like(-1, like))
