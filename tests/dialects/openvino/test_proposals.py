import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, noise, shaped, single
from tests.dialects.openvino.reference import agree, original

PROPOSAL = {
    "base_size": 8, "pre_nms_topn": 40, "post_nms_topn": 12, "nms_thresh": 0.5, "feat_stride": 8,
    "min_size": 4, "ratio": [0.5, 2.0], "scale": [1.0, 2.0],
}  # fmt: skip
OPERANDS = Fed(abs(noise(2, 8, 4, 5))), Fed(noise(2, 16, 4, 5) / 4), Fed(np.float32([32, 40, 1.5]))


@pytest.mark.parametrize(
    "change",
    [
        {}, {"framework": "tensorflow"}, {"box_size_scale": 2.0, "box_coordinate_scale": 3.0},
        {"clip_before_nms": False, "clip_after_nms": True, "normalize": True},
        {"framework": "tensorflow", "normalize": True, "pre_nms_topn": 500},
    ],
    ids=str,
)  # fmt: skip
def test_proposal(change):
    agree("opset4.Proposal", *OPERANDS, **PROPOSAL | change)


def test_unused_rows_with_open_sizes():
    attributes = PROPOSAL | {"nms_thresh": 0.05, "post_nms_topn": 30}
    (ours,) = single(
        "Proposal",
        *(Fed(item.values, [None] * item.values.ndim) for item in OPERANDS),
        **attributes,
    ).run()
    assert (ours[:, 0] == -1).sum() == 2
    np.testing.assert_allclose(ours, original("Proposal", *OPERANDS, **attributes)[0], atol=1e-4)


def test_findings():
    for slot, shape in [(0, (2, 6, 4, 5)), (1, (2, 16, 4, 4)), (2, (5,))]:
        operands = [*OPERANDS[:slot], shaped(*shape), *OPERANDS[slot + 1 :]]
        assert single("Proposal", *operands, **PROPOSAL).problem == ("shape-mismatch", slot)
