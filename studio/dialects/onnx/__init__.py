"""The ONNX vocabulary: ops generated from `onnx.defs`, refined family by family."""

from studio.dialects.onnx.dialect import OnnxDialect

DIALECT = OnnxDialect()
