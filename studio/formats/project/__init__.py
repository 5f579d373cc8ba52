"""The .studio project: a zip of versioned JSON and tensors. docs/projects.md specifies it."""

from studio.formats.project.archive import read, side_files, write

__all__ = ["read", "side_files", "write"]
