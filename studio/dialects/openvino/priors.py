"""The fixed boxes that a single-shot detector refines."""

import math

import numpy as np

from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import constant_ints, require_integer_lists
from studio.graph import UNKNOWN, Array, Dim, ElementType, TensorType
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.values import BOOL, FLOAT, FLOATS

Pair = tuple[float, float]  # x, y


class PriorRules(Op):
    """The attributes and shape rule of priors, without ports."""

    category = Category.DETECTION

    clip = Attribute(BOOL, default=False, doc="Limits the boxes to the image.")
    step = Attribute(FLOAT, default=0.0, doc="Pixels between centres; 0 is image size / map size.")
    offset = Attribute(FLOAT, required=True, initial=0.5, minimum=0, doc="Of a centre in its cell.")
    variance = Attribute(FLOATS, default=(), initial=(0.1, 0.1, 0.2, 0.2), minimum=0)

    def priors_per_cell(self, ctx: LayerContext) -> int:
        raise NotImplementedError

    def value_count(self, ctx: LayerContext, height: Dim, width: Dim) -> Dim:
        """The length of each of the two output rows, for a feature map of this size."""
        if (count := len(ctx.attr(self.variance))) not in (0, 1, 4):
            message = f"variance has {count} values."
            raise Invalid("bad-attribute", message, "Give one value, or four.", self.variance)
        return height * width * 4 * self.priors_per_cell(ctx)


class PriorBoxRules(PriorRules):
    min_size = Attribute(FLOATS, default=(), initial=(30.0,), minimum=0, doc="In pixels.")
    max_size = Attribute(FLOATS, default=(), minimum=0, doc="Each adds a larger square.")
    aspect_ratio = Attribute(FLOATS, default=(), initial=(2.0,), minimum=1e-6)
    flip = Attribute(BOOL, default=False, doc="Adds the reciprocal of each aspect ratio.")
    scale_all_sizes = Attribute(
        BOOL,
        default=True,
        doc="If off, sizes are fractions of the image and only the first gets aspect ratios.",
    )
    fixed_ratio = Attribute(FLOATS, default=(), minimum=1e-6)
    fixed_size = Attribute(FLOATS, default=(), minimum=0)
    density = Attribute(FLOATS, default=(), minimum=1, maximum=2**16)

    def ratios(self, ctx: LayerContext) -> list[float]:
        """The distinct aspect ratios, 1 first."""
        ratios = [1.0]
        for ratio in ctx.attr(self.aspect_ratio):
            if all(abs(ratio - seen) >= 1e-6 for seen in ratios):
                ratios += [ratio, 1 / ratio] if ctx.attr(self.flip) else [ratio]
        return ratios

    def priors_per_cell(self, ctx: LayerContext) -> int:
        ratios = len(self.ratios(ctx))
        small, large = len(ctx.attr(self.min_size)), len(ctx.attr(self.max_size))
        if fixed := len(ctx.attr(self.fixed_size)):
            count = ratios * fixed
        elif not small:
            raise Invalid("bad-attribute", "min_size is empty.", "Give a size.", self.min_size)
        elif large > small:
            message = f"max_size has {large} values, but min_size has only {small}."
            raise Invalid("bad-attribute", message, "Give one for each min_size.", self.max_size)
        else:
            count = ratios * small + large if ctx.attr(self.scale_all_sizes) else ratios + small - 1
        extra = sum(int(density) ** 2 - 1 for density in ctx.attr(self.density))
        return count + extra * (len(ctx.attr(self.fixed_ratio)) or ratios)


class PriorBoxClusteredRules(PriorRules):
    clip = Attribute(BOOL, default=True, doc=PriorRules.clip.doc)
    width = Attribute(FLOATS, default=(1.0,), initial=(30.0,), minimum=0, doc="In pixels.")
    height = Attribute(FLOATS, default=(1.0,), initial=(30.0,), minimum=0, doc="In pixels.")
    step_w = Attribute(FLOAT, default=0.0, minimum=0, doc="Overrides step, unless it is 0.")
    step_h = Attribute(FLOAT, default=0.0, minimum=0, doc="Overrides step, unless it is 0.")

    def priors_per_cell(self, ctx: LayerContext) -> int:
        widths, heights = len(ctx.attr(self.width)), len(ctx.attr(self.height))
        if widths != heights or not widths:
            message = f"There are {widths} widths and {heights} heights."
            raise Invalid("bad-attribute", message, "Give both for each box.", self.height)
        return widths


