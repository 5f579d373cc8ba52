"""CNTK v1 files."""

from pathlib import Path

from studio.formats.cntk1.reader import read

__all__ = ["read", "side_files"]


def side_files(path: Path) -> list[Path]:
    return []
