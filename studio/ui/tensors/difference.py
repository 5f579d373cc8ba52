"""How a tensor differs from an earlier one."""

from dataclasses import dataclass

import numpy as np

from studio.graph import Array, ElementType, format_shape
from studio.ui.tensors.numbers import element_of, index_text, is_whole


@dataclass(frozen=True, eq=False)
class Difference:
    array: Array | None  # current minus pinned; None if they cannot be compared
    text: str


def difference(pinned: Array, current: Array) -> Difference:
    """Tensors of one rank are compared where they overlap, and those of one size in order."""
    notes = []
    if ElementType.STRING in (element_of(pinned), element_of(current)):
        same = np.array_equal(pinned, current)
        return Difference(None, "No change" if same else "The texts differ")
    if pinned.shape != current.shape:
        was = f"was {format_shape(pinned.shape)}"
        if pinned.ndim == current.ndim:
            shared = tuple(map(min, pinned.shape, current.shape))
            corner = tuple(map(slice, shared))
            pinned, current = pinned[corner], current[corner]
            notes.append(f"{was}, compared over the first {format_shape(shared)}")
        elif pinned.size == current.size:
            pinned = pinned.reshape(current.shape)
            notes.append(f"{was}, compared in order")
        else:
            return Difference(None, f"Not comparable: {was}, is {format_shape(current.shape)}")
    if not current.size:
        return Difference(None, "No values to compare")
    change = _subtract(current.reshape(-1), pinned.reshape(-1))
    sizes = np.abs(change)
    if broken := int(np.count_nonzero(lost := ~np.isfinite(sizes))):
        sizes[lost] = 0
        notes.insert(0, f"{broken:,} changed to or from NaN or infinity")
    if largest := sizes.max():
        place = index_text(np.unravel_index(sizes.argmax(), current.shape))
        mean = (sizes / largest).sum() / (sizes.size - broken) * largest
        notes.insert(0, f"Largest change {largest:.5g} at {place} · mean {mean:.5g}")
    elif not broken:
        notes.insert(0, "No change")
    return Difference(change.reshape(current.shape), " · ".join(notes))


def _subtract(new: Array, old: Array) -> Array:
    if is_whole(new) and is_whole(old):
        # By halves, since float64 cannot tell large neighbouring integers apart.
        (new_high, new_low), (old_high, old_low) = _halves(new), _halves(old)
        return np.asarray((new_high - old_high) * 2.0**32 + (new_low - old_low))
    wide = np.complex128 if "c" in (new.dtype.kind, old.dtype.kind) else np.float64
    with np.errstate(invalid="ignore", over="ignore"):
        new, old = new.astype(wide), old.astype(wide)
        same = (new == old) | (np.isnan(new) & np.isnan(old))
        new -= old
    new[same] = 0
    return new


def _halves(whole: Array) -> list[Array]:
    wide = whole if whole.dtype == np.uint64 else whole.astype(np.int64)
    return [half.astype(np.float64) for half in np.divmod(wide, 2**32)]
