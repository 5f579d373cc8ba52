"""Each group of cases is one model, compared with OpenVINO in three ways of feeding it."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset13
from openvino.utils.node_factory import NodeFactory

from studio.graph import ElementType
from tests.dialects.openvino.building import (
    Fed,
    Net,
    assert_close,
    compute,
    noise,
    shaped,
    single,
)
from tests.dialects.openvino.reference import agree, assert_refused, run_model

X = noise(2, 3, 4)
TYPES = {"i32": ElementType.INT32, "i64": ElementType.INT64, "f32": ElementType.FLOAT32}
PICKS = [[2, 0], [1, 1]]
PLACES = [[[0, 0, 1, 2], [0, 1, 1, 0]]]
ON, OFF = np.float32(5), np.float32(-1)


def case(op, *operands, **attributes):
    return op, operands, attributes


def fed(values):
    return Fed(np.array(values, np.int64))


def top(opset, k, **attributes):
    defaults = {"axis": -1, "mode": "max", "sort": "value", "index_element_type": "i32"}
    return case(f"opset{opset}.TopK", X, k, **defaults | attributes)


GROUPS = {
    "shapes": [
        case("ShapeOf", X),
        case("opset3.ShapeOf", X, output_type="i32"),
        case("Squeeze", noise(1, 3, 1), [-1]),
        case("Unsqueeze", X, [-1, 1]),
        case("Transpose", X, [2, 0, 1]),
        case("Concat", X, X, axis=1),
        case("Split", X, np.int64(-1), num_splits=2, outputs=2),
        case("VariadicSplit", X, np.int64(2), [1, -1], outputs=2),
        case("VariadicSplit", X, np.int64(2), fed([-1, 1]), outputs=2),
    ],
    "repeating": [
        case("opset3.Broadcast", noise(3, 1), [2, 3, 4], mode="numpy"),
        case("opset3.Broadcast", noise(3, 1), fed([2, 1, 4]), mode="bidirectional"),
        case("opset3.Broadcast", X, [1], mode="bidirectional"),
        case("Broadcast", noise(3, 4), [2, 3, 5, 4, 2], [1, 3], mode="explicit"),
        case("Tile", X, [2, 1]),
        case("Tile", X, fed([2, 1, 1, 3])),
    ],
    "generators": [
        case("Range", np.int32(7), np.int32(-2), np.int32(-3)),
        case("Range", np.float32(0.5), np.float32(3), np.float32(0.7)),
        case("opset4.Range", np.float32(1.5), np.int32(9), np.int64(2), output_type="i32"),
        case("opset4.Range", np.int64(1), fed(4), np.float32(0.5), output_type="f32"),
        case("opset9.Eye", [3], [4], [1], output_type="f32"),
        case("opset9.Eye", fed([3]), [2], fed([-1]), [2], output_type="i32"),
        case("OneHot", np.array([[0, 5], [2, -1]]), np.int64(3), ON, OFF, axis=1),
        case("OneHot", fed([0, 2]), np.int64(3), ON, OFF, axis=0),
        case(
            "opset16.OneHot",
            fed([0, -1]),
            np.int64(3),
            ON,
            OFF,
            axis=-1,
            negative_indices_mode="normalize",
        ),
    ],
    "gathering": [
        case("Gather", X, PICKS, np.int64(1)),
        case("opset8.Gather", X, np.int32(-1), [-1]),
        case("opset7.Gather", X, PICKS, [1], batch_dims=1),
        case("opset8.Gather", X, fed([[-1, 0], [1, 3]]), [2], batch_dims=-1),
        case("opset8.Gather", X, PICKS, [2], batch_dims=1),
        case("opset6.GatherElements", X, np.ones((2, 5, 4), int).tolist(), axis=1),
        case("opset8.GatherND", X, [[1, 2], [0, 1]], batch_dims=0),
        case("opset8.GatherND", X, [[[1], [2], [3]]] * 2, batch_dims=2),
        case("opset5.GatherND", X, [[[1], [2], [3]]] * 2, batch_dims=2),
    ],
    "scattering": [
        case("opset3.ScatterUpdate", X, [[2, 0]], noise(2, 1, 2, 4), [1]),
        case("opset3.ScatterUpdate", X, [1], noise(2, 3, 1), [-1]),
        case("opset3.ScatterElementsUpdate", X, [[[2, 0]]], noise(1, 1, 2), [1]),
        case("opset4.ScatterNDUpdate", X, [[1, 2], [0, 1]], noise(2, 4)),
        case("opset15.SliceScatter", X, noise(2, 2, 2), [0, 3], [3, 0], [2, -2], [1, 2]),
        *(
            case("opset15.ScatterNDUpdate", X, [[1, 2], [1, -1]], noise(2, 4), reduction=reduction)
            for reduction in ("sum", "sub", "prod", "min", "max")
        ),
        *(
            case(
                "opset12.ScatterElementsUpdate",
                X,
                PLACES,
                noise(1, 2, 4),
                [1],
                reduction=reduction,
                use_init_val=old,
            )
            for reduction in ("sum", "prod", "min", "max", "mean")
            for old in (True, False)
        ),
    ],
    "searching": [
        top(1, np.int64(2)),
        top(3, np.int32(2), axis=1, mode="min", sort="index", index_element_type="i64"),
        top(11, np.int64(4), stable=True),
        top(11, fed(3), sort="index"),
        case("opset3.NonZero", np.maximum(X, 0), output_type="i32"),
    ],
    "reordering": [
        case("opset8.Slice", X, [1, -1], [9, -9], [1, -2], [1, -1]),
        case("opset8.Slice", X, [0, -9], [1, -9], [1, -1]),
        case("opset8.Slice", X, fed([1]), fed([3]), [1], [2]),
        case("Reverse", X, [0, 2], mode="index"),
        case("Reverse", X, np.array([False, True, False]), mode="mask"),
        case("ReverseSequence", X, [1, 2, 2, 1], batch_axis=-1, seq_axis=0),
        case("ReverseSequence", X, fed([3, 2]), batch_axis=0, seq_axis=2),
        case("opset7.Roll", X, [1, -5, 1], [1, 2, 1]),
        case("opset7.Roll", X, fed([2, -7]), [1, -1]),
    ],
    "padding": [
        case("opset12.Pad", X, begin, end, pad_mode=mode)
        for mode in ("constant", "edge", "reflect", "symmetric")
        for begin, end in (
            ([0, 2, -1], [1, -1, 3]),
            (fed([0, 2, -1]), fed([1, -1, 3])),
            ([0, 1, 0], [1, 0, 2]),
        )
    ],
    "blocks": [
        *(
            case(op, noise(*shape), block_size=2, mode=mode)
            for op, shape in (
                ("DepthToSpace", (2, 8, 2, 3)),
                ("DepthToSpace", (1, 16, 2, 1, 3)),
                ("SpaceToDepth", (2, 3, 4, 6)),
                ("SpaceToDepth", (2, 3, 4)),
            )
            for mode in ("blocks_first", "depth_first")
        ),
        case("opset2.BatchToSpace", noise(12, 2, 3, 2), [1, 1, 2, 3], [0, 0, 1, 0], [0, 0, 1, 2]),
        case("opset2.SpaceToBatch", noise(2, 2, 3, 4), [1, 1, 2, 3], [0, 0, 1, 0], [0, 0, 0, 2]),
        case("opset3.ShuffleChannels", noise(2, 6, 3), axis=-2, group=2),
    ],
}


def originals(cases):
    """Arrays are fed, so that OpenVINO's kernels run and not its constant folding."""
    parameters, feeds, outputs = [], [], []
    for op, operands, attributes in cases:
        inputs = []
        for operand in operands:
            values = operand.values if isinstance(operand, Fed) else np.asarray(operand)
            if isinstance(operand, Fed) or (values.ndim and values.dtype == np.float32):
                parameters.append(opset13.parameter(list(values.shape), values.dtype))
                feeds.append(values)
                inputs.append(parameters[-1].output(0))
            else:
                inputs.append(opset13.constant(values).output(0))
        domain, _, name = op.rpartition(".")
        stored = {key: value for key, value in attributes.items() if key != "outputs"}
        outputs += NodeFactory(domain or "opset1").create(name, inputs, stored).outputs()
    return run_model(ov.Model(outputs, parameters), feeds)


