"""Small models that other programs might have written."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from studio.formats import read_model
from studio.graph import Tensor

IR = """<?xml version="1.0"?>
<net name="{name}" version="6" batch="1">
  <layers>
    <layer id="0" name="x" type="Input" precision="FP32">
      <output><port id="0"><dim>1</dim><dim>2</dim></port></output>
    </layer>
    <layer id="1" name="y" type="FullyConnected" precision="FP32">
      <data out-size="1"/>
      <input><port id="0"><dim>1</dim><dim>2</dim></port></input>
      <output><port id="1"><dim>1</dim><dim>1</dim></port></output>
      <blobs><weights offset="0" size="8"/></blobs>
    </layer>
  </layers>
  <edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges>
</net>
"""


def write_ir(path, weight):
    """The XML's name and both weights say `weight`, so that a mixed pair shows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(IR.format(name=f"weight {weight}"))
    path.with_suffix(".bin").write_bytes(np.full(2, weight, np.float32).tobytes())
    return path


def write_onnx(path, nodes, inputs, outputs, weights=None, **options):
    """`inputs` and `outputs` are value infos, or the names of float32 vectors of three."""

    def infos(items):
        return [
            helper.make_tensor_value_info(item, onnx.TensorProto.FLOAT, [3])
            if isinstance(item, str)
            else item
            for item in items
        ]

    initializers = [numpy_helper.from_array(array, key) for key, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "sample", infos(inputs), infos(outputs), initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)
    return path


def write_scaling(path, weight=2, external=None):
    """y = x * weight, with the weights in the side file `external` if that is given."""
    options = {"save_as_external_data": True, "location": external, "size_threshold": 0}
    node = helper.make_node("Mul", ["x", "w"], ["y"], "scale")
    weights = {"w": np.full(3, weight, np.float32)}
    return write_onnx(path, [node], ["x"], ["y"], weights, **(options if external else {}))


def first_tensor(network):
    values = (value for layer in network for value in layer.attributes.values())
    return next(value for value in values if isinstance(value, Tensor))


def weight_of(path):
    return first_tensor(read_model(path)).array().flat[0]


def files_in(folder):
    """Everything under a folder, hidden or not, with the bytes of the files."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }
