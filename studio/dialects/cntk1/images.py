"""The two layouts of images in v1 (Math/ConvolutionEngine.cpp, AssignPackedConvolutionInput).

A CHW image is channels × height × width here. An HWC image is declared as height × width ×
channels, but the engine for that layout reads and writes its values as width × height × channels.
"""

from studio.dialects.cntk1.translated import Draft, fixed_shape
from studio.dialects.cntk2.axes import Sample
from studio.graph import Layer, format_shape, is_static
from studio.ops import Attribute, Invalid, LayerContext, Undetermined, Value
from studio.ops.inference import PortRef
from studio.ops.values import STRING

HWC_NOT_LOADED = "With the HWC layout: CNTK 2.7 refuses or misreads it."

LAYOUT = Attribute(
    STRING,
    key="imageLayout",
    default="CHW",
    choices=("CHW", "HWC"),
    doc="Whether the channels come first or, as in the oldest models, last.",
)


def is_hwc(layer: Layer) -> bool:
    return layer.attributes.get(LAYOUT.key) == "HWC"


def image_sizes(ctx: LayerContext, port: PortRef, channels_last: bool) -> tuple[int, int, int]:
    """Channels, height and width."""
    if len(shape := fixed_shape(ctx, port)) != 3:
        message = f"{ctx.label(port)} must be an image of three axes, not {format_shape(shape)}."
        raise Invalid("wrong-rank", message, "Reshape it first.", port)
    first, second, third = shape
    return (third, first, second) if channels_last else (first, second, third)


def from_hwc(ctx: Draft, image: Value, channels: int, height: int, width: int) -> Value:
    return ctx.swapped(ctx.reshaped(image, width, height, channels), -1, -3)


def to_hwc(ctx: Draft, image: Value) -> Value:
    if not is_static(shape := Sample.of(image.type).shape):
        raise Undetermined
    channels, height, width = shape
    return ctx.reshaped(ctx.swapped(image, -1, -3), height, width, channels)
