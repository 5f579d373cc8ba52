"""Outputs that the file can express only through a layer that copies them."""

from studio.analysis import Analysis
from studio.ops import Analysed
from studio.rewrite import Edit
from studio.rewrite.cuts import copy_legacy_outputs


def with_plain_outputs(model: Analysed) -> Analysed:
    """A twin whose outputs are ports without an edge, or the model itself if names would suffer."""
    edit = Edit(model.network.snapshot())
    copy_legacy_outputs(edit)
    if not edit.changes:
        return model
    twin = Analysis(edit.network)
    return twin if list(twin.outputs()) == list(model.outputs()) else model
