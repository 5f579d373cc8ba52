import numpy as np
import pytest

import studio
from studio.errors import FormatError
from studio.formats.cntk2.entries import vector
from studio.graph import InputPort
from tests.formats.cntk2.files import (
    BATCH,
    W,
    X,
    block,
    dense,
    function,
    model,
    parameter,
    variable,
    written,
)

STEPS = np.random.default_rng(1).normal(size=(4, 5, 3)).astype("f")


@pytest.fixture
def holds(real_cntk, tmp_path):
    """Saves, and compares what CNTK and the reopened file give with what is expected."""

    def check(document, inputs, expected):
        document.save(path := tmp_path / "edited.cntk")
        names = list(expected)
        for found in real_cntk(path, inputs, names), studio.open(path).run(inputs, outputs=names):
            for name, values in expected.items():
                assert found[name].shape == values.shape
                np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)

    return check


@pytest.fixture
def document(tmp_path):
    return studio.open(written(tmp_path / "model", dense()))


def add_input(edit, name, **attributes):
    return edit.add_layer("Input", name, attributes={"shape": (3,), **attributes})


def test_tensors_and_outputs_keep_their_names(holds):
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        x = add_input(edit, "x")
        inner = edit.add_layer("Abs", "größe/Abs", inputs=[x])
        edit.update_slot(inner.outputs[0], name="größe")
        y = edit.add_layer("Negate", "y", inputs=[inner])
        best = edit.add_layer("TopK", "best", inputs=[x], attributes={"numItems": 1})
        edit.add_layer("Exp", "unfinished", inputs=[y])
        for source, name in (y, ""), (y, ""), (y, "again"), (x, "copy"), (best.outputs[1], ""):
            edit.add_layer("Output", inputs=[source], attributes={"name": name})
    places = X.argmax(1)[:, None]
    expected = {"größe": abs(X), "y": -abs(X), "again": -abs(X), "copy": X, "best.1": places}
    holds(document, {"x": X}, expected)
    assert "unfinished" in studio.open(document.path).network.names


@pytest.mark.parametrize("delay", ["PastValue", "FutureValue"])
def test_a_new_loop_in_which_a_batch_meets_sequences(holds, delay):
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        x, b = (
            add_input(edit, "x", sequence_axis="words"),
            add_input(edit, "b", dynamic_axes="batch"),
        )
        past = edit.add_layer(delay, inputs=[None, b])
        gated = edit.add_layer("ElementTimes", inputs=[b, past])
        h = edit.add_layer("Tanh", "h", inputs=[edit.add_layer("Plus", inputs=[gated, x])])
        edit.connect(h.outputs[0], past.inputs[0])
        edit.add_layer("Output", inputs=[h])
    state, states = X, np.empty_like(STEPS)
    for t in range(5)[:: 1 if delay == "PastValue" else -1]:
        state = states[:, t] = np.tanh(X * state + STEPS[:, t])
    holds(document, {"x": STEPS, "b": X}, {"h": states})


@pytest.mark.parametrize("axes", [{"dynamic_axes": "batch"}, {"sequence_axis": "other"}])
def test_inputs_that_meet_without_time_get_the_same_axes(holds, axes):
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        inputs = [add_input(edit, "a"), add_input(edit, "b", **axes)]
        edit.add_layer("Output", inputs=[edit.add_layer("Minus", "y", inputs=inputs)])
    holds(document, {"a": X, "b": X**2}, {"y": X - X**2})


def test_data_is_flattened_for_a_flat_matrix(holds):
    document, matrix = studio.new("cntk2"), STEPS.reshape(10, 6)
    with document.edit("Build") as edit:
        x = add_input(edit, "x", shape=(2, 2, 3))
        for op, weights in ("Times", matrix.T), ("TransposeTimes", matrix):
            product = edit.add_layer(op, op, inputs=[edit.add_constant(weights), x])
            edit.add_layer("Output", inputs=[product])
    expected = X.reshape(1, 2, 6) @ matrix.T
    holds(document, {"x": X.reshape(1, 2, 2, 3)}, {"Times": expected, "TransposeTimes": expected})


def test_a_block_follows_new_shapes_and_a_computed_weight(document, holds):
    wide = np.vstack([W, W])
    with document.edit("Widen") as edit:
        edit.set_attribute("x", "shape", (6,))
        edit.set_attribute("x", "dynamic_axes", "sequence")
        negated = edit.add_layer("Negate", inputs=[edit.add_constant(wide)])
        edit.rewire(negated.outputs[0], edit.layer("y").inputs[0])
        edit.rename("y", "z")
    holds(document, {"x": np.hstack([X, X])}, {"z": np.tanh(-2 * X @ W)})


