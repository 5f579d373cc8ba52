import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, noise, shaped, single
from tests.dialects.openvino.reference import agree

OP = "opset13.ScaledDotProductAttention"
QUERY, KEY, VALUE = noise(2, 3, 4, 8), noise(2, 3, 5, 8), noise(2, 3, 5, 8, seed=1)


@pytest.mark.parametrize(
    "rest",
    [
        (),
        (Fed(noise(2, 1, 4, 5)),),
        (Fed(noise(2, 1, 4, 5) > -0.5), np.float32(0.7)),
        (np.float32(0), np.float32(0.7)),
        (Fed(noise(2, 1, 4, 5)), np.float32(0.7), Fed(noise(1, 3, 1, 1))),
    ],
)
def test_masks_scales_and_sinks(rest):
    agree(OP, Fed(QUERY, ("N", 3, "L", None)), Fed(KEY), Fed(VALUE), *rest, causal=False)


def test_causal():
    agree(OP, Fed(KEY * 2), Fed(KEY), Fed(VALUE), causal=True)
    agree(OP, Fed(QUERY[0]), Fed(KEY[0]), Fed(VALUE[0]), causal=True)


def test_shapes_and_findings():
    query, key, value = shaped("N", 3, "L", 8), shaped("N", 1, 5, 8), shaped("N", 1, 5, 2)
    assert single(OP, query, key, value).shapes == ["N×3×L×2"]
    assert single(OP, query, value, value).problem == ("matmul-mismatch", 1)
    assert single(OP, query, key, shaped(1, 1, 6, 2)).problem == ("matmul-mismatch", 2)
    assert single(OP, query, key, value, shaped(1, 6)).problem == ("broadcast-mismatch", 3)
