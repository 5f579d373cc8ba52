"""The vocabulary of OpenVINO IR v1 to v7."""

from studio.dialects.ie.dialect import DIALECT
from studio.ops.registry import register_ops

register_ops(__name__)

__all__ = ["DIALECT"]
