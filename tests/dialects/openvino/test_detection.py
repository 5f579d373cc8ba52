import numpy as np
import pytest

from tests.dialects.openvino.building import (
    Fed,
    any_batch,
    assert_close,
    compute,
    noise,
    shaped,
    single,
)
from tests.dialects.openvino.reference import (
    agree,
    assert_refused,
    original,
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


@pytest.mark.parametrize(
    "change",
    [{}, {"top_k": 6}, {"keep_top_k": [3]}, {"share_location": False}],
    ids=str,
)  # fmt: skip
def test_detection_with_one_class_a_prior(change):
    attributes = DETECTION | {"decrease_label_id": True} | change
    offsets, scores, priors = detector_inputs(attributes)
    agree("opset8.DetectionOutput", Fed(offsets), Fed(scores), priors, **attributes)


@pytest.mark.parametrize(
    "change",
    [{}, {"clip_before_nms": True}, {"share_location": False}, {"decrease_label_id": True}],
    ids=str,
)  # fmt: skip
def test_detection_with_refined_priors(change):
    attributes = DETECTION | {"objectness_score": 0.2} | change
    offsets, scores, priors = detector_inputs(attributes)
    extra = Fed(abs(noise(2, 48))), Fed(noise(*offsets.shape, seed=1))
    agree("opset8.DetectionOutput", Fed(offsets), Fed(scores), priors, *extra, **attributes)


def test_an_index_of_minus_one_ends_priors_in_pixels():
    attributes = DETECTION | {"normalized": False, "input_width": 40, "input_height": 30}
    offsets, scores, priors = detector_inputs(attributes)
    priors[0, 0, 5 * 6] = -1
    agree("opset8.DetectionOutput", Fed(offsets), Fed(scores), Fed(priors), **attributes)


DENSE = {"min_size": [], "fixed_size": [9.5, 16.0], "density": [2.0, 3.0]}


@pytest.mark.parametrize(
    "change",
    [{"min_max_aspect_ratios_order": False, "max_size": [16.0]}, DENSE,
     DENSE | {"fixed_ratio": [2.0], "aspect_ratio": []}],
    ids=str,
)  # fmt: skip
def test_prior_box_8(change):
    attributes = {"min_size": [8.0], "aspect_ratio": [2.0], "step": 9.0, "offset": 0.5}
    agree("opset8.PriorBox", [3, 4], [30, 50], **attributes | change, variance=[0.1])


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("PriorBox", {"min_size": [0.2], "aspect_ratio": [2.0], "scale_all_sizes": False}),
        ("PriorBoxClustered", {"width": [8.0], "height": [12.0], "clip": True}),
    ],
)
def test_priors_for_sizes_that_arrive_at_run_time(op, attributes):
    attributes = attributes | {"offset": 0.5, "variance": [0.1, 0.1, 0.2, 0.2]}
    ours = compute(op, Fed([3, 4]), Fed([30, 50]), **attributes)
    assert_close(ours, original(op, [3, 4], [30, 50], **attributes)[0])
    assert not single(op, [3, 4], [30, 50], **attributes).onnx_ops()


def test_refusals():
    given = [shaped(1, 8), shaped(1, 4), shaped(1, 2, 10)]
    refined = single("DetectionOutput", *given, given[1], given[0], normalized=False)
    assert_refused(refined, "normalized priors")
    shifted = {"normalized": False, "decrease_label_id": True, "background_label_id": 1}
    assert_refused(single("DetectionOutput", *given, **shifted), "background_label_id of 0")
    assert_refused(single("PriorBox", [3, 4], [30, 50], fixed_size=[8.0]), "fixed_size")
    assert_refused(single("PriorBox", [3, 4], [30, 50], density=[2.0]), "makes room")
