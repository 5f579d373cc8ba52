import numpy as np
import pytest

from tests.dialects.openvino.building import (
    Fed,
    noise,
    single,
)
from tests.dialects.openvino.reference import (
    agree,
)

DATA = noise(2, 3, 4)
FEEDS = pytest.mark.parametrize(
    "data", [Fed(DATA), Fed(DATA, ("A", "B", "C"))], ids=["fixed", "free"]
)


@FEEDS
def test_rearranging(data):
    agree("Reshape", data, [0, -1, 2], special_zero=True)
    agree("Reshape", data, [4, -1], special_zero=False)
    agree("Transpose", data, [1, 2, 0])
    agree("Transpose", data, [])
    agree("Concat", data, noise(2, 1, 4), data, axis=-2)
    agree("VariadicSplit", data, np.int64(-1), [1, -1, 1], outputs=3)


@FEEDS
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad(data, mode):
    agree("Pad", data, [0, 2, 1], [1, 0, 3], np.float32(1.5), pad_mode=mode)


@FEEDS
@pytest.mark.parametrize(
    ("begin", "end", "stride", "masks"),
    [
        ([0, 1, -3], [9, -1, 4], [1, 1, 2], {}),
        ([1, 9, -1], [0, -9, 0], [-1, -1, -2], {}),
        ([0, -9], [2, -9], [1, -1], {}),
        ([1, 1], [1, 1], [1, -1], {"begin_mask": [1, 0], "end_mask": [0, 1]}),
        ([1, -1], [0, 0], [1, 1], {"shrink_axis_mask": [1, 1]}),
        ([0, 0, 1], [0, 0, 3], [1, 1, 1], {"new_axis_mask": [1, 0, 0], "ellipsis_mask": [0, 1, 0]}),
        ([0, 2], [2, 1], [1, 1], {}),
    ],
)
def test_strided_slice(data, begin, end, stride, masks):
    names = "begin", "end", "new_axis", "shrink_axis", "ellipsis"
    agree(
        "StridedSlice",
        data,
        begin,
        end,
        stride,
        **{f"{name}_mask": [0] * len(begin) for name in names} | masks,
    )


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "problem"),
    [
        ("Reshape", [np.float32([24])], {}, ("wrong-type", 1)),
        ("VariadicSplit", [[1, 2], [1, 2]], {}, ("bad-axis", 1)),
        ("VariadicSplit", [[1], [1, 1]], {}, ("bad-split", 2)),
        ("VariadicSplit", [[1], [1, 1, 1]], {}, ("bad-split", 2)),
        ("Pad", [[0, 0], [0, 0]], {}, ("bad-pads", 1)),
        ("Pad", [[0, 0, -1], [0, 0, 0]], {}, ("bad-pads", 1)),
        ("Pad", [[2, 0, 0], [0, 0, 0]], {"pad_mode": "reflect"}, ("bad-pads", 1)),
        ("Pad", [[0, 0, 0], [0, 0, -1]], {}, ("bad-pads", 2)),
        ("StridedSlice", [[0], [1, 1]], {}, ("bad-slice", 1)),
        ("StridedSlice", [[0], [1], [0]], {}, ("bad-slice", 1)),
        ("StridedSlice", [[0] * 4, [1] * 4], {}, ("bad-slice", 1)),
        ("StridedSlice", [[2], [3]], {"shrink_axis_mask": [1]}, ("bad-slice", 1)),
        ("StridedSlice", [[0, 0], [1, 1]], {"ellipsis_mask": [1, 1]}, ("bad-slice", 1)),
    ],
)
def test_findings(op, operands, attributes, problem):
    assert single(op, Fed(DATA), *operands, **attributes).problem == problem
