import numpy as np
import openvino as ov
import pytest
from openvino import opset13

from studio.graph import BLANK_SLOT, InputPort, OpId
from tests.dialects.openvino.building import (
    Fed,
    Net,
    any_batch,
    noise,
    shaped,
)
from tests.dialects.openvino.reference import (
    assert_refused,
    assert_results,
    run_model,
)

SLICED = {"port": 0, "axis": 1}


def accumulator(data, state, walk, joined=None, **changes):
    """Each round gives tanh(part + state), which is also the next state."""
    net = Net()
    attributes = {
        "input_map": [SLICED | walk, {"port": 1}],
        "output_map": [{"result": 0, "axis": 1, **(joined or {})}, {"result": 0}],
        "back_edges": [(0, 1)],
    }
    layer = net.add("TensorIterator", data, outputs=2, **attributes | changes)
    with net.document.edit("Add a state") as edit:
        edit.update(layer, input_slots=(BLANK_SLOT,) * 2)
        edit.connect(net.source(edit, state).outputs[0], InputPort(layer.id, 1))
    net.last = net.document.network[layer.id]
    with net.document.edit("Fill") as edit, edit.body(layer, "body") as body:
        part, result = body.network
        total = body.add_layer(
            OpId("openvino", "Add"),
            inputs=[part, body.add_layer("Parameter", attributes={"shape": None})],
        )
        body.disconnect(result.inputs[0])
        body.connect(body.add_layer("Tanh", inputs=[total]).outputs[0], result.inputs[0])
    return net


def original_accumulator(data, state, start, end, stride):
    whole, first, part, carried = (
        opset13.parameter(list(x.shape), np.float32) for x in (data, state, state, state)
    )
    result = opset13.result(opset13.tanh(opset13.add(part, carried)))
    iterator = ov.op.tensor_iterator()
    iterator.set_function(ov.Model([result], [part, carried]))
    iterator.set_sliced_input(part, whole.output(0), start, stride, abs(stride), end, 1)
    iterator.set_merged_input(carried, first.output(0), result.output(0))
    low, high = (0, -1) if stride > 0 else (-1, 0)
    outputs = [
        iterator.get_concatenated_slices(result.output(0), low, stride, abs(stride), high, 1),
        iterator.get_iter_value(result.output(0), -1),
    ]
    return run_model(ov.Model(outputs, [whole, first]), [data, state])


@pytest.mark.parametrize("feed", [Fed, any_batch])
@pytest.mark.parametrize(
    ("start", "end", "stride"), [(0, -1, 1), (-1, 0, -1), (0, -1, 2), (-1, 0, -2), (2, -1, 1)]
)
def test_against_openvino(feed, start, end, stride):
    data, state = noise(2, 6, 3), noise(2, abs(stride), 3)
    walk = {"start": start, "end": end, "stride": stride}
    net = accumulator(feed(data), feed(state), walk, {"stride": stride})
    if start > 0:  # the CPU plugin starts a forward walk at 0, whatever it is told
        data, start = data[:, start:], 0
    assert_results(net, original_accumulator(data, state, start, end, stride))


def test_a_sequence_of_any_length():
    data, state = noise(2, 6, 3), noise(2, 1, 3)
    net = accumulator(Fed(data, (2, "T", 3)), Fed(state), {})
    assert net.shapes == ["2×T×3", "2×1×3"]
    assert_results(net, original_accumulator(data, state, 0, -1, 1))


@pytest.mark.parametrize(
    "changes",
    [
        {"input_map": [{"port": 0}, {"port": 1}]},
        {"input_map": [SLICED, {"port": 2}]},
        {"input_map": [SLICED | {"stride": 0}, {"port": 1}]},
        {"input_map": [SLICED, {"port": 1}, {"port": 1}]},
        {"back_edges": [(0, 0)]},
        {"back_edges": [(1, 1)]},
    ],
    ids=str,
)
def test_bad_port_maps(changes):
    net = accumulator(shaped(2, 6, 3), shaped(2, 1, 3), {}, **changes)
    assert net.problem == ("bad-port-map", "input_map")


def test_findings_and_refusals():
    data, state = shaped(2, 6, 3), shaped(2, 1, 3)
    assert accumulator(data, state, {"stride": 4}).problem == ("bad-iteration", 0)
    assert accumulator(data, shaped(1, 1, 3), {}).problem == ("state-mismatch", 1)
    both = {"input_map": [SLICED, {"port": 1, "axis": 1}], "back_edges": []}
    assert accumulator(data, state, {}, **both).problem == ("bad-iteration", 1)
    assert_refused(accumulator(data, state, {"stride": 2, "part_size": 1}), "part_size")
