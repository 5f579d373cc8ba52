"""How a loop cuts a tensor into one part for each round, and joins such parts."""

from dataclasses import dataclass

from studio.dialects import folding
from studio.dialects.openvino.bodies import Entry, bad_map
from studio.graph import Dim, TensorType, is_static
from studio.ops import Invalid, LowerContext, Value
from studio.ops.shape_rules import normalise_axis


@dataclass(frozen=True)
class Walk:
    """How a tensor is cut into parts, or joined from them.

    `start` and `end` are boundaries between elements: 0 is before the first, -1 after the last.
    """

    axis: int
    start: int
    end: int
    stride: int
    part_size: int

    @staticmethod
    def of(entry: Entry, value: TensorType) -> "Walk | None":
        if "axis" not in entry:
            return None
        axis, stride = entry["axis"], entry.get("stride", 1)
        axis = axis if value.shape is None else normalise_axis(axis, len(value.shape))
        part_size = entry.get("part_size", abs(stride))
        if stride == 0 or part_size < 1:
            raise bad_map(f"A slice has stride {stride} and part_size {part_size}.")
        start, end = (0, -1) if stride > 0 else (-1, 0)
        return Walk(axis, entry.get("start", start), entry.get("end", end), stride, part_size)

    @property
    def bounds(self) -> tuple[int, int]:
        return (self.start, self.end) if self.stride > 0 else (self.end, self.start)

    def count(self, size: Dim) -> Dim:
        """The number of parts."""
        low, high = (size + (bound + 1) if bound < 0 else bound for bound in self.bounds)
        step = max(abs(self.stride), self.part_size)
        if is_static(known := (low, high, size)):
            first, last, limit = known
            if not 0 <= first < last <= limit or (last - first) % step:
                raise Invalid(
                    "bad-iteration",
                    f"From {self.start} to {self.end}, an axis of {size} does not divide "
                    f"into steps of {step}.",
                    "Connect data whose length fits these steps.",
                )
        return (high - low) // step


def walked(ctx: LowerContext, value: Value, walk: Walk) -> Value:
    """What lies between the bounds."""
    if abs(walk.stride) != walk.part_size:
        ctx.refuse("slices whose stride differs from their part_size cannot be computed")
    if value.type.shape is None:
        ctx.refuse("the shape of its input is not known")
    if walk.bounds != (0, -1):
        # A negative boundary is one more than the Python index for it.
        low, high = (bound + 1 if bound < 0 else bound for bound in walk.bounds)
        value = folding.cut(ctx, value, walk.axis, low, high or 2**63 - 1)
    return value


def into_parts(ctx: LowerContext, value: Value, walk: Walk) -> Value:
    """Scan drops the axis that it walks, so that becomes two: rounds and part_size."""
    value = walked(ctx, value, walk)
    if walk.part_size == 1:
        return folding.unsqueeze(ctx, value, [walk.axis + 1])
    return _regroup(ctx, value, walk.axis, 1, [-1, walk.part_size])


def from_parts(ctx: LowerContext, stack: Value, walk: Walk | None, part: TensorType) -> Value:
    if walk is None:
        return ctx.emit("Gather", stack, ctx.ints(-1))
    if part.shape is None:
        ctx.refuse("the shape that its body gives is not known")
    if part.shape[walk.axis] == 1:
        return ctx.emit("Squeeze", stack, ctx.ints([walk.axis + 1]))
    return _regroup(ctx, stack, walk.axis, 2, [-1])


def _regroup(ctx: LowerContext, value: Value, axis: int, count: int, sizes: list[int]) -> Value:
    """Reshape `count` axes from `axis` on to these sizes."""
    rest = None if value.type.shape is None else value.type.shape[axis + count :]
    if is_static(rest):
        return folding.reshape(ctx, value, [0] * axis + sizes + list(rest))
    target = [ctx.ints([0] * axis + sizes), ctx.emit("Shape", value, start=axis + count)]
    return ctx.emit("Reshape", value, folding.concat(ctx, target, 0))