FEEDING = {
    "constant": lambda array: array,
    "fixed": Fed,
    "free": lambda array: Fed(array, (None,) * array.ndim),
}


@pytest.mark.parametrize("group", GROUPS)
def test_agrees_with_openvino(group):
    expected = originals(GROUPS[group])
    for way, feed in FEEDING.items():
        net, ports, settled = Net(), [], []
        for op, operands, attributes in GROUPS[group]:
            inputs = [
                feed(x) if isinstance(x, np.ndarray) and x.dtype == np.float32 else x
                for x in operands
            ]
            typed = {key: TYPES.get(value, value) for key, value in attributes.items()}
            outputs = net.add(op, *inputs, **typed).outputs
            ports += outputs
            is_open = way == "free" or "NonZero" in op or any(isinstance(x, Fed) for x in operands)
            settled += [not is_open] * len(outputs)
        assert not net.document.diagnostics
        for port, known, ours, theirs in zip(ports, settled, net.run(ports), expected, strict=True):
            fact = net.document.analysis.fact(port)
            assert ours.dtype == theirs.dtype, (way, ports.index(port))
            assert_close(ours, theirs)
            assert not known or fact.type.shape == theirs.shape
            if fact.constant is not None:
                assert_close(fact.constant.array(), theirs)


def test_pdpd_broadcast_starts_at_its_axis():
    result = compute(
        "Broadcast", Fed(noise(3)), [2, 3, 4], mode="pdpd", **{"mode.auto_broadcast_axis": 1}
    )
    assert_close(result, np.broadcast_to(noise(3)[:, None], (2, 3, 4)))


