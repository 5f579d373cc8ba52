"""Padding."""

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import (
    common_element,
    constant_ints,
    known_ints,
    require_integer_lists,
)
from studio.graph import UNKNOWN, Dim, ElementType, Layer, Shape, TensorType
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.values import STRING

PAD_MODES = ("constant", "edge", "reflect", "symmetric")


def padded_shape(shape: Shape, begin: Shape, end: Shape, mode: str) -> Shape:
    for pads in (begin, end):
        if len(pads) != len(shape):
            message = f"There are {len(pads)} pads for data with {len(shape)} axes."
            raise Invalid("bad-pads", message, "Give one for each axis, before and after.")
        for size, pad in zip(shape, pads, strict=True):
            _check_pad(size, pad, mode)
    return tuple(a + size + b for size, a, b in zip(shape, begin, end, strict=True))


def _check_pad(size: Dim, pad: Dim, mode: str) -> None:
    if not isinstance(pad, int) or pad == 0:
        return
    if pad < 0:
        raise Invalid("bad-pads", f"A pad is {pad}.", "Use pads of at least 0, and slice to crop.")
    needed = {"constant": 0, "edge": 1, "reflect": pad + 1, "symmetric": pad}[mode]
    if isinstance(size, int) and size < needed:
        raise Invalid(
            "bad-pads",
            f"A {mode} pad of {pad} needs {needed} values, but the axis has {size}.",
            "Use less padding, or the mode constant.",
        )


@DIALECT.op("Pad")
class Pad(Op):
    """Adds values before and after each axis, in one of NumPy's modes (Pad-1)."""

    category = Category.SHAPE

    data = Input()
    pads_begin = Input()
    pads_end = Input()
    pad_value = Input(optional=True, doc="For the mode constant; 0 if absent.")
    output = Output()
    pad_mode = Attribute(STRING, required=True, initial="constant", choices=PAD_MODES)

    def infer(self, ctx: InferContext) -> Inferred:
        require_integer_lists(ctx, self.pads_begin, self.pads_end)
        element = common_element(ctx, (self.data, self.pad_value))
        if ctx.connected(self.pad_value):
            ctx.require_size(self.pad_value, 1, "padding")
        if (shape := ctx.type(self.data).shape) is None:
            return TensorType(element)
        begin, end = (
            (UNKNOWN,) * len(shape) if (pads := ctx.dims(port)) is None else pads
            for port in (self.pads_begin, self.pads_end)
        )
        mode = ctx.attr(self.pad_mode)
        with ctx.blaming(self.pads_begin):
            padded_shape(shape, begin, (0,) * len(shape), mode)
        with ctx.blaming(self.pads_end):
            return TensorType(element, padded_shape(shape, begin, end, mode))

    def lower(self, ctx: LowerContext) -> Value:
        mode = ctx.attr(self.pad_mode)
        if mode == "symmetric":
            return self._mirror(ctx)
        sides = [
            folding.cast(ctx, ctx.value(port), ElementType.INT64)
            if (known := known_ints(ctx, port)) is None
            else ctx.ints(known)
            for port in (self.pads_begin, self.pads_end)
        ]
        operands = [ctx.value(self.data), folding.concat(ctx, sides, 0)]
        if mode == "constant" and ctx.connected(self.pad_value):
            operands.append(folding.reshape(ctx, ctx.value(self.pad_value), []))
        return ctx.emit("Pad", *operands, mode=mode)

    def _mirror(self, ctx: LowerContext) -> Value:
        """ONNX has no mode that repeats the edge, so the borders are gathered."""
        value = ctx.value(self.data)
        sides = constant_ints(ctx, self.pads_begin), constant_ints(ctx, self.pads_end)
        for axis, (before, after) in enumerate(zip(*sides, strict=True)):
            borders = np.arange(before)[::-1], -1 - np.arange(after)
            head, tail = (
                [folding.take(ctx, value, axis, border)] if len(border) else []
                for border in borders
            )
            value = folding.concat(ctx, [*head, value, *tail], axis)
        return value

    def summary(self, layer: Layer) -> str:
        return str(layer.attributes.get("pad_mode", ""))
