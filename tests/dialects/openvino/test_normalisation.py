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
from tests.dialects.openvino.reference import agree, assert_refused

X = noise(2, 6, 4, 5)
GAMMA, BETA, MEAN, VARIANCE = (abs(noise(6, seed=seed)) for seed in range(4))
# OpenVINO's CPU device drops the fraction of the bias, against its specification.
LRN = {"alpha": 0.4, "beta": 0.75, "bias": 2.0, "size": 3}


def test_stored_statistics():
    agree("BatchNormInference", GAMMA, BETA, Fed(X), MEAN, VARIANCE, epsilon=0.1)
    agree("opset5.BatchNormInference", Fed(X[..., 0, 0]), GAMMA, BETA, MEAN, VARIANCE, epsilon=0.1)


@pytest.mark.parametrize("axes", [[1], [2, 3]])
def test_lrn(axes):
    agree("LRN", any_batch(X), axes, **LRN)


def test_lrn_along_any_axis():
    padded = np.pad(X**2, [(0, 0)] * 3 + [(1, 1)])
    mean = np.lib.stride_tricks.sliding_window_view(padded, 3, -1).mean(-1)
    assert_close(compute("LRN", Fed(X), [3], **LRN | {"bias": 1.5}), X / (1.5 + 0.4 * mean) ** 0.75)


@pytest.mark.parametrize("variance", [False, True])
def test_mvn(variance):
    for across in (False, True):
        agree("opset2.MVN", Fed(X), across_channels=across, normalize_variance=variance, eps=0.1)
    for axes, mode in [([-1], "inside_sqrt"), ([1], "INSIDE_SQRT"), ([2, 3], "OUTSIDE_SQRT")]:
        agree("opset6.MVN", any_batch(X), axes, normalize_variance=variance, eps=0.1, eps_mode=mode)


def test_norms():
    agree("GRN", Fed(X), bias=0.3)
    agree("NormalizeL2", Fed(X), [1], eps=4.0, eps_mode="max")
    agree("NormalizeL2", Fed(X), [1, 2, 3], eps=0.5, eps_mode="add")
    agree("NormalizeL2", Fed(X), [], eps=0.5, eps_mode="add")
    agree("opset12.GroupNormalization", any_batch(X), GAMMA, BETA, num_groups=3, epsilon=0.1)


def test_findings_and_refusals():
    data = shaped(2, 6, 4)
    groups = single("opset12.GroupNormalization", data, GAMMA, BETA, num_groups=4)
    assert groups.problem == ("bad-attribute", "num_groups")
    short = single("opset5.BatchNormInference", data, GAMMA, BETA, MEAN[1:], VARIANCE)
    assert short.problem == ("weight-size", 3)
    assert single("opset6.MVN", data, [3]).problem == ("bad-axis", 1)
    assert single("GRN", shaped(3)).problem == ("wrong-rank", 0)
    assert_refused(single("LRN", data, [1], size=4), "even size")
    assert_refused(single("LRN", data, Fed([1])), "run time")
