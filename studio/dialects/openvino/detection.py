"""The last layer of a single-shot detector."""

from studio.dialects import folding
from studio.dialects.openvino.boxes import Selection, decode_boxes, list_detections
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.graph import UNKNOWN, Dim, ElementType, TensorType
from studio.graph.shapes import dims_conflict, merge_dims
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
from studio.ops.values import BOOL, FLOAT, INT, INTS, STRING

CORNER, CENTER_SIZE = (f"caffe.PriorBoxParameter.{name}" for name in ("CORNER", "CENTER_SIZE"))


@DIALECT.op("DetectionOutput", opset=8)
class DetectionOutput8(Op):
    """Applies offsets to prior boxes and keeps the best that overlap little (DetectionOutput-8).

    Each row holds image, class, score, x1, y1, x2, y2. The first unused row starts with -1.
    """

    category = Category.DETECTION

    offsets = Input(doc="[batch, 4 × priors]")
    scores = Input(doc="[batch, priors × classes]")
    priors = Input(doc="[1 or batch, 2, 4 × priors]: boxes, then variances.")
    extra_scores = Input(optional=True)
    extra_offsets = Input(optional=True)
    output = Output()
    background_label_id = Attribute(INT, default=0, minimum=-1, doc="Never reported; -1 is none.")
    confidence_threshold = Attribute(FLOAT, default=0.0, initial=0.01, doc="Scores must exceed it.")
    top_k = Attribute(
        INT, default=-1, initial=400, minimum=-1, doc="Candidates a class; -1 is all."
    )
    nms_threshold = Attribute(
        FLOAT, required=True, initial=0.45, minimum=0, doc="More overlap drops the weaker box."
    )
    keep_top_k = Attribute(
        INTS, required=True, initial=(200,), minimum=-1, doc="Detections an image; -1 is all."
    )
    code_type = Attribute(
        STRING, default=CORNER, initial=CENTER_SIZE, choices=(CORNER, CENTER_SIZE)
    )
    variance_encoded_in_target = Attribute(BOOL, default=False, doc="Ignores the variances.")
    share_location = Attribute(BOOL, default=True, doc="All classes share a prior's offsets.")
    clip_before_nms = Attribute(BOOL, default=False)
    clip_after_nms = Attribute(BOOL, default=False)
    decrease_label_id = Attribute(BOOL, default=False)
    normalized = Attribute(
        BOOL, default=False, initial=True, doc="If off, a prior is an index and a box in pixels."
    )
    input_height = Attribute(INT, default=1, minimum=1)
    input_width = Attribute(INT, default=1, minimum=1)
    objectness_score = Attribute(FLOAT, default=0.0, minimum=0)

    def infer(self, ctx: InferContext) -> Inferred:
        element = float_element(ctx, self.offsets, self.scores)
        float_element(ctx, self.priors)
        batch, priors, classes = self._sizes(ctx)
        return TensorType(element, (1, 1, batch * self._rows_per_image(ctx, priors, classes), 7))

    def declared_classes(self, ctx: LayerContext) -> Dim:
        return UNKNOWN

    def _sizes(self, ctx: LayerContext) -> tuple[Dim, Dim, Dim]:
        """The numbers of images, priors and classes, which all three inputs must agree on."""
        batch, offsets = ctx.shape(self.offsets, 2, 2)
        score_batch, scores = ctx.shape(self.scores, 2, 2)
        prior_batch, rows, values = ctx.shape(self.priors, 3, 3)
        _require(ctx, self.scores, "images", score_batch, batch)
        batch = merge_dims(batch, score_batch)
        if prior_batch != 1:
            _require(ctx, self.priors, "images", prior_batch, batch)
        if not (rows == 1 and ctx.attr(self.variance_encoded_in_target)):
            _require(ctx, self.priors, "rows", rows, 2)
        width = 4 if ctx.attr(self.normalized) else 5
        priors, classes = values // width, self.declared_classes(ctx)
        _require(ctx, self.priors, "values a row", values, (priors or 1) * width)
        if classes == UNKNOWN:
            classes = scores // priors or 1
        _require(ctx, self.scores, f"values for {priors} priors", scores, priors * classes)
        needed = priors * 4 * (1 if ctx.attr(self.share_location) else classes)
        _require(ctx, self.offsets, f"values for {priors} priors", offsets, needed)
        return batch, priors, classes

    def _rows_per_image(self, ctx: LayerContext, priors: Dim, classes: Dim) -> Dim:
        keep, top = ctx.attr(self.keep_top_k), ctx.attr(self.top_k)
        if not keep:
            message = "keep_top_k is empty."
            raise Invalid("bad-attribute", message, "Give a number, or -1.", self.keep_top_k)
        if keep[0] > 0:
            return keep[0]
        return classes * (top if keep[0] == -1 and top > 0 else priors)

    def lower(self, ctx: LowerContext) -> Value:
        if ctx.connected(self.extra_scores) or ctx.connected(self.extra_offsets):
            ctx.refuse("detection with extra scores and offsets cannot be computed")
        if ctx.attr(self.decrease_label_id):
            ctx.refuse("detection with decrease_label_id cannot be computed")
        batch, priors, classes = self._sizes(ctx)
        rows = self._rows_per_image(ctx, priors, classes)
        if not (isinstance(priors, int) and isinstance(classes, int) and isinstance(rows, int)):
            ctx.refuse("the number of priors is not known; give the image a fixed size")
        top, keep = ctx.attr(self.top_k), ctx.attr(self.keep_top_k)[0]
        selection = Selection(
            images=batch,
            labels=[c for c in range(classes) if c != ctx.attr(self.background_label_id)],
            min_score=ctx.attr(self.confidence_threshold),
            max_overlap=min(ctx.attr(self.nms_threshold), 1),
            per_class=priors if top < 0 else min(top, priors),
            per_image=rows if keep < 0 else keep,
            rows_per_image=rows,
            clip=ctx.attr(self.clip_after_nms),
        )
        scores = folding.reshape(ctx, _as_float32(ctx, self.scores), [0, priors, classes])
        listed = list_detections(ctx, self._boxes(ctx, priors, classes), scores, selection)
        return folding.cast(ctx, listed, ctx.output_type().element)

    def _boxes(self, ctx: LowerContext, count: int, classes: int) -> Value:
        """[batch, priors, 1 or classes, 4]"""
        table, normalized = _as_float32(ctx, self.priors), ctx.attr(self.normalized)
        priors = folding.reshape(ctx, folding.cut(ctx, table, 1, 0, 1), [0, count, 1, -1])
        if not normalized:
            image = [ctx.attr(self.input_width), ctx.attr(self.input_height)] * 2
            priors = folding.cut(ctx, priors, 3, 1, 5)
            priors = folding.calculate(ctx, "Div", priors, ctx.like(image, priors))
        locations = 1 if ctx.attr(self.share_location) else classes
        offsets = folding.reshape(ctx, _as_float32(ctx, self.offsets), [0, count, locations, 4])
        if not ctx.attr(self.variance_encoded_in_target):
            variances = folding.cut(ctx, table, 1, 1, 2)
            if not normalized:
                variances = folding.cut(ctx, variances, 2, 0, 4 * count)
            offsets = ctx.emit("Mul", offsets, folding.reshape(ctx, variances, [0, count, 1, 4]))
        centred = ctx.attr(self.code_type) == CENTER_SIZE
        return decode_boxes(ctx, priors, offsets, centred, ctx.attr(self.clip_before_nms))


@DIALECT.op("DetectionOutput")
class DetectionOutput(DetectionOutput8):
    """Applies offsets to prior boxes and keeps the best that overlap little (DetectionOutput-1).

    Each row holds image, class, score, x1, y1, x2, y2. The first unused row starts with -1.
    """

    num_classes = Attribute(INT, required=True, initial=2, minimum=1, doc="With the background.")

    def declared_classes(self, ctx: LayerContext) -> Dim:
        return ctx.attr(self.num_classes)


def _as_float32(ctx: LowerContext, port: Input) -> Value:
    """NonMaxSuppression takes no other type."""
    return folding.cast(ctx, ctx.value(port), ElementType.FLOAT32)


def _require(ctx: LayerContext, port: Input, what: str, actual: Dim, needed: Dim) -> None:
    if dims_conflict(actual, needed):
        raise Invalid(
            "detection-mismatch",
            f"{ctx.label(port)} has {actual} {what}, but needs {needed}.",
            "Make the offsets, scores and priors agree on the images, priors and classes.",
            port,
        )