def test_a_body_gains_layers_and_weights(document, holds):
    with document.edit("Edit") as edit, edit.body("y", "body") as outer:
        outer.remove_and_join("act")
        with outer.body("product", "body") as inner:
            plus = inner.add_layer("Plus", inputs=[None, inner.add_constant(W[0])])
            inner.splice(plus, inner.layer("T").outputs[0])
    holds(document, {"x": X}, {"y": X @ W + W[0]})


def test_a_body_may_ignore_an_input_and_return_another(document, holds):
    with (
        document.edit("Edit") as edit,
        edit.body("y", "body") as outer,
        outer.body("product", "body") as inner,
    ):
        inner.remove_and_join("T")
    holds(document, {"x": X}, {"y": np.tanh(X)})


def test_a_copied_block_gets_uids_of_its_own(document, holds):
    with document.edit("Copy") as edit:
        copy = edit.insert(edit.layer("y"))
        edit.rename(copy, "twin")
        edit.connect(edit.add_constant(2 * W).outputs[0], copy.inputs[0])
        edit.connect(edit.layer("x").outputs[0], copy.inputs[1])
        edit.add_layer("Output", inputs=[copy])
    holds(document, {"x": X}, {"y": np.tanh(X @ W), "twin": np.tanh(2 * X @ W)})


def test_outputs_come_and_go(document, holds):
    with document.edit("Add") as edit:
        edit.add_layer("Output", inputs=[edit.add_layer("Abs", "z", inputs=[edit.layer("x")])])
    document.save()
    document = studio.open(document.path)
    assert list(document.analysis.outputs()) == ["y", "z"]
    with document.edit("Remove") as edit:
        edit.remove_layer("out_y")
    holds(document, {"x": X}, {"z": abs(X)})
    assert list(studio.open(document.path).analysis.outputs()) == ["z"]


def stepping(path, *operands):
    """h = Block(x, b, h one step earlier), which adds up these of its arguments."""
    steps = vector([("axis", (2**31 - 1, "defaultDynamicAxis", True)), BATCH])
    variables = [variable("x", dynamic_axis=steps), variable("b"), parameter("start", X[0])]
    functions = [
        function("PastValue", "past", "H_Output_0", "start", attributes={"offset": 1}),
        function("Plus", "first", "B", "PAST"),
        function("Plus", "sum", *operands),
        block("H", "sum", {"X": "x", "B": "b", "PAST": "past_Output_0"}, name="h"),
    ]
    variables += [variable(uid, 4) for uid in ("X", "B", "PAST", "H_Output_0")]
    return studio.open(written(path, model(variables, functions)))


def test_a_batch_meets_sequences_in_a_block_in_a_loop(tmp_path, holds):
    document = stepping(tmp_path / "model", "first_Output_0", "X")
    expected = X[0] + np.cumsum(STEPS + X[:, None], axis=1)
    holds(document, {"x": STEPS, "b": X}, {"h": expected})


def test_a_block_in_a_loop_needs_a_sequence_from_outside_to_repeat_a_batch(tmp_path):
    document = stepping(tmp_path / "model", "first_Output_0", "PAST")
    with document.edit("Feed") as edit:
        plus = edit.add_layer("Plus", inputs=[None, edit.layer("x")])
        edit.splice(plus, edit.network.incoming(edit.layer("past").id)[0])
    with pytest.raises(FormatError, match="'h/first' needs its batch-only input repeated"):
        document.save()


def unconnected(edit):
    edit.disconnect(InputPort(edit.layer("y").id, 1))


def without_output(edit):
    edit.remove_layer("out_y")


def with_integers(edit):
    edit.add_constant(np.arange(3), "counts")


def with_one_name_twice(edit):
    edit.add_layer("Output", "second", inputs=[edit.layer("x")], attributes={"name": "y"})


def with_a_negative_size(edit):
    edit.add_layer("TopK", "best", inputs=[edit.layer("x")], attributes={"numItems": -1})


def with_a_loose_end_in_a_body(edit):
    with edit.body("y", "body") as body:
        body.add_layer("Abs", "loose", inputs=[body.layer("act")])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (unconnected, "'y' has nothing connected"),
        (without_output, "'y' leads to no Output"),
        (with_integers, "'counts' is int64"),
        (with_one_name_twice, "'second' gives the name 'y'"),
        (with_a_negative_size, "'best' has a value for numItems"),
        (with_a_loose_end_in_a_body, "'y/loose' leads to no Output"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(document, spoil, cause):
    before = document.path.read_bytes()
    with document.edit("Spoil") as edit:
        spoil(edit)
    with pytest.raises(FormatError, match=cause):
        document.save()
    assert document.path.read_bytes() == before
