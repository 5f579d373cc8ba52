"""The ops that every IR v10 reader must know, and those that published models use."""

import inspect

from openvino import opset1

from studio.dialects.openvino import DIALECT
from studio.graph import OpId
from studio.ops.op import Kind

IN_PUBLISHED_MODELS = """
    Add Assign Broadcast Clamp Concat Const Convert Convolution ConvolutionBackpropData
    DetectionOutput Divide Equal Exp FakeQuantize Floor Gather GroupConvolution Interpolate Log
    LSTMCell MatMul MaxPool Multiply MVN NonMaxSuppression Parameter Power PReLU PriorBoxClustered
    Range ReadValue ReduceMax ReduceMean ReduceMin ReduceProd ReLU Reshape Result ROIAlign Select
    ShapeOf Sigmoid SoftMax Split Squeeze StridedSlice Subtract Tanh TensorIterator Tile TopK
    Transpose Unsqueeze
"""
# Where OpenVINO's Python function is not called like the type in a file.
TYPE_NAMES = {"absolute": "Abs", "ceil": "Ceiling", "constant": "Const"}
WITHOUT_FUNCTION = {"Reverse", "RNNCell", "ShuffleChannels", "Xor"}


def cannot_run(names, opset):
    found = {name: DIALECT.find(OpId("openvino", name, opset), {}) for name in names}
    return [
        name
        for name, op in found.items()
        if not op or (op.kind is Kind.COMPUTE and not op.runnable)
    ]


def test_all_of_opset1_runs():
    functions = [name for name, item in inspect.getmembers(opset1, callable) if name[0] != "_"]
    names = {TYPE_NAMES.get(name, name.replace("_", "")) for name in functions}
    assert len(names) > 100
    assert cannot_run(sorted(names | WITHOUT_FUNCTION), "opset1") == []


def test_the_ops_of_published_models_run():
    assert cannot_run(IN_PUBLISHED_MODELS.split(), "opset6") == []
