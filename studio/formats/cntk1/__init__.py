"""CNTK v1 files."""

from pathlib import Path

from studio.formats.cntk1.reader import read
from studio.formats.cntk1.writer import write

__all__ = ["read", "side_files", "write"]


def side_files(path: Path) -> list[Path]:
    return []
