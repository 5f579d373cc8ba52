import numpy as np
import pytest

from tests.dialects.openvino.building import (
    Fed,
    noise,
    single,
)
from tests.dialects.openvino.reference import (
    agree,
    assert_refused,
    assert_results,
)

HIDDEN = 3
ACTIVATIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: x.clip(0),
}


def cell_inputs(gates, states, bias_rows=None):
    fed = [Fed(noise(2, 5)), *(Fed(noise(2, HIDDEN, seed=seed)) for seed in range(states))]
    rows = gates * HIDDEN
    return [*fed, noise(rows, 5), noise(rows, HIDDEN), noise((bias_rows or gates) * HIDDEN)]


def test_lstm():
    agree(
        "opset4.LSTMCell",
        *cell_inputs(4, 2),
        hidden_size=HIDDEN,
        activations=["sigmoid", "tanh", "tanh"],
    )


@pytest.mark.parametrize("late", [False, True])
def test_gru(late):
    attributes = {"activations": ["sigmoid", "tanh"], "linear_before_reset": late}
    agree("opset3.GRUCell", *cell_inputs(3, 1, 3 + late), hidden_size=HIDDEN, **attributes)


@pytest.mark.parametrize("order", ["fico", "icof", "ifco", "ifoc", "iofc"])
@pytest.mark.parametrize(
    ("clip", "names"), [(0.7, ["sigmoid", "tanh", "tanh"]), (0.0, ["tanh", "relu", "sigmoid"])]
)
def test_lstm_variants_against_numpy(order, clip, names):
    x, h, c, w, r, b = operands = cell_inputs(4, 2)
    sums = x.values @ w.T + h.values @ r.T + b
    gate = dict(zip(order, np.split(sums.clip(-clip, clip) if clip else sums, 4, 1), strict=True))
    f, g, last = (ACTIVATIONS[name] for name in names)
    state = f(gate["f"]) * c.values + f(gate["i"]) * g(gate["c"])
    net = single(
        "LSTMCell",
        *operands,
        hidden_size=HIDDEN,
        weights_format=order,
        clip=clip,
        activations=names,
    )
    assert_results(net, [f(gate["o"]) * last(state), state])


@pytest.mark.parametrize(("clip", "names"), [(0.7, ["sigmoid", "tanh"]), (0.0, ["tanh", "relu"])])
def test_gru_variants(clip, names):
    agree("opset3.GRUCell", *cell_inputs(3, 1), hidden_size=HIDDEN, clip=clip, activations=names)


def test_findings_and_refusals():
    operands = cell_inputs(4, 2)
    assert single("LSTMCell", *operands, hidden_size=4).problem == ("cell-mismatch", 1)
    net = single("LSTMCell", *operands, hidden_size=HIDDEN, activations=["tanh"])
    assert net.problem == ("bad-attribute", "activations")
    assert_refused(single("LSTMCell", *operands, noise(9), hidden_size=HIDDEN), "peepholes")
    assert_refused(single("LSTMCell", *operands, hidden_size=HIDDEN, input_forget=True), "coupled")
