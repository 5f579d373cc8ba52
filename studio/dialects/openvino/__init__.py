"""The vocabulary of OpenVINO IR v10 and v11."""

from studio.dialects.openvino.dialect import DIALECT
from studio.ops.registry import register_ops

register_ops(__name__)

__all__ = ["DIALECT"]
