import numpy as np
import pytest

from tests.dialects.openvino.building import (
    Fed,
    any_batch,
    noise,
    shaped,
    single,
)
from tests.dialects.openvino.reference import (
    agree,
    assert_refused,
)

CENTRED = "caffe.PriorBoxParameter.CENTER_SIZE"
DETECTION = {
    "background_label_id": 0, "confidence_threshold": 0.3, "top_k": 20, "nms_threshold": 0.4,
    "keep_top_k": [15], "code_type": CENTRED, "normalized": True,
}  # fmt: skip


def detector_inputs(attributes, batch=2, count=24, classes=3):
    random = np.random.default_rng(1)
    low = random.uniform(-0.1, 0.7, (count, 2))
    boxes = np.hstack([low, low + random.uniform(0.2, 0.5, (count, 2))])
    if not attributes["normalized"]:
        boxes = np.hstack([np.zeros((count, 1)), boxes * [40, 30, 40, 30]])
    rows = [boxes.ravel(), random.uniform(0.1, 0.2, boxes.size)]
    if attributes.get("variance_encoded_in_target"):
        rows.pop()
    locations = 1 if attributes.get("share_location", True) else classes
    scores = random.random((batch, count * classes), np.float32)
    return noise(batch, count * 4 * locations), scores, np.float32([rows])


@pytest.mark.parametrize(
    "change",
    [
        {}, {"code_type": "caffe.PriorBoxParameter.CORNER"}, {"background_label_id": -1},
        {"background_label_id": 2}, {"top_k": 4}, {"top_k": -1, "keep_top_k": [-1]},
        {"keep_top_k": [-1]}, {"keep_top_k": [100]}, {"keep_top_k": [1]},
        {"clip_before_nms": True}, {"clip_after_nms": True}, {"share_location": False},
        {"share_location": False, "background_label_id": -1},
        {"variance_encoded_in_target": True}, {"confidence_threshold": 2.0},
        {"nms_threshold": 0.0}, {"normalized": False, "input_width": 40, "input_height": 30,
                                 "variance_encoded_in_target": True},
        {"normalized": False, "input_width": 40, "input_height": 30},
    ],
    ids=str,
)  # fmt: skip
def test_detection_output(change):
    attributes = DETECTION | change
    offsets, scores, priors = detector_inputs(attributes)
    agree("DetectionOutput", Fed(offsets), Fed(scores), priors, num_classes=3, **attributes)


def test_detection_output_8_with_any_batch():
    offsets, scores, priors = detector_inputs(DETECTION)
    agree("opset8.DetectionOutput", any_batch(offsets), any_batch(scores), Fed(priors), **DETECTION)


@pytest.mark.parametrize(
    "change",
    [
        {}, {"flip": True}, {"clip": True}, {"step": 0.0, "offset": 0.2}, {"offset": 0.2},
        {"variance": [0.3]}, {"variance": []}, {"aspect_ratio": [1.0, 2.0, 0.5], "flip": True},
        {"min_size": [8.0, 12.0], "max_size": [16.0, 20.0]}, {"max_size": [16.0]},
        {"scale_all_sizes": False, "min_size": [0.2, 0.4], "step": -1.0},
        {"scale_all_sizes": False, "min_size": [0.2, 0.4], "step": 0.25},
    ],
    ids=str,
)  # fmt: skip
def test_prior_box(change):
    attributes = {"min_size": [8.0], "aspect_ratio": [2.0, 3.0], "step": 9.0, "offset": 0.5}
    attributes["variance"] = [0.1, 0.1, 0.2, 0.2]
    agree("PriorBox", [3, 4], [30, 50], **attributes | change)


@pytest.mark.parametrize(
    "change",
    [{}, {"clip": True}, {"step": 7.0}, {"step_w": 5.0, "step_h": 6.0},
     {"step": 7.0, "step_w": 5.0},
     {"variance": [0.3]}, {"variance": []}],
    ids=str,
)  # fmt: skip
def test_prior_box_clustered(change):
    attributes = {"width": [8.0, 30.0], "height": [12.0, 9.0], "offset": 0.3, "clip": False}
    attributes["variance"] = [0.1, 0.1, 0.2, 0.2]
    agree("PriorBoxClustered", [3, 4], [30, 50], **attributes | change)


@pytest.mark.parametrize(
    ("op", "attributes", "blamed"),
    [
        ("PriorBox", {"variance": [0.1, 0.2]}, "variance"),
        ("PriorBox", {"min_size": []}, "min_size"),
        ("PriorBox", {"max_size": [40.0, 50.0]}, "max_size"),
        ("PriorBoxClustered", {"width": [1.0, 2.0]}, "height"),
    ],
)
def test_bad_prior_attributes(op, attributes, blamed):
    assert single(op, [3, 4], [30, 50], **attributes).problem == ("bad-attribute", blamed)


def test_findings():
    assert single("PriorBox", [3, 4], [0, 50]).problem == ("bad-size", 1)
    good = [shaped(1, 8), shaped(1, 4), shaped(1, 2, 8)]
    for slot, bad in [(0, (1, 12)), (1, (1, 6)), (1, (2, 4)), (2, (1, 1, 8)), (2, (1, 2, 9))]:
        operands = [*good[:slot], shaped(*bad), *good[slot + 1 :]]
        assert single("DetectionOutput", *operands).problem == ("detection-mismatch", slot)
    assert single("DetectionOutput", *good, keep_top_k=[]).problem == (
        "bad-attribute",
        "keep_top_k",
    )


def test_refusals():
    good = [shaped(1, 8), shaped(1, 4), shaped(1, 2, 8)]
    assert_refused(single("DetectionOutput", *good, decrease_label_id=True), "decrease_label_id")
    assert_refused(single("DetectionOutput", *good, good[1], good[0]), "extra scores")
    assert_refused(single("PriorBox", [3, 4], [30, 50], fixed_size=[8.0]), "fixed_size")
    assert_refused(single("PriorBox", Fed([3, 4]), [30, 50]), "only at run time")
