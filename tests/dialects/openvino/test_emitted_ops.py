"""Exports hold the ops that runtimes are quick at, and give the same numbers."""

import numpy as np
import pytest

from studio.graph import BLANK_SLOT, InputPort, OpId
from tests.dialects.openvino.building import Fed, Net, assert_close, noise, single
from tests.dialects.openvino.reference import original

WINDOW = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 1], "pads_end": [1, 1]}
BATCH, STEPS, FEATURES, HIDDEN = 2, 5, 3, 4
CELLS = {"opset1.RNNCell": (1, 1), "opset3.GRUCell": (3, 1), "opset4.LSTMCell": (4, 2)}


@pytest.mark.parametrize(
    ("kernel", "pad", "op"),
    [([4, 5], 0, "GlobalAveragePool"), ([4, 4], 0, "AveragePool"), ([4, 5], 1, "AveragePool")],
)
def test_a_mean_of_the_whole_image(kernel, pad, op):
    data = Fed(noise(2, 3, 4, 5))
    window = {"kernel": kernel, "strides": [1, 1], "exclude-pad": False}
    window |= {"pads_begin": [pad, pad], "pads_end": [0, 0]}
    net = single("AvgPool", data, **window)
    assert net.onnx_ops() == [op]
    assert_close(net.run()[0], original("AvgPool", data, **window)[0])


@pytest.mark.parametrize(
    ("shape", "ops"), [((1, 3, 1, 1), ["BatchNormalization"]), ((1, 1, 1, 3), ["Mul", "Add"])]
)
def test_a_scale_and_a_shift(shape, ops):
    data, scale, shift = noise(2, 3, 3, 3), noise(*shape), noise(1, 3, 1, 1, seed=1)
    net = Net()
    product = net.add("Multiply", scale, Fed(data))
    total = net.add("Add", product, shift)
    assert net.onnx_ops() == ops
    assert_close(net.run()[0], data * scale + shift)
    both = net.run([*product.outputs, *total.outputs])
    assert_close(np.stack(both), [data * scale, data * scale + shift])


@pytest.mark.parametrize("clamped", [False, True])
@pytest.mark.parametrize(("channels", "pads"), [(17, 1), (20, 0), (5, 0)])
def test_a_separable_convolution_gets_whole_blocks_of_channels(channels, pads, clamped):
    data, bias = Fed(noise(1, channels, 5, 5)), noise(1, channels, 1, 1)
    depthwise, mixing = noise(channels, 1, 1, 3, 3), noise(6, channels, 1, 1) / 4
    net = Net()
    inner = net.add("Add", net.add("GroupConvolution", data, depthwise, **WINDOW), bias)
    between = original("GroupConvolution", data, depthwise, **WINDOW)[0] + bias
    if clamped:
        inner, between = net.add("Clamp", inner, min=0.5, max=2.0), between.clip(0.5, 2)
    last = net.add("Convolution", inner, mixing, **WINDOW)
    (expected,) = original("Convolution", Fed(between), mixing, **WINDOW)
    assert (net.onnx_ops().count("Pad"), net.onnx_ops().count("Conv")) == (pads, 2)
    assert_close(net.run()[0], expected)
    shown, result = net.run([*inner.outputs, *last.outputs])
    assert_close(shown, between)
    assert_close(result, expected)


def iterated(cell, data, states, weights, stride, joined_stride, edges, squashed=False):
    """Gives the joined hidden states and the last states. The steps lie along axis 1."""
    net, count = Net(), len(states)
    layer = net.add(
        "TensorIterator",
        data,
        outputs=1 + count,
        input_map=[{"port": 0, "axis": 1, "stride": stride}]
        + [{"port": 1 + index} for index in range(count)],
        output_map=[{"result": 0, "axis": 1, "stride": joined_stride}]
        + [{"result": 1 + index} for index in range(count)],
        back_edges=edges,
    )
    with net.document.edit("Add the states") as edit:
        edit.update(layer, input_slots=(BLANK_SLOT,) * (1 + count))
        for slot, state in enumerate(states, 1):
            edit.connect(net.source(edit, Fed(state)).outputs[0], InputPort(layer.id, slot))
    net.last = net.document.network[layer.id]
    with net.document.edit("Fill") as edit, edit.body(layer, "body") as body:
        part, result = body.network
        body.disconnect(result.inputs[0])
        axis = body.add_constant(np.array([1]))
        step = body.add_layer("Squeeze", inputs=[part, axis])
        if squashed:
            step = body.add_layer("Tanh", inputs=[step])
        carried = [body.add_layer("Parameter", attributes={"shape": None}) for _ in states]
        domain, name = cell.split(".")
        new = body.add_layer(
            OpId("openvino", name, domain),
            inputs=[step, *carried, *map(body.add_constant, weights)],
            attributes={"hidden_size": HIDDEN},
        )
        stacked = body.add_layer("Unsqueeze", inputs=[new.outputs[0], axis])
        body.connect(stacked.outputs[0], result.inputs[0])
        for port in new.outputs:
            body.add_layer("Result", inputs=[port])
    return net


def check_loop(cell, stride=1, joined_stride=1, shape=..., crossed=False, squashed=False):
    """Compares with OpenVINO's cell, applied step by step. Returns the emitted ops."""
    gates, count = CELLS[cell]
    rows = gates * HIDDEN
    weights = [noise(rows, FEATURES), noise(rows, HIDDEN), noise(rows)]
    data = noise(BATCH, STEPS, FEATURES)
    states = [noise(BATCH, HIDDEN, seed=seed) for seed in range(count)]
    edges = [(1 + index, count - index if crossed else 1 + index) for index in range(count)]
    net = iterated(cell, Fed(data, shape), states, weights, stride, joined_stride, edges, squashed)
    hidden = []
    for step in (np.tanh(data) if squashed else data).swapaxes(0, 1)[::stride]:
        last = original(cell, Fed(step.copy()), *map(Fed, states), *weights, hidden_size=HIDDEN)
        states = last[::-1] if crossed else last
        hidden.append(last[0])
    expected = [np.stack(hidden[::joined_stride], axis=1), *last]
    for ours, theirs in zip(net.run(), expected, strict=True):
        assert_close(ours, theirs)
    return net.onnx_ops()


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("stride", "shape"), [(1, ...), (-1, ("N", "T", FEATURES))])
def test_a_loop_around_a_cell_is_one_op(cell, stride, shape):
    ops = check_loop(cell, stride, stride, shape)
    assert "Scan" not in ops
    assert ops.count(cell.split(".")[1].removesuffix("Cell")) == 1


@pytest.mark.parametrize(
    "change", [{"joined_stride": -1}, {"crossed": True}, {"squashed": True}], ids=str
)
def test_any_other_loop_stays_one(change):
    assert "Scan" in check_loop("opset4.LSTMCell", **change)
