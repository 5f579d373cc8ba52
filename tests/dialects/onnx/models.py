"""Small models in ONNX's text syntax, and ONNX Runtime as the judge of their shapes."""

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from studio.document import Document
from studio.graph import UNKNOWN, Dynamic, ElementType, InputPort
from studio.graph.shapes import dims_conflict, is_anonymous

SYMBOLS = {"N": 3, "S": 5}


def parse(text, opset=21):
    imports = f'"": {opset}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def graph(inputs, nodes, opset=21, functions=""):
    """A model without outputs, whose tensors are looked at by name."""
    return parse(f"g ({inputs}) => () {{ {nodes} }} {functions}", opset)


def ints(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


def opened(model):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder) / "model.onnx")
        return Document.open(Path(folder) / "model.onnx")


def fact_of(document, name="y"):
    return document.analysis.fact(document.analysis.find_tensors([name])[name])


def type_of(document, name="y"):
    return str(fact_of(document, name).type)


def findings(document):
    """Each diagnostic's code, with the key of its attribute or the slot of its input."""
    return [
        (d.code, d.attribute or (d.where.slot if isinstance(d.where, InputPort) else None))
        for d in document.diagnostics
    ]


def ones_for(model):
    return {
        value.name: np.ones(
            [SYMBOLS.get(dim.dim_param, dim.dim_value) for dim in value.type.tensor_type.shape.dim],
            onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
        )
        for value in model.graph.input
    }


def run_all(model, feeds):
    """Every tensor of the main graph, as ONNX Runtime computes it."""
    exposed = onnx.ModelProto.FromString(model.SerializeToString())
    del exposed.graph.output[:]
    names = [name for node in model.graph.node for name in node.output if name]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
    return dict(zip(names, session.run(names, feeds), strict=True))


def assert_agrees(document, tensors, symbols=SYMBOLS, complete=True):
    """All that analysis claims is true. With `complete`, it also leaves no size unknown."""

    def agrees(claimed, actual):
        if is_anonymous(claimed):
            return not dims_conflict(claimed, actual)
        if isinstance(claimed, Dynamic):
            claimed = claimed.factor * math.prod(symbols[name] for name in claimed.symbols)
        return claimed == actual

    arrays = {name: array for name, array in tensors.items() if isinstance(array, np.ndarray)}
    for name, port in document.analysis.find_tensors(list(arrays)).items():
        fact, array = document.analysis.fact(port), arrays[name]
        shape = fact.type.shape
        assert fact.type.element is ElementType.from_dtype(array.dtype), name
        assert not complete or (shape is not None and UNKNOWN not in shape), (name, shape)
        if shape is not None:
            assert len(shape) == array.ndim, (name, shape, array.shape)
            assert all(map(agrees, shape, array.shape)), (name, shape, array.shape)
        if (values := fact.values()) is not None:
            assert all(map(agrees, values.ravel().tolist(), array.ravel().tolist())), name


def checked(model, complete=True):
    """Opens a valid model, and holds its analysis against a run."""
    document = opened(model)
    assert document.diagnostics == []
    assert_agrees(document, run_all(model, ones_for(model)), complete=complete)
    return document
