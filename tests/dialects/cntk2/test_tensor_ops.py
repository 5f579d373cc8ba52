"""What CNTK's Python API cannot build or give numbers for, against NumPy; and the diagnostics."""

import numpy as np
import pytest

import studio
from studio.errors import LayerError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 4, 2, 5)).astype("f")
LENGTHS = [2, 4, 1]
WEIGHTS = np.array([1, 2, 0, 5], "f")


def network(op, operands, **attributes):
    """One layer, y. An operand is an array for a constant, or a shape for an input x0, x1..."""
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        inputs = [
            edit.add_layer("Input", f"x{place}", attributes={"shape": operand})
            if isinstance(operand, tuple)
            else edit.add_constant(operand)
            for place, operand in enumerate(operands)
        ]
        edit.add_layer(
            "Output", inputs=[edit.add_layer(op, "y", inputs=inputs, attributes=attributes)]
        )
    return document


@pytest.mark.parametrize("axes", [("time",), ("time", -1), ("time", "batch"), ("all",)])
@pytest.mark.parametrize(
    ("name", "reduce"),
    [
        ("Sum", np.sum),
        ("Mean", np.mean),
        ("Max", np.max),
        ("Min", np.min),
        ("Prod", np.prod),
        ("LogSum", lambda x, **how: np.log(np.exp(x).sum(**how))),
    ],
)
def test_a_reduction_over_time_never_sees_the_padding(name, reduce, axes):
    document = network("ReduceElements", [(2, 5)], reductionOpName=name, axisVec=axes)
    with document.edit("Give it a time axis") as edit:
        edit.add_layer("PastValue", inputs=[edit.layer("x0")])
    padded, rows = X.copy(), [row[:length] for row, length in zip(X, LENGTHS, strict=True)]
    padded[0, 2:] = padded[2, 1:] = np.nan
    if axes == ("all",):
        expected = reduce(np.concatenate(rows), keepdims=True)[0]
    elif "batch" in axes:
        expected = reduce(np.concatenate(rows), axis=0)
    else:
        along = (0, *axes[1:])
        expected = np.stack([reduce(row, axis=along, keepdims=True)[0] for row in rows])
    actual = document.run({"x0": padded, "x0.lengths": LENGTHS})["y"]
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        ("SumAll", [(4, 2, 5)], {}, X.sum()),
        ("StraightThrough", [(4, 2, 5)], {}, np.where(X > 0, 1, -1)),
        ("LogSoftmax", [(4, 2, 5)], {}, X - np.log(np.exp(X).sum((1, 2, 3), keepdims=True))),
        ("Combine", [(4, 2, 5), WEIGHTS], {}, X),
        ("Assign", [WEIGHTS, WEIGHTS * 2], {}, WEIGHTS * 2),
        ("Cast", [(4, 2, 5)], {"newDataType": 4}, X.astype("e")),
        ("Slice", [(4, None, 5)], {"axis": 1, "endIndex": 0, "sliceStrides": -1}, X[:, :, ::-1]),
        (
            "Reshape",
            [(4, None, None)],
            {"newShape": (2, 2), "beginAxis": 0},
            X.reshape(3, 2, 2, 2, 5),
        ),
        ("TopK", [np.float32(3)], {}, np.float32(3)),
    ],
)
def test_values(op, operands, attributes, expected):
    inputs = {"x0": X} if isinstance(operands[0], tuple) else {}
    actual = network(op, operands, **attributes).run(inputs, ["y"])["y"]
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


