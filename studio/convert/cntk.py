"""Converts between the two versions of CNTK's networks."""

from collections.abc import Mapping
from dataclasses import replace

from studio.analysis import Analysis
from studio.convert.identities import with_identities
from studio.dialects.cntk2.predictions import Training, named, unread
from studio.graph import Network, OutputPort
from studio.lowering import lower
from studio.ops import Analysed
from studio.progress import Progress, silent


def all_roots(model: Analysed) -> dict[str, OutputPort]:
    """The outputs under which nothing of a network is lost: its results first."""
    roots = {**model.default_outputs(), **model.outputs()}
    grouped = [layer for layer in Training(model).criteria if layer.attributes.get("groups")]
    ends = [*(port for layer in grouped for port in layer.outputs), *unread(model)]
    known = set(roots.values())
    values = (p for p in ends if p not in known and model.op(p.layer).id.name != "DynamicAxis")
    return roots | named(model, values)


def to_v2(
    model: Analysed, outputs: Mapping[str, OutputPort] | None = None, progress: Progress = silent
) -> Analysed:
    """Without `outputs`, all of a v1 network. Raises LayerError for what v2 cannot hold."""
    lowered = lower(model, outputs or all_roots(model), "cntk2", progress)
    return Analysis(with_identities(model, lowered))
