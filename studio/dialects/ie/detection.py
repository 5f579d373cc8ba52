"""The layers of single-shot detectors (the legacy IR layer catalogue)."""

from dataclasses import replace
from typing import Any

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import computed_inputs, floats, operand, reshape
from studio.dialects.openvino import detection, priors
from studio.graph import Layer, Shape, is_static
from studio.ops import Attribute, InferContext, Inferred, Input, LowerContext, Output, Value
from studio.ops.values import INT


def _shared_attributes(ctx: LowerContext, rules: type) -> dict[str, Any]:
    return {key: ctx.attr(spec) for key, spec in ctx.op.attributes.items() if hasattr(rules, key)}


class Priors(priors.PriorRules):
    """Only the shapes of its inputs count."""

    features = Input(doc="The feature map, each of whose cells gets boxes.")
    image = Input(doc="The network's input, which the boxes are fractions of.")
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        ctx.shape(self.image, 4, 4)
        return floats((1, 2, self.value_count(ctx, *ctx.shape(self.features, 4, 4)[2:])))

    def emit(self, ctx: LowerContext, rules: type, image: Shape) -> Value:
        cells = ctx.shape(self.features, 4, 4)[2:]
        if not (is_static(cells) and is_static(image)):
            ctx.refuse("its boxes depend on the image's size. Give the Input fixed sizes")
        attributes = _shared_attributes(ctx, rules)
        boxes = ctx.emit(self.id.name, ctx.ints(cells), ctx.ints(image), **attributes)
        return reshape(ctx, boxes, (1, 2, -1))


@DIALECT.op("PriorBox")
class PriorBox(Priors, priors.PriorBoxRules):
    """Boxes of given sizes and aspect ratios around each cell of a feature map.

    Row 0 holds x1, y1, x2, y2 as fractions of the image, and row 1 their variances.
    """

    scale_all_sizes = replace(priors.PriorBoxRules.scale_all_sizes, doc="Only on can be computed.")

    def lower(self, ctx: LowerContext) -> Value:
        if not ctx.attr(self.scale_all_sizes):
            # The successor takes the sizes for fractions then, and the old engine for pixels.
            ctx.refuse("priors without scale_all_sizes cannot be computed")
        return self.emit(ctx, priors.PriorBoxRules, ctx.shape(self.image, 4, 4)[2:])


@DIALECT.op("PriorBoxClustered")
class PriorBoxClustered(Priors, priors.PriorBoxClusteredRules):
    """Boxes of given widths and heights around each cell of a feature map.

    Row 0 holds x1, y1, x2, y2 as fractions of the image, and row 1 their variances.
    """

    clip = priors.PriorRules.clip
    img_h = Attribute(INT, default=0, minimum=0, doc="Overrides the image's height, unless 0.")
    img_w = Attribute(INT, default=0, minimum=0, doc="Overrides the image's width, unless 0.")

    def lower(self, ctx: LowerContext) -> Value:
        height, width = ctx.shape(self.image, 4, 4)[2:]
        image = (ctx.attr(self.img_h) or height, ctx.attr(self.img_w) or width)
        return self.emit(ctx, priors.PriorBoxClusteredRules, image)


@DIALECT.op("DetectionOutput")
class DetectionOutput(detection.DetectionOutput):
    """Applies offsets to prior boxes and keeps the best that overlap little.

    Each row holds image, class, score, x1, y1, x2, y2. The first unused row starts with -1.
    """

    normalized = replace(detection.DetectionOutput.normalized, default=True)

    def infer(self, ctx: InferContext) -> Inferred:
        with computed_inputs(ctx):
            return super().infer(ctx)

    def lower(self, ctx: LowerContext) -> Value:
        inputs = [operand(ctx, port) if ctx.connected(port) else None for port in self.inputs]
        attributes = _shared_attributes(ctx, detection.DetectionOutput)
        return ctx.emit("DetectionOutput", *inputs, **attributes)

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('num_classes', '?')} classes"
