import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, any_batch, noise, shaped, single
from tests.dialects.openvino.reference import agree, assert_refused, assert_results, original

PADDINGS = [
    {"auto_pad": "explicit", "pads_begin": [0, 0], "pads_end": [0, 0]},
    {"auto_pad": "explicit", "pads_begin": [1, 0], "pads_end": [1, 1]},
    {"auto_pad": "valid", "pads_begin": [1, 1], "pads_end": [1, 1]},
    {"auto_pad": "same_upper", "pads_begin": [0, 0], "pads_end": [0, 0]},
    {"auto_pad": "same_lower", "pads_begin": [0, 0], "pads_end": [0, 0]},
]
POOLS = [("MaxPool", {}), ("AvgPool", {"exclude-pad": True}), ("AvgPool", {"exclude-pad": False})]


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(
    ("strides", "dilations"), [([1, 1], [2, 1]), ([2, 3], [1, 1]), ([4, 2], [1, 2])]
)
def test_convolutions(padding, strides, dilations):
    window = {"strides": strides, "dilations": dilations, **padding}
    agree("Convolution", Fed(noise(2, 4, 8, 9)), noise(3, 4, 3, 2), **window)
    agree("GroupConvolution", any_batch(noise(2, 4, 8, 9)), noise(2, 3, 2, 3, 2), **window)


@pytest.mark.parametrize("rank", [1, 3])
def test_other_ranks(rank):
    data = Fed(noise(1, 2, *[6] * rank))
    window = {"strides": [2] * rank, "pads_begin": [1] * rank, "pads_end": [0] * rank}
    agree("Convolution", data, noise(3, 2, *[3] * rank), dilations=[1] * rank, **window)
    for op, extra in POOLS:
        agree(op, data, kernel=[2] * rank, rounding_type="ceil", **window, **extra)


@pytest.mark.parametrize(("op", "extra"), POOLS)
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("rounding", ["floor", "ceil"])
@pytest.mark.parametrize(("kernel", "strides"), [([3, 2], [2, 2]), ([2, 3], [3, 4])])
def test_pooling(op, extra, padding, rounding, kernel, strides):
    window = {"kernel": kernel, "strides": strides, "rounding_type": rounding}
    data, attributes = Fed(noise(1, 2, 8, 7)), window | padding | extra
    # The CPU plugin divides 0 by 0 for the mean of a window that holds no data.
    assert_results(single(op, data, **attributes), np.nan_to_num(original(op, data, **attributes)))


@pytest.mark.parametrize(("op", "extra"), POOLS)
@pytest.mark.parametrize("size", [7, 8])
@pytest.mark.parametrize("padding", [PADDINGS[0], *PADDINGS[2:]])
def test_pooling_an_image_of_any_size(op, extra, size, padding):
    data = Fed(noise(1, 2, size, 6), (1, 2, "H", "W"))
    agree(op, data, kernel=[3, 3], strides=[2, 2], rounding_type="ceil", **padding, **extra)


@pytest.mark.parametrize(("shape", "ops"), [((1, 3, 1, 1), ["Conv"]), ((3,), ["Conv", "Add"])])
def test_only_a_bias_along_the_channels_joins_the_convolution(shape, ops):
    operands, bias = (Fed(noise(1, 2, 5, 5)), noise(3, 2, 3, 3)), noise(*shape)
    window = {"strides": [1, 1], "dilations": [1, 1], **PADDINGS[0]}
    net = single("Convolution", *operands, **window)
    net.add("Add", net.last, bias)
    assert net.onnx_ops() == ops
    assert_results(net, [original("Convolution", *operands, **window)[0] + bias])


def test_findings():
    image = shaped(1, 4, 8, 8)
    assert single("Convolution", image, shaped(2, 3, 3, 3)).problem == ("channel-mismatch", 1)
    assert single("Convolution", image, shaped(2, 4, 0, 3)).problem == ("bad-kernel", 1)
    assert single("MaxPool", image, strides=[1, 1, 1]).problem == ("bad-attribute", "strides")
    assert single("MaxPool", image, kernel=[9, 9]).problem[1] == "kernel"


def test_refusals():
    free = shaped(1, 2, "H", "W")
    assert_refused(single("MaxPool", shaped(1, 2, 8, 8), pads_begin=[2, 2]), "first window")
    assert_refused(single("MaxPool", free, pads_end=[1, 1], rounding_type="ceil"), "last window")
    window = {"auto_pad": "same_upper", "strides": [2, 2], "dilations": [2, 2]}
    assert_refused(single("Convolution", free, noise(2, 2, 3, 3), **window), "automatic padding")


@pytest.mark.parametrize("kernel", [1, 2])
def test_rounding_up_after_same_padding(kernel):
    window = {"kernel": [kernel], "strides": [3], "pads_begin": [0], "pads_end": [0]}
    agree("MaxPool", Fed(noise(1, 1, 9)), auto_pad="same_upper", rounding_type="ceil", **window)
