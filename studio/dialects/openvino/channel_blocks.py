"""Runtimes convolve channels in blocks; ONNX Runtime does so only for a multiple of four."""

import numpy as np

from studio.dialects import folding
from studio.graph import ElementType
from studio.ops import Input, LowerContext, Value

_ALIGNMENT = 4
_FEWEST_CHANNELS = 16  # fewer do not fill a block, and gain less than the Pad costs


def widen_separable(ctx: LowerContext, port: Input, filters: Value) -> tuple[Value, Value] | None:
    """For an ungrouped convolution after a depthwise one whose channels fit no blocks.

    Gives its data and filters again, with channels of zeros added before the depthwise one.
    """
    data, mixing = ctx.value(port), filters.fact.constant
    if mixing is None or mixing.element is not ElementType.FLOAT32 or len(mixing.shape) != 4:
        return None
    channels = mixing.shape[1]
    extra = -channels % _ALIGNMENT
    if not extra or channels < _FEWEST_CHANNELS or not ctx.is_only_reader(port):
        return None
    layer, operands = data.emitter.producer(data)
    activation, limits = None, operands[1:]
    if layer.op.name in ("Relu", "Clip") and operands[0]:
        activation = layer.op.name
        layer, operands = operands[0].emitter.producer(operands[0])
    if layer.op.name != "Conv" or layer.attributes.get("group") != channels:
        return None
    weights = [array for w in operands[1:] if w and (array := folding.contents(w)) is not None]
    if len(weights) < len(operands) - 1 or weights[0].shape[:2] != (channels, 1):
        return None
    widened = ctx.emit(
        "Conv",
        ctx.emit("Pad", operands[0], ctx.ints([0, 0, 0, 0, 0, extra, 0, 0])),
        *(ctx.constant(np.pad(w, [(0, extra)] + [(0, 0)] * (w.ndim - 1))) for w in weights),
        **{**layer.attributes, "group": channels + extra},
    )
    if activation:
        widened = ctx.emit(activation, widened, *limits)
    return widened, ctx.constant(np.pad(mixing.array(), [(0, 0), (0, extra), (0, 0), (0, 0)]))
