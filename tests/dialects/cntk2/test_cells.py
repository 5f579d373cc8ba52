"""Loops that are an LSTM or a GRU become one. Each formula runs once on layers, once on NumPy."""

import json
from functools import partial

import numpy as np
import onnx
import pytest

import studio
from studio.errors import StudioError
from studio.lowering import Merging, lower

SIZE = 4
X = np.random.default_rng(0).normal(size=(3, 6, 3)).astype("f")
START = np.random.default_rng(1).normal(size=(3, SIZE)).astype("f")
NUMPY = {
    "Plus": np.add,
    "Minus": np.subtract,
    "ElementTimes": np.multiply,
    "LogPlus": np.logaddexp,
    "Times": lambda weights, data: data @ weights,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "Slice": lambda x, **limits: x[limits["beginIndex"] : limits["endIndex"]],
}


class Formula:
    def __init__(self, apply, constant):
        self.op, self.constant, self._random = apply, constant, np.random.default_rng(2)
        self.add, self.mul = partial(apply, "Plus"), partial(apply, "ElementTimes")

    def weights(self, *shape):
        return self.constant(self._random.normal(size=shape).astype("f"))

    def stabilised(self, value):
        return self.mul(self.op("LogPlus", self.constant(np.float32(0)), self.weights()), value)

    def times(self, value, rows=SIZE, columns=SIZE):
        return self.op("Times", self.weights(rows, columns), value)

    def fed(self, x, columns=SIZE):
        return self.add(self.weights(columns), self.times(x, 3, columns))


def lstm(f, x, h, c, fused=True, peepholes=False, flaw=""):
    h = f.stabilised(h)
    if fused:
        whole = f.add(f.fed(x, 4 * SIZE), f.times(h, SIZE, 4 * SIZE))
        starts = range(0, 4 * SIZE, SIZE)
        i, g, forget, o = (f.op("Slice", whole, beginIndex=at, endIndex=at + SIZE) for at in starts)
    else:
        i, g, forget, o = (f.add(f.times(h), f.fed(x)) for _ in range(4))

    def gate(value, seen):
        peeping = f.add(value, f.mul(f.weights(SIZE), f.stabilised(seen))) if peepholes else value
        return f.op("Sigmoid", peeping)

    kept = f.mul(gate(forget, c), f.stabilised(c) if flaw == "scaled memory" else c)
    new = f.mul(f.op("ReLU" if flaw == "relu" else "Tanh", g), gate(i, c))
    new_c = f.op("Minus" if flaw == "minus" else "Plus", kept, new)
    squashed = f.op("Tanh", f.stabilised(new_c) if flaw == "scaled output" else new_c)
    new_h = f.mul(gate(o, c if flaw == "old peephole" else new_c), squashed)
    return f.times(new_h) if flaw == "projection" else new_h, new_c


def gru(f, x, h, after=False, mirrored=False, flaw=""):
    z, r = (f.op("Sigmoid", f.add(f.fed(x), f.times(f.stabilised(h)))) for _ in range(2))
    reset = f.mul(r, f.add(f.times(h), f.weights(SIZE))) if after else f.times(f.mul(h, r))
    reset = f.add(reset, f.times(h)) if flaw == "unreset" else reset
    g = f.op("Tanh", f.add(f.fed(x), reset))
    h = f.stabilised(h) if flaw == "scaled state" else h
    if mirrored:
        return (f.add(h, f.mul(z, f.op("Minus", g, h))),)
    one = f.constant(np.float32(0.9 if flaw == "leak" else 1))
    return (f.add(f.mul(f.op("Minus", one, z), g), f.mul(z, h)),)


def build(cell, delay="PastValue", start=0.0, offset=1):
    """A start of None is an input."""
    document, count = studio.new("cntk2"), 2 if cell.func is lstm else 1
    with document.edit("Build") as edit:

        def apply(op, *inputs, **attributes):
            return edit.add_layer(op, inputs=list(inputs), attributes=attributes)

        x = edit.add_layer("Input", "x", attributes={"shape": (3,)})
        if start is None:
            attributes = {"shape": (SIZE,), "dynamic_axes": "batch"}
            first = edit.add_layer("Input", "start", attributes=attributes)
        else:
            first = edit.add_constant(np.float32(start))
        states = [apply(delay, None, first, offset=offset) for _ in range(count)]
        results = cell(Formula(apply, edit.add_constant), x, *states)
        for name, state, result in zip("hc", states, results, strict=False):
            named = edit.add_layer("NoOp", name, inputs=[result])
            edit.connect(named.outputs[0], state.inputs[0])
            if name == "h":
                edit.add_layer("Output", inputs=[named])
    return document


