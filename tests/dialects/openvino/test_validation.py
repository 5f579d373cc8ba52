"""Shape rules on partly known inputs, and the faults of nGraph's that they avoid."""

import numpy as np
import pytest

from studio.graph import UNKNOWN
from studio.graph.shapes import bounded
from tests.dialects.openvino.building import UNRANKED, Fed, compute, noise, shaped, single
from tests.dialects.openvino.reference import agree

FIVE = np.arange(5, dtype=np.float32)
CHANNELS = [shaped(3)] * 4
BATCH_NORM = "opset5.BatchNormInference"
AVERAGE = {"kernel": (2,), "strides": (1,), "pads_begin": (2,), "pads_end": (0,)}


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        ("Convolution", [UNRANKED, shaped(8, 3, 3, 3)], {}, "?×8×?×?"),
        ("Convolution", [shaped("N", 3, 9, None), UNRANKED], {}, "N×?×1..9×?"),
        ("Convolution", [shaped(1, 3, bounded(5, 9), 7), shaped(8, 3, 3, 3)], {}, "1×8×3..7×5"),
        (
            "Convolution",
            [shaped(1, 3, 9, None), shaped(8, 3, None, None)],
            {"auto_pad": "same_lower", "strides": (2, 2)},
            "1×8×5×?",
        ),
        (
            "ConvolutionBackpropData",
            [shaped("N", 3, "H", bounded(2, 4)), shaped(3, 8, 2, 2)],
            {"strides": (2, 2)},
            "N×8×2*H×4..8",
        ),
        ("MaxPool", [UNRANKED], {"kernel": (2, 2)}, "?×?×?×?"),
        ("MaxPool", [shaped(None, 3, 7, 7)], {"rounding_type": "ceil"}, "?×3×4×4"),
        ("AvgPool", [shaped(1, 1, 4)], AVERAGE | {"exclude-pad": False}, "1×1×5"),
        (BATCH_NORM, [shaped("N", None, 4), *CHANNELS], {}, "N×3×4"),
        (BATCH_NORM, [UNRANKED, *CHANNELS], {}, "any shape"),
        ("StridedSlice", [UNRANKED, [0], [1]], {}, "any shape"),
        ("StridedSlice", [shaped(None, 4), [0], [100]], {}, "≤100×4"),
        ("opset8.Softmax", [UNRANKED], {"axis": -1}, "any shape"),
    ],
)
def test_partly_known_shapes(op, operands, attributes, expected):
    assert single(op, *operands, **attributes).shapes[0] == expected


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Convolution", [shaped(1, 3), shaped(8, 3)], {}),
        ("Convolution", [shaped(1, 3, 5, 5), shaped(8, 3, 3)], {}),
        ("Convolution", [shaped(0, 3, 5, 5), shaped(8, 3, 3, 3)], {}),
        ("Convolution", [shaped(1, None, 5, 5), shaped(8, 0, 3, 3)], {}),
        ("Convolution", [shaped(1, 3, 5, 5), shaped(0, 3, 3, 3)], {}),
        ("Convolution", [shaped(1, 3, 5, 5), shaped(8, 3, 0, 3)], {}),
        ("Convolution", [shaped(1, bounded(4, 9), 5, 5), shaped(8, 3, 3, 3)], {}),
        ("Convolution", [shaped(1, 3, 4, None), shaped(8, 3, 3, 3)], {"dilations": (2, 2)}),
        ("Convolution", [UNRANKED, shaped(8, 3, None, 3)], {"strides": (2, 2, 2)}),
        ("MaxPool", [shaped(None, None)], {}),
        ("MaxPool", [shaped(0, 3, 4, 4)], {}),
        ("MaxPool", [shaped(1, 0, 4, 4)], {}),
        ("MaxPool", [shaped(1, 1, 0, 4)], {}),
        ("AvgPool", [shaped(1, 1, None)], AVERAGE | {"exclude-pad": True}),
        (BATCH_NORM, [shaped(None), *CHANNELS], {}),  # nGraph lets this one in
        (BATCH_NORM, [shaped(1, 4), *CHANNELS], {}),
        (BATCH_NORM, [UNRANKED, shaped(4), *CHANNELS[1:]], {}),
        (BATCH_NORM, [UNRANKED, shaped(3, 1), *CHANNELS[1:]], {}),
        (BATCH_NORM, [shaped(1, 0), *[shaped(None)] * 4], {}),
        (BATCH_NORM, [shaped(1, 3), shaped(3, element=np.float64), *CHANNELS[1:]], {}),
        ("StridedSlice", [UNRANKED, [0, 0], [1]], {}),
        ("StridedSlice", [UNRANKED, [0, 0], [1, 1]], {"ellipsis_mask": (1, 1)}),
        ("StridedSlice", [shaped(None), [0], [1], [0]], {}),
        ("StridedSlice", [shaped(5), [0, 0], [1, 1]], {}),
        ("StridedSlice", [shaped(5), [0], []], {}),  # nGraph indexes the empty end
        ("StridedSlice", [shaped(5), [5], [6]], {"shrink_axis_mask": (1,)}),  # and skips this
        ("StridedSlice", [shaped(bounded(1, 5)), [-6], [0]], {"shrink_axis_mask": (1,)}),
        ("opset8.Softmax", [shaped(None, None)], {"axis": -3}),
    ],
)
def test_each_objection_fires(op, operands, attributes):
    net = single(op, *operands, **attributes)
    assert net.document.analysis.results[net.last.id].blocked
    assert [item.layer for item in net.document.diagnostics] == [net.last.id]


