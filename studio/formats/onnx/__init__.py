"""ONNX files, read and written without loss.

What the network has no place for stays in a *residue*: the file's own message, serialised after
the fields that the network holds were cleared. The writer starts each message from its residue,
so doc strings, metadata and fields of later ONNX versions survive without being understood.
"""

from studio.formats.onnx.model_file import side_files
from studio.formats.onnx.reader import read
from studio.formats.onnx.writer import write, write_for_runtime

__all__ = ["read", "side_files", "write", "write_for_runtime"]
