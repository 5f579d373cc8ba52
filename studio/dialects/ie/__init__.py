"""The layers of OpenVINO IR v1-v7, as the Inference Engine's CPU plugin computed them."""

from studio.dialects.ie import (
    activations,
    arithmetic,
    detection,
    layers,
    recurrent,
    resizing,
    shaping,
    slicing,
    terminals,
)
from studio.dialects.ie.dialect import DIALECT

__all__ = [
    "DIALECT", "activations", "arithmetic", "detection", "layers", "recurrent", "resizing",
    "shaping", "slicing", "terminals",
]  # fmt: skip
