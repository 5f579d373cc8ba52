import numpy as np
import onnx
import pytest
from onnx import helper

from studio.errors import FormatError
from studio.formats.onnx import write_for_runtime
from studio.rewrite.selection import select_outputs
from tests.formats.onnx.models import choice, model, node, opened, run_unchecked, value, weight
from tests.formats.onnx.test_external_data import SUM, WEIGHTS, scattered


def written(document, folder, outputs=None):
    analysed = document.analysis
    if outputs:
        analysed = select_outputs(analysed, analysed.find_tensors(outputs))
    (folder / "run").mkdir()
    path = folder / "run" / "model.onnx"
    return path, write_for_runtime(analysed, path)


def test_only_what_a_run_needs_is_written(tmp_path):
    proto = model(
        [node("Add", ["x", "w"], ["a"], domain="ai.onnx"), node("Neg", ["a"], ["y"])],
        opset=8,
        ir_version=3,
        domains=["unused"],
        inputs=["x", "w"],
        outputs=[value("y", [9, 9])],
        initializer=[weight("w")],
        value_info=[value("a", [9, 9])],
    )
    path, _ = written(opened(proto, tmp_path), tmp_path, ["y", "w", "a", "x"])
    result = onnx.load(path)
    assert [item.name for item in result.graph.input] == ["x"]
    assert result.opset_import == [helper.make_opsetid("", 8)]
    assert not result.graph.value_info and result.graph.output[0] == value("y", None)
    expected = {"y": [[-2, -6]], "w": [[3, 4]], "a": [[2, 6]], "x": [[-1, 2]]}
    assert list(run_unchecked(path).items()) == list(expected.items())


def test_large_tensors_go_to_a_side_file(tmp_path):
    nodes = [node("ReduceSum", ["w"], ["y"], keepdims=0)]
    tensor = helper.make_tensor("w", onnx.TensorProto.INT64, [10_000], np.ones(10_000, int))
    path, _ = written(opened(model(nodes, initializer=[tensor]), tmp_path), tmp_path)
    assert path.stat().st_size < 1000
    assert run_unchecked(path) == {"y": 10_000}


def test_external_data_is_carried_along_and_must_exist(tmp_path):
    with pytest.raises(FormatError, match=r"weights\.bin is missing"):
        write_for_runtime(opened(scattered(), tmp_path).analysis, tmp_path / "run.onnx")
    (tmp_path / "weights.bin").write_bytes(WEIGHTS)
    assert run_unchecked(written(opened(scattered(), tmp_path), tmp_path)[0]) == SUM


def test_a_body_may_return_an_outer_value(tmp_path):
    path, _ = written(opened(model(choice([], "x")), tmp_path), tmp_path)
    assert run_unchecked(path) == {"y": [[-1, 2]]}


def test_each_node_leads_to_its_top_level_layer(tmp_path):
    def function(name, op, domain=""):
        imports = [helper.make_opsetid("", 17), helper.make_opsetid("my", 1)]
        body = [node(op, ["p"], ["q"], domain=domain)]
        return helper.make_function("my", name, ["p"], ["q"], body, imports)

    nodes = [
        node("Shared", ["x"], ["a"], "first", domain="my"),
        node("Shared", ["a"], ["b"], "second", domain="my"),
        *choice([node("Private", ["b"], ["c"], domain="my")], "c"),
    ]
    functions = [
        function("Shared", "Inner", "my"),
        function("Inner", "Neg"),
        function("Private", "Abs"),
        function("Unused", "Unheard"),
    ]
    document = opened(model(nodes, domains=["my"], functions=functions), tmp_path)
    path, layers = written(document, tmp_path)
    result, owner = onnx.load(path), document.network["if_y"].id
    inner = {item.name: layers.get(item.node[0].name) for item in result.functions}
    assert inner == {"Shared": None, "Inner": None, "Private": owner}
    names = [document.network[layers[item.name]].name for item in result.graph.node]
    assert names == ["first", "second", "Constant_2", "if_y"]
    assert [layers[item.g.node[0].name] for item in result.graph.node[3].attribute] == [owner] * 2
    assert run_unchecked(path) == {"y": [[1, 2]]}
