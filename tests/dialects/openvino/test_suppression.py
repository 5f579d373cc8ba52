import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, assert_close, noise, shaped, single
from tests.dialects.openvino.reference import assert_refused, original

BOXES, SCORES = Fed(abs(noise(2, 20, 4))), Fed(noise(2, 3, 20))


def limits(count, *thresholds):
    return [np.int64(count), *map(np.float32, thresholds)]


@pytest.mark.parametrize("opset", [5, 9])
@pytest.mark.parametrize(
    ("operands", "attributes"),
    [
        (limits(5, 0.2, 0.1), {}),
        (limits(50, 0.2, 0.1), {"box_encoding": "center", "sort_result_descending": False}),
        (list(map(Fed, limits(5, 0.0, 0.1))), {}),
        (limits(5, 0.2, 9.0), {}),
        (limits(8, 0.2, 0.1, 0.3), {}),
        (limits(8, 0.2, 0.1, 0.3), {"box_encoding": "center", "sort_result_descending": False}),
    ],
)
def test_rows_for_the_kept_boxes(opset, operands, attributes):
    arguments = f"opset{opset}.NonMaxSuppression", BOXES, SCORES, *operands
    results = single(*arguments, **attributes).run()
    for ours, theirs in zip(results, original(*arguments, **attributes), strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs)


@pytest.mark.parametrize(("opset", "rows"), [(1, 15), (3, 15), (4, 30)])
@pytest.mark.parametrize("wrap", [np.array, Fed])
def test_early_revisions_fill_up(opset, rows, wrap):
    operands = BOXES, SCORES, *map(wrap, limits(5, 0.2, 1.2))
    op = f"opset{opset}.NonMaxSuppression"
    (theirs,) = original(op, *operands)
    expected = np.vstack([theirs, np.full((rows, 3), -1)])[:rows]
    assert_close(single(op, *operands).run()[0], expected)


def test_overlap_at_the_threshold_drops_a_box():
    boxes, scores = np.float32([[[0, 0, 1, 2], [0, 0, 1, 1]]]), np.float32([[[2, 1]]])
    arguments = "opset9.NonMaxSuppression", Fed(boxes), Fed(scores), *limits(2, 0.5, 0)
    assert_close(single(*arguments).run()[0], original(*arguments)[0])


def test_shapes_and_findings():
    op = "opset5.NonMaxSuppression"
    assert single(op, BOXES, SCORES, *limits(5)).shapes == ["≤30×3", "≤30×3", "1"]
    assert single(op, BOXES, shaped(2, 3, 19)).problem == ("shape-mismatch", 1)
    assert single(op, BOXES, SCORES, [1, 2]).problem == ("shape-mismatch", 2)
    assert_refused(single(op, BOXES, SCORES, *limits(5, 0.5, 0), shaped()), "soft_nms_sigma")
