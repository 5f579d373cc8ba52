"""Layers that decode a network's raw results (the legacy IR layer catalogue)."""

import numpy as np

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.shaping import merged_axes, reshape_to_output
from studio.dialects.ie.tensors import FLOAT32, floats, operand
from studio.graph import Layer, format_shape
from studio.graph.shapes import dims_conflict, shapes_conflict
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
from studio.ops.values import BOOL, FLOATS, INT, INTS


@DIALECT.op("RegionYolo")
class RegionYolo(Op):
    """For each anchor: a sigmoid of x, y and objectness, and a softmax or sigmoid of classes."""

    category = Category.DETECTION

    data = Input()
    output = Output()
    classes = Attribute(INT, required=True, initial=20, minimum=1)
    coords = Attribute(INT, required=True, initial=4, minimum=2, doc="The numbers of one box.")
    num = Attribute(INT, required=True, initial=5, minimum=1, doc="The anchors, with do_softmax.")
    do_softmax = Attribute(BOOL, default=True, initial=True, doc="It also flattens the result.")
    mask = Attribute(INTS, default=(), minimum=0, doc="The anchors, without do_softmax.")
    anchors = Attribute(FLOATS, default=(), doc="Their sizes, for the application to read.")
    axis = Attribute(INT, default=1, initial=1, doc="The first axis to flatten.")
    end_axis = Attribute(INT, default=-1, initial=3, doc="The last axis to flatten.")

    def infer(self, ctx: InferContext) -> Inferred:
        shape, softmax = ctx.shape(self.data, 4, 4), ctx.attr(self.do_softmax)
        anchors = ctx.attr(self.num) if softmax else len(ctx.attr(self.mask))
        each = ctx.attr(self.classes) + ctx.attr(self.coords) + 1
        if dims_conflict(shape[1], anchors * each):
            raise Invalid(
                "channel-mismatch",
                f"{anchors} anchors of {each} values need {anchors * each} channels, "
                f"but the data has {shape[1]}.",
                "Change classes, the anchors, or the layer before it.",
                self.num if softmax else self.mask,
            )
        return floats(merged_axes(ctx, self.axis, self.end_axis) if softmax else shape)

    def lower(self, ctx: LowerContext) -> Value:
        attributes = {key: ctx.attr(spec) for key, spec in self.attributes.items()}
        attributes |= {"axis": 1, "end_axis": 3}
        result = ctx.emit("RegionYolo", operand(ctx, self.data), **attributes)
        is_shaped = result.type.shape == ctx.output_type().shape
        return result if is_shaped else reshape_to_output(ctx, result)

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('classes', '?')} classes"


@DIALECT.op("CTCGreedyDecoder")
class CTCGreedyDecoder(Op):
    """Each step's likeliest class, less repeats and the last class (blank). -1 fills the rest."""

    category = Category.RECURRENT

    data = Input(doc="[steps, batch, classes]")
    marks = Input(doc="[steps, batch]. A 0 after the first step ends a sequence.")
    output = Output()
    ctc_merge_repeated = Attribute(
        BOOL, default=True, initial=True, doc="No effect: the old engine always merges repeats."
    )

    def infer(self, ctx: InferContext) -> Inferred:
        steps, batch, _ = ctx.shape(self.data, 3, 3)
        if shapes_conflict(marks := ctx.type(self.marks).shape, needed := (steps, batch)):
            message = f"The marks are {format_shape(marks)}, not {format_shape(needed)}."
            raise Invalid("shape-mismatch", message, "Give one for each step and item.", self.marks)
        return floats((batch, steps, 1, 1))

    def lower(self, ctx: LowerContext) -> Value:
        if not isinstance(steps := ctx.shape(self.data, 3, 3)[0], int):
            ctx.refuse("it needs its number of steps. Give the Input fixed sizes")
        # The successor would take the first step's 0 for the end of an empty sequence.
        mask = ctx.emit(
            "Maximum", operand(ctx, self.marks), ctx.constant(np.eye(steps, 1), FLOAT32)
        )
        data = operand(ctx, self.data)
        return ctx.emit("CTCGreedyDecoder", data, mask, ctc_merge_repeated=True)
