import numpy as np
import pytest

import studio
from tests.formats.ir.files import (
    IMAGE,
    assert_close,
    blobs,
    layer,
    values,
    windows,
    write_net,
    write_single,
)


@pytest.mark.parametrize(
    ("kind", "levels", "shape"),
    [("FakeQuantize", 256, (1, 2, 1, 1)), ("FakeQuantize", 5, (2,)), ("Quantize", 2, (2,))],
)
def test_quantisation_by_channel(kind, levels, shape, tmp_path, run):
    ranges = np.float32([[-1, 0], [1, 0.5], [0, -3], [8, 3]])
    blob = '<blobs><custom offset="{}" size="8"/></blobs>'.format
    layers = [
        layer(0, "x", "Input", [], [IMAGE]),
        *(layer(key, f"c{key}", "Const", [], [shape], blob(8 * key - 8)) for key in range(1, 5)),
        layer(5, "y", kind, [IMAGE, *[shape] * 4], [IMAGE], f'<data levels="{levels}"/>'),
    ]
    path = write_net(tmp_path, layers, [(key, 0, 5, key) for key in range(5)], [ranges])
    x, (low, high, out_low, out_high) = values(*IMAGE), ranges[..., None, None]
    level = np.round((x.clip(low, high) - low) / (high - low) * (levels - 1))
    expected = level / (levels - 1) * (out_high - out_low) + out_low
    assert_close(run(studio.open(path), x=x)["y"], expected)


@pytest.mark.parametrize("fill", [-1, 0, 1])
def test_binary_convolution(fill, tmp_path, run, assert_lossless):
    x, bits = values(*IMAGE), values(3, 2, 3, 3) > 0
    packed = np.packbits(bits, bitorder="little")
    patches = windows(np.sign(x), (3, 3), (2, 1), ((1, 0), (2, 1)), fill=fill)
    expected = np.einsum("nchwij,ocij->nohw", patches, np.where(bits, 1, -1))
    window = 'kernel="3,3" strides="2,1" pads_begin="1,2" pads_end="0,1"'
    inner = f'<data {window} input="2" output="3" pad_value="{fill}"/>{blobs(weights=packed)}'
    path = write_single(
        tmp_path, "BinaryConvolution", inner, IMAGE, expected.shape, arrays=[packed]
    )
    assert_close(run(studio.open(path), x=(x > 0).astype(np.float32))["y"], expected)
    assert_lossless(path)
