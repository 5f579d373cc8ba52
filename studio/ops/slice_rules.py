"""What begin:end:stride takes from one axis, in OpenVINO and in ONNX. A bound of None is open."""

import math
from itertools import product

from studio.graph import UNKNOWN, Dim, Dynamic
from studio.graph.shapes import bounded, signed_bounds, surely_equal

FAR = 2**31 - 1  # files write "to the end" as the largest 32-bit or 64-bit number
_ENDLESS = 2**50  # stands in for a size without an upper bound


def slice_positions(size: Dim, begin: Dim | None, end: Dim | None, stride: Dim) -> range | None:
    """The positions that a slice takes, if they are known."""
    if isinstance(size, Dynamic) or isinstance(stride, Dynamic):
        return None
    if isinstance(begin, Dynamic) or isinstance(end, Dynamic):
        return None
    return _positions(size, begin, end, stride)


def takes_all(size: Dim, begin: Dim | None, end: Dim | None, stride: Dim) -> bool:
    """Whether it surely takes each position, forwards or backwards."""
    beyond = min(signed_bounds(size)[1], FAR)
    if stride == 1 and begin in (None, 0):
        return end is None or surely_equal(end, size) or signed_bounds(end)[0] >= beyond
    if stride == -1 and begin in (None, -1):
        return end is None or signed_bounds(end)[1] <= -min(beyond + 1, FAR)
    return False


def slice_length(size: Dim, begin: Dim | None, end: Dim | None, stride: Dim) -> Dim:
    """How many positions it takes: the least and the most, over all that is left open."""
    if (positions := slice_positions(size, begin, end, stride)) is not None:
        return len(positions)
    if takes_all(size, begin, end, stride):
        return size
    low, high = signed_bounds(size)
    low, high = int(max(low, 0)), int(min(high, _ENDLESS))
    strides = [value for value in _extremes(stride, (-1, 1)) if value]
    lengths = []
    for first, last in product(_extremes(begin, (-1, 0)), _extremes(end, (-1, 0))):
        # The length is linear in the size, except where a bound meets an end of the axis.
        bends = {abs(bound) + step for bound in (first, last) if bound for step in (-1, 0, 1)}
        for length in {low, high} | {bend for bend in bends | {1} if low < bend < high}:
            lengths += [len(_positions(length, first, last, step)) for step in strides]
    if not lengths:
        return UNKNOWN
    return bounded(min(lengths), None if high == _ENDLESS and max(lengths) >= FAR else max(lengths))


def _positions(size: int, begin: int | None, end: int | None, stride: int) -> range:
    # Unlike Python, both formats start a backward slice from before the data at index 0.
    first = None if begin is None else max(begin, -size)
    return range(*slice(first, end, stride).indices(size))


def _extremes(value: Dim | None, turns: tuple[int, ...]) -> set[int | None]:
    """The ends of the value's range, and the `turns` in it, where its meaning changes."""
    if value is None:
        return {None}
    low, high = signed_bounds(value)
    ends = (math.copysign(2 * _ENDLESS, end) if abs(end) >= FAR else end for end in (low, high))
    return {*map(int, ends), *(turn for turn in turns if low <= turn <= high)}