class Priors(PriorRules):
    output_size = Input(doc="The height and width of the feature map.")
    image_size = Input(doc="The height and width of the image.")
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        require_integer_lists(ctx, *self.inputs)
        for port in self.inputs:
            sizes = ctx.dims(port)
            if sizes is not None and (
                len(sizes) != 2 or any(isinstance(size, int) and size < 1 for size in sizes)
            ):
                message = f"{ctx.label(port)} is [{', '.join(map(str, sizes))}]."
                raise Invalid("bad-size", message, "Give a height and a width above 0.", port)
        height, width = ctx.dims(self.output_size) or (UNKNOWN, UNKNOWN)
        return TensorType(ElementType.FLOAT32, (2, self.value_count(ctx, height, width)))

    def layout(self, ctx: LowerContext, image: Pair, cell: Pair) -> tuple[list[Pair], Pair, float]:
        """The sizes of a cell's boxes, the steps and the offset. `cell` is image / map size."""
        raise NotImplementedError

    def lower(self, ctx: LowerContext) -> Value:
        rows, columns = constant_ints(ctx, self.output_size)
        height, width = constant_ints(ctx, self.image_size)
        sizes, steps, offset = self.layout(ctx, (width, height), (width / columns, height / rows))
        cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
        centres = ((cells + offset) * steps)[:, :, np.newaxis]
        half = np.array(sizes) / 2
        boxes: Array = np.concatenate([centres - half, centres + half], -1) / ([width, height] * 2)
        if ctx.attr(self.clip):
            boxes = boxes.clip(0, 1)
        variances = np.broadcast_to(ctx.attr(self.variance) or 0.1, boxes.shape)
        return ctx.constant([boxes.ravel(), variances.ravel()], ElementType.FLOAT32)


@DIALECT.op("PriorBox")
class PriorBox(Priors, PriorBoxRules):
    """Boxes of given sizes and aspect ratios around each cell of a feature map (PriorBox-1).

    Row 0 holds x1, y1, x2, y2 as fractions of the image, and row 1 their variances.
    """

    def layout(self, ctx: LowerContext, image: Pair, cell: Pair) -> tuple[list[Pair], Pair, float]:
        if ctx.attr(self.fixed_size) or ctx.attr(self.density):
            ctx.refuse("priors with fixed_size or density cannot be computed")
        small, large = ctx.attr(self.min_size), ctx.attr(self.max_size)
        roots = [math.sqrt(ratio) for ratio in self.ratios(ctx)[1:]]
        step, sizes = ctx.attr(self.step), []
        if ctx.attr(self.scale_all_sizes):
            for index, size in enumerate(small):
                sides = [size, *(math.sqrt(size * other) for other in large[index : index + 1])]
                sizes += [(side, side) for side in sides] + [(size * r, size / r) for r in roots]
        else:
            step = cell[1] if step == -1 else step * image[1]
            sizes = [(size * image[1], size * image[1]) for size in small]
            sizes += [(sizes[0][0] * root, sizes[0][0] / root) for root in roots]
        return (sizes, (step, step), ctx.attr(self.offset)) if step else (sizes, cell, 0.5)


@DIALECT.op("PriorBoxClustered")
class PriorBoxClustered(Priors, PriorBoxClusteredRules):
    """Boxes of given widths and heights around each cell of a feature map (PriorBoxClustered-1).

    Row 0 holds x1, y1, x2, y2 as fractions of the image, and row 1 their variances.
    """

    def layout(self, ctx: LowerContext, image: Pair, cell: Pair) -> tuple[list[Pair], Pair, float]:
        step = ctx.attr(self.step)
        steps = ctx.attr(self.step_w) or step, ctx.attr(self.step_h) or step
        sizes = list(zip(ctx.attr(self.width), ctx.attr(self.height), strict=True))
        return sizes, steps if any(steps) else cell, ctx.attr(self.offset)
