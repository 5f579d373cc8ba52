"""One small network in every dialect, with something in it for each operation to do."""

import numpy as np

import studio
from studio.graph import OpId
from studio.ops import Kind

DIALECTS = "onnx", "ie", "openvino", "cntk1", "cntk2"
# By dialect: convolution, normalisation, identity, rectifier and another activation.
OPS = {
    "onnx": ("Conv", "BatchNormalization", "Identity", "Relu", "Sigmoid"),
    "ie": ("Convolution", "ScaleShift", "Power", "ReLU", "Sigmoid"),
    "openvino": ("Convolution", "BatchNormInference", "Convert", "ReLU", "Sigmoid"),
    "cntk1": ("Convolution", "BatchNormalization", "Pass", "RectifiedLinear", "Sigmoid"),
    "cntk2": ("Convolution", "BatchNormalization", "NoOp", "ReLU", "Sigmoid"),
}


def drawn(dialect="onnx", spare=True):
    """x → first → norm → same → relu → second → sum → out, where sum also reads a constant's
    sigmoid, `offset`. No output needs `spare`."""
    convolution, norm, identity, relu, sigmoid = OPS[dialect]
    document = studio.new(dialect)
    terminal = document.analysis.dialect.terminal
    width = {"output" if dialect == "ie" else "output_channels": 3}
    shape = (3, 8, 8) if dialect.startswith("cntk") else (1, 3, 8, 8)

    def add(op, name, *inputs, **attributes):
        op = OpId(dialect, op, "opset1") if dialect == "openvino" and isinstance(op, str) else op
        with document.edit("Draw") as edit:
            return edit.add_layer(op, name, inputs=inputs, attributes=attributes)

    last = add(terminal(Kind.INPUT).id, "x", shape=shape)
    last = add(convolution, "first", last, **width)
    for op, name in ((norm, "norm"), (identity, "same"), (relu, "relu")):
        last = add(op, name, last)
    if spare:
        add(sigmoid, "spare", last)
    last = add(convolution, "second", last, **width)
    with document.edit("Draw") as edit:
        raw = edit.add_constant(np.arange(3, dtype="f").reshape(*shape[:-2], 1, 1), "raw")
    plus = {"ie": "Eltwise", "cntk1": "Plus", "cntk2": "Plus"}.get(dialect, "Add")
    add(terminal(Kind.OUTPUT).id, "out", add(plus, "sum", last, add(sigmoid, "offset", raw)))
    assert not document.diagnostics
    return document