@pytest.mark.parametrize("op", ["Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh"])
def test_float64_functions_keep_their_precision_at_the_edges(op):
    x = np.array([-np.inf, -1e200, -30, -1, -1e-9, 0, 0.3, 1 - 1e-12, 1, 1e20, np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = getattr(np, op.lower().replace("a", "arc", op.startswith("A")))(x)
    np.testing.assert_allclose(network(op, [x]).run({})["y"], expected, 1e-13, 1e-15)


@pytest.mark.parametrize(
    ("kind", "arguments", "mean", "deviation"),
    [
        ("uniform", (2, 5), 3.5, 3 / 12**0.5),
        ("normal", (1, 2), 1, 2),
        ("gumbel", (1, 2), 1 + 2 * np.euler_gamma, 2 * np.pi / 6**0.5),
        ("bernoulli", (0.2,), 0.2, 0.4),
    ],
)
def test_distributions(kind, arguments, mean, deviation):
    attributes = {"randomDistributionType": kind, "randomDistributionArgs": arguments}
    drawn = network("RandomDistribution", [], newShape=(200, 100), **attributes).run({})["y"]
    assert (drawn.shape, drawn.dtype) == ((200, 100), np.float32)
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [mean, deviation], atol=deviation / 25)


def test_each_sample_and_each_seed_gets_its_own_draws():
    first, second = (
        network("RandomDistribution", [(4, 2, 5)], rngSeed=seed).run({"x0": X})["y"]
        for seed in (1, 2)
    )
    assert first.shape == X.shape
    assert len(np.unique([first, second])) == 2 * X.size


def test_samples_follow_the_weights():
    drawn = network("RandomSample", [WEIGHTS], numSamples=10000).run({})["y"]
    assert (drawn.sum(1) == 1).all() and not drawn[:, 2].any()
    np.testing.assert_allclose(drawn.mean(0), WEIGHTS / 8, atol=0.02)
    expected = network("RandomSampleInclusionFrequency", [WEIGHTS], numSamples=4).run({})["y"]
    np.testing.assert_allclose(expected, WEIGHTS / 2)


def test_sampling_without_duplicates():
    weights, attributes = np.tile(WEIGHTS, 500), {"numSamples": 600, "allowDuplicates": False}
    drawn = network("RandomSample", [weights], **attributes).run({})["y"]
    assert (drawn.sum(1) == 1).all() and drawn.sum(0).max() == 1
    frequencies = network("RandomSampleInclusionFrequency", [weights], **attributes).run({})["y"]
    chances, random = weights.astype("d") / weights.sum(), np.random.default_rng(0)
    by_numpy = np.concatenate([random.choice(2000, 600, False, chances) for _ in range(20)])
    shares = np.bincount(by_numpy % 4) / 20 / 500
    np.testing.assert_allclose(drawn.sum(0).reshape(-1, 4).mean(0), shares, atol=0.06)
    np.testing.assert_allclose(frequencies[:4], shares, atol=0.02)


def test_a_product_can_sum_over_time():
    matrix = X[0, :, 0].T
    document = network("Times", [matrix, (2, 5)], inferInputRankToMap=-2)
    expected = [(row[:length] @ matrix).sum(0) for row, length in zip(X, LENGTHS, strict=True)]
    actual = document.run({"x1": X, "x1.lengths": LENGTHS})["y"]
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


def test_a_crop_without_an_offset_needs_related_inputs():
    document = network("Crop", [(4, 4), (3, 3)], offset=None)
    with pytest.raises(LayerError, match=r"'y'.*needs an offset"):
        document.run({"x0": np.zeros((1, 4, 4)), "x1": np.zeros((1, 3, 3))})


def test_a_new_pad_suits_the_rank_of_its_data():
    document = network("Pad", [(5,)])
    assert document.run({"x0": X[0, 0]})["y"].shape == (2, 7)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code", "culprit"),
    [
        ("Reshape", [(2, 3)], {"newShape": (4,)}, "reshape-count", "newShape"),
        ("Reshape", [(2, 3)], {"endAxis": -9}, "bad-axis", "endAxis"),
        ("TransposeAxes", [(2, 3)], {"axisVec": (0,)}, "bad-permutation", "axisVec"),
        ("TransposeAxes", [(2, 3)], {"axis2": -(10**9)}, "bad-axis", "axis2"),
        ("Squeeze", [(2, 3)], {"axisVec": (0,)}, "bad-axis", "axisVec"),
        ("Splice", [(2, 3), (4, 3)], {}, "concat-mismatch", 1),
        ("Splice", [(2, 3), (2, 3)], {"axis": "batch"}, "bad-axis", "axis"),
        ("Slice", [(2, 3)], {"endIndex": 4}, "bad-slice", "endIndex"),
        ("Slice", [(2, 3)], {"sliceStrides": 0}, "bad-attribute", "sliceStrides"),
        (
            "Slice",
            [(3,)],
            {"axisVec": (0,), "beginIndexVec": (), "endIndexVec": ()},
            "bad-attribute",
            "axisVec",
        ),
        ("Pad", [(2, 3)], {"paddingHead": (1,)}, "wrong-rank", "paddingHead"),
        ("Pad", [(1, 1, 3)], {"paddingMode": 1}, "bad-padding", "paddingHead"),
        ("Crop", [(4, 4), (3, 3)], {"offset": (2, 0)}, "bad-slice", "offset"),
        ("Crop", [(4, 4), (3, 3)], {"offset": (0,)}, "bad-attribute", "offset"),
        ("Crop", [(4, 4), (3,)], {}, "wrong-rank", 1),
        ("ToBatch", [(3,)], {}, "axis-mismatch", 0),
        ("UnpackBatch", [WEIGHTS], {}, "axis-mismatch", 0),
        ("ReduceElements", [(3,)], {"axis": 1}, "bad-axis", "axis"),
        ("ReduceElements", [WEIGHTS], {"axis": "time"}, "not-a-sequence", 0),
        ("ReduceElements", [WEIGHTS], {"axis": "batch"}, "bad-axis", "axis"),
        (
            "ReduceElements",
            [(3,)],
            {"reductionOpName": "Argmax", "axis": "all"},
            "bad-axis",
            "axis",
        ),
        ("Gather", [(3,), (3,)], {}, "wrong-rank", 1),
        ("OneHot", [(3,)], {"onehotAxis": 2}, "bad-axis", "onehotAxis"),
        ("TopK", [(3,)], {"numItems": 4}, "bad-attribute", "numItems"),
        ("TopK", [(2, 3)], {"axis": 0}, "bad-axis", "axis"),
        ("EyeLikeOp", [(2, 3)], {}, "wrong-rank", 0),
        ("Assign", [(4,), WEIGHTS], {}, "not-constant", 0),
        ("Assign", [WEIGHTS, (4,)], {}, "shape-mismatch", 1),
        (
            "RandomDistribution",
            [],
            {"randomDistributionArgs": ()},
            "bad-attribute",
            "randomDistributionArgs",
        ),
        ("RandomSample", [(4,)], {}, "wrong-rank", 0),
        (
            "RandomSample",
            [WEIGHTS],
            {"numSamples": 4, "allowDuplicates": False},
            "bad-attribute",
            "numSamples",
        ),
        ("Plus", [(2,), (3,)], {}, "broadcast-mismatch", 1),
        ("Times", [X[0, 0], (3,)], {}, "matmul-mismatch", 0),
        ("Times", [WEIGHTS, (4,)], {"outputRank": 2}, "wrong-rank", "outputRank"),
        ("TransposeTimes", [X, (3,)], {}, "wrong-rank", 0),
    ],
)
def test_a_mistake_is_shown_where_it_was_made(op, operands, attributes, code, culprit):
    (problem,) = network(op, operands, **attributes).diagnostics
    place = problem.attribute if isinstance(culprit, str) else problem.where.slot
    assert (problem.code, place) == (code, culprit)
