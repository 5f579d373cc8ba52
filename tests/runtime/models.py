"""Small ONNX files, written in ONNX's own text syntax."""

import onnx
import onnx.parser
from onnx import numpy_helper

# Keeps a worker busy for hours, if `count` is large.
ENDLESS = """
g (float[4] x, int64 count) => (float[4] y) {
    y = Loop <body = b (int64 i, bool go, float[4] a) => (bool again, float[4] z) {
        again = Identity(go)
        z = Sin(a)
    }> (count, "", x)
}"""


def parse(text, opset=21, weights=None, domains=()):
    imports = ", ".join([f'"": {opset}', *(f'"{name}": 1' for name in domains)])
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
    for node in model.graph.node:
        node.name = node.name or f"to_{node.output[0]}"
    for name, array in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def save(path, text, **options):
    onnx.save(parse(text, **options), path, format="protobuf")
    return path
