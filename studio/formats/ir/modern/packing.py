"""Weights that files store otherwise than tensors do: bits, codes of a table, and strings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from studio.errors import FormatError
from studio.graph import Array, ElementType, FileSlice, WeightFile


@dataclass(frozen=True)
class Packing:
    """Each value is stored as its index in a rising table."""

    element: ElementType
    table: tuple[float, ...]
    shifts: tuple[int, ...]  # where in a byte its first, second... value lies

    def byte_size(self, count: int) -> int:
        return -(-count // len(self.shifts))

    def unpack(self, data: bytes) -> bytes:
        codes = np.frombuffer(data, np.uint8)[:, None] >> np.array(self.shifts, np.uint8)
        table = np.array(self.table, self.element.dtype)
        return bytes(table[codes.ravel() % len(table)].tobytes())

    def pack(self, values: Array) -> bytes | None:
        """None if a value is not in the table."""
        table, flat = np.array(self.table, self.element.dtype), values.ravel()
        codes = np.searchsorted(table[:-1], flat).astype(np.uint8)
        if not np.array_equal(table[codes], flat):
            return None
        rows = np.pad(codes, (0, -len(codes) % len(self.shifts))).reshape(-1, len(self.shifts))
        return bytes((rows << np.array(self.shifts, np.uint8)).sum(1, np.uint8).tobytes())


# The quantiles of the normal distribution that define NormalFloat4.
_NF4 = (
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
    -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
    0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
    0.7229568362236023, 1.0,
)  # fmt: skip

PACKINGS = {
    "u1": Packing(ElementType.UINT8, (0, 1), (7, 6, 5, 4, 3, 2, 1, 0)),
    "nf4": Packing(ElementType.FLOAT32, _NF4, (0, 4)),
}


class Unpacked(WeightFile):
    """A packed part of a file, seen as a file of plain values. Each read unpacks it."""

    def __init__(self, source: FileSlice, packing: Packing, count: int) -> None:
        self.path = source.file.path
        self.source, self.packing, self._count = source, packing, count

    @property
    def size(self) -> int:
        return self.packing.element.byte_size(self._count)

    def read(self, offset: int, size: int) -> bytes:
        growth = self.packing.element.byte_size(len(self.packing.shifts))
        first, skipped = divmod(offset, growth)
        packed = self.source.file.read(self.source.offset + first, -(-(skipped + size) // growth))
        return self.packing.unpack(packed)[skipped : skipped + size]


def pack_strings(texts: Sequence[bytes]) -> bytes:
    """Their number and their boundaries as int32, then their bytes."""
    bounds = accumulate(map(len, texts), initial=0) if texts else ()
    return np.array([len(texts), *bounds], "<i4").tobytes() + b"".join(texts)


def unpack_strings(data: bytes, count: int) -> tuple[bytes, ...]:
    if not count:
        return ()
    if len(data) >= (start := 4 * (count + 2)):
        stated, *bounds = np.frombuffer(data, "<i4", count + 2).tolist()
        if stated == count and all(a <= b for a, b in pairwise([0, *bounds, len(data) - start])):
            return tuple(data[start + a : start + b] for a, b in pairwise(bounds))
    raise FormatError(f"Its bytes do not hold the {count:,} strings that its shape calls for.")
