import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import studio
from studio.errors import EditError, LayerError
from studio.ops import Kind
from studio.rewrite.freezing import is_frozen
from studio.surgery import Function, clone

PAGE = (Path(__file__).parents[2] / "docs" / "surgery" / "cloning.md").read_text("utf-8")
NEW_HEAD, TWO_TOWERS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
X = np.float32([1, -2])


def saved_run(document, tmp_path, inputs):
    document.save(path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [item.name for item in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def weights_of(document):
    constants = document.analysis.layers_of(Kind.CONSTANT)
    return {layer.name: is_frozen(document.analysis, layer) for layer in constants}


@pytest.fixture
def document():
    """y = (x + 1) * |w| + b."""
    document = studio.new()
    with document.edit("Build") as edit:
        x, b = (edit.add_layer("Input", name, attributes={"shape": [2]}) for name in "xb")
        h = edit.add_layer("Add", "h", inputs=[x, edit.add_constant(np.float32(1), "one")])
        size = edit.add_layer("Abs", "size", inputs=[edit.add_constant(np.float32(-3), "w")])
        scaled = edit.add_layer("Mul", "scaled", inputs=[h, size])
        edit.add_layer("Output", inputs=[edit.add_layer("Add", "y", inputs=[scaled, b])])
    return document


@pytest.mark.parametrize(
    ("parameters", "added"),
    [("learnable", {"c.w": False}), ("constant", {"c.w": True}), ("shared", {})],
)
def test_treatments_stop_at_the_cut_and_share_unlisted_inputs(
    document, tmp_path, parameters, added
):
    before = document.network.snapshot()
    clone(document, "h", "y", parameters=parameters, prefix="c")
    assert weights_of(document) == {"one": False, "w": False, **added}
    found = saved_run(document, tmp_path, {"x": X, "b": X, "c.h": X + 5})
    assert (found["y"].tolist(), found["c.y"].tolist()) == ([7, -5], [19, 7])
    document.undo()
    assert document.network == before


def test_named_outputs_and_repeated_use_leave_the_arguments_alone(document, tmp_path):
    function = Function(document, "x", {"first": "h", "second": "scaled"})
    before = document.network.snapshot()
    with document.edit("Apply") as edit:
        once = function.apply(edit, "scaled")  # an argument that is itself among the copied
        twice = function.apply(edit, once["first"])
        edit.add_layer("Output", inputs=[twice["second"]], attributes={"name": "twice"})
    assert {"clone.h", "clone.h_2"} <= document.network.names.keys()
    assert before.sources.items() <= document.network.sources.items()
    assert saved_run(document, tmp_path, {"x": X, "b": X})["twice"].tolist() == [24, -3]


def test_outputs_that_depend_on_no_input_or_are_inputs(document):
    with document.edit("Apply") as edit:
        size, b = edit.layer("size").outputs[0], edit.layer("b").outputs[0]
        assert Function(document, (), "size", "shared").apply(edit) == size
        assert Function(document, "h", "h").apply(edit, b) == b
        own = Function(document, (), "size").apply(edit)
    assert document.network.tensor_name(own) == "clone.size"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("b", "scaled"), "No output depends on the input 'b'"),
        (("x", []), "at least one output"),
        (("x", "y", "frozen"), "not 'frozen'"),
        ((["x", "scaled"], ["h", "y"]), "'scaled' depends on layer 'h' inside"),
    ],
)
def test_refused_functions(document, arguments, message):
    with pytest.raises((EditError, LayerError), match=message):
        Function(document, *arguments)


def test_refused_applications_change_nothing(document):
    function = Function(document, "x", "y", "shared")
    with document.edit("Apply") as edit:
        with pytest.raises(EditError, match="takes 1 arguments"):
            function.apply(edit)
        edit.remove_layer("b")
        before = document.network.snapshot()
        with pytest.raises(EditError, match="shares layer 'b'"):
            function.apply(edit, None)
        assert document.network == before
    with pytest.raises(LayerError, match="cannot be converted"):
        clone(studio.new("cntk2"), "x", "h", source=document)


def test_applications_in_another_document_share_with_each_other(document, tmp_path):
    function, other = Function(document, "x", "y", "shared"), studio.new()
    with other.edit("Apply") as edit:
        result = function.apply(edit, function.apply(edit, None, prefix="a"), prefix="b")
        edit.add_layer("Output", inputs=[result])
    assert list(weights_of(other)) == ["a.one", "a.w"]
    assert saved_run(other, tmp_path, {"a.x": X, "b": X})["b.y"].tolist() == [25, -14]


def with_copied_inputs(case):
    return {f"clone.{name}": value for name, value in case.inputs.items()}


def ends(case):
    return [
        [key for key in x if not key.endswith(".lengths")] for x in (case.inputs, case.expected)
    ]


