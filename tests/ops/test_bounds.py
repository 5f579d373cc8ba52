"""Bounds in the shared rules: each holds all results for sizes within them, and no more."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studio.graph import UNKNOWN, format_shape, symbol
from studio.graph.shapes import as_size, bounded, bounds_of, dims_conflict, max_dim, min_dim
from studio.ops import Invalid, shape_rules
from studio.ops.slice_rules import slice_length
from studio.ops.values import SHAPE

N = symbol("n")


def spans(low, high):
    ends = st.tuples(st.integers(low, high), st.integers(low, high))
    return ends.map(lambda pair: bounded(min(pair), max(pair)))


def members(dim):
    if dim is None:
        return [None]
    low, high = bounds_of(dim)
    return range(low, high + 1)


def hull(values):
    values = list(values)
    return bounded(min(values), max(values))


@given(spans(-6, 6), spans(-6, 6), spans(1, 4))
def test_arithmetic_is_that_of_intervals(a, b, divisor):
    pairs = list(product(members(a), members(b)))
    assert a + b == hull(x + y for x, y in pairs)
    assert a - b == hull(x - y for x, y in pairs)
    assert a * b == hull(x * y for x, y in pairs)
    assert min_dim(a, b) == hull(map(min, pairs))
    assert max_dim(a, b) == hull(map(max, pairs))
    assert a // divisor == hull(x // y for x, y in product(members(a), members(divisor)))
    assert dims_conflict(a, b) == all(x != y for x, y in pairs)


@settings(max_examples=300)
@given(
    spans(0, 9),
    st.none() | spans(-10, 10),
    st.none() | spans(-10, 10),
    spans(-3, 3).filter(lambda stride: stride != 0),
)
def test_the_length_of_a_slice(size, begin, end, stride):
    def length(size, begin, end, stride):
        return len(range(size)[begin if begin is None else max(begin, -size) : end : stride])

    cases = product(*map(members, (size, begin, end, stride)))
    assert slice_length(size, begin, end, stride) == hull(length(*c) for c in cases if c[3])


@pytest.mark.parametrize(
    ("begin", "end", "stride", "expected"),
    [
        (0, 2**63 - 1, 1, N),
        (0, N, 1, N),
        (None, None, -1, N),
        (0, 5, 1, bounded(0, 5)),
        (-3, None, 2, bounded(0, 2)),
        (1, None, 1, UNKNOWN),
        (0, UNKNOWN, 1, UNKNOWN),
    ],
)
def test_slices_of_a_symbol(begin, end, stride, expected):
    assert slice_length(N, begin, end, stride) == expected


def test_an_end_with_the_bounds_of_the_axis_need_not_be_its_end():
    assert slice_length(bounded(2, 8), 1, bounded(2, 8), 1) == bounded(1, 7)


@given(spans(1, 4), spans(1, 4))
def test_broadcast(a, b):
    pairs = [pair for pair in product(members(a), members(b)) if 1 in pair or pair[0] == pair[1]]
    if not pairs:
        with pytest.raises(Invalid):
            shape_rules.broadcast((a,), (b,))
    else:
        sizes = (np.broadcast_shapes((x,), (y,))[0] for x, y in pairs)
        assert shape_rules.broadcast((a,), (b,)) == (hull(sizes),)


def test_windows_and_reshapes():
    size = bounded(8, 20)
    assert shape_rules.window_count(size, 3, 2, 0) == bounded(3, 9)
    assert shape_rules.window_count(bounded(8, None), 3, 2, 0) == bounded(3, None)
    assert shape_rules.window_count(UNKNOWN, 3, 2, 0) == UNKNOWN
    assert shape_rules.same_count(size, 3) == bounded(3, 7)
    assert shape_rules.spread_count(size, 4, 2, 2) == bounded(16, 40)
    assert shape_rules.spread_count(N, 4, 2, 2) == 2 * N
    assert shape_rules.reshape((size, 3), [-1, 7]) == (bounded(4, 8), 7)
    assert shape_rules.reshape((12,), [bounded(-1, 4), 3]) == (UNKNOWN, 3)


@pytest.mark.parametrize(
    "rule",
    [
        lambda: shape_rules.window_count(bounded(1, 2), 3, 1, 0),
        lambda: shape_rules.spread_count(bounded(1, 2), 1, 1, 2),
        lambda: shape_rules.reshape((bounded(5, 7),), [-1, 4]),
        lambda: shape_rules.reshape((bounded(5, 7),), [8]),
        lambda: shape_rules.concatenate((bounded(1, 2), 1), (bounded(3, 4), 1), 1),
    ],
)
def test_what_no_size_within_the_bounds_satisfies_is_an_error(rule):
    with pytest.raises(Invalid):
        rule()


def test_a_limited_value_becomes_a_size():
    assert as_size(min_dim(UNKNOWN, 100)) == min_dim(N, 100) == bounded(0, 100)
    assert as_size(-N) == UNKNOWN


def test_bounds_can_be_typed_as_they_are_shown():
    shape = (bounded(0, 100), bounded(2, 8), bounded(3, None), UNKNOWN)
    assert format_shape(shape) == "≤100×2..8×≥3×?"
    assert SHAPE.parse(format_shape(shape)) == SHAPE.parse("..100, 2..8, 3.., ?") == shape
    with pytest.raises(ValueError, match="8"):
        SHAPE.parse("8..2")
