"""Saves models that use the ops with a spread of attributes. Runs in CNTK's own Python 3.6.

Usage: spread_models.py FOLDER. Each GROUP.model has inputs GROUP.npz; its outputs are named by
the expressions that make them.
"""

import sys
from pathlib import Path

import cntk as C
import numpy as np

SHAPING = """
C.softmax(x)
C.softmax(x, axis=1)
C.softmax(C.reshape(v, (3, 1)))
C.softmax(k)
C.log_softmax(x)
C.hardmax(C.floor(x))
C.hardmax(C.reshape(v, (3, 1, 1)))
C.slice(x, 2, 1, 4, 2)
C.slice(x, 2, 0, 4, -2)
C.slice(x, 2, 1, -1, -1)
C.slice(x, 1, -2, 0)
C.slice(x, [0, 2], [0, 1], [1, 0], [1, 2])
C.slice(w, 0, 0, 3, -2) + k
C.splice(x, C.reshape(v, (3, 1)), w, axis=-1)
C.splice(x, w, k, axis=0)
C.splice(v, v * 2, axis=-3)
C.splice(v, k, axis=C.Axis.new_leading_axis())
C.squeeze(C.reshape(v, (1, 3, 1)))
C.squeeze(C.reshape(v, (1, 3, 1)), 0)
C.reshape(x, (-1, 2))
C.reshape(x, (6,), 0, 2)
C.reshape(x, (2, -1), 2, 3)
C.expand_dims(x, 1)
C.flatten(x, 1)
C.transpose(x, (1, 2, 0))
C.swapaxes(x, 0, 2)
C.swapaxes(v, -1, -3)
C.depth_to_space(C.reshape(x, (4, 2, 3)), 2)
C.pad(x, [(0, 1), (2, 0), (1, 3)], constant_value=2.5)
C.pad(x, [(1, 0), (2, 1), (1, 3)], C.ops.REFLECT_PAD)
C.pad(x, [(2, 0), (0, 3), (1, 4)], C.ops.SYMMETRIC_PAD)
C.crop_manual(x, C.slice(x, [1, 2], [0, 0], [1, 3]), 1, 2)
C.reduce_sum(x)
C.reduce_mean(x, [0, 2])
C.reduce_max(x, 1, keepdims=False)
C.reduce_min(x, C.Axis.all_axes())
C.reduce_prod(x, 0)
C.reduce_log_sum_exp(x, [1, 2])
C.reduce_mean(x, [C.Axis.default_batch_axis(), 0])
C.reduce_max(v, C.Axis.default_batch_axis())
C.reduce_l2(x, 1)
C.argmax(C.floor(x))
C.argmin(C.floor(x), 1)
C.one_hot(v * 2, 3)
C.one_hot(C.abs(x), 4, axis=1)
C.gather(w, C.clip(C.abs(x), zero, zero + 2))
C.top_k(x, 2).outputs[0]
C.top_k(x, 3).outputs[1]
C.top_k(x, 2, 1).outputs[1]
C.ones_like(x)
C.eye_like(v, False)
C.eye_like(w, False) * k
C.cast(C.cast(x, np.float32), np.float64)
C.unpack_batch(x)
C.to_batch(C.unpack_batch(v) * 2)
C.dropout(x, 0.5)
"""

ARITHMETIC = """
C.sigmoid(x * 50)
C.tanh(x)
C.relu(x)
C.elu(x)
C.exp(-x)
C.log(C.floor(x))
C.sqrt(x)
C.reciprocal(C.floor(x))
C.abs(x)
C.sin(x)
C.cos(x)
C.tan(x)
C.asin(x)
C.acos(x)
C.atan(x * 9)
C.sinh(x)
C.cosh(x)
C.asinh(x)
C.atanh(x)
C.stop_gradient(x)
C.log_add_exp(x * 99, w)
C.pow(C.floor(x), C.floor(w))
C.pow(x, w)
C.equal(C.floor(x), C.floor(w))
C.not_equal(C.floor(x), C.floor(k))
C.less(x, k)
C.less_equal(C.floor(x), zero)
C.greater(w, x)
C.greater_equal(C.floor(x), zero)
C.clip(x, w, k)
C.element_select(C.floor(x), w, k)
x - C.reshape(v, (3, 1))
C.times(v, w)
C.times(x, C.transpose(w, (1, 0)))
C.times(x, C.reshape(w, (3, 4, 1)), 1)
C.times(v, C.reshape(w, (3, 2, 2)), 2)
C.times(v, w, 2)
C.times(v, C.reshape(x, (3, 8)))
C.times(w, C.reshape(x, (4, 6)))
C.times_transpose(x, w)
C.times_transpose(v, v)
C.times_transpose(v, C.reshape(x, (8, 3)))
"""

