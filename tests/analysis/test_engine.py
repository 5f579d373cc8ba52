import contextlib
import random

import pytest
from onnx import TensorProto, helper, save

import studio
from studio import EditError, PortData
from studio.analysis import engine
from tests.networks import assert_analysis_is_current, chain, codes, shape_of

OPS = {
    "onnx": ["Input", "Conv", "Relu", "MaxPool", "Add", "Concat", "Flatten", "Gemm", "Output"],
    "ie": ["Input", "Convolution", "ReLU", "Pooling", "Eltwise", "Split", "FullyConnected"],
}


def random_step(edit, rng):
    layers = list(edit.network)
    layer = rng.choice(layers)
    source = rng.choice([port for each in layers for port in each.outputs])
    target = rng.choice([port for each in layers for port in each.inputs] or [None])
    lists = [key for key, value in layer.attributes.items() if isinstance(value, tuple) and value]
    match rng.randrange(8):
        case 0:
            edit.add_layer(rng.choice(OPS[edit.network.dialect]), at=(rng.random(), 0))
        case 1:
            edit.splice(edit.add_layer(rng.choice(OPS[edit.network.dialect][1:])), source)
        case 2 if target:
            edit.rewire(source, target)
        case 3 if target:
            edit.disconnect(target)
        case 4 if layer.name != "x":
            rng.choice([edit.remove_layer, edit.remove_and_join])(layer)
        case 5 if lists:
            key = rng.choice(lists)
            edit.set_attribute(layer, key, [rng.randrange(4) for _ in layer.attributes[key]])
        case 6:
            edit.declare(target or source, rng.choice([None, PortData(shape=(1, 3, 8, 8))]))
        case 7:
            edit.rename(layer, "x" if layer.name == "x" else f"name{rng.randrange(5)}")


@pytest.mark.parametrize("dialect", OPS)
@pytest.mark.parametrize("seed", range(12))
def test_random_edits_keep_the_analysis_current_and_undo_exactly(dialect, seed):
    rng = random.Random(seed)
    document = chain(*OPS[dialect][1:4], dialect=dialect)
    states = [document.network.snapshot()]
    for _ in range(40):
        step = document.history.last_done
        with contextlib.suppress(EditError), document.edit("Step") as edit:
            for _ in range(rng.randint(1, 3)):
                random_step(edit, rng)
        assert_analysis_is_current(document)
        if document.history.last_done is step:
            assert document.network == states[-1]
        else:
            states.append(document.network.snapshot())
    assert len(states) > 5
    for state in reversed(states[:-1]):
        document.undo()
        assert document.network == state
        assert list(document.network) == list(state)
        assert_analysis_is_current(document)
    for state in states[1:]:
        document.redo()
        assert document.network == state


def test_an_edit_that_changes_no_shape_visits_only_its_neighbours(monkeypatch):
    document = chain(*["Relu"] * 200)
    visited, apply_rules = [], engine.apply_rules
    monkeypatch.setattr(engine, "apply_rules", lambda ctx: visited.append(1) or apply_rules(ctx))
    with document.edit("Insert") as edit:
        edit.splice(edit.add_layer("Tanh"), document.network["relu_100"].outputs[0])
    assert 0 < len(visited) <= 5


def test_an_error_points_at_its_cause_and_downstream_stays_quiet():
    document = chain("MaxPool", "Relu", "Flatten")
    with document.edit("Break") as edit:
        edit.set_attribute("maxpool", "strides", [0, 1])
    [problem] = document.diagnostics
    assert (problem.code, problem.attribute) == ("bad-attribute", "strides")
    assert problem.layer == document.network["maxpool"].id
    assert "at least 1" in problem.hint


def test_an_unconnected_port_is_named():
    document = chain("Add")
    port = document.network["add"].inputs[1]
    assert [(d.code, d.where) for d in document.diagnostics] == [("unconnected-input", port)]


def test_a_cycle_in_a_file_is_an_error_that_can_be_mended(tmp_path):
    nodes = [
        helper.make_node("Add", ["x", "b"], ["a"], "add"),
        helper.make_node("Relu", ["a"], ["b"], "relu"),
    ]
    x, b = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xb")
    save(helper.make_model(helper.make_graph(nodes, "g", [x], [b])), tmp_path / "cycle.onnx")
    document = studio.open(tmp_path / "cycle.onnx")
    assert codes(document) == ["cycle", "cycle"]

    with document.edit("Mend") as edit:
        edit.rewire(document.network["x"].outputs[0], document.network["add"].inputs[1])
    assert codes(document) == []
    assert shape_of(document, "relu") == (2,)

    document.undo()
    assert codes(document) == ["cycle", "cycle"]
    assert_analysis_is_current(document)
