import re
from pathlib import Path

import numpy as np
import pytest

import studio
from studio import surgery
from studio.document.saving import native_suffix
from studio.errors import EditError
from tests.surgery.drawing import DIALECTS, X, chain, feeds, running_sum, sigmoid


def by(name, replacement):
    return lambda edit, layer: replacement if layer.name == name else None


def wrap(name, op):
    def rule(edit, layer):
        return edit.add_layer(op, f"{op}_{name}", inputs=[layer]) if layer.name == name else layer

    return rule


def swap(name, op):
    def rule(edit, layer):
        if layer.name == name:
            return edit.add_layer(op, "new", inputs=[edit.network.source_of(layer.inputs[0])])
        return None

    return rule


@pytest.mark.parametrize("dialect", DIALECTS)
def test_x_by_f_of_x_makes_no_self_loop_and_the_original_stays(dialect, tmp_path):
    document = chain(dialect, a="Tanh")
    before = document.network.snapshot()
    edited = surgery.with_rules(document, wrap("a", "Sigmoid"))
    assert document.network == before
    assert edited.network.predecessors(edited.network["Sigmoid_a"].id) == [before["a"].id]
    assert list(edited.analysis.outputs()) == ["a"]
    edited.save(path := tmp_path / f"edited{native_suffix(dialect)}")
    (result,) = studio.open(path).run({"x": X}).values()
    np.testing.assert_allclose(result, sigmoid(np.tanh(X)), rtol=1e-5)


def test_x_by_an_f_of_x_that_exists():
    document = chain(a="Tanh")
    with document.edit("Branch") as edit:
        edit.add_layer("Abs", "g", inputs=[edit.add_layer("Neg", "f", inputs=[edit.layer("a")])])
    surgery.apply_rules(document, by("a", "g"))
    assert [feeds(document, name) for name in ("f", "g", "out")] == [["a"], ["f"], ["g"]]


def test_each_layer_is_tried_and_the_first_match_wins():
    document, seen = chain(a="Tanh", b="Relu"), []
    rules = wrap("a", "Neg"), lambda edit, layer: seen.append(layer.name), wrap("a", "Abs")
    surgery.apply_rules(document, *rules)
    assert seen == ["x", "b", "out"] and feeds(document, "b") == ["Neg_a"]
    assert "Abs_a" not in document.network.names


def test_an_edit_in_place_is_a_match():
    def steepen(edit, layer):
        if layer.name == "a":
            edit.set_attribute(layer, "alpha", 0.5)

    document = chain(a="LeakyRelu")
    surgery.apply_rules(document, steepen, wrap("a", "Neg"))
    assert document.network["a"].attributes["alpha"] == 0.5 and feeds(document, "out") == ["a"]


def test_replacements_chain_and_what_is_no_longer_reached_is_dropped():
    document = chain(a="Tanh", b="Relu", c="Abs", d="Neg")
    before = document.network.snapshot()
    surgery.apply_rules(document, by("c", "b"), by("b", "a"), swap("a", "Exp"))
    assert set(document.network.names) == {"x", "new", "d", "out"}
    assert feeds(document, "d") == ["new"]
    assert document.undo() and document.network == before


def test_a_by_b_with_b_by_a_is_refused():
    document = chain(a="Tanh", b="Relu")
    before = document.network.snapshot()
    with pytest.raises(EditError, match="'a' by 'b' by 'a'"):
        surgery.apply_rules(document, by("a", "b"), by("b", "a"))
    assert document.network == before


def test_what_was_unreached_stays_unless_asked_and_extra_roots_are_kept():
    document = chain(a="Tanh", b="Relu")
    with document.edit("Sketch") as edit:
        edit.add_layer("Abs", "sketch", inputs=[edit.layer("x")])
    roots = ["b", lambda edit: edit.add_layer("Exp", "extra", inputs=[edit.layer("b")])]
    given = list(roots)

    def names(**options):
        return set(surgery.with_rules(document, by("b", "x"), **options).network.names)

    assert names() == {"x", "out", "sketch"}
    assert names(drop_unreached=True) == {"x", "out"}
    assert names(drop_unreached=True, roots=["a"]) == {"x", "out", "a"}
    assert names(roots=roots) == {"x", "out", "sketch", "extra"}
    assert roots == given


@pytest.mark.parametrize("dialect", ["cntk1", "cntk2"])
@pytest.mark.parametrize("drop_unreached", [False, True])
def test_an_output_inside_a_loop_is_a_root(dialect, drop_unreached):
    document = running_sum(dialect)
    surgery.apply_rules(document, swap("sum", "Sigmoid"), drop_unreached=drop_unreached)
    assert "sum" not in document.network.names
    assert feeds(document, "before")[0] == "new" and feeds(document, "p") == ["x", "before"]


def test_a_wrapped_layer_of_a_loop_returns_through_its_wrapper():
    document = running_sum("cntk2")
    surgery.apply_rules(document, wrap("sum", "Sigmoid"))
    assert feeds(document, "before")[0] == "Sigmoid_sum" and feeds(document, "Sigmoid_sum") == [
        "sum"
    ]


@pytest.mark.parametrize("dialect", ["onnx", "cntk1"])
def test_tags_follow_the_replacement_but_an_input_stays_a_feature(dialect):
    document = chain(dialect, a="Tanh")
    surgery.tag(document, "criterion", "a")
    surgery.tag(document, "feature", "x")
    surgery.apply_rules(document, swap("a", "Sigmoid"), wrap("x", "Tanh"))
    groups = surgery.node_groups(document)
    assert [x.name for x in groups["criterion"] + groups["feature"]] == ["new", "x"]
    assert feeds(document, "new") == ["Tanh_x"]


def test_rules_reach_into_blocks(corpus):
    def rule(edit, layer):
        return swap(layer.name, "Sigmoid")(edit, layer) if layer.op.name == "Tanh" else None

    document = studio.open(corpus("cntk/lstm_v2").model)
    assert all(match.path for match in surgery.matching_layers(document, op="Tanh"))
    assert not surgery.apply_rules(document, rule, bodies=False).changes
    assert surgery.apply_rules(document, rule).changes
    assert not surgery.matching_layers(document, op="Tanh")


def test_bad_results_are_refused_by_name():
    document = chain(a="Tanh")
    with pytest.raises(EditError, match="gave True for 'a'"):
        surgery.apply_rules(document, by("a", True))
    with pytest.raises(EditError, match="'a' has 1 outputs, but a rule gave 2"):
        surgery.apply_rules(document, by("a", ["x", "x"]))
    with pytest.raises(EditError, match="error in 'new'"):
        surgery.apply_rules(document, swap("a", "Add"))
    assert surgery.with_rules(document, swap("a", "Add"), allow_errors=True).diagnostics


def test_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "surgery" / "rules.md").read_text("utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    for name, output, expected in (
        ("features", "features", np.maximum(X, 0)),
        ("squashed", "net.scores", -np.tanh(np.maximum(X, 0))),
        ("document", "net.scores", -np.maximum(X, X / 2)),
    ):
        np.testing.assert_allclose(names[name].run({"x": X})[output], expected, rtol=1e-5)