def test_automatic_padding_replaces_the_pads_that_are_there():
    window = {"strides": [2], "dilations": [1], "pads_begin": [3], "pads_end": [3]}
    for auto_pad in ("same_upper", "same_lower"):
        agree("Convolution", Fed(noise(1, 1, 6)), noise(1, 1, 3), auto_pad=auto_pad, **window)


def test_backward_pads_are_never_negative():
    """An output beyond the full size gets zeros at its end, and is not shifted."""
    data, filters = Fed(np.ones((1, 1, 2), np.float32)), np.ones((1, 1, 2), np.float32)
    result = compute("ConvolutionBackpropData", data, filters, [7], auto_pad="same_upper")
    assert result.ravel().tolist() == [1, 2, 1, 0, 0, 0, 0]


def test_an_ellipsis_may_stand_for_no_axis():
    result = compute("StridedSlice", Fed(FIVE), [0, 1], [0, 3], ellipsis_mask=(1, 0))
    assert result.tolist() == FIVE[..., 1:3].tolist()


@pytest.mark.parametrize("declared", [(5,), (UNKNOWN,)])
def test_a_backward_slice_from_before_the_data_yields_one(declared):
    masks = {"begin_mask": [0], "end_mask": [1]}
    agree("StridedSlice", Fed(FIVE, declared), [-10], [0], [-1], **masks)
    assert compute("StridedSlice", Fed(FIVE, declared), [-10], [0], [-1], **masks).tolist() == [0]


def test_a_backward_slice_to_the_largest_number_is_empty():
    assert compute("StridedSlice", Fed(FIVE, (UNKNOWN,)), [3], [2**63 - 1], [-1]).size == 0


@pytest.mark.parametrize("stride", [2, -1])
@pytest.mark.parametrize("index", [-1, 1])
def test_a_slice_whose_numbers_come_at_run_time(index, stride):
    data = noise(3, 4, 5, 6)
    begin, end, strides = (
        Fed(np.array(row, np.int32))
        for row in ([index, 0, 0, 3, 1], [0, 0, 0, 0, -1], [1, 1, 1, stride, 2])
    )
    result = compute(
        "StridedSlice",
        Fed(data),
        begin,
        end,
        strides,
        shrink_axis_mask=(1,),
        new_axis_mask=(0, 1),
        ellipsis_mask=(0, 0, 1),
        end_mask=(0, 0, 0, 1),
    )
    np.testing.assert_array_equal(result, data[index, None, ..., 3::stride, 1:-1:2])
