import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, assert_close, compute, noise, single
from tests.dialects.openvino.reference import agree, original

X = noise(2, 3, 4, 4)
SPREAD = abs(noise(1, 3, 1, 1)) + 0.2


@pytest.mark.parametrize(
    ("levels", "limits"),
    [(256, (-1, 1.5, 0, 3)), (15, (-SPREAD, SPREAD, SPREAD, -SPREAD))],
)
def test_data_weights_and_fed_limits(levels, limits):
    limits = [np.asarray(limit, np.float32) for limit in limits]
    attributes = {"levels": levels, "auto_broadcast": "numpy"}
    agree("FakeQuantize", Fed(X), *limits, **attributes)
    (expected,) = original("FakeQuantize", Fed(X), *limits, **attributes)
    assert_close(compute("FakeQuantize", Fed(X), *map(Fed, limits), **attributes), expected)
    weights = single("FakeQuantize", X, *limits, **attributes)
    assert_close(weights.run()[0], expected)
    assert set(weights.onnx_ops()) <= {"Identity"}


def test_a_threshold_as_in_binary_networks():
    for data in (Fed(X), X):
        result = compute("FakeQuantize", data, *np.float32([0.3, 0.3, -1, 1]), levels=2)
        assert_close(result, np.where(X > 0.3, 1, -1))


def test_ties_go_to_the_even_level():
    ties = np.arange(-1, 9, dtype=np.float32).reshape(1, 10) + 0.5
    agree("FakeQuantize", Fed(ties), *np.float32([0, 8, 0, 8]), levels=9, auto_broadcast="numpy")


def test_limits_do_not_enlarge_the_data():
    net = single("FakeQuantize", Fed(X[:, :1]), SPREAD, SPREAD, SPREAD, SPREAD)
    assert net.problem == ("broadcast-mismatch", 1)
