"""Rewrites an OpenVINO network so that it holds only the ops of opset1."""

from studio.convert.opset1 import arithmetic, blocks, indexing, recurrent, windows
from studio.convert.opset1.driver import downgrade, downgraded

__all__ = ["arithmetic", "blocks", "downgrade", "downgraded", "indexing", "recurrent", "windows"]
