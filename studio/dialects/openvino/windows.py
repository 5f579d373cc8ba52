"""The geometry of the sliding windows of convolution and pooling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from studio.graph import Dim, Layer, Shape, Values
from studio.ops import (
    Attribute,
    InferContext,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
)
from studio.ops.shape_rules import same_count, same_pads, window_count
from studio.ops.values import INTS, STRING

AUTO_PADS = ("explicit", "same_upper", "same_lower", "valid")


@dataclass(frozen=True)
class WindowAxis:
    """A window along one spatial axis."""

    kernel: int
    stride: int = 1
    pads: tuple[int, int] = (0, 0)
    dilation: int = 1
    auto_pad: str = "explicit"  # any other value overrides the pads
    ceil: bool = False  # a last window may hang over the end of the pads

    @property
    def is_same(self) -> bool:
        return self.auto_pad.startswith("same")

    def count(self, size: Dim) -> Dim:
        """The output's size."""
        if self.is_same:
            return same_count(size, self.stride)
        pads = 0 if self.auto_pad == "valid" else sum(self.pads)
        return window_count(size, self.kernel, self.stride, pads, self.dilation, self.ceil)

    def explicit_pads(self, size: Dim) -> tuple[int, int] | None:
        """None if they depend on a size that is not known."""
        if not self.is_same:
            return (0, 0) if self.auto_pad == "valid" else self.pads
        if not isinstance(size, int):
            if self.stride > 1 and self.kernel > 1:
                return None
            size = 1  # any size gives the same pads
        upper = self.auto_pad == "same_upper"
        return same_pads(size, self.kernel, self.stride, self.dilation, upper)


def output_sizes(window: Sequence[WindowAxis], sizes: Shape) -> Shape:
    return tuple(axis.count(size) for axis, size in zip(window, sizes, strict=True))


def per_axis(
    ctx: LayerContext, attribute: Attribute[tuple[int, ...]], rank: int, absent: int
) -> tuple[int, ...]:
    """A list with a value for each spatial axis."""
    values = ctx.optional(attribute) or (absent,) * rank
    if len(values) != rank:
        raise Invalid(
            "bad-attribute",
            f"{attribute.key} has {len(values)} values, but the data has {rank} spatial axes.",
            f"Give {rank} values.",
            attribute,
        )
    return values


def onnx_window(ctx: LowerContext, window: Sequence[WindowAxis], sizes: Shape) -> dict[str, Any]:
    """The attributes that ONNX's Conv and pooling ops share. It does not see to `ceil`."""
    attributes: dict[str, Any] = {
        "kernel_shape": [axis.kernel for axis in window],
        "strides": [axis.stride for axis in window],
    }
    if dilated := any(axis.dilation > 1 for axis in window):
        attributes["dilations"] = [axis.dilation for axis in window]
    found = (axis.explicit_pads(size) for axis, size in zip(window, sizes, strict=True))
    pads = [pair for pair in found if pair]
    if len(pads) == len(window):
        return attributes | {"pads": [pair[side] for side in (0, 1) for pair in pads]}
    # ONNX Runtime's own "same" padding rejects dilation, and goes negative for sparse windows.
    if dilated or any(axis.kernel < axis.stride for axis in window):
        ctx.refuse("this automatic padding depends on the input's size; give the input a fixed one")
    return attributes | {"auto_pad": window[0].auto_pad.upper()}


def describe_window(layer: Layer, kernel: Sequence[int] | None) -> str:
    """Such as "3×3, stride 2"."""
    words = ["×".join(map(str, kernel))] if kernel else []
    strides = layer.attributes.get("strides", ())
    if set(strides) - {1}:
        words.append(
            "stride " + "×".join(map(str, strides if len(set(strides)) > 1 else strides[:1]))
        )
    return ", ".join(words)


class Windowed(Op):
    """An op on data laid out as batch, channels and one to three spatial axes."""

    data = Input()
    output = Output()
    strides = Attribute(INTS, initial=(1, 1), minimum=1, doc="The step along each spatial axis.")
    pads_begin = Attribute(INTS, initial=(0, 0), minimum=0, doc="Padding before each axis.")
    pads_end = Attribute(INTS, initial=(0, 0), minimum=0, doc="Padding after each axis.")
    auto_pad = Attribute(
        STRING, default="explicit", choices=AUTO_PADS, doc="Any but explicit overrides the pads."
    )

    def template(self) -> Layer:
        """It waits for its data, so that it can `adapt`."""
        return replace(super().template(), awaits_weights=True)

    def adapt(self, ctx: InferContext) -> Values:
        """The initial lists are for images; other data gets as many values as it needs."""
        rank = len(ctx.shape(self.data, 3, 5)) - 2
        return {
            key: spec.initial[:1] * rank
            for key, spec in self.attributes.items()
            if spec.kind is INTS and spec.initial and ctx.optional(spec) == spec.initial
        }

    def axes(
        self,
        ctx: LayerContext,
        kernel: Sequence[int],
        dilations: Sequence[int] | None = None,
        ceil: bool = False,
    ) -> list[WindowAxis]:
        rank, auto_pad = len(kernel), ctx.attr(self.auto_pad)
        strides = per_axis(ctx, self.strides, rank, 1)
        begin = end = (0,) * rank
        if auto_pad == "explicit":
            begin, end = (per_axis(ctx, p, rank, 0) for p in (self.pads_begin, self.pads_end))
        dilations = dilations or (1,) * rank
        return [
            WindowAxis(kernel[i], strides[i], (begin[i], end[i]), dilations[i], auto_pad, ceil)
            for i in range(rank)
        ]
