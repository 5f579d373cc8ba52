"""Writes a protobuf message whose large fields never are in memory all together."""

import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from studio.progress import Progress

_KEY_BYTES, _NUMBER_BYTES = 16, 8
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type; the marks around a group have no payload


@dataclass(frozen=True)
class _Filling:
    size: int
    pieces: Callable[[], Iterable[bytes]]

    def __len__(self) -> int:
        return self.size


@dataclass(frozen=True)
class Spliced:
    parts: list[bytes | _Filling]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def write(self, stream: BinaryIO, progress: Progress) -> None:
        written, total = 0, self.size
        for part in self.parts:
            if isinstance(part, bytes):
                written += stream.write(part)
                continue
            for piece in part.pieces():
                progress("Writing weights", written / total)
                written += stream.write(piece)


class Splicer:
    """A bytes field gets a short token, which gives way to the real value on the way out."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(_KEY_BYTES)
        self._fillings: dict[bytes, _Filling] = {}

    def token(self, size: int, pieces: Callable[[], Iterable[bytes]]) -> bytes:
        token = self._key + len(self._fillings).to_bytes(_NUMBER_BYTES)
        self._fillings[token] = _Filling(size, pieces)
        return token

    def splice(self, message: bytes) -> Spliced:
        tokens = [found.start() for found in re.finditer(re.escape(self._key), message)]
        return Spliced(self._parts(message, 0, len(message), tokens[::-1]))

    def _parts(self, data: bytes, at: int, end: int, tokens: list[int]) -> list[bytes | _Filling]:
        """`tokens` are the offsets still to come, the next one last. Protobuf bounds the depth."""
        if tokens and tokens[-1] == at:
            tokens.pop()
            return [self._fillings[data[at:end]]]
        parts: list[bytes | _Filling] = []
        copied = at
        while tokens and tokens[-1] < end:
            tag, at = _read_varint(data, at)
            if (wire_type := tag & 7) == _VARINT:
                at = _read_varint(data, at)[1]
            elif wire_type == _DELIMITED:
                size, start = _read_varint(data, at)
                if tokens[-1] < start + size:
                    inner = self._parts(data, start, start + size, tokens)
                    parts += [data[copied:at] + _varint(sum(map(len, inner))), *inner]
                    copied = start + size
                at = start + size
            else:
                at += _FIXED_BYTES.get(wire_type, 0)
        return [*parts, data[copied:end]]


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and the offset after it."""
    value = shift = 0
    while (byte := data[at]) & 0x80:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
