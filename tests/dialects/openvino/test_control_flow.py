import numpy as np
import pytest

from studio.graph import BLANK_SLOT, InputPort, OpId
from tests.dialects.openvino.building import Fed, Net, assert_close, noise, shaped, single
from tests.dialects.openvino.reference import CORE, run_model

TRUE = np.array(True)


def controlled(op, operands, bodies, outputs=1, **attributes):
    """Each body is a function of `add` and its inputs, and gives its results."""
    net = Net()
    layer = net.add(op, outputs=outputs, **attributes)
    with net.document.edit("Connect") as edit:
        edit.update(layer, input_slots=(BLANK_SLOT,) * len(operands))
        for slot, operand in enumerate(operands):
            edit.connect(net.source(edit, operand).outputs[0], InputPort(layer.id, slot))
    for key, fill in bodies.items():
        with net.document.edit("Fill") as edit, edit.body(layer, key) as body:
            for item in list(body.network):
                body.remove_layer(item)

            def add(name, *inputs, **attributes):
                sources = [body.add_constant(x) if type(x) is np.ndarray else x for x in inputs]
                return body.add_layer(OpId("openvino", name), inputs=sources, attributes=attributes)

            declared = {"element": "int64", "shape": (1,)}
            inputs = [add("Parameter", **declared) for _ in range(fill.__code__.co_argcount - 1)]
            for result in fill(add, *inputs):
                add("Result", result)
    net.last = net.document.network[layer.id]
    return net


def check(net, *expected):
    assert not net.document.diagnostics
    for ours, theirs in zip(net.run(), expected, strict=True):
        assert_close(ours, theirs)


def doubling(limit, starts=TRUE, stride=1, condition_result=1):
    """Stops after the round with the number 3."""
    return controlled(
        "opset5.Loop",
        [limit, starts, Fed(np.float32([[1], [3]]))],
        {"body": lambda add, i, x: [add("Add", x, x), add("Less", i, np.array([3]))]},
        outputs=2,
        input_map=[{"port": -1}, {"port": 2}],
        output_map=[{"result": 0}, {"result": 0, "axis": 1, "stride": stride}],
        back_edges=[(0, 1)],
        condition_result=condition_result,
    )


@pytest.mark.parametrize("feed", [Fed, np.array])
@pytest.mark.parametrize(("limit", "rounds"), [(-1, 4), (9, 4), (2, 2), (0, 0)])
def test_a_loop_ends_by_count_or_condition(feed, limit, rounds):
    first = np.float32([[1], [3]])
    history = first * 2.0 ** np.arange(1, rounds + 1)
    check(doubling(feed(np.int32([limit]))), first * 2**rounds, history)


def test_a_loop_that_does_not_start():
    check(doubling([5], Fed([False])), [[1], [3]], np.zeros((2, 0)))


def test_a_counted_loop_has_fixed_shapes_and_may_write_backwards():
    net = doubling([3], stride=-1, condition_result=-1)
    assert net.shapes == ["2×1", "2×3"]
    check(net, [[8], [24]], [[8, 4, 2], [24, 12, 6]])


@pytest.mark.parametrize("stride", [2, -2])
def test_slices_join_a_state_that_grows(stride):
    data, first = noise(2, 6), noise(2, 1)
    net = controlled(
        "opset5.Loop",
        [[-1], TRUE, Fed(data, (2, "T")), Fed(first)],
        {"body": lambda add, part, x: [add("Concat", x, part, axis=1), add("Add", x, x)]},
        outputs=2,
        input_map=[{"port": 2, "axis": 1, "stride": stride}, {"port": 3}],
        output_map=[{"result": 0}, {"result": 1}],
        back_edges=[(0, 1)],
        condition_result=-1,
    )
    assert [shape[:2] for shape in net.shapes] == ["2×", "2×"]
    whole = np.hstack([first, *np.split(data, 3, 1)[:: stride // 2]])
    check(net, whole, 2 * whole[:, :-2])


def test_loop_findings():
    assert doubling([-1], condition_result=-1).problem == ("endless-loop", 0)
    assert doubling([1, 2]).problem == ("wrong-shape", 0)
    assert doubling([1], shaped(1)).problem == ("wrong-type", 1)
    assert doubling([1], condition_result=0).problem[0] == "bad-condition"
    assert doubling([1], condition_result=2).problem[0] == "bad-port-map"


def branching(condition, otherwise=lambda add, x: [add("Concat", x, x, axis=0)], **changes):
    bodies = {"then_body": lambda add, x: [add("Tanh", x)], "else_body": otherwise}
    return controlled("opset8.If", [condition, Fed(noise(2, 3))], bodies, **changes)


@pytest.mark.parametrize("truth", [True, False])
def test_a_branch_is_chosen(truth):
    expected = np.tanh(noise(2, 3)) if truth else np.vstack([noise(2, 3)] * 2)
    net = branching(Fed([truth]))
    assert net.shapes == ["?×3"]
    check(net, expected)
    decided = branching(np.array(truth))
    assert decided.onnx_ops() == ["Tanh" if truth else "Concat"]
    check(decided, expected)


def test_branch_findings():
    assert branching(Fed([True, False])).problem == ("wrong-shape", 0)
    assert branching(Fed(True), lambda add, x: [add("Less", x, x)]).problem[0] == "type-mismatch"
    net = branching(Fed(True), else_input_map=[{"port": 2}])
    assert net.problem == ("bad-port-map", "else_input_map")


@pytest.mark.parametrize(("op", "control"), [("Loop", [[3], TRUE]), ("If", [Fed(True)])])
def test_a_new_layer_hands_its_input_on(op, control):
    net = single(op, *control, Fed(noise(2, 3)))
    assert net.shapes == ["2×3"]
    check(net, noise(2, 3))


@pytest.mark.parametrize(
    "build",
    [
        lambda: single("Loop", [3], TRUE, Fed(noise(2, 3))),
        lambda: single("If", Fed(True), Fed(noise(2, 3))),
        lambda: doubling([9]),
    ],
    ids=["new Loop", "new If", "early exit"],
)
def test_openvino_computes_the_saved_file_alike(build, tmp_path):
    net, path = build(), tmp_path / "model.xml"
    ours = net.run()
    with net.document.edit("Add outputs") as edit:
        for port in net.last.outputs:
            edit.add_layer("Result", inputs=[port])
    net.document.save(path)
    for mine, theirs in zip(ours, run_model(CORE.read_model(path), net.feeds), strict=True):
        assert_close(mine, theirs)
