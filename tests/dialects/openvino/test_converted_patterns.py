"""Small models with the ops that OpenVINO's converter emits for ResNet, BERT and GPT-2."""

import itertools

import numpy as np
import openvino as ov
import pytest
from openvino import opset14 as ops

import studio
from studio.graph import format_shape
from tests.dialects.openvino.building import assert_close, noise
from tests.dialects.openvino.reference import CORE, run_model

IDS = np.array([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
LOWEST = np.finfo(np.float32).min


def weight_maker():
    seeds = itertools.count()
    return lambda *shape: ops.constant(noise(*shape, seed=next(seeds)) / 3)


def residual_network():
    weights, image = weight_maker(), ops.parameter([-1, 3, -1, -1], np.float32, name="image")

    def convolve(data, channels):
        product = ops.convolution(data, weights(4, channels, 3, 3), [1, 1], [1, 1], [1, 1], [1, 1])
        return ops.add(product, weights(1, 4, 1, 1))

    pooled = ops.max_pool(ops.relu(convolve(image, 3)), [2, 2], [1, 1], [1, 1], [1, 1], [3, 3])
    joined = ops.relu(ops.add(convolve(pooled.output(0), 4), pooled.output(0)))
    rows = ops.reshape(ops.reduce_mean(joined, [-2, -1], True), [0, -1], True)
    scores = ops.add(ops.matmul(rows, weights(5, 4), False, True), weights(1, 5))
    return ov.Model(scores, [image]), {"image": noise(2, 3, 9, 8)}, "?×5"


def transformer(decoder):
    weights = weight_maker()
    ids, mask = (ops.parameter([-1, -1], np.int64, name=name) for name in ("ids", "mask"))
    sizes = ops.shape_of(ids)
    batch, length = (ops.gather(sizes, [axis], 0) for axis in (0, 1))

    def normalise(data):
        standard = ops.mvn(data, [-1], True, 1e-5, "inside_sqrt")
        return ops.add(ops.multiply(standard, weights(1, 1, 8)), weights(1, 1, 8))

    def dense(data, features):
        return ops.add(ops.matmul(data, weights(features, 8), False, True), weights(1, 1, features))

    steps = ops.range(np.int64(0), ops.gather(sizes, 1, 0), np.int64(1), "i64")
    positions = ops.slice(np.arange(16)[None], [0], length, [1], [1])
    places = ops.gather(weights(16, 8), ops.unsqueeze(steps, 0) if decoder else positions, 0)
    hidden = normalise(ops.add(ops.gather(weights(10, 8), ops.convert(ids, "i32"), 0), places))

    square = ops.concat([batch, ops.constant([1]), length, length], 0)
    kept = ops.convert(
        ops.broadcast(ops.unsqueeze(mask, [1, 2]), square, broadcast_spec="BIDIRECTIONAL"), "f32"
    )
    padding = ops.convert(ops.subtract(np.float32(1), kept), "boolean")
    later = ops.greater(steps, ops.reshape(steps, [-1, 1], False))
    bias = ops.select(
        padding, LOWEST, ops.select(later, LOWEST, np.float32(0)) if decoder else np.float32(0)
    )

    heads = [
        ops.transpose(ops.reshape(part, [0, 0, 2, 4], True), [0, 2, 1, 3])
        for part in ops.variadic_split(dense(hidden, 24), 2, [8, 8, -1]).outputs()
    ]
    attended = ops.transpose(ops.scaled_dot_product_attention(*heads, bias), [0, 2, 1, 3])
    count = ops.reduce_prod(sizes, [0], True)
    rows = ops.reshape(attended, ops.concat([count, ops.constant([8])], 0), False)
    merged = ops.reshape(rows, ops.concat([sizes, ops.constant([8])], 0), False)
    result = ops.gelu(dense(normalise(ops.add(merged, hidden)), 6), "tanh" if decoder else "erf")
    return ov.Model(result, [ids, mask]), {"ids": IDS, "mask": MASK}, "?×?×6"


@pytest.mark.parametrize(
    "build",
    [residual_network, lambda: transformer(False), lambda: transformer(True)],
    ids=["resnet", "encoder", "decoder"],
)
def test_compressed_files_open_infer_and_run(build, tmp_path):
    model, feeds, shape = build()
    ov.save_model(model, path := tmp_path / "model.xml", compress_to_fp16=True)
    (expected,) = run_model(CORE.read_model(path), list(feeds.values()))
    document = studio.open(path)
    assert not document.diagnostics
    (port,) = document.analysis.outputs().values()
    assert format_shape(document.analysis.type(port).shape) == shape
    assert_close(*document.run(feeds).values(), expected)
