import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, any_batch, noise, shaped, single
from tests.dialects.openvino.reference import agree, assert_results, original

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATIONS = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}


def sequence(cell, direction, lengths, **attributes):
    count, rows = 1 + (direction == "bidirectional"), GATES[cell] * 4
    states = [any_batch(noise(2, count, 4, seed=seed)) for seed in range(1 + (cell == "LSTM"))]
    bias = noise(count, rows + 4 * attributes.get("linear_before_reset", 0))
    weights = [noise(count, rows, 3) / 2, noise(count, rows, 4) / 2, bias]
    options = {"hidden_size": 4, "direction": direction, "activations": ACTIVATIONS[cell]}
    options |= {"activations_alpha": [], "activations_beta": [], "clip": 0.0}
    return [any_batch(noise(2, 5, 3)), *states, lengths, *weights], options | attributes


@pytest.mark.parametrize("cell", GATES)
@pytest.mark.parametrize(
    ("direction", "lengths"),
    [("forward", [5, 5]), ("reverse", [3, 0]), ("bidirectional", Fed(np.int32([5, 2])))],
)
def test_against_openvino(cell, direction, lengths):
    operands, options = sequence(cell, direction, lengths)
    agree(f"opset5.{cell}Sequence", *operands, **options)


@pytest.mark.parametrize(
    ("cell", "changes"),
    [
        ("GRU", {"linear_before_reset": True}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"activations": ["sigmoid", "relu", "tanh"]}),
        ("RNN", {"activations": ["relu"], "clip": 0.5}),
    ],
    ids=str,
)
def test_variants(cell, changes):
    operands, options = sequence(cell, "bidirectional", [5, 5], **changes)
    agree(f"opset5.{cell}Sequence", *operands, **options)


def test_the_first_revision_with_the_usual_gate_order():
    operands, options = sequence("LSTM", "forward", [5, 4])
    net = single("opset1.LSTMSequence", *operands, weights_format="fico", **options)
    assert_results(net, original("opset5.LSTMSequence", *operands, **options))


def test_a_plain_cell():
    x, state, w, r, bias = noise(2, 3), noise(2, 4), noise(4, 3), noise(4, 4), noise(4)
    net = single("RNNCell", Fed(x), Fed(state), w, r, bias, hidden_size=4)
    assert_results(net, [np.tanh(x @ w.T + state @ r.T + bias)])


def test_new_layers_and_findings():
    op, data, state = "opset5.GRUSequence", shaped(2, "T", 3), shaped(2, 1, 16)
    assert single(op, data, state, [5, 5]).shapes == ["2×1×T×16", "2×1×16"]
    assert single(op, data, state, [5]).problem == ("cell-mismatch", 2)
    assert single(op, data, state, [5, 5], direction="bidirectional").problem[1] == 1
