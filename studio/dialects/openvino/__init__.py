"""The vocabulary of OpenVINO IR v10 and v11. Importing a family of ops registers it."""

from studio.dialects.openvino import (
    activations,
    cells,
    convolution,
    detection,
    elementwise,
    interpolation,
    iterators,
    matmul,
    padding,
    pooling,
    priors,
    shaping,
    slicing,
    terminals,
)
from studio.dialects.openvino.dialect import DIALECT

__all__ = [
    "DIALECT", "activations", "cells", "convolution", "detection", "elementwise", "interpolation",
    "iterators", "matmul", "padding", "pooling", "priors", "shaping", "slicing", "terminals",
]  # fmt: skip
