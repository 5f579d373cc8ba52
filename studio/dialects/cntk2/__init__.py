"""The vocabulary of CNTK v2."""

from studio.dialects.cntk2.dialect import DIALECT
from studio.ops.registry import register_ops

register_ops(__name__)

__all__ = ["DIALECT"]
