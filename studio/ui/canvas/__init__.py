"""The node editor: a virtualised view of a network, and the gestures that edit it."""

from studio.ui.canvas.stage import Prepared, prepare
from studio.ui.canvas.widget import Canvas

__all__ = ["Canvas", "Prepared", "prepare"]
