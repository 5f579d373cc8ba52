import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, any_batch, assert_close, noise, shaped, single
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
    window = {"auto_pad": "same_upper", "strides": [3, 3], "rounding_type": "ceil"}
    assert_refused(single("MaxPool", free, **window), "automatic padding")


@pytest.mark.parametrize("kernel", [1, 2])
def test_rounding_up_after_same_padding(kernel):
    window = {"kernel": [kernel], "strides": [3], "pads_begin": [0], "pads_end": [0]}
    agree("MaxPool", Fed(noise(1, 1, 9)), auto_pad="same_upper", rounding_type="ceil", **window)


@pytest.mark.parametrize("padding", PADDINGS[3:])
def test_same_padding_of_an_image_of_any_size(padding):
    data = Fed(noise(1, 2, 9, 10), (1, 2, "H", "W"))
    window = {"strides": [2, 4], "dilations": [2, 1], **padding}
    agree("Convolution", data, noise(3, 2, 3, 3), **window)
    agree("opset8.MaxPool", data, kernel=[3, 3], **window)
    for exclude in (True, False):
        agree("AvgPool", data, kernel=[2, 3], strides=[4, 4], **padding, **{"exclude-pad": exclude})


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"axis": 2, "index_element_type": "i32", "rounding_type": "ceil"},
        {"axis": 1, "dilations": [2, 3], "pads_begin": [2, 1], "pads_end": [1, 2]},
    ],
    ids=str,
)
def test_the_places_of_maxima(changes):
    window = {"kernel": [3, 2], "strides": [2, 2], "dilations": [1, 1], **PADDINGS[1]} | changes
    data = Fed(noise(2, 2, 8, 7))
    ours = window | {"index_element_type": "int32" if "index_element_type" in changes else "int64"}
    net = single("opset8.MaxPool", data, **ours)
    assert_results(net, original("opset8.MaxPool", data, **window))
    if not changes:
        assert net.onnx_ops(net.last.outputs[:1]) == ["MaxPool"]


@pytest.mark.parametrize("shape", [(1, 2, 5, 6), (1, 2, "H", "W")])
def test_torch_s_rounding_drops_a_window_beyond_the_data(shape):
    window = {"kernel": [2, 3], "strides": [2, 2], "pads_begin": [1, 1], "pads_end": [1, 1]}
    window |= {"rounding_type": "ceil_torch"}
    data = Fed(noise(1, 2, 5, 6), shape)
    agree("opset14.MaxPool", data, dilations=[1, 1], **window)
    for exclude in (True, False):
        agree("opset14.AvgPool", data, **window, **{"exclude-pad": exclude})


@pytest.mark.parametrize("exclude", [True, False])
@pytest.mark.parametrize("pads", [[1, 0], [2, 2]])
def test_a_dilated_mean(exclude, pads):
    window = {"kernel": [2, 3], "strides": [1, 2], "dilations": [3, 2], "exclude-pad": exclude}
    agree("opset16.AvgPool", Fed(noise(1, 2, 8, 9)), pads_begin=pads, pads_end=pads, **window)


@pytest.mark.parametrize("op", ["opset8.AdaptiveAvgPool", "opset8.AdaptiveMaxPool"])
def test_adaptive_pooling(op):
    data = noise(2, 2, 6, 7).round()  # with ties

    def expected(sizes):
        if "Avg" in op:
            return original(op, Fed(data), sizes)
        # The CPU plugin gives only 32-bit indices.
        values, indices = original(op, Fed(data), sizes, index_element_type="i32")
        return values, np.int64(indices)

    assert_results(single(op, Fed(data), [4, 9]), expected([4, 9]))
    free = single(op, Fed(data, (2, 2, "H", "W")), Fed(np.int32([4, 3])))
    assert_results(free, expected([4, 3]))
    for sizes in ([3, 1], [1, 1]):
        net = single(op, Fed(data), sizes)
        assert len(net.onnx_ops(net.last.outputs[:1])) == 1
        assert_close(net.run(net.last.outputs[:1])[0], expected(sizes)[0])
    assert single(op, Fed(data), [4]).problem == ("bad-size", 1)
