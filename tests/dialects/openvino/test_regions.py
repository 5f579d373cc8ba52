import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, any_batch, noise, shaped, single
from tests.dialects.openvino.reference import agree, assert_refused

MAPS = Fed(noise(2, 18, 8, 10))
PIXELS = np.float32(
    [[0, 1.2, 2.5, 14.3, 11], [1, -3, -2, 30, 9.1], [1, 4, 4, 4.2, 4.2], [0, 40, 40, 50, 50]]
)
FRACTIONS = np.float32([[0, 0.1, 0.2, 0.7, 0.9], [1, 0, 0, 1, 1], [1, -0.2, 0.5, 0.6, 1.3]])
ALIGN = {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5}


def ended(rois):
    return any_batch(np.vstack([rois, np.float32([[-1, 0, 0, 0, 0], [0, 0, 0, 0, 0]])]))


@pytest.mark.parametrize(
    ("method", "rois", "height"),
    [("max", PIXELS, 2), ("bilinear", FRACTIONS, 4), ("bilinear", FRACTIONS, 1)],
)
def test_roi_pooling(method, rois, height):
    agree("opset2.ROIPooling", MAPS, ended(rois), method=method, **ALIGN | {"pooled_h": height})


@pytest.mark.parametrize(("mode", "samples"), [("avg", 0), ("avg", 2), ("max", 2)])
@pytest.mark.parametrize("aligned", ["", "half_pixel", "half_pixel_for_nn"])
def test_roi_align(mode, samples, aligned):
    op, extra = ("opset9", {"aligned_mode": aligned}) if aligned else ("opset3", {})
    operands = MAPS, Fed(PIXELS[:, 1:]), Fed(np.int32(PIXELS[:, 0]))
    agree(f"{op}.ROIAlign", *operands, mode=mode, sampling_ratio=samples, **ALIGN, **extra)


@pytest.mark.parametrize(
    ("mode", "rois", "attributes"),
    [
        ("average", PIXELS, {"output_dim": 2, "group_size": 3, "spatial_scale": 0.5}),
        ("bilinear", FRACTIONS, {"output_dim": 3, "group_size": 4, "spatial_scale": 1.0}),
        ("bilinear", FRACTIONS, {"output_dim": 3, "group_size": 1, "spatial_scale": 0.9}),
    ],
)
def test_position_sensitive_pooling(mode, rois, attributes):
    bins = {"spatial_bins_x": 2, "spatial_bins_y": 3}
    agree("PSROIPooling", MAPS, ended(rois), mode=mode, **bins, **attributes)


@pytest.mark.parametrize("offsets", [(), (Fed(noise(4, 4, 2, 2)),), (Fed(noise(4, 2, 2, 2)),)])
def test_deformable_pooling(offsets):
    attributes = {"output_dim": 2, "group_size": 3, "spatial_scale": 0.5, "part_size": 2}
    attributes |= {"spatial_bins_x": 2, "spatial_bins_y": 3, "trans_std": 0.1}
    agree("DeformablePSROIPooling", MAPS, Fed(PIXELS), *offsets, **attributes)


def test_findings():
    assert single("ROIPooling", MAPS, shaped(3, 4)).problem == ("shape-mismatch", 1)
    assert single("PSROIPooling", MAPS, PIXELS).problem == ("shape-mismatch", 0)
    deformed = single("DeformablePSROIPooling", MAPS, PIXELS, shaped(4, 3, 1, 1), output_dim=18)
    assert deformed.problem == ("channel-mismatch", 2)
    assert single("ROIAlign", MAPS, shaped(3, 4), [0, 1]).problem == ("shape-mismatch", 2)
    adaptive = single("ROIAlign", MAPS, shaped(2, 4), [0, 1], mode="max", sampling_ratio=0)
    assert_refused(adaptive, "sampling_ratio")
