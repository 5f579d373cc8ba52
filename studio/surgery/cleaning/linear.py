"""Where convolutions and dense layers keep the weights of each output channel."""

import math
from dataclasses import dataclass

from studio.graph import Array, InputPort, Layer, is_static
from studio.ops import Analysed
from studio.surgery.cleaning.affine import is_channels_last
from studio.surgery.cleaning.values import standard_op


@dataclass(frozen=True)
class Linear:
    """Its weights, however they are shaped, lie in the order [groups, rows, outputs, rest]."""

    weights_slot: int
    bias_slot: int | None
    axis: int  # of the result's channels
    groups: int = 1
    rows: int = 1

    def scaled(self, weights: Array, factors: Array) -> Array:
        grouped = factors.reshape(self.groups, 1, -1, 1)
        view = weights.reshape(self.groups, self.rows, grouped.shape[2], -1)
        product: Array = view * grouped
        return product.reshape(weights.shape)


def linear_of(model: Analysed, layer: Layer) -> Linear | None:
    name, dialect = standard_op(model, layer), layer.op.dialect
    if not name or len(layer.inputs) < 2 or len(layer.outputs) != 1:
        return None
    is_cntk = dialect.startswith("cntk")
    weights = model.type(InputPort(layer.id, 0 if is_cntk else 1)).shape
    result = model.type(layer.outputs[0]).shape
    if not (is_static(weights) and weights and all(weights) and result):
        return None
    if is_cntk:
        return _cntk(model, layer, name, weights)
    attributes, last = layer.attributes, len(result) - 1
    groups = attributes.get("group", 1)
    match dialect, name:
        case ("onnx", "Conv") | ("ie", "Convolution" | "FullyConnected"):
            return Linear(1, 2, 1)
        case ("onnx", "ConvTranspose") | ("ie", "Deconvolution"):
            channels = (model.type(layer.inputs[0]).shape or (None, None))[1]
            channels = weights[0] if dialect == "onnx" else channels
            return (
                Linear(1, 2, 1, groups, channels // groups) if isinstance(channels, int) else None
            )
        case "onnx", "Gemm":
            return Linear(1, 2, 1, rows=1 if attributes.get("transB") else weights[0])
        case _, "MatMul" if len(weights) == 2:
            return Linear(1, None, last, rows=1 if attributes.get("transpose_b") else weights[0])
        case "openvino", "Convolution" | "GroupConvolution":
            return Linear(1, None, 1)
        case "openvino", "ConvolutionBackpropData":
            return Linear(1, None, 1, rows=weights[0])
        case "openvino", "GroupConvolutionBackpropData":
            return Linear(1, None, 1, weights[0], weights[1])
    return None


def _cntk(model: Analysed, layer: Layer, name: str, weights: tuple[int, ...]) -> Linear | None:
    type, attributes = model.type(layer.outputs[0]), layer.attributes
    leading = model.dialect.dynamic_rank(type)
    sample = (type.shape or ())[leading:]
    if not sample:
        return None
    if name in ("Times", "TransposeTimes") and attributes.get("outputRank", 1) == 1:
        last, count = leading + len(sample) - 1, math.prod(weights)
        if name == "TransposeTimes":
            return Linear(0, None, last) if weights[0] == sample[-1] else None
        return (
            Linear(0, None, last, rows=count // weights[-1]) if weights[-1] == sample[-1] else None
        )
    if name != "Convolution" or is_channels_last(layer):
        return None
    is_shaped = len(weights) == len(sample) + 1
    if attributes.get("transpose"):
        is_plain = is_shaped and weights[1] == sample[0] and attributes.get("groups", 1) == 1
        return Linear(0, None, leading, rows=weights[0]) if is_plain else None
    # A kernel that slides along the channels gives more of them than it has maps.
    maps = weights[0] if is_shaped else math.prod(attributes.get("mapCount", ())) or weights[-1]
    return Linear(0, None, leading) if maps == sample[0] else None
