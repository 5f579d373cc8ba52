import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import studio
from studio import surgery
from studio.document import Document
from studio.errors import EditError
from studio.graph import ElementType, Role, Tensor
from studio.progress import silent

A = np.arange(6, dtype=np.float32).reshape(2, 3)
DIALECTS = ["onnx", "ie", "openvino", "cntk1", "cntk2"]


def holding(dialect="onnx", **arrays):
    document = Document.new(dialect)
    with document.edit("Build") as edit:
        for name, array in arrays.items():
            edit.add_constant(array, name, Role.WEIGHTS)
    return document


def values(document):
    return {k: w.tensor.array() for k, w in surgery.named_weights(document.analysis).items()}


def frozen(document):
    return [k for k, w in surgery.named_weights(document.analysis).items() if w.frozen]


@pytest.fixture
def towers():
    document = holding(a=A, b=A + 1, c=A.T)
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (1, 2)})
        for name, weight in (("left", "a"), ("right", "b")):
            edit.add_layer("MatMul", name, inputs=[x, edit.layer(weight)])
    return document


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/surgery/weights.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), scope := {})
    assert list(values(scope["document"])) == ["left.W", "left.B"]
    assert values(scope["document"])["left.B"][:3].tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_setting_and_freezing_survive_a_project_and_undo(dialect, tmp_path):
    document = holding(dialect, w=A, other=A)
    original = dict(document.network.layers)
    surgery.set_weights(document, "w", [7, 8], np.s_[:, 1])
    surgery.freeze_weights(document, "w")
    document.save(tmp_path / "p.studio")
    reopened = studio.open(tmp_path / "p.studio")
    assert values(reopened)["w"].tolist() == [[0, 7, 2], [3, 8, 5]]
    assert values(reopened)["w"].dtype == np.float32
    assert frozen(reopened) == ["w"]
    surgery.unfreeze_weights(reopened, "w")
    assert frozen(reopened) == []
    document.undo()
    document.undo()
    assert document.network.layers == original


@pytest.mark.parametrize("case", ["shared_parameters_v1", "shared_parameters_v2"])
def test_cntk_files_keep_frozen_and_unshared_weights(case, corpus, real_cntk, tmp_path):
    case = corpus(f"cntk/{case}")
    document = studio.open(case.model)
    before = list(values(document))
    surgery.freeze_weights(document, *before)
    surgery.unshare_weights(document, *before)
    document.save(path := tmp_path / "frozen.model")
    reopened = studio.open(path)
    assert frozen(reopened) == list(values(reopened))
    assert len(frozen(reopened)) > len(before)
    for name, got in real_cntk(path, case.inputs, list(case.expected)).items():
        np.testing.assert_allclose(got, case.expected[name], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("element", "good", "bad"),
    [
        ("INT8", -128, [128, 0.5, np.nan, 10**30]),
        ("UINT8", 255, [-1, 256, np.int8(-1)]),
        ("INT4", -8, [8, 1.5]),
        ("FLOAT16", np.inf, [7e4, 1j, "1"]),
        ("FLOAT32", 0.5, [1e39, [[1], [2, 3]]]),
        ("FLOAT8E4M3FN", 448, [500, np.inf]),
        ("FLOAT4E2M1", 6, [7, np.nan]),
    ],
)
def test_values_that_the_type_cannot_hold_are_refused(element, good, bad):
    document = holding(w=Tensor.from_array([1, 1], ElementType[element]))
    for value in bad:
        with pytest.raises(EditError, match="'w'"):
            surgery.set_weights(document, "w", value, 0)
    surgery.set_weights(document, "w", good, 0)
    assert values(document)["w"].astype(float).tolist() == [good, 1]


def test_refusals_name_the_layer(towers):
    for attempt, words in [
        (lambda: surgery.set_weights(towers, "a", 1, (2, 0)), "'a' has the shape"),
        (lambda: surgery.set_weights(towers, "a", A.T), "'a' has the shape"),
        (lambda: surgery.freeze_weights(towers, "a", "x"), "'x' has no weights"),
        (lambda: surgery.freeze_weights(towers, "lef"), "Try 'left'"),
        (lambda: surgery.share_weights(towers, "c", "right"), "'right' cannot use 'c'"),
    ]:
        with pytest.raises(EditError, match=words):
            attempt()
    assert towers.history.last_done.label == "Build"


