"""Small ONNX networks to start from. Their weights are generated, so they follow their sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from studio.document.document import Document
from studio.errors import StudioError
from studio.graph import ElementType, Layer
from studio.rewrite import Edit


class _Builder:
    def __init__(self, edit: Edit) -> None:
        self._edit = edit

    def __call__(self, op: str, name: str, *inputs: Layer, **attributes: Any) -> Layer:
        return self._edit.add_layer(op, name, inputs=inputs, attributes=attributes)

    def conv(self, name: str, data: Layer, channels: int, size: int = 3, pad: int = 1) -> Layer:
        window = {"kernel_shape": (size, size), "pads": (pad,) * 4}
        return self("Conv", name, data, output_channels=channels, **window)

    def halve(self, name: str, data: Layer) -> Layer:
        return self("MaxPool", name, data, kernel_shape=(2, 2), strides=(2, 2))

    def with_constants(self, op: str, name: str, data: Layer, *constants: Any) -> Layer:
        layer = self(op, name, data)
        for port, values in zip(layer.inputs[1:], constants, strict=True):
            self._edit.set_constant(port, values)
        return layer

    def reshape(self, name: str, data: Layer, *shape: int) -> Layer:
        """A 0 keeps a size and -1 takes the rest, so no size needs to be stated twice."""
        return self.with_constants("Reshape", name, data, np.array(shape, np.int64))

    def product(self, name: str, left: Layer, right: Layer) -> Layer:
        """Of two computed values, so there are no weights to size."""
        return self("MatMul", name, left, right, output_features=None)

    def output(self, name: str, data: Layer) -> None:
        self._edit.add_layer("Output", "output", inputs=[data], attributes={"name": name})


def _classifier(add: _Builder, last: Layer, *widths: int) -> None:
    for number, width in enumerate(widths, 1):
        last = add("Gemm", f"dense{number}", last, output_features=width)
        last = add("Relu", f"dense{number}_relu", last)
    last = add("Gemm", "logits", last, output_features=10)
    add.output("probabilities", add("Softmax", "softmax", last))


def _mlp(add: _Builder) -> None:
    _classifier(add, add("Input", "features", shape=(1, 784)), 128, 64)


def _lenet(add: _Builder) -> None:
    last = add("Input", "image", shape=(1, 1, 28, 28))
    for number, channels, pad in (1, 6, 2), (2, 16, 0):
        last = add.conv(f"conv{number}", last, channels, 5, pad)
        last = add.halve(f"pool{number}", add("Relu", f"conv{number}_relu", last))
    _classifier(add, add("Flatten", "flatten", last), 120, 84)


def _residual_block(add: _Builder) -> None:
    stem = add.conv("stem", add("Input", "image", shape=(1, 3, 32, 32)), 16)
    last = add("BatchNormalization", "norm1", add.conv("conv1", stem, 16))
    last = add.conv("conv2", add("Relu", "relu1", last), 16)
    last = add("Add", "shortcut", add("BatchNormalization", "norm2", last), stem)
    add.output("features", add("Relu", "relu2", last))


def _unet(add: _Builder) -> None:
    def stage(name: str, data: Layer, channels: int) -> Layer:
        return add("Relu", f"{name}_relu", add.conv(name, data, channels))

    last = add("Input", "image", shape=(1, 3, 64, 64))
    skips = []
    for level, channels in (1, 16), (2, 32):
        skip = stage(f"encoder{level}", last, channels)
        skips.append((level, channels, skip))
        last = add.halve(f"down{level}", skip)
    last = stage("bottleneck", last, 64)
    for level, channels, skip in reversed(skips):
        doubling = {"kernel_shape": (2, 2), "strides": (2, 2), "pads": (0,) * 4}
        last = add("ConvTranspose", f"up{level}", last, output_channels=channels, **doubling)
        last = stage(f"decoder{level}", add("Concat", f"skip{level}", last, skip, axis=1), channels)
    add.output("mask", add("Sigmoid", "sigmoid", add.conv("logits", last, 1, 1, 0)))


def _lstm_tagger(add: _Builder) -> None:
    words = add("Input", "words", shape=(1, 12), element=ElementType.INT64)
    vocabulary, off_and_on = np.array(1000, np.int64), np.array([0, 1], np.float32)
    last = add.with_constants("OneHot", "one_hot", words, vocabulary, off_and_on)
    last = add("MatMul", "embedding", last, output_features=32)
    last = add("Transpose", "steps_first", last, perm=(1, 0, 2))
    last = add("LSTM", "lstm", last, hidden_size=64, direction="bidirectional")
    last = add("Transpose", "batch_first", last, perm=(2, 0, 1, 3))
    last = add("MatMul", "logits", add.reshape("both_ways", last, 0, 0, -1), output_features=9)
    add.output("tags", add("Softmax", "softmax", last))


def _transformer_block(add: _Builder) -> None:
    """Normalises before each half, and has four heads."""

    def heads(name: str, *order: int) -> Layer:
        projected = add("MatMul", name, normed, output_features=64)
        split = add.reshape(f"{name}_split", projected, 0, 0, 4, -1)
        return add("Transpose", f"{name}_heads", split, perm=order)

    tokens = add("Input", "tokens", shape=(1, 16, 32))
    embedded = add("MatMul", "embedding", tokens, output_features=64)
    normed = add("LayerNormalization", "attention_norm", embedded)
    query, key = heads("query", 0, 2, 1, 3), heads("key", 0, 2, 3, 1)
    value = heads("value", 0, 2, 1, 3)
    # Computed, since a constant would go stale when the width changes.
    size = add("Shape", "head_size", query, start=-1)
    scale = add("Sqrt", "scale", add("Cast", "head_size_float", size, to=ElementType.FLOAT32.code))
    last = add("Div", "scaled_scores", add.product("scores", query, key), scale)
    last = add.product("context", add("Softmax", "attention", last), value)
    last = add("Transpose", "tokens_first", last, perm=(0, 2, 1, 3))
    last = add("MatMul", "projection", add.reshape("merge", last, 0, 0, -1), output_features=64)
    attended = add("Add", "attention_residual", embedded, last)
    last = add("LayerNormalization", "mlp_norm", attended)
    last = add("Gelu", "gelu", add("MatMul", "expand", last, output_features=256))
    last = add("MatMul", "contract", last, output_features=64)
    add.output("encoded", add("Add", "mlp_residual", last, attended))


@dataclass(frozen=True)
class Template:
    title: str
    summary: str
    build: Callable[[_Builder], None]


TEMPLATES = {
    "mlp": Template("MLP", "Three dense layers", _mlp),
    "lenet": Template("LeNet", "Classifies small images", _lenet),
    "residual-block": Template("Residual block", "Convolutions with a shortcut", _residual_block),
    "unet": Template("U-Net", "From an image to a mask", _unet),
    "lstm-tagger": Template("LSTM tagger", "A label for each word", _lstm_tagger),
    "transformer-block": Template("Transformer block", "Attention and an MLP", _transformer_block),
}


def from_template(name: str) -> Document:
    """A new ONNX network: "mlp", "lenet", "residual-block", "unet", "lstm-tagger" or
    "transformer-block"."""
    if name not in TEMPLATES:
        raise StudioError(f"There is no template {name!r}. There are: {', '.join(TEMPLATES)}.")
    draft = Document.new("onnx")
    with draft.edit("Build") as edit:
        TEMPLATES[name].build(_Builder(edit))
    return Document(draft.network)  # with nothing to undo