def test_forms_that_only_the_specification_has():
    expected = X.copy()
    expected[..., 1] = noise(2, 3)
    assert_close(compute("opset3.ScatterUpdate", Fed(X), np.int64(1), noise(2, 3), [-1]), expected)
    assert_close(compute("opset7.Roll", Fed(X), fed(2), [1, -1]), np.roll(X, 2, (1, -1)))
    values, _ = single("TopK", Fed(X, (None,) * 3), np.int64(9)).run()
    assert_close(values, -np.sort(-X))


def test_gather_gives_zeros_out_of_range():
    agree("opset8.Gather", Fed(X), [1, 7, -9], [1])


@pytest.mark.parametrize(("start", "stop", "step"), [(2, -1, -1), (0, -2, -1), (-2, 1, 1)])
def test_gathering_a_range_with_negative_bounds(start, stop, step):
    net = single("Range", np.int64(start), fed(stop), np.int64(step))
    net.add("opset8.Gather", Fed(X), net.last, [1])
    assert_close(net.run()[0], X[:, np.arange(start, stop, step)])


def test_a_sequence_of_length_zero_stays():
    result = compute("ReverseSequence", Fed(X), fed([0, 3]))
    assert_close(result, np.stack([X[0], X[1, ::-1]]))


def test_squeeze_keeps_axes_that_are_not_one():
    assert single("Squeeze", shaped(1, 3, "N"), [0, 1]).shapes == ["3×N"]
    assert single("Squeeze", shaped(1, 3, 1)).shapes == ["3"]
    assert single("Squeeze", shaped(1, "N")).shapes == ["any shape"]
    assert_refused(single("opset15.Squeeze", shaped("N"), [0], allow_axis_skip=True), "run time")


def test_a_shape_is_followed_with_its_symbols():
    net = Net()
    data = net.add("Unsqueeze", Fed(X, ("N", 3, 4)), [1])
    shape = net.add("ShapeOf", data)
    batch = net.add("Unsqueeze", net.add("opset8.Gather", shape, np.int64(0), [0]), [0])
    tail = net.add("Reverse", net.add("opset8.Slice", shape, [2], [9], [1]), [0])
    target = net.add("opset3.ScatterUpdate", net.add("Concat", tail, [0], axis=0), [2], batch, [0])
    net.add("Reshape", data, target)
    assert net.shapes == ["4×3×N"]
    assert_close(net.run()[0], X.reshape(4, 3, 2))
    net.add("Range", np.int64(0), net.add("Squeeze", batch), np.int64(1))
    assert net.shapes == ["N"]
    assert net.onnx_ops(tail.outputs) == []


def test_bounds():
    assert single("TopK", shaped(5, None), np.int64(100)).shapes == ["5×≤100"] * 2
    assert single("TopK", shaped(5, 7), fed(2)).shapes == ["5×≤7"] * 2
    assert single("opset8.Slice", shaped(7), [0], [1], [1], fed([0])).shapes == ["≤7"]
    net = single("opset3.NonZero", shaped(2, 10))
    assert net.shapes == ["2×≤20"]
    count = net.add("Gather", net.add("ShapeOf", net.last), np.int64(1), [0])
    net.add("TopK", shaped(50), count)
    assert net.shapes == ["≤20"] * 2


