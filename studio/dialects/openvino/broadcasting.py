"""The attribute auto_broadcast: how an op matches inputs of different shapes."""

from studio.dialects import folding
from studio.dialects.openvino.operands import choice
from studio.graph import Shape, format_shape
from studio.graph.shapes import dims_conflict, merge_shapes, shapes_conflict
from studio.ops import (
    Attribute,
    InferContext,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Value,
)
from studio.ops.shape_rules import broadcast
from studio.ops.values import INT


class Broadcasting(Op):
    auto_broadcast = choice(
        "numpy",
        "none",
        "pdpd",
        "explicit",
        doc="How inputs of different shapes are matched. With none or explicit, they must be "
        "equal. With pdpd, the others are stretched to the first.",
    )
    axis = Attribute(
        INT,
        key="auto_broadcast.auto_broadcast_axis",
        minimum=-1,
        doc="For pdpd: where the smaller shape starts; -1 aligns ends.",
    )

    def is_pdpd(self, ctx: LayerContext) -> bool:
        return ctx.attr(self.auto_broadcast) == "pdpd"

    def start(self, ctx: LayerContext) -> int:
        return ctx.optional(self.axis) or 0

    def common_shape(self, ctx: InferContext, first: Input, *others: Input) -> Shape | None:
        shape = ctx.type(first).shape
        for port in others:
            with ctx.blaming(port):
                shape = self._match(ctx, shape, ctx.type(port).shape)
        return shape

    def aligned(self, ctx: LowerContext, first: Input, port: Input) -> Value:
        """The input in a shape that NumPy's rule stretches in the same way."""
        value = ctx.value(port)
        if not self.is_pdpd(ctx) or port is first or self.start(ctx) == -1:
            return value
        rank = len(ctx.shape(port))
        missing = len(ctx.shape(first)) - rank - self.start(ctx)
        if missing < 1:
            return value
        return folding.unsqueeze(ctx, value, range(rank, rank + missing))

    def _match(self, ctx: InferContext, first: Shape | None, second: Shape | None) -> Shape | None:
        rule = ctx.attr(self.auto_broadcast)
        if rule == "numpy":
            return None if first is None or second is None else broadcast(first, second)
        if rule == "pdpd":
            if first is not None and second is not None:
                _require_within(first, second, self.start(ctx))
            return first
        if shapes_conflict(first, second):
            raise Invalid(
                "broadcast-mismatch",
                f"{format_shape(first)} and {format_shape(second)} differ.",
                "Make them equal, or set auto_broadcast to numpy.",
            )
        return merge_shapes(first, second)


def _require_within(whole: Shape, part: Shape, axis: int) -> None:
    start = len(whole) - len(part) if axis == -1 else axis
    if not 0 <= start <= len(whole) - len(part) or any(
        dims_conflict(size, 1) and dims_conflict(size, whole[start + index])
        for index, size in enumerate(part)
    ):
        raise Invalid(
            "broadcast-mismatch",
            f"{format_shape(part)} does not lie within {format_shape(whole)} at axis {axis}.",
            "Change auto_broadcast_axis, or set auto_broadcast to numpy.",
        )
