"""Shape rules that the dialects share. All accept partly known shapes and raise Invalid."""

from collections.abc import Sequence

from studio.graph import UNKNOWN, Dim, Dynamic, Shape, format_shape
from studio.graph.shapes import dims_conflict, element_count, merge_dims
from studio.ops.inference import Invalid


def normalise_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Invalid(
            "bad-axis",
            f"Axis {axis} does not exist in data with {rank} axes.",
            f"Choose an axis from 0 to {rank - 1}." if rank else "Connect data that is no scalar.",
        )
    return axis % rank


def normalise_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    normalised = tuple(normalise_axis(axis, rank) for axis in axes)
    if len(set(normalised)) < len(normalised):
        raise Invalid("bad-axis", f"The axes {list(axes)} repeat one.", "List each axis once.")
    return normalised


def broadcast(first: Shape, second: Shape) -> Shape:
    """NumPy's rule."""
    rank = max(len(first), len(second))
    result: list[Dim] = []
    for a, b in zip(*((1,) * (rank - len(s)) + s for s in (first, second)), strict=True):
        if a == 1 or b == 1 or a == b:
            result.append(b if a == 1 else a)
        elif dims_conflict(a, b):
            raise Invalid(
                "broadcast-mismatch",
                f"{format_shape(first)} and {format_shape(second)} do not broadcast: "
                f"{a} meets {b}.",
                "Counted from the last axis, sizes must be equal or 1.",
            )
        else:
            # Either of two different symbols may turn out to be 1.
            result.append(a if isinstance(a, int) else b if isinstance(b, int) else UNKNOWN)
    return tuple(result)


def concatenate(first: Shape, second: Shape, axis: int) -> Shape:
    """`axis` is not negative."""
    others_differ = len(first) != len(second) or any(
        dims_conflict(a, b) for i, (a, b) in enumerate(zip(first, second, strict=True)) if i != axis
    )
    if others_differ:
        raise Invalid(
            "concat-mismatch",
            f"{format_shape(second)} cannot be joined to {format_shape(first)} along axis {axis}.",
            "Make all other axes equal, or choose another axis.",
        )
    pairs = enumerate(zip(first, second, strict=True))
    return tuple(a + b if i == axis else merge_dims(a, b) for i, (a, b) in pairs)


def permute(shape: Shape, order: Sequence[int]) -> Shape:
    if sorted(order) != list(range(len(shape))):
        raise Invalid(
            "bad-permutation",
            f"{list(order)} is no order of the {len(shape)} axes of {format_shape(shape)}.",
            f"List each axis from 0 to {len(shape) - 1} once.",
        )
    return tuple(shape[axis] for axis in order)


def reshape(shape: Shape | None, target: Sequence[Dim], zero_copies: bool = True) -> Shape:
    """In the target, -1 takes what is left and, with `zero_copies`, 0 keeps the input's size."""
    wanted = f"[{', '.join(map(str, target))}]"
    if target.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in target):
        raise Invalid("bad-reshape", f"{wanted} is no shape.", "Use sizes, and at most one -1.")
    copied = [axis for axis, dim in enumerate(target) if dim == 0 and zero_copies]
    if shape is None:
        return tuple(UNKNOWN if d == -1 or i in copied else d for i, d in enumerate(target))
    if copied and copied[-1] >= len(shape):
        raise Invalid(
            "bad-reshape",
            f"The 0 in {wanted} copies axis {copied[-1]}, which {format_shape(shape)} lacks.",
            "Give that size as a number.",
        )
    # Copied axes cancel out, even where nothing is known about them.
    have = element_count(dim for axis, dim in enumerate(shape) if axis not in copied)
    given = element_count(d for axis, d in enumerate(target) if axis not in copied and d != -1)
    if -1 in target:
        fits = given != 0 and not (
            isinstance(have, int) and isinstance(given, int) and have % given
        )
    else:
        fits = not dims_conflict(have, given) or any(shape[axis] == 0 for axis in copied)
    if not fits:
        raise Invalid(
            "reshape-count",
            f"{format_shape(shape)} has {element_count(shape)} values, which do not fill {wanted}.",
            "Give sizes with the same product, or let one be -1.",
        )
    return tuple(
        shape[axis] if axis in copied else have // given if dim == -1 else dim
        for axis, dim in enumerate(target)
    )


def matrix_product(left: Shape, right: Shape) -> Shape:
    """NumPy's matmul."""
    if not left or not right:
        raise Invalid("wrong-rank", "A scalar is no matrix.", "Multiply element-wise instead.")
    inner = right[-2] if len(right) > 1 else right[0]
    if dims_conflict(left[-1], inner):
        raise Invalid(
            "matmul-mismatch",
            f"{format_shape(left)} has {left[-1]} columns, but {format_shape(right)} "
            f"has {inner} rows.",
            f"Connect data with {inner} features, or give the second matrix {left[-1]} rows.",
        )
    columns = right[-1:] if len(right) > 1 else ()
    return broadcast(left[:-2], right[:-2]) + left[-2:-1] + columns


def window_count(
    size: Dim, kernel: int, stride: int, pads: int, dilation: int = 1, ceil: bool = False
) -> Dim:
    """How many windows fit along one axis; `pads` is the sum of both ends."""
    span = (kernel - 1) * dilation + 1
    if isinstance(size, Dynamic):
        return size if stride == 1 and pads == span - 1 else UNKNOWN
    room = size + pads - span
    count = (-(-room // stride) if ceil else room // stride) + 1
    if count < 1:
        raise Invalid(
            "window-too-large",
            f"A window of {span} does not fit into {size} values with {pads} of padding.",
            "Use a smaller kernel, more padding or a larger input.",
        )
    return count


def same_count(size: Dim, stride: int) -> Dim:
    """The windows along one axis under automatic "same" padding."""
    return -(-size // stride) if isinstance(size, int) else size // stride


def same_pads(size: int, kernel: int, stride: int, dilation: int, upper: bool) -> tuple[int, int]:
    """The pads that give `same_count` windows. With `upper`, an odd one goes last."""
    total = max(0, (-(-size // stride) - 1) * stride + (kernel - 1) * dilation + 1 - size)
    less, more = total // 2, total - total // 2
    return (less, more) if upper else (more, less)
