import ml_dtypes
import numpy as np
import pytest

from studio.ui.tensors.numbers import brief, exact
from studio.ui.tensors.summary import summarise

NARROW = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.int4]


def test_a_tensor_of_many_pieces_agrees_with_numpy():
    values = np.random.default_rng(0).normal(1e6, 1, 700_000) + np.linspace(0, 9, 700_000)
    values[[3, 400_000, 5, 6]] = np.nan, np.nan, -np.inf, 0
    finite = values[np.isfinite(values)]
    summary = summarise(values)
    spread = summary.spread
    assert (summary.nans, summary.infinities, summary.zeros) == (2, 1, 1)
    assert (spread.low, spread.high) == (finite.min(), finite.max())
    assert (spread.mean, spread.deviation) == pytest.approx((finite.mean(), finite.std()), rel=1e-9)
    assert list(summary.top) == np.argsort(-values)[:5].tolist()


def test_the_histogram_agrees_with_numpy():
    values = np.random.default_rng(0).normal(size=(600, 600)).astype(np.float32)
    spread = summarise(values).spread
    np.testing.assert_array_equal(spread.counts, np.histogram(values.astype(float), 100)[0])


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint64, np.complex64, *NARROW])
def test_every_type_gives_the_same_figures(dtype):
    summary = summarise(np.array([0, 4, 1, 3]).astype(dtype))
    assert [brief(summary.spread.low), brief(summary.spread.high)] == ["0", "4"]
    assert (summary.spread.mean, summary.zeros, summary.top) == (2, 1, (1, 3, 2, 0))


def test_extreme_values_neither_overflow_nor_lose_digits():
    wide = summarise(np.array([1.7e308, -1.7e308])).spread
    assert (wide.mean, wide.deviation, wide.counts.sum()) == (0, 1.7e308, 2)
    assert summarise(np.full(100_000, 60000, np.float16)).spread.mean == 60000
    for start in (2**63 - 3, 2**55):
        close = summarise(np.array([start + 1, start + 2, start]))
        assert (close.spread.low, close.spread.high, close.top) == (start, start + 2, (1, 0, 2))


def test_each_integer_has_its_own_bin():
    assert summarise(np.array([3, 3, 5, 6])).spread.counts.tolist() == [2, 0, 1, 1]
    assert summarise(np.array([True, True, False])).spread.counts.tolist() == [1, 2]


def test_constant_and_all_nan_tensors():
    constant = summarise(np.full(9, 2.5))
    assert (constant.spread.deviation, constant.spread.counts.tolist()) == (0, [9])
    assert constant.top == (0, 1, 2, 3, 4)
    hopeless = summarise(np.full(4, np.nan))
    assert (hopeless.spread, hopeless.nans, hopeless.top) == (None, 4, ())


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float32(0.1), "0.1"),
        (np.float64(1 / 3), "0.3333333333333333"),
        (np.int64(2**63 - 1), "9223372036854775807"),
        (ml_dtypes.bfloat16(1.0078125), "1.0078125"),
        (ml_dtypes.int4(-7), "-7"),
        (np.complex64(1 - 2j), "(1-2j)"),
        (np.True_, "True"),
    ],
)
def test_exact_digits(value, text):
    assert exact(value) == text
