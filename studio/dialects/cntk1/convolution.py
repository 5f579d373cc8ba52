"""Convolution, with the flat kernels and the 2-D form of old models (ConvolutionalNodes.h)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from studio.dialects.cntk1.dialect import DIALECT
from studio.dialects.cntk1.images import (
    HWC_NOT_LOADED,
    LAYOUT,
    from_hwc,
    image_sizes,
    is_hwc,
    to_hwc,
)
from studio.dialects.cntk1.renamed import Renamed
from studio.dialects.cntk1.translated import Draft, fixed_shape
from studio.dialects.cntk2.primitive import sample
from studio.graph import ElementType, Layer, Values, format_shape
from studio.ops import Attribute, InferContext, Input, Invalid, LayerContext, Value, WeightPlan
from studio.ops.values import BOOL, INTS

T = TypeVar("T")

_WEIGHTS, _DATA = 0, 1


@DIALECT.op("Convolution")
class Convolution(Renamed):
    """Slides kernels over samples that are channels first, such as channels × height × width.

    The weights are output channels × input channels × kernel. Old models declare them as a flat
    matrix, which kernelShape and mapCount give its shape.
    """

    unverified = HWC_NOT_LOADED
    fixed: ClassVar[Values] = {"groups": 1, "sequential": False}

    kernel_shape = Attribute(INTS, key="kernelShape", minimum=0, doc="Of flat weights.")
    map_count = Attribute(INTS, key="mapCount", minimum=0, doc="Output channels of flat weights.")
    layout = LAYOUT
    is_2d = Attribute(BOOL, key="is2D", default=False, hidden=True)

    def translate(self, ctx: Draft) -> Value:
        if not self._is_old(ctx.layer):
            shape = self._weights_shape(ctx)
            kernel = ctx.reshaped(ctx.value(_WEIGHTS), *shape)
            return self.emit_twin(ctx, kernel, ctx.value(_DATA), kernelShape=self._window(ctx))
        channels, height, width = self._image(ctx)
        maps, *window = shape = self._old_kernel(ctx)
        if math.prod(flat := fixed_shape(ctx, _WEIGHTS)) != math.prod(shape):
            raise Invalid(
                "weight-size",
                f"The weights are {format_shape(flat)}, but {maps} kernels of "
                f"{format_shape(tuple(window))} need {math.prod(shape)} values.",
                "Undo the change that caused this, or re-initialise the layer's weights.",
                _WEIGHTS,
            )
        geometry = self._planar(ctx) | {"kernelShape": window}
        if not is_hwc(ctx.layer):
            kernel = ctx.reshaped(ctx.value(_WEIGHTS), *shape)
            return self.emit_twin(ctx, kernel, ctx.value(_DATA), **geometry)
        # Here the weights are a true matrix: channel, column and row of the window, then the map.
        kernel = ctx.reshaped(ctx.value(_WEIGHTS), channels, window[2], window[1], maps)
        kernel = ctx.swapped(ctx.swapped(kernel, -1, -4), -1, -3)
        data = from_hwc(ctx, ctx.value(_DATA), channels, height, width)
        data, padding = _half_padded(ctx, data, geometry, (height, width))
        return to_hwc(ctx, self.emit_twin(ctx, kernel, data, **geometry | padding))

    def obstacle(self, ctx: LayerContext) -> str:
        if self._is_old(ctx.layer) and ctx.layer.attributes.get("transpose"):
            return "a transposed convolution cannot have the HWC layout or the old 2-D form"
        return ""

    def unfolded(self, layer: Layer, slot: int, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The same values in the same order: a flat kernel is never transposed."""
        window = tuple(layer.attributes.get(self.kernel_shape.key, ()))
        if slot != _WEIGHTS or is_hwc(layer) or len(shape) != 2 or not window or window == shape:
            return shape
        stated = tuple(filter(None, window[-2:] if self._is_old(layer) else window))
        maps = self._maps(layer, shape)
        channels, rest = divmod(math.prod(shape), max(maps * math.prod(stated), 1))
        if rest or not channels:
            return shape
        return (maps, *stated) if stated == window and channels == 1 else (maps, channels, *stated)

    def plan_weights(self, ctx: InferContext) -> Mapping[Input, WeightPlan] | None:
        if not self._is_old(ctx.layer):
            return super().plan_weights(ctx)
        maps, *window = self._old_kernel(ctx)
        size, element = math.prod(window), ctx.type(_DATA).element or ElementType.FLOAT32
        return {self.inputs[_WEIGHTS]: WeightPlan((size, maps), None, size, element)}

    def settings_from_weights(self, ctx: InferContext) -> Values:
        if self._is_old(ctx.layer):
            shape = self._old_kernel(ctx)
        elif ctx.connected(_WEIGHTS) and len(shape := self._weights_shape(ctx)) > 1:
            if shape == fixed_shape(ctx, _WEIGHTS):
                return super().settings_from_weights(ctx)
        else:
            return {}
        maps = shape[bool(ctx.layer.attributes.get("transpose"))]
        return {"output_channels": maps, "kernel_size": shape[2:] or shape[1:]}

    def summary(self, layer: Layer) -> str:
        if self._is_old(layer):
            window = layer.attributes.get(self.kernel_shape.key, ())[-2:]
            layer = replace(layer, attributes={**layer.attributes, "kernel_size": window})
        return super().summary(layer) + (", HWC" if is_hwc(layer) else "")

    def _is_old(self, layer: Layer) -> bool:
        """Whether it slides over height and width only, with flat weights."""
        return is_hwc(layer) or bool(layer.attributes.get(self.is_2d.key))

    def _maps(self, layer: Layer, weights: tuple[int, ...]) -> int:
        stated: int = math.prod(layer.attributes.get(self.map_count.key) or (0,))
        return stated or math.prod(weights[-1:])

    def _weights_shape(self, ctx: LayerContext) -> tuple[int, ...]:
        declared = fixed_shape(ctx, _WEIGHTS)
        if (shape := self.unfolded(ctx.layer, _WEIGHTS, declared)) == declared:
            return shape
        missing = len(sample(ctx, _DATA).shape) + 1 - len(shape)
        return (shape[0], *(1,) * missing, *shape[1:])

    def _window(self, ctx: LayerContext) -> tuple[int, ...]:
        return self._weights_shape(ctx)[-len(sample(ctx, _DATA).shape) :]

    def _image(self, ctx: LayerContext) -> tuple[int, int, int]:
        # Outside the 2-D form, CNTK takes the sizes as channels first whatever the layout.
        return image_sizes(ctx, _DATA, is_hwc(ctx.layer) and ctx.attr(self.is_2d))

    def _old_kernel(self, ctx: LayerContext) -> tuple[int, ...]:
        """Maps, channels, height and width."""
        weights = fixed_shape(ctx, _WEIGHTS) if ctx.connected(_WEIGHTS) else ()
        window = _two(ctx.attr(self.kernel_shape), self.kernel_shape.key)
        return self._maps(ctx.layer, weights), self._image(ctx)[0], *window

    def _planar(self, ctx: LayerContext) -> dict[str, Any]:
        """The per-axis lists, with the kernel covering the channels."""
        given = self.twin_attributes(ctx)
        for_channels = {
            "strides": self._image(ctx)[0],
            "autoPadding": False,
            "lowerPad": 0,
            "upperPad": 0,
            "sharing": True,
        }
        lists = {key: (first, *_two(given[key], key)) for key, first in for_channels.items()}
        return lists | {"dilation": (1, 1, 1), "transpose": False, "outputShape": (0,)}


def _two(values: tuple[T, ...], key: str) -> tuple[T, ...]:
    """For height and width."""
    if not values:
        raise Invalid("attribute-length", f"{key} is empty.", "Give one or two values.", key)
    return (values * 2)[-2:]


def _half_padded(
    ctx: Draft, data: Value, geometry: Values, sizes: tuple[int, int]
) -> tuple[Value, dict[str, Any]]:
    """The HWC engine knows one padding: half the kernel in front, on both axes or on neither."""
    lower, upper = [0, 0, 0], [0, 0, 0]
    for axis in (-2, -1) if geometry["autoPadding"][-1] else ():
        size, kernel, stride = sizes[axis], geometry["kernelShape"][axis], geometry["strides"][axis]
        lower[axis] = kernel // 2
        end = (size - 1) // stride * stride + kernel - lower[axis]
        upper[axis] = max(end - size, 0)
        if end < size:  # v2 refuses padded windows that leave values unread
            data = ctx.emit("Slice", data, axis=axis, beginIndex=0, endIndex=end)
    return data, {"autoPadding": (False,) * 3, "lowerPad": lower, "upperPad": upper}
