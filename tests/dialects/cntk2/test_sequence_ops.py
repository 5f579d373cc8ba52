"""What CNTK's Python API cannot build or run on a CPU, and the diagnostics."""

import numpy as np
import pytest

import studio
from studio.errors import LayerError

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 3, 5, 4)).astype("f")
LENGTHS = [5, 1, 3]
REAL = np.arange(5) < np.array(LENGTHS)[:, None]
INPUTS = {
    "x": {"shape": (4,)},
    "y": {"shape": (4,)},
    "narrow": {"shape": (1,)},
    "other": {"shape": (4,), "sequence_axis": "other"},
    "sample": {"shape": (4,), "dynamic_axes": "batch"},
    "number": {"shape": (), "dynamic_axes": "batch"},
    "fixed": {"shape": (4,), "dynamic_axes": "none"},
}


def build(op, *operands, **attributes):
    """An operand is one of INPUTS or a constant. A delay beside the layer keeps the time axis."""
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        names = dict.fromkeys(["x", *(item for item in operands if isinstance(item, str))])
        given = {name: edit.add_layer("Input", name, attributes=INPUTS[name]) for name in names}
        edit.add_layer("PastValue", inputs=[given["x"]])
        inputs = [
            given[item] if isinstance(item, str) else edit.add_constant(np.float32(item))
            for item in operands
        ]
        layer = edit.add_layer(op, "it", inputs=inputs, attributes=attributes)
        edit.add_layer("Output", inputs=[layer.outputs[0]])
    return document


def run(document, **arrays):
    padded = {key: np.where(REAL[..., None], array, np.nan) for key, array in arrays.items()}
    return document.run(padded | {"x.lengths": LENGTHS}, ["it"])["it"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("op", "formula"),
    [
        ("SquaredError", lambda p, y: (p - y) ** 2),
        ("CrossEntropyWithSoftmax", lambda p, y: -y * (p - np.log(np.exp(p).sum(1))[:, None])),
        ("ClassificationError", lambda p, y: p.argmax(1) != y.argmax(1)),
        ("Logistic", lambda p, y: -np.log(np.where(y, p, 1 - p))),
    ],
)
def test_a_criterion_sums_over_the_real_steps(op, formula):
    chances, labels = sigmoid(X), np.eye(4, dtype="f")[Y.argmax(2)]
    result = run(build(op, "x", "y"), x=chances, y=labels)
    np.testing.assert_allclose(result, formula(chances[REAL], labels[REAL]).sum(), rtol=1e-5)


def test_negative_samples_are_never_padding():
    result = run(build("CosDistanceWithNegativeSamples", "x", "y", 2, 1), x=X, y=Y)
    x, y = (array.swapaxes(0, 1)[REAL.T] for array in (X, Y))
    x, y = (array / np.linalg.norm(array, axis=1)[:, None] for array in (x, y))
    expected = np.stack([(x * y).sum(1), (x * np.roll(y, -2, 0)).sum(1)], 1)
    np.testing.assert_allclose(result.swapaxes(0, 1)[REAL.T], expected, atol=1e-6)


def cudnn_gru(steps, w, r, input_bias, state_bias):
    state, states = np.zeros(r.shape[1]), []
    for step in steps:
        fed, kept = np.split(w @ step + input_bias, 3), np.split(r @ state + state_bias, 3)
        reset, update = sigmoid(fed[0] + kept[0]), sigmoid(fed[1] + kept[1])
        state = (1 - update) * np.tanh(fed[2] + reset * kept[2]) + update * state
        states.append(state)
    return np.array(states)


def test_the_gru_follows_cudnns_equations():
    widths = [4, 4, 6, 6]  # two layers, each forward and backward, of 3 units
    matrices = [[RANDOM.normal(size=(9, size)) for size in (width, 3)] for width in widths]
    biases = RANDOM.normal(size=(4, 2, 9))
    packed = np.concatenate([*(m.ravel() for pair in matrices for m in pair), biases.ravel()])
    settings = {"recurrentOp": "gru", "hiddenSize": 3, "numLayers": 2, "bidirectional": True}
    result = run(build("OptimizedRNNStack", "x", packed, **settings), x=X)
    for row, length in enumerate(LENGTHS):
        steps = X[row, :length]
        for at in (0, 2):
            forward = cudnn_gru(steps, *matrices[at], *biases[at])
            backward = cudnn_gru(steps[::-1], *matrices[at + 1], *biases[at + 1])[::-1]
            steps = np.concatenate([forward, backward], 1)
        np.testing.assert_allclose(result[row, :length], steps, atol=1e-5)


def test_a_new_stack_makes_weights_that_follow_its_settings():
    document = build("OptimizedRNNStack", "x")
    with document.edit("Widen") as edit:
        edit.set_attribute("it", "hiddenSize", 6)
        edit.set_attribute("it", "bidirectional", True)
    assert document.diagnostics == []
    assert run(document, x=X).shape == (3, 5, 12)