SEQUENCES = """
C.softmax(s)
C.hardmax(s)
C.splice(s, C.sequence.past_value(s), C.slice(w, 1, 0, 3), axis=0)
C.splice(s, C.sequence.broadcast_as(v, s), axis=0)
C.reduce_sum(s, C.Axis.all_axes())
C.reduce_mean(s, C.Axis.all_axes())
C.reduce_max(-C.exp(s), C.Axis.all_axes())
C.reduce_prod(s, C.Axis.all_axes())
C.reduce_log_sum_exp(s, C.Axis.all_axes())
C.reduce_mean(s, 0)
C.argmax(s)
C.sequence.reduce_max(-C.exp(s))
C.gather(w, C.argmax(s, 1))
C.one_hot(C.argmin(s), 6)
C.pad(s, [(1, 0), (0, 2)], C.ops.SYMMETRIC_PAD)
C.times(s, w)
C.times(s, C.reshape(s, (3, 2)))
loop(s, lambda h: C.softmax(C.splice(h[1:], s[:1], axis=0) + s))
loop(s, lambda h: C.tanh(C.times(C.splice(s, h), C.transpose(C.splice(w, w), (1, 0))[:6])))
"""

# CNTK finds the offsets from the windows that lie between the two inputs.
CROPS = """
C.crop_automatic(g, C.pooling(C.relu(g), C.MAX_POOLING, (3, 5)))
C.crop_automatic(up(C.pooling(g, C.MAX_POOLING, (3, 3), (3, 3))) + 1, g)
C.crop_automatic(up(down(C.crop_automatic(up(down(g)), g))), g)
C.crop_automatic(C.crop_manual(g, g[:, 1:, 1:], 1, 0), C.pooling(g, C.MAX_POOLING, (5, 5)))
C.crop_automatic_with_ancestors(up(down(g)), h, g, h)
"""

FREE = """
C.softmax(f)
C.reshape(f, (-1,))
C.reshape(f, (1, 2), 0, 1)
C.transpose(f, (2, 0, 1))
C.slice(f, 1, 1, 0)
C.slice(f, 2, -2, 0)
C.splice(f, f * 2, axis=1)
C.splice(f, k, axis=0)
C.pad(f, [(0, 0), (1, 1), (0, 2)], C.ops.SYMMETRIC_PAD)
C.reduce_mean(f, [1, 2])
C.argmax(f)
C.zeros_like(f)
"""


def loop(like, step):
    state = C.placeholder(like.shape, like.dynamic_axes)
    result = step(C.sequence.past_value(state, C.constant(0.5, dtype=like.dtype)))
    return result.replace_placeholders({state: result.output})


def kernel(like, size):
    return C.constant(np.sin(np.arange(size * size)).reshape(1, 1, size, size).astype(like.dtype))


def down(x):
    return C.convolution(kernel(x, 3), x, (1, 3, 3), auto_padding=[False, True, True])


def up(x):
    return C.convolution_transpose(kernel(x, 7), x, (1, 3, 3), auto_padding=[False] * 3)


def save(path, expressions, dtype):
    random = np.random.RandomState(0)
    shapes = {"x": (2, 3, 4), "v": (3,), "k": (), "f": (2, C.FreeDimension, C.FreeDimension)}
    shapes.update(g=(1, 9, 10), h=(1, 9, 10))
    scope = {name: C.input_variable(shape, dtype, name=name) for name, shape in shapes.items()}
    scope["s"] = C.sequence.input_variable((2, 3), dtype, name="s")
    scope["w"] = C.constant(random.normal(size=(3, 4)).astype(dtype))
    scope.update(globals(), zero=C.constant(0, dtype=dtype))
    lines = expressions.strip().splitlines()
    model = C.combine([C.alias(eval(line, scope), name=line) for line in lines])
    model.save(path + ".model")
    shapes.update(f=(2, 3, 5), s=(4, 2, 3))
    names = sorted(argument.name for argument in model.arguments)
    arrays = {name: random.normal(size=(3, *shapes[name])).astype(dtype) for name in names}
    if "s" in arrays:
        arrays["s.lengths"] = np.array([2, 4, 1])
    np.savez(path + ".npz", **arrays)


for group, expressions in (
    ("shaping", SHAPING),
    ("arithmetic", ARITHMETIC),
    ("sequences", SEQUENCES),
    ("crops", CROPS),
    ("free", FREE),
):
    for dtype in ("float32", "float64"):
        save(str(Path(sys.argv[1], group + "_" + dtype)), expressions, getattr(np, dtype))
