"""The arithmetic of Slice, for shapes and for values."""

from typing import NamedTuple

from studio.dialects.onnx.operands import integers, place_of
from studio.graph import UNKNOWN, Dim, Dynamic
from studio.ops import InferContext, Invalid, Undetermined
from studio.ops.shape_rules import normalise_axes

_FAR = 2**31 - 1  # exporters write "to the end" as the largest 32-bit or 64-bit number


class Cut(NamedTuple):
    start: Dim
    end: Dim
    step: Dim

    def positions(self, size: Dim) -> range | None:
        start, end, step = self
        if isinstance(start, Dynamic) or isinstance(end, Dynamic):
            return None
        if isinstance(step, Dynamic) or isinstance(size, Dynamic):
            return None
        if step < 0 and end >= _FAR:
            return None  # ONNX Runtime goes back to the start; the standard gives nothing
        start, end = (bound + size if bound < 0 else bound for bound in (start, end))
        if step > 0:
            return range(min(max(start, 0), size), min(max(end, 0), size), step)
        return range(min(max(start, 0), size - 1), min(max(end, -1), size - 1), step)

    def length(self, size: Dim, is_table: bool) -> Dim:
        if (positions := self.positions(size)) is not None:
            return len(positions)
        start, end, step = self
        if (start, step) == (-1, -1) and isinstance(end, int) and end <= -_FAR:
            return size
        if (start, step) != (0, 1):
            return UNKNOWN
        if isinstance(end, int):
            return size if end >= _FAR else UNKNOWN
        # A stored table of positions that is cut to the sequence is taken to be long enough.
        return end if end == size or (is_table and end.factor > 0) else UNKNOWN


def cuts(ctx: InferContext, rank: int) -> dict[int, Cut]:
    """By axis. Raises Undetermined if it is not known which axes are cut."""
    if (starts := integers(ctx, 1, "starts")) is None or (ends := integers(ctx, 2, "ends")) is None:
        raise Undetermined
    axes = integers(ctx, 3, "axes") or tuple(range(len(starts)))
    steps = integers(ctx, 4) or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise Invalid(
            "wrong-shape",
            f"There are {len(starts)} starts, {len(ends)} ends, {len(axes)} axes and "
            f"{len(steps)} steps.",
            "Give as many of each.",
            place_of(ctx, 1, "starts"),
        )
    if 0 in steps:
        raise Invalid("bad-step", "A slice cannot advance by 0.", "Use other steps.", 4)
    known = [axis for axis in axes if isinstance(axis, int)]
    if len(known) < len(axes):
        raise Undetermined
    with ctx.blaming(place_of(ctx, 3, "axes")):
        return dict(zip(normalise_axes(known, rank), map(Cut, starts, ends, steps), strict=True))
