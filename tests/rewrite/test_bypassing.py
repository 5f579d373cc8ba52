from itertools import permutations

import numpy as np
import pytest

import studio
from studio.errors import EditError
from studio.graph.bypassed import is_bypassed
from studio.rewrite.bypassing import bypass, restore


def chain(dialect, ops, with_output=True):
    document = studio.new(dialect)
    with document.edit("Build") as edit:
        last = edit.add_layer("Input", "x", attributes={"shape": (1, 4)})
        for op, name in zip(ops, "abc", strict=False):
            last = edit.add_layer(op, name, inputs=[last])
        if with_output:
            edit.add_layer("Output", "y", inputs=[last])
    return document


def apply(document, change, name):
    with document.edit("Toggle") as edit:
        change(edit, edit.layer(name).id)


def test_neighbours_are_bypassed_and_restored_in_any_order():
    document = chain("onnx", ["Relu"] * 3)
    network, before = document.network, document.network.snapshot()
    for going in permutations("abc"):
        for coming in permutations("abc"):
            active = set("xabc")
            for change, name in [*((bypass, n) for n in going), *((restore, n) for n in coming)]:
                apply(document, change, name)
                active ^= {name}
                nearest = "x"
                for each in "abcy":
                    assert network.predecessors(network[each].id) == [network[nearest].id]
                    nearest = each if each in active else nearest
            assert network == before


@pytest.mark.parametrize(
    ("dialect", "op", "file"), [("onnx", "Relu", "m.onnx"), ("ie", "ReLU", "m.xml")]
)
def test_only_a_project_keeps_a_bypassed_layer(tmp_path, dialect, op, file):
    document = chain(dialect, [op, "Sigmoid"])
    apply(document, bypass, "a")
    document.save(tmp_path / file)
    document.export(tmp_path / "exported.onnx")
    x = np.array([[-2, -1, 0, 3]], np.float32)
    for each in (document, studio.open(tmp_path / file), studio.open(tmp_path / "exported.onnx")):
        assert ("a" in each.network.names) == (each is document)
        (result,) = each.run({"x": x}).values()
        np.testing.assert_allclose(result, 1 / (1 + np.exp(-x)), rtol=1e-6)
        each.close()
    document.save(tmp_path / "m.studio")
    project = studio.open(tmp_path / "m.studio")
    assert is_bypassed(project.network, project.network["a"].id)
    apply(project, restore, "a")
    assert project.network.successors(project.network["a"].id) == [project.network["b"].id]


def test_a_bypassed_layer_is_no_result_where_unread_layers_are():
    document = chain("cntk2", ["Tanh", "Exp"], with_output=False)
    apply(document, bypass, "a")
    assert list(document.analysis.default_outputs()) == ["b"]


@pytest.mark.parametrize(("name", "reason"), [("x", "no data input"), ("y", "Nothing reads")])
def test_the_ends_cannot_be_bypassed(name, reason):
    with pytest.raises(EditError, match=reason):
        apply(chain("onnx", ["Relu"]), bypass, name)


def test_a_faulty_layer_that_is_bypassed_stops_no_run():
    document = chain("onnx", ["Not", "Neg"])
    apply(document, bypass, "a")
    (result,) = document.run({"x": np.ones((1, 4), np.float32)}).values()
    document.close()
    np.testing.assert_array_equal(result, [[-1] * 4])
