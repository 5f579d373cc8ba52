"""CNTK v2 files, read and written without loss.

A layer's record holds the entry that the file had for it, and the writer starts from that, so
what is not understood survives.
"""

from pathlib import Path

from studio.formats.cntk2.reader import read
from studio.formats.cntk2.writer import write

__all__ = ["read", "side_files", "write"]


def side_files(path: Path) -> list[Path]:
    return []
