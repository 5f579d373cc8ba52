"""The transposed convolution (the legacy IR layer catalogue)."""

from dataclasses import replace

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.layers import Convolution
from studio.dialects.ie.tensors import add_biases, operand, weights
from studio.dialects.ie.windows import window_attributes
from studio.dialects.openvino.windows import WindowAxis
from studio.graph import Dim, Shape
from studio.ops import Invalid, LayerContext, LowerContext, Value


@DIALECT.op("Deconvolution")
class Deconvolution(Convolution):
    """The transpose of a convolution, which enlarges its data by the strides.

    Weights are [group, channels / group, output / group, kernel…].
    """

    kernel = replace(Convolution.kernel, initial=(4, 4))
    strides = replace(Convolution.strides, initial=(2, 2))

    def weight_shape(self, ctx: LayerContext) -> Shape:
        (outputs, inputs, *kernel), group = self.filter_shape(ctx), ctx.attr(self.group)
        return (group, inputs, outputs // group, *kernel)

    def output_size(self, axis: WindowAxis, size: Dim) -> Dim:
        if axis.is_same:
            return size * axis.stride
        result = size * axis.stride + (_overlap(axis) - sum(axis.pads))
        if isinstance(result, int) and result < 1:
            message = f"Pads of {list(axis.pads)} leave nothing of the output."
            raise Invalid("bad-pads", message, "Use less padding.", self.pads_begin)
        return result

    def lower(self, ctx: LowerContext) -> Value:
        axes, group = self.window(ctx, self.dilations), ctx.attr(self.group)
        rest = (-1, ctx.attr(self.filters) // group, *(axis.kernel for axis in axes))
        result = ctx.emit(
            "ConvolutionBackpropData" if group == 1 else "GroupConvolutionBackpropData",
            operand(ctx, self.data),
            weights(ctx, self.weights, rest if group == 1 else (group, *rest)),
            dilations=[axis.dilation for axis in axes],
            output_padding=[max(-_overlap(axis), 0) if axis.is_same else 0 for axis in axes],
            **window_attributes([_explicit(axis) for axis in axes]),
        )
        return add_biases(ctx, result, self.biases, len(axes) + 2)


def _overlap(axis: WindowAxis) -> int:
    """How far one window reaches into the next."""
    return (axis.kernel - 1) * axis.dilation + 1 - axis.stride


def _explicit(axis: WindowAxis) -> WindowAxis:
    """The successor's automatic padding gives other sizes."""
    return replace(axis, pads=axis.explicit_pads(axis.stride) or (0, 0), auto_pad="explicit")
