import pytest

from studio.graph import UNKNOWN, ElementType, TensorType, format_shape, symbol
from studio.graph.shapes import element_count

N, T = symbol("n"), symbol("t")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (N * 8 // 8, N),
        (N * T * 6 // (T * 3), 2 * N),
        (N * 4 // N, 4),
        (N + N, N * 2),
        (N - N, 0),
        (0 + N, N),
        (N * 0, 0),
        (N + 1, UNKNOWN),
        (N + T, UNKNOWN),
        (N // 2, UNKNOWN),
        (N // T, UNKNOWN),
        (8 // N, UNKNOWN),
        (UNKNOWN - UNKNOWN, UNKNOWN),
        (UNKNOWN // UNKNOWN, UNKNOWN),
        (element_count((N, 3, T)), T * N * 3),
    ],
)
def test_symbolic_arithmetic(result, expected):
    assert result == expected


def test_shapes_read_naturally():
    assert format_shape((N, UNKNOWN, 2 * T, 3)) == "n×?×2*t×3"
    assert format_shape(()) == "scalar"


def test_merging_takes_what_each_side_knows():
    merged = TensorType(None, (N, UNKNOWN, 3)).merge(TensorType(ElementType.INT8, (2, T, UNKNOWN)))
    assert merged == TensorType(ElementType.INT8, (2, T, 3))


def test_only_numbers_and_ranks_conflict():
    assert not TensorType(shape=(N,)).conflicts_with(TensorType(shape=(T,)))
    assert TensorType(shape=(2,)).conflicts_with(TensorType(shape=(3,)))
    assert TensorType(shape=(N,)).conflicts_with(TensorType(shape=(N, 1)))
