"""The layers of Darknet's YOLO detectors."""

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import float_element
from studio.graph import Layer, TensorType
from studio.graph.shapes import bounds_of, dims_conflict, element_count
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
from studio.ops.values import BOOL, FLOATS, INT, INTS


@DIALECT.op("RegionYolo")
class RegionYolo(Op):
    """Turns each anchor's position, objectness and classes into probabilities (RegionYolo-1)."""

    category = Category.DETECTION

    data = Input(doc="[batch, anchors × (coords + 1 + classes), height, width]")
    output = Output()
    classes = Attribute(INT, required=True, initial=20, minimum=1)
    coords = Attribute(INT, required=True, initial=4, minimum=2, doc="Values for each box.")
    num = Attribute(INT, required=True, initial=5, minimum=0, doc="Anchors, with do_softmax.")
    do_softmax = Attribute(BOOL, default=True, doc="If off, classes get a sigmoid, as in YOLOv3.")
    mask = Attribute(INTS, default=(), doc="The anchors in use, without do_softmax.")
    axis = Attribute(INT, default=1, minimum=-4, maximum=3, doc="The first that is flattened.")
    end_axis = Attribute(INT, default=3, minimum=-4, maximum=3, doc="The last that is flattened.")
    anchors = Attribute(FLOATS, default=(), doc="For the application; they change no result.")

    def _layout(self, ctx: LayerContext) -> tuple[int, int]:
        """The number of anchors, and of channels for each."""
        count = ctx.attr(self.num) if ctx.attr(self.do_softmax) else len(ctx.attr(self.mask))
        return count, ctx.attr(self.coords) + 1 + ctx.attr(self.classes)

    def _flattened(self, ctx: LayerContext) -> tuple[int, int]:
        start, stop = ctx.attr(self.axis) % 4, ctx.attr(self.end_axis) % 4 + 1
        if start >= stop:
            message = f"end_axis is {stop - 1}, which comes before axis {start}."
            raise Invalid("bad-attribute", message, "Swap them.", self.end_axis)
        return start, stop

    def infer(self, ctx: InferContext) -> Inferred:
        element, shape = float_element(ctx, self.data), ctx.shape(self.data, 4, 4)
        count, size = self._layout(ctx)
        if dims_conflict(shape[1], count * size):
            raise Invalid(
                "channel-mismatch",
                f"{count} anchors of {size} values need {count * size} channels, "
                f"but the data has {shape[1]}.",
                "Change classes, coords, and num or mask, or the layer before.",
                self.data,
            )
        if not ctx.attr(self.do_softmax):
            return TensorType(element, (shape[0], count * size, *shape[2:]))
        start, stop = self._flattened(ctx)
        merged = element_count(shape[start:stop])
        return TensorType(element, (*shape[:start], merged, *shape[stop:]))

    def lower(self, ctx: LowerContext) -> Value:
        data, coords = ctx.value(self.data), ctx.attr(self.coords)
        count, size = self._layout(ctx)
        grouped = folding.reshape(ctx, data, [0, count, size, -1])
        position, extent, objectness, classes = (
            folding.cut(ctx, grouped, 2, start, stop)
            for start, stop in ((0, 2), (2, coords), (coords, coords + 1), (coords + 1, size))
        )
        softmax = ctx.attr(self.do_softmax)
        parts = [ctx.emit("Sigmoid", position), extent, ctx.emit("Sigmoid", objectness)]
        parts.append(
            ctx.emit("Softmax", classes, axis=2) if softmax else ctx.emit("Sigmoid", classes)
        )
        joined = ctx.emit("Concat", *parts, axis=2)
        if not softmax:
            return ctx.emit("Reshape", joined, ctx.emit("Shape", data))
        start, stop = self._flattened(ctx)
        sizes = [ctx.emit("Shape", data, end=start), ctx.ints([-1])]
        sizes.append(ctx.emit("Shape", data, start=stop))
        return ctx.emit("Reshape", joined, folding.concat(ctx, sizes, 0))

    def summary(self, layer: Layer) -> str:
        return f"{layer.attributes.get('classes', '?')} classes"


# It came with opset 2, but OpenVINO reads it under opset 1 too, as early files have it.
@DIALECT.op("ReorgYolo")
class ReorgYolo(Op):
    """Trades height and width for channels, in Darknet's own order (ReorgYolo-2)."""

    category = Category.DETECTION

    data = Input(doc="[batch, channels, height, width]")
    output = Output()
    stride = Attribute(INTS, required=True, initial=(2,), minimum=1, doc="The first counts.")

    def infer(self, ctx: InferContext) -> Inferred:
        batch, channels, *sizes = ctx.shape(self.data, 4, 4)
        if not ctx.attr(self.stride):
            raise Invalid("bad-attribute", "stride is empty.", "Give a number.", self.stride)
        stride = ctx.attr(self.stride)[0]
        uneven = any(isinstance(size, int) and size % stride for size in sizes)
        if uneven or bounds_of(channels)[1] < stride**2:
            raise Invalid(
                "bad-size",
                f"Stride {stride} needs {stride**2} channels or more and sizes that it divides, "
                f"but the data is {ctx.type(self.data)}.",
                "Change the stride, or pad the data.",
                self.data,
            )
        smaller = (size // stride for size in sizes)
        return ctx.type(self.data).with_shape(batch, channels * stride**2, *smaller)

    def lower(self, ctx: LowerContext) -> Value:
        data, stride = ctx.value(self.data), ctx.attr(self.stride)[0]
        channels = ctx.shape(self.data, 4, 4)[1]
        if isinstance(channels, int) and channels % stride**2:
            ctx.refuse(f"its {channels} channels are not a multiple of {stride**2}")
        by_channels, by_sizes = ctx.ints([1, stride**2, 1, 1]), ctx.ints([1, 1, stride, stride])

        def reshaped(value: Value, factor: Value, divisor: Value) -> Value:
            sizes = ctx.emit("Div", ctx.emit("Mul", ctx.emit("Shape", data), factor), divisor)
            return ctx.emit("Reshape", value, sizes)

        # Darknet reads the memory as if it held fewer, larger planes.
        moved = ctx.emit("SpaceToDepth", reshaped(data, by_sizes, by_channels), blocksize=stride)
        return reshaped(moved, by_channels, by_sizes)
