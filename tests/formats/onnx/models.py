"""Small ONNX files for the tests, and the trip through the editor."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import studio

node = helper.make_node
X = np.array([[-1.0, 2.0]], np.float32)


def value(name, shape=(1, 2), element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def weight(name, values=((3, 4),)):
    return numpy_helper.from_array(np.asarray(values, np.float32), name)


def graph(nodes, inputs=("x",), outputs=("y",), **fields):
    def values(items):
        return [value(item) if isinstance(item, str) else item for item in items]

    return helper.make_graph(nodes, "graph", values(inputs), values(outputs), **fields)


def model(nodes, opset=17, ir_version=10, domains=(), functions=(), **fields):
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    return helper.make_model(
        graph(nodes, **fields), opset_imports=imports, ir_version=ir_version, functions=functions
    )


def choice(then_nodes, then_output, output="y", **fields):
    """An If that takes its first branch. The second gives x."""
    condition = numpy_helper.from_array(np.array(True))
    return [
        node("Constant", [], [f"{output}_condition"], value=condition),
        node(
            "If",
            [f"{output}_condition"],
            [output],
            f"if_{output}",
            then_branch=graph(then_nodes, (), [then_output], **fields),
            else_branch=graph([node("Identity", ["x"], ["same"])], (), ["same"]),
        ),
    ]


def opened(proto, folder):
    (folder / "given.onnx").write_bytes(proto.SerializeToString())
    return studio.open(folder / "given.onnx")


def saved(document, folder):
    document.save(folder / "saved.onnx")
    return onnx.load(folder / "saved.onnx", load_external_data=False)


def assert_lossless(proto, folder):
    """Returns the document. The trip includes a project, which must hold every record."""
    document = opened(proto, folder)
    document.save(folder / "project.studio")
    result = saved(studio.open(folder / "project.studio"), folder)
    assert str(result) == str(proto)
    assert result.SerializeToString() == proto.SerializeToString()
    return document


def run(source, x=X):
    """Check a model or a file in full, and run it in plain ONNX Runtime."""
    onnx.checker.check_model(source, full_check=True)
    return run_unchecked(source, x)


def run_unchecked(source, x=X):
    is_proto = isinstance(source, onnx.ModelProto)
    session = onnxruntime.InferenceSession(source.SerializeToString() if is_proto else source)
    names = [output.name for output in session.get_outputs()]
    return {n: v.tolist() for n, v in zip(names, session.run(None, {"x": x}), strict=True)}
