"""Small networks for the tests of roots and rules."""

import numpy as np

import studio
from studio.ops import Kind

DIALECTS = ("onnx", "ie", "openvino", "cntk1", "cntk2")
X = np.array([[-2, -0.5, 0.5, 3]], np.float32)


def input_layer(edit, name="x"):
    shape = (4,) if edit.network.dialect.startswith("cntk") else (1, 4)
    op = edit.dialect.terminal(Kind.INPUT).id
    return edit.add_layer(op, name, attributes={"shape": shape})


def chain(dialect="onnx", **ops):
    """x, then these layers by name, then an output."""
    document = studio.new(dialect)
    with document.edit("Draw") as edit:
        last = input_layer(edit)
        for name, op in ops.items():
            last = edit.add_layer(op, name, inputs=[last])
        edit.add_layer(edit.dialect.terminal(Kind.OUTPUT).id, "out", inputs=[last])
    return document


def running_sum(dialect):
    """sum = Tanh(x + the sum before), which nothing reads."""
    document = studio.new(dialect)
    with document.edit("Draw") as edit:
        x, before = input_layer(edit), edit.add_layer("PastValue", "before")
        total = edit.add_layer(
            "Tanh", "sum", inputs=[edit.add_layer("Plus", "p", inputs=[x, before])]
        )
        edit.connect(total.outputs[0], before.inputs[0])
    return document


def feeds(document, name):
    network = document.network
    return [network[key].name for key in network.predecessors(network[name].id)]


def sigmoid(values):
    return 1 / (1 + np.exp(-values))