def in_numpy(cell, steps, start, offset=1):
    """Steps by states by units."""
    states = [[np.broadcast_to(start, SIZE)] * (2 if cell.func is lstm else 1)] * offset
    for step in steps:
        formula = Formula(lambda op, *inputs, **more: NUMPY[op](*inputs, **more), np.float64)
        states.append(cell(formula, step, *states[-offset]))
    return np.array(states[offset:])


def exported_ops(document, folder):
    document.export(folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return [node.op_type for node in onnx.load(folder / "model.onnx").graph.node]


EXACT = [
    partial(lstm),
    partial(lstm, fused=False, peepholes=True),
    partial(gru),
    partial(gru, after=True, mirrored=True),
]


@pytest.mark.parametrize("cell", EXACT)
@pytest.mark.parametrize(
    ("delay", "start", "lengths"),
    [
        ("PastValue", 0.0, None),
        ("PastValue", None, [6, 1, 4]),
        ("FutureValue", 0.1, None),
        ("FutureValue", None, [6, 1, 4]),
    ],
)
def test_a_cell_becomes_one_op(cell, delay, start, lengths, tmp_path):
    document = build(cell, delay, start)
    ops = exported_ops(document, tmp_path)
    assert ops.count(cell.func.__name__.upper()) == 1
    assert not {"Scan", "MatMul", "Exp"} & set(ops)
    inputs = {"x": X} | ({"x.lengths": lengths, "start": START} if lengths else {})
    result, way = document.run(inputs)["h"], -1 if delay == "FutureValue" else 1
    for row, length in enumerate(lengths or [6] * 3):
        expected = in_numpy(cell, X[row, :length][::way], START[row] if lengths else start)
        np.testing.assert_allclose(result[row, :length], expected[::way, 0], atol=1e-5)
        assert not result[row, length:].any()


NEAR_MISSES = [
    *(
        (partial(lstm, peepholes=True, flaw=flaw), 1)
        for flaw in (
            "scaled memory",
            "relu",
            "minus",
            "scaled output",
            "old peephole",
            "projection",
        )
    ),
    *((partial(gru, flaw=flaw), 1) for flaw in ("unreset", "scaled state", "leak")),
    (partial(lstm), 2),
]


@pytest.mark.parametrize(("cell", "offset"), NEAR_MISSES)
def test_a_near_miss_stays_a_scan(cell, offset, tmp_path):
    document = build(cell, start=0.1, offset=offset)
    assert {"Scan", "LSTM", "GRU"} & set(exported_ops(document, tmp_path)) == {"Scan"}
    expected = [in_numpy(cell, steps, 0.1, offset)[:, 0] for steps in X]
    np.testing.assert_allclose(document.run({"x": X})["h"], expected, atol=1e-5)


def test_the_memory_of_an_lstm_can_be_asked_for():
    result = build(partial(lstm)).run({"x": X}, ["h", "c"])
    expected = [in_numpy(partial(lstm), steps, 0.0) for steps in X]
    np.testing.assert_allclose(np.stack([result["h"], result["c"]], 2), expected, atol=1e-5)


def test_weights_stay_apart_for_training():
    model = build(partial(lstm)).analysis
    lowered = lower(model, model.outputs(), merging=Merging.NONE).model
    assert {"Scan", "Exp"} <= {layer.op.name for layer in lowered.network}


@pytest.mark.parametrize(
    ("case", "count"),
    [("real_atis_v2", 1), ("real_slu_forward_v1_10", 1), ("real_slu_bidirectional_v1_14", 2)],
)
def test_real_taggers_export_as_lstms(shared, case, count, tmp_path):
    folder = shared / "corpus" / "cntk" / case
    model = folder / json.loads((folder / "case.json").read_bytes())["model"]
    ops = exported_ops(studio.open(model), tmp_path)
    assert (ops.count("LSTM"), ops.count("Scan")) == (count, 0)


def test_peepholes_are_not_lost_on_the_way_to_ir(tmp_path):
    cell = partial(lstm, peepholes=True)
    document = build(cell)
    document.export(tmp_path / "model.xml")
    (result,) = studio.open(tmp_path / "model.xml").run({"x": X}).values()
    np.testing.assert_allclose(result, [in_numpy(cell, steps, 0.0)[:, 0] for steps in X], atol=1e-5)
    document.export(tmp_path / "model.onnx")
    with pytest.raises(StudioError, match="has peepholes"):
        studio.open(tmp_path / "model.onnx").export(tmp_path / "refused.xml")
