import numpy as np
import pytest

import studio
from studio import surgery
from studio.document.saving import native_suffix
from studio.errors import EditError
from tests.surgery.drawing import DIALECTS, X, chain, input_layer, running_sum, sigmoid


def members(document):
    groups = surgery.node_groups(document)
    return {group: [x.name for x in layers] for group, layers in groups.items() if layers}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_network_built_from_roots_has_what_they_reach(dialect, tmp_path):
    document = chain(dialect, a="Sigmoid", b="Tanh")
    before = document.network.snapshot()
    built = surgery.from_roots(document, {"first": "a"})
    assert document.network == before and not built.undo()
    assert "b" not in built.network.names and list(built.analysis.outputs()) == ["first"]
    built.save(path := tmp_path / f"built{native_suffix(dialect)}")
    (result,) = studio.open(path).run({"x": X}).values()
    np.testing.assert_allclose(result, sigmoid(X), rtol=1e-5)


def test_roots_keep_their_order_and_may_be_leaves():
    document = chain(a="Sigmoid", b="Tanh")
    built = surgery.from_roots(document, [document.network["x"], document.network["out"], "a"])
    assert list(built.analysis.outputs()) == ["x", "b", "a"]
    with pytest.raises(EditError, match="at least one root"):
        surgery.from_roots(document)


def test_the_members_of_groups_are_roots():
    document = chain("cntk1", a="Sigmoid", b="Tanh", c="Tanh")
    built = surgery.from_roots(document, groups={"criteria": ["b"], "output": ["a"]})
    assert members(built) == {"criterion": ["b"], "output": ["a"]}
    assert "c" not in built.network.names


@pytest.mark.parametrize("dialect", DIALECTS)
def test_tags_are_set_listed_saved_and_removed(dialect, tmp_path):
    document = chain(dialect, a="Sigmoid", b="Tanh")
    before = document.network.snapshot()
    tags = {"feature": "x", "label": "x", "criteria": "b", "eval": "a", "output": "a"}
    for group, name in tags.items():
        surgery.tag(document, group, name, name)
    expected = {"feature": ["x"], "label": ["x"], "criterion": ["b"], "evaluation": ["a"]}
    expected["output"] = ["b", "a"]
    assert members(document) == expected
    document.save(path := tmp_path / ("m.dnn" if dialect == "cntk1" else "m.studio"))
    assert members(studio.open(path)) == expected
    surgery.untag(document, "output", tags.pop("output"))
    document.save(tmp_path / f"m{native_suffix(dialect)}")  # tags are in no format's way
    for group, name in tags.items():
        surgery.untag(document, group, name)
    assert document.network == before


def test_an_unknown_group_is_refused():
    with pytest.raises(EditError, match="no node group 'loss'"):
        surgery.tag(chain(a="Relu"), "loss", "a")


def test_an_underscore_stands_for_a_dot():
    document = chain(
        **{"m.a_b": "Relu", "p.q": "Relu", "p_q": "Relu", "r.s_t": "Abs", "r_s.t": "Abs"}
    )
    assert surgery.find_layer(document, "m_a_b").name == "m.a_b"
    assert surgery.find_tensor(document, "m_a_b") == document.network["m.a_b"].outputs[0]
    assert surgery.find_layer(document, "p_q").name == "p_q"
    with pytest.raises(EditError, match="may mean"):
        surgery.find_layer(document, "r_s_t")
    with pytest.raises(EditError, match="no layer named"):
        surgery.find_layer(document, "m.a.b")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_prune_keeps_outputs_criteria_and_given_roots(dialect):
    document = chain(dialect, a="Sigmoid")
    with document.edit("Branches") as edit:
        for name in ("loss", "given", "dead"):
            edit.add_layer("Tanh", name, inputs=[edit.layer("a")])
        input_layer(edit, "unused")
    surgery.tag(document, "criterion", "loss")
    before = document.network.snapshot()
    surgery.prune(document, "given")
    assert set(document.network.names) == {"x", "a", "out", "loss", "given"}
    assert document.undo() and document.network == before


def test_prune_refuses_to_leave_nothing():
    document = chain(a="Relu")
    surgery.untag(document, "output", "a")
    with pytest.raises(EditError, match="no outputs"):
        surgery.prune(document)


@pytest.mark.parametrize("dialect", ["cntk1", "cntk2"])
def test_prune_finds_an_output_inside_a_loop(dialect):
    document = running_sum(dialect)
    surgery.prune(document)
    assert {"x", "before", "p", "sum"} <= set(document.network.names)


@pytest.mark.parametrize(
    "name",
    [
        "openvino/gen-v6-memory-third-step",
        "openvino/gen-v5-tensor-iterator-lstm",
        "openvino/gen-v11-loop",
        "onnx/if_outer_scope",
        "onnx/local_functions",
        "cntk/nested_blocks_v2",
        "cntk/real_slu_forward_v1_10",
    ],
)
def test_state_bodies_and_criteria_survive_pruning_and_idle_rules(corpus, name):
    document = studio.open(corpus(name).model)
    assert not surgery.apply_rules(document, lambda edit, layer: None).changes
    assert not surgery.prune(document).changes


def test_prune_reaches_into_bodies(corpus):
    document = studio.open(corpus("onnx/if_outer_scope").model)
    owner = next(layer for layer in document.network if layer.bodies)
    with document.edit("Litter") as edit, edit.body(owner, "then_branch") as body:
        body.add_constant([1.0], "litter")
    surgery.prune(document)
    assert document.network[owner.id] == owner