def assert_cloned(found, case):
    for name in ends(case)[1]:
        tolerances = case.meta["rtol"], case.meta["atol"]
        np.testing.assert_allclose(found[f"clone.{name}"], case.expected[name], *tolerances)


@pytest.mark.parametrize(
    ("name", "target", "parameters"),
    [
        ("lstm_v1", None, "shared"),
        ("lstm_v2", None, "constant"),
        ("nested_blocks_v2", None, "shared"),
        ("old_recurrent_v1_02", "cntk1", "learnable"),
        ("lstm_v1", "cntk2", "constant"),
    ],
)
def test_cntk_runs_cloned_loops_and_blocks(corpus, real_cntk, tmp_path, name, target, parameters):
    case = corpus(f"cntk/{name}")
    source = studio.open(case.model)
    document = studio.new(target) if target else source
    clone(document, *ends(case), parameters=parameters, source=source if target else None)
    document.save(tmp_path / "cloned.model")
    wanted = [f"clone.{name}" for name in ends(case)[1]]
    assert_cloned(real_cntk(tmp_path / "cloned.model", with_copied_inputs(case), wanted), case)


def test_a_cut_through_a_loop_is_not_separable(corpus):
    with pytest.raises(LayerError, match="outside its loops"):
        Function(studio.open(corpus("cntk/lstm_v1").model), "PastValue454", "y")


@pytest.mark.parametrize(
    "name",
    ["real-v2-samplenet", "real-v3-squeezenet1.1-fp16", "gen-v5-tensor-iterator-lstm"],
)
def test_older_legacy_ir_joins_v7(corpus, old_engine, tmp_path, name):
    case, document = corpus(f"openvino/{name}"), studio.new("ie")
    clone(document, *ends(case), source=studio.open(case.model))
    document.save(tmp_path / "cloned.xml")
    assert_cloned(old_engine(tmp_path / "cloned.xml", with_copied_inputs(case)), case)


@pytest.mark.parametrize(
    ("name", "is_same"), [("gen-v11-loop", True), ("real-v2-samplenet", False)]
)
def test_openvino_runs_clones(corpus, tmp_path, name, is_same):
    import openvino

    case = corpus(f"openvino/{name}")
    source = studio.open(case.model)
    document = source if is_same else studio.new("openvino")
    clone(document, *ends(case), source=None if is_same else source)
    document.save(path := tmp_path / "cloned.xml")
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    found = model(with_copied_inputs(case) | (case.inputs if is_same else {}))
    assert_cloned(found, case)


@pytest.mark.parametrize(
    "name", ["onnx/local_functions", "onnx/real_mnist", "openvino/real-v2-samplenet"]
)
def test_other_opsets_and_dialects_join_onnx(corpus, tmp_path, name):
    case, document = corpus(name), studio.new()
    clone(document, *ends(case), source=studio.open(case.model))
    assert document.format == "onnx-opset-21"
    assert_cloned(saved_run(document, tmp_path, with_copied_inputs(case)), case)


def test_a_clone_has_state_of_its_own(corpus, tmp_path):
    source = studio.open(corpus("openvino/gen-v6-memory-third-step").model)
    with pytest.raises(EditError, match="keeps state"):
        clone(studio.new(), "data", "power6", source=source)
    clone(source, "data", "power6", ["data"], parameters="shared")
    variables = [layer.attributes["id"] for layer in source.network if layer.op.name == "Memory"]
    assert variables == [variables[0]] * 2 + [f"clone.{variables[0]}"] * 2


def test_the_new_head_recipe(corpus, real_cntk, tmp_path, monkeypatch):
    case = corpus("cntk/real_resnet20_v1_18")
    monkeypatch.chdir(tmp_path)
    Path("resnet20.dnn").write_bytes(case.model.read_bytes())
    exec(NEW_HEAD, names := {})
    document, images = studio.open("three_classes.dnn"), case.inputs["features"]
    assert [name for name, frozen in weights_of(document).items() if not frozen] == ["head.W"]
    theirs = real_cntk(document.path, {"image": images}, ["scores"])["scores"]
    np.testing.assert_allclose(document.run({"image": images})["scores"], theirs, 1e-3, 1e-4)
    pooled = real_cntk(case.model, {"features": images}, ["z.x"])["z.x"]
    np.testing.assert_allclose(np.tensordot(pooled, names["initial"], 3), theirs, 1e-3, 1e-4)


def test_the_two_towers_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(TWO_TOWERS, names := {})
    graph = onnx.load("towers.onnx").graph
    weights, bias = map(onnx.numpy_helper.to_array, graph.initializer)
    weights = weights if len(weights) == 16 else weights.T
    query, item = np.random.default_rng(0).standard_normal((2, 3, 16), np.float32)
    found = saved_run(names["document"], tmp_path, {"query": query, "item": item})["match"]
    expected = np.tanh(query @ weights + bias) * np.tanh(item @ weights + bias)
    np.testing.assert_allclose(found, expected, atol=1e-5)
