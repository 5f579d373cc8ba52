import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studio.graph import UNKNOWN, symbol
from studio.ops import Invalid, shape_rules

N = symbol("n")
shapes = st.lists(st.integers(1, 3), max_size=4).map(tuple)


def agree(ours, numpys):
    try:
        expected = numpys()
    except ValueError:
        with pytest.raises(Invalid):
            ours()
    else:
        assert ours() == expected


@given(shapes, shapes)
def test_broadcast_and_matmul_follow_numpy(a, b):
    agree(lambda: shape_rules.broadcast(a, b), lambda: np.broadcast_shapes(a, b))
    agree(lambda: shape_rules.matrix_product(a, b), lambda: (np.ones(a) @ np.ones(b)).shape)


@given(shapes, st.lists(st.sampled_from([-1, 1, 2, 3, 6]), max_size=3))
def test_reshape_follows_numpy(shape, target):
    agree(lambda: shape_rules.reshape(shape, target), lambda: np.ones(shape).reshape(target).shape)


def test_a_symbolic_batch_survives_merging_and_splitting():
    merged = shape_rules.reshape((N, 4, 6), [-1, 6])
    assert shape_rules.reshape(merged, [-1, 4, 6]) == (N, 4, 6)
    assert shape_rules.reshape((UNKNOWN, 4, 6), [0, -1]) == (UNKNOWN, 24)


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (lambda: shape_rules.normalise_axis(2, 2), "bad-axis"),
        (lambda: shape_rules.normalise_axes([1, -1], 2), "bad-axis"),
        (lambda: shape_rules.concatenate((1, 2), (2, 2), 1), "concat-mismatch"),
        (lambda: shape_rules.concatenate((1, 2), (1,), 0), "concat-mismatch"),
        (lambda: shape_rules.permute((1, 2), [0, 0]), "bad-permutation"),
        (lambda: shape_rules.reshape((4,), [-1, -1]), "bad-reshape"),
        (lambda: shape_rules.reshape((4,), [4, 0]), "bad-reshape"),
        (lambda: shape_rules.window_count(2, 3, 1, 0), "window-too-large"),
    ],
)
def test_each_objection_fires(rule, code):
    with pytest.raises(Invalid) as raised:
        rule()
    assert raised.value.code == code


def test_windows():
    assert shape_rules.window_count(8, 3, 2, 0) == 3
    assert shape_rules.window_count(8, 3, 2, 0, ceil=True) == 4
    assert shape_rules.window_count(N, 3, 1, 2) == N
    assert shape_rules.same_pads(8, 3, 2, 1, upper=True) == (0, 1)
    assert shape_rules.same_pads(8, 3, 2, 1, upper=False) == (1, 0)