def test_rows_are_gathered_from_a_source_without_dynamic_axes():
    index = RANDOM.integers(0, 5, (3, 5, 1)).astype("f")
    result = build("GatherPacked", X[0], "narrow").run({"narrow": index}, ["it"])["it"]
    np.testing.assert_array_equal(result, X[0][index[..., 0].astype(int)])


def test_a_step_in_the_padding_cannot_be_gathered():
    document = build("PackedIndex", "x", "number")
    with document.edit("Gather") as edit:
        edit.add_layer("GatherPacked", "step", inputs=[edit.layer("x"), edit.layer("it")])
    inputs = {"x": X, "x.lengths": LENGTHS}
    result = document.run(inputs | {"number": [4.0, 0, 2]}, ["step"])["step"]
    np.testing.assert_array_equal(result, X[range(3), [4, 0, 2]])
    with pytest.raises(LayerError, match="step"):
        document.run(inputs | {"number": [4.0, 1, 2]}, ["step"])


def test_cntk_runs_new_layers_as_we_do(real_cntk, tmp_path):
    document = build("OptimizedRNNStack", "x")
    with document.edit("Add") as edit:

        def add(op, *inputs):
            return edit.add_layer(op, op + "Layer", inputs=inputs)

        x, y = edit.layer("x"), edit.add_layer("Input", "y", attributes=INPUTS["y"])
        flags = add("Greater", add("CosDistance", x, y), edit.add_constant(np.float32(-0.3)))
        index = add("PackedIndex", x, add("Where", flags))
        unpacked = add("UnpackSequence", x)
        pairs = ["SquaredError", "CrossEntropyWithSoftmax", "ClassificationError"]
        results = [
            add("ScatterPacked", add("GatherPacked", x, index), index, x),
            add("ToSequence", unpacked),
            add("ToSequenceLike", unpacked, y),
            add("ForwardBackward", add("LabelsToGraph", y), x),
            *(add(op, x, y) for op in [*pairs, "EditDistanceError"]),
        ]
        for result in results:
            edit.add_layer("Output", inputs=[result])
    document.save(tmp_path / "new.model")
    labels = 2 * np.eye(4, dtype="f")[[[1, 2, 3, 1, 2]] * 3]
    inputs = {"x": abs(X) - 0.5, "y": labels, "x.lengths": LENGTHS, "y.lengths": LENGTHS}
    names = ["it", *(result.name for result in results)]
    ours = document.run(inputs, names)
    for key, wanted in real_cntk(tmp_path / "new.model", inputs, names).items():
        np.testing.assert_allclose(ours[key], wanted, rtol=1e-4, atol=1e-5, err_msg=key)


def test_sequences_of_other_lengths_cannot_be_reconciled():
    document = build("ReconcileDynamicAxis", "other", "x")
    with pytest.raises(LayerError) as raised:
        document.run({"x": X, "other": Y, "other.lengths": LENGTHS}, ["it"])
    assert raised.value.layer == document.network["it"].id


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code", "culprit"),
    [
        ("Where", ["x"], {}, "not-a-scalar", 0),
        ("Where", ["number"], {}, "not-a-sequence", 0),
        ("Where", ["narrow"], {"newDynamicAxes": ["time"]}, "bad-axis", "newDynamicAxes"),
        ("PackedIndex", ["fixed", "narrow"], {}, "no-batch", 0),
        ("GatherPacked", ["x", "y"], {}, "not-a-scalar", 1),
        ("ScatterPacked", ["x", "number", "x"], {}, "axis-mismatch", 0),
        ("ReconcileDynamicAxis", ["x", "fixed"], {}, "no-batch", 1),
        ("ToSequence", ["x"], {}, "wrong-rank", 0),
        ("ToSequence", ["sample", "narrow"], {}, "axis-mismatch", 1),
        ("ToSequence", ["sample"], {"newDynamicAxes": ["batch"]}, "bad-axis", "newDynamicAxes"),
        ("ToSequenceLike", ["sample", "sample"], {}, "not-a-sequence", 1),
        ("UnpackSequence", ["sample"], {}, "not-a-sequence", 0),
        ("OptimizedRNNStack", ["x", np.ones(7)], {}, "weight-size", 1),
        ("OptimizedRNNStack", ["x", "y"], {}, "dynamic-weights", 1),
        ("SquaredError", ["x", "narrow"], {}, "size-mismatch", 1),
        ("SquaredError", ["x", "sample"], {}, "axis-mismatch", 1),
        ("Logistic", ["x", "other"], {}, "axis-mismatch", 1),
        ("ClassificationError", ["x", "y", "number"], {}, "not-a-scalar", 2),
        ("CosDistanceWithNegativeSamples", ["x", "y", 1, -2], {}, "bad-count", 3),
        ("NDCG", ["narrow", "narrow", "x"], {}, "not-a-scalar", 2),
        ("ForwardBackward", ["x", "y"], {"BlankTokenId": 4}, "bad-attribute", "BlankTokenId"),
    ],
)
def test_a_fault_is_shown_at_its_port_or_attribute(op, operands, attributes, code, culprit):
    (problem,) = build(op, *operands, **attributes).diagnostics
    assert (problem.code, problem.attribute or problem.where.slot) == (code, culprit)