def test_sharing_and_unsharing(towers):
    proposal = surgery.share_weights(towers, "left", "right")
    assert surgery.discarded_weights(proposal.before, proposal.after) == ["b"]
    weights = surgery.named_weights(towers.analysis)
    assert {name: len(w.users) for name, w in weights.items()} == {"a": 2, "c": 0}
    proposal = surgery.unshare_weights(towers, "a")
    assert surgery.discarded_weights(proposal.before, proposal.after) == []
    surgery.set_weights(towers, "right", 2)
    got = towers.run({"x": np.ones((1, 2), np.float32)}, ["left", "right"])
    towers.close()
    assert (got["left"].tolist(), got["right"].tolist()) == ([[3, 5, 7]], [[4, 4, 4]])


def test_only_replaced_trained_weights_count_as_discarded(towers):
    def discarded(operation, *args):
        proposal = operation.propose(towers.snapshot(), silent, *args)
        return surgery.discarded_weights(proposal.before, proposal.after)

    assert discarded(surgery.reinitialise_weights, "left", "c") == ["a", "c"]
    assert discarded(surgery.freeze_weights, "left") == []
    assert discarded(surgery.import_weights, {"a": A, "b": A}) == ["b"]
    surgery.reinitialise_weights(towers, "left")
    assert discarded(surgery.set_weights, "a", 0) == []
    before = towers.snapshot().model
    with towers.edit("Delete") as edit:
        edit.remove_layer("right")
    assert surgery.discarded_weights(before, towers.analysis) == []


@pytest.mark.parametrize("prepared", [False, True])
def test_weights_that_another_op_does_not_take_count_as_discarded(towers, prepared):
    if prepared:
        with towers.edit("Prepare") as edit:
            edit.splice(edit.add_layer("Identity"), after=edit.layer("b").outputs[0])
    proposal = surgery.replace_layers(towers, "right", "Relu", discard_weights=True)
    assert surgery.discarded_weights(proposal.before, proposal.after) == ["b"]


def test_reinitialising_follows_the_reading_op():
    document = Document.new()
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (1, 50, 8, 8)})
        edit.add_layer("BatchNormalization", "bn", inputs=[edit.add_layer("Conv", inputs=[x])])
    surgery.import_weights(document, {k: np.full_like(v, 3) for k, v in values(document).items()})
    surgery.reinitialise_weights(document, "conv", "bn")
    kernel, *vectors = values(document).values()
    assert kernel.std() == pytest.approx(np.sqrt(2 / kernel[0].size), rel=0.1)
    assert [set(vector.tolist()) for vector in vectors] == [{0}, {1}, {0}, {0}, {1}]


@pytest.mark.parametrize("shape", [(1, 3), (1,), ()])
def test_reinitialising_keeps_a_shape_that_a_new_layer_would_not_get(shape):
    document = holding(w=A, bias=np.full(shape, 5, np.float32))
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (1, 2)})
        edit.add_layer("Gemm", "dense", inputs=[x, edit.layer("w"), edit.layer("bias")])
    surgery.reinitialise_weights(document, "dense")
    np.testing.assert_array_equal(values(document)["bias"], np.zeros(shape, "f4"), strict=True)


def test_weights_in_a_body(tmp_path):
    def branch(array):
        output = helper.make_tensor_value_info("o", onnx.TensorProto.FLOAT, [2, 3])
        nodes = [helper.make_node("Neg", ["w"], ["o"])]
        return helper.make_graph(nodes, "b", [], [output], [numpy_helper.from_array(array, "w")])

    node = helper.make_node("If", ["c"], ["y"], "if", then_branch=branch(A), else_branch=branch(-A))
    ends = [("c", onnx.TensorProto.BOOL, []), ("y", onnx.TensorProto.FLOAT, [2, 3])]
    graph = helper.make_graph([node], "g", *([helper.make_tensor_value_info(*e)] for e in ends))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "m.onnx")
    document = studio.open(tmp_path / "m.onnx")
    surgery.import_weights(document, {"if/then_branch/w": A * 2, "if/else_branch/w": A * 3}, True)
    surgery.freeze_weights(document, "if/else_branch/w")
    assert frozen(document) == ["if/else_branch/w"]
    for condition, factor in ((True, -2), (False, -3)):
        np.testing.assert_array_equal(document.run({"c": np.array(condition)})["y"], A * factor)
    document.close()


def test_foreign_weight_names_are_refused_with_a_way_out(towers):
    with pytest.raises(EditError, match=r"(?s)No weight matches.*save_for_studio"):
        surgery.import_weights(towers, {"left.weight": A})