@pytest.mark.parametrize("group", GROUPS)
def test_unknown_ranks_are_no_error(group):
    net = Net()
    for op, operands, attributes in GROUPS[group]:
        unranked = [Fed(np.asarray(getattr(x, "values", x)), None) for x in operands]
        typed = {key: TYPES.get(value, value) for key, value in attributes.items()}
        net.add(op, unranked[0], *operands[1:], **typed)
        net.add(op, operands[0], *unranked[1:], **typed)
    assert not net.document.diagnostics


@pytest.mark.parametrize(
    ("mistake", "problem"),
    [
        (case("Squeeze", X, [3]), ("bad-axis", 1)),
        (case("Unsqueeze", X, [5]), ("bad-axis", 1)),
        (case("opset3.ShapeOf", shaped(2**32), output_type=ElementType.INT32), ("wrong-type", 0)),
        (case("Split", X, [1]), ("bad-split", "num_splits")),
        (case("Broadcast", X, [2, 3, 1]), ("broadcast-mismatch", 1)),
        (case("Broadcast", X, [3, 4]), ("broadcast-mismatch", 1)),
        (case("Broadcast", X, [2, 3, -4]), ("negative-size", 1)),
        (case("Broadcast", X, [2, 3, 4], [0, 2, 1], mode="explicit"), ("bad-axis", 2)),
        (case("Broadcast", X, [2, 3, 4], mode="explicit"), ("unconnected-input", 2)),
        (case("Range", [0], [1], [0]), ("bad-range", 2)),
        (case("Range", ON, np.float32("inf"), ON), ("bad-range", 1)),
        (case("Range", [0, 1], [1], [1]), ("not-a-scalar", 0)),
        (case("Gather", X, [3], [1]), ("bad-index", 1)),
        (case("Gather", X, ON, [1]), ("wrong-type", 1)),
        (case("opset7.Gather", X, [[0]], [1], batch_dims=1), ("batch-mismatch", 1)),
        (case("opset7.Gather", X, PICKS, [0], batch_dims=1), ("bad-axis", 2)),
        (case("opset7.Gather", X, PICKS, [2], batch_dims=3), ("bad-axis", "batch_dims")),
        (case("opset6.GatherElements", X, [[[0]]]), ("shape-mismatch", 1)),
        (case("opset8.GatherND", X, [0, 0, 0, 0]), ("bad-index", 1)),
        (case("opset3.ScatterUpdate", X, [0], X, [0]), ("shape-mismatch", 2)),
        (
            case("opset3.ScatterElementsUpdate", X, [[[0] * 5]], noise(1, 1, 5), [0]),
            ("shape-mismatch", 1),
        ),
        (case("opset8.Slice", X, [0], [1, 1], [1]), ("bad-slice", 2)),
        (case("opset8.Slice", X, [0], [1], [0]), ("bad-slice", 3)),
        (case("Reverse", X, np.array([True]), mode="mask"), ("bad-axis", 1)),
        (case("ReverseSequence", X, [1]), ("batch-mismatch", 1)),
        (case("ReverseSequence", X, [1, 4]), ("bad-index", 1)),
        (case("opset7.Roll", X, [1, 1], [0]), ("bad-shift", 1)),
        (case("opset12.Pad", X, [0, -2, 0], [0, -2, 0]), ("bad-pads", 2)),
        (case("DepthToSpace", X), ("not-divisible", 0)),
        (case("opset2.SpaceToBatch", X, [2, 1, 1], [0] * 3, [0] * 3), ("bad-blocks", 1)),
        (case("opset2.SpaceToBatch", X, [1, 0, 1], [0] * 3, [0] * 3), ("bad-blocks", 1)),
        (case("opset2.BatchToSpace", X, [1, 2, 1], [0] * 3, [0, 7, 0]), ("bad-blocks", 3)),
        (case("TopK", X, [-1]), ("negative-size", 1)),
    ],
)
def test_findings(mistake, problem):
    op, operands, attributes = mistake
    assert single(op, *operands, **attributes).problem == problem
