import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, any_batch, noise, shaped, single
from tests.dialects.openvino.reference import agree, assert_refused, assert_results, original

BACKWARD = "ConvolutionBackpropData"
WINDOW = {"strides": [2, 3], "dilations": [2, 1], "pads_begin": [1, 0], "pads_end": [0, 2]}


@pytest.mark.parametrize("auto_pad", ["explicit", "valid", "same_upper"])
def test_backward_convolutions(auto_pad):
    window = WINDOW | {"auto_pad": auto_pad, "output_padding": [1, 1]}
    agree(BACKWARD, Fed(noise(2, 4, 4, 5)), noise(4, 3, 3, 4), **window)
    agree(f"Group{BACKWARD}", any_batch(noise(2, 4, 4, 5)), noise(2, 2, 3, 3, 4), **window)


@pytest.mark.parametrize("auto_pad", ["explicit", "same_upper", "same_lower"])
@pytest.mark.parametrize(("sizes", "extra"), [([8, 15], [0, 0]), ([9, 17], [1, 0])])
def test_backward_to_given_sizes(auto_pad, sizes, extra):
    window = WINDOW | {"auto_pad": auto_pad, "output_padding": extra}
    data, filters = noise(1, 4, 4, 5), noise(4, 3, 3, 4)
    expected = original(BACKWARD, Fed(data), filters, sizes, **window)
    net = single(BACKWARD, Fed(data), filters, sizes, **window)
    assert net.onnx_ops() == ["ConvTranspose"]
    assert_results(net, expected)
    free = Fed(data, (1, 4, "H", "W"))
    assert_results(single(BACKWARD, free, filters, Fed(np.int32(sizes)), **window), expected)


def test_backward_beyond_the_last_tap_gives_zeros():
    window = {"strides": [1], "dilations": [1], "pads_begin": [0], "pads_end": [0]}
    data, filters = Fed(np.float32([[[1, 2]]])), np.float32([[[1, 10]]])
    net = single(BACKWARD, data, filters, output_padding=[2], **window)
    assert_results(net, [np.float32([[[1, 12, 20, 0, 0]]])])


def test_backward_findings():
    data, filters = shaped(1, 4, 2, 2), shaped(4, 3, 1, 1)
    assert single(BACKWARD, data, shaped(3, 4, 1, 1)).problem == ("channel-mismatch", 1)
    assert single(BACKWARD, data, filters, [4]).problem == ("bad-size", 2)
    assert single(BACKWARD, data, filters, pads_end=[2, 2]).problem[1] == "pads_begin"


@pytest.mark.parametrize(
    ("op", "settings", "shape"),
    [
        (BACKWARD, {}, "1×16×10×10"),
        (f"Group{BACKWARD}", {"groups": 2}, "1×16×10×10"),
        ("BinaryConvolution", {}, "1×16×6×6"),
    ],
)
def test_new_layers_get_filters(op, settings, shape):
    assert single(op, shaped(1, 4, 8, 8), **settings).shapes == [shape]


@pytest.mark.parametrize("fill", [0.0, -1.0, 1.0])
def test_binary_convolution(fill):
    data, bits = noise(1, 3, 5, 6) > 0, noise(4, 3, 3, 3) > 0
    signs = np.pad(data * 2.0 - 1, [(0, 0), (0, 0), (1, 0), (0, 2)], constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(signs, (3, 3), (2, 3))[:, :, ::2, ::3]
    expected = np.einsum("nchwyx,ocyx->nohw", windows, bits * 2.0 - 1).astype(np.float32)
    window = WINDOW | {"dilations": [1, 1], "pad_value": fill}
    net = single("BinaryConvolution", Fed(np.float32(data)), np.uint8(bits), **window)
    assert_results(net, [expected])


def test_deformable_convolutions():
    window = WINDOW | {"group": 2, "deformable_group": 2}
    operands = Fed(noise(2, 4, 8, 7)), Fed(noise(2, 24, 3, 3) * 2), noise(6, 2, 3, 2)
    agree("opset1.DeformableConvolution", *operands, **window)
    for fades in (True, False):
        window["bilinear_interpolation_pad"] = fades
        agree("opset8.DeformableConvolution", *operands, Fed(noise(2, 12, 3, 3)), **window)


def test_deformable_findings():
    op, data, filters = "DeformableConvolution", shaped(1, 4, 5, 5), noise(2, 4, 3, 3)
    offsets = shaped(1, 18, 3, 3)
    assert single(op, data, shaped(1, 9, 3, 3), filters).problem == ("wrong-shape", 1)
    assert single(op, data, offsets, filters, deformable_group=3).problem[1] == "deformable_group"
    assert_refused(single(op, shaped(1, 4, "H", "W"), offsets, filters), "fixed size")
