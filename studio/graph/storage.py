"""Where a tensor's bytes lie when they are not in memory."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from studio.errors import FormatError

# Small enough to stay in the processor's cache, and for a cancel to be heard at once.
PIECE_BYTES = 4 * 2**20


class WeightFile:
    """A file that tensors are read from on demand, by any thread.

    It stays open, so its bytes outlive a save that replaces the path. It is read, not mapped:
    a mapped file that another program truncates would kill the process.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stream = path.open("rb", buffering=0)
        weakref.finalize(self, self._stream.close)
        self._lock = threading.Lock()
        self._opened_as = self._fingerprint()

    @property
    def size(self) -> int:
        return self._opened_as[0]

    def read(self, offset: int, size: int) -> bytes:
        chunks = []
        with self._lock:
            self._stream.seek(offset)
            # One system call returns at most 2 GB.
            while size and (chunk := self._stream.read(size)):
                chunks.append(chunk)
                size -= len(chunk)
        if size or self._fingerprint() != self._opened_as:
            raise FormatError(
                f"Another program changed {self.path.name} after it was opened. "
                "Open the model again."
            )
        return b"".join(chunks)

    def _fingerprint(self) -> tuple[int, int]:
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, slots=True)
class FileSlice:
    file: WeightFile
    offset: int
    size: int

    def __post_init__(self) -> None:
        if self.offset < 0 or self.size < 0 or self.offset + self.size > self.file.size:
            raise FormatError(
                f"{self.file.path.name} has {self.file.size:,} bytes, but the model expects "
                f"{self.size:,} bytes at offset {self.offset:,}. "
                "It is cut short or belongs to another model."
            )


def pieces(stored: bytes | FileSlice) -> Iterator[bytes]:
    """The bytes in order, never all at once. Storages of one size are cut alike."""
    if isinstance(stored, bytes):
        for start in range(0, len(stored), PIECE_BYTES):
            yield stored[start : start + PIECE_BYTES]
    else:
        for start in range(0, stored.size, PIECE_BYTES):
            yield stored.file.read(stored.offset + start, min(PIECE_BYTES, stored.size - start))


@dataclass(frozen=True, slots=True)
class MissingSlice:
    """A reference into a weights file that is not there. Saving keeps the reference."""

    file_name: str
    offset: int
    size: int

    @property
    def complaint(self) -> str:
        return f"The weights file {self.file_name} is missing."
