"""Convolution, pooling and normalisation."""

import math

import numpy as np

from studio.convert.cntk_v1.counterparts import counterpart
from studio.convert.cntk_v1.sketch import Rule, Sketch
from studio.dialects.cntk2.convolution import Convolution
from studio.dialects.cntk2.cropping import aligning_offset
from studio.dialects.cntk2.pooling import GLOBAL
from studio.graph import Array
from studio.ops import Value


def _convolution(s: Sketch) -> Value:
    """v1 has no field for groups, and CNTK 2.7 forgets the dilation. Both go into the kernel."""
    assert isinstance(s.ctx.op, Convolution)
    kernel, data = s.inputs()
    windows, maps = s.ctx.op.filters(s.ctx, s.shape(data))
    window = tuple(each.span for each in windows)
    count, groups = math.prod(maps), s.setting("groups")
    shape = (count, *window) if count == maps[0] else (*maps, *window)
    if len(shape) == 2:
        s.ctx.refuse("CNTK takes a v1 kernel of two axes for a flat one. Give the data channels")
    if s.shape(kernel) != shape and (tensor := kernel.fact.constant) is not None:
        values = tensor.array().reshape(count, -1, *(each.kernel for each in windows[1:]))
        values = _dilated(_ungrouped(values, groups), [each.dilation for each in windows])
        kernel = s.weights(values.reshape(shape))
    elif math.prod(s.shape(kernel)) != math.prod(shape):
        s.ctx.refuse("in v1, the kernel of such a convolution must be stored, not computed")
    operands = s.reshaped(kernel, shape), data
    return counterpart(
        s, "Convolution", operands, kernelShape=window, mapCount=maps, dilation=(1,) * len(window)
    )


def _ungrouped(kernel: Array, groups: int) -> Array:
    """With zeros for the channels of the other groups."""
    maps, channels, *rest = kernel.shape
    whole = np.zeros((groups, maps // groups, groups, channels, *rest), kernel.dtype)
    for group, part in enumerate(np.split(kernel, groups)):
        whole[group, :, group] = part
    return whole.reshape(maps, groups * channels, *rest)


def _dilated(kernel: Array, dilations: list[int]) -> Array:
    steps = [1, *dilations]
    spans = [(size - 1) * step + 1 for size, step in zip(kernel.shape, steps, strict=True)]
    spread = np.zeros(spans, kernel.dtype)
    spread[tuple(slice(None, None, step) for step in steps)] = kernel
    return spread


def _pooling(s: Sketch) -> Value:
    """v1 has no word for a window that covers the whole image, or for an inferred size."""
    data, stated = s.input(), s.setting("poolingWindowShape")
    if stated != GLOBAL:
        known = tuple(size for size in stated if size > 0)
        return counterpart(s, "Pooling", [data], poolingWindowShape=known)
    sizes = zip(s.shape(data), s.result_shape, strict=True)
    window = tuple(size // left for size, left in sizes)
    plain = {"strides": (1,), "autoPadding": (False,), "lowerPad": (0,), "upperPad": (0,)}
    return counterpart(s, "Pooling", [data], poolingWindowShape=window, **plain)


def _batch_normalisation(s: Sketch) -> Value:
    operands = s.inputs()
    count = operands[5:] or [s.constant([0])]  # which early v2 files lack
    return counterpart(s, "BatchNormalization", [*operands[:5], *count])


def _crop(s: Sketch) -> Value:
    value, offsets = s.input(), s.setting("offset") or aligning_offset(s.ctx)
    offsets = (0,) * (len(s.result_shape) - len(offsets)) + offsets
    for axis, (offset, size) in enumerate(zip(offsets, s.result_shape, strict=True)):
        value = s.cut(value, axis, offset, offset + size)
    return value


RULES: dict[str, Rule] = {
    "BatchNormalization": _batch_normalisation,
    "Convolution": _convolution,
    "Crop": _crop,
    "Pooling": _pooling,
}
