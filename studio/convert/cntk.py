"""Converts between the two versions of CNTK's networks."""

from collections.abc import Mapping
from dataclasses import replace

from studio.analysis import Analysis
from studio.convert.cntk_v1 import V1Rules
from studio.convert.identities import with_identities
from studio.dialects.cntk2.predictions import Training, groups_of, named, unread
from studio.graph import Layer, Network, OutputPort
from studio.graph.collector import collector_paused
from studio.lowering import lower, translate
from studio.ops import Analysed, Kind
from studio.progress import Progress, silent


def all_roots(model: Analysed) -> dict[str, OutputPort]:
    """The outputs under which nothing of a network is lost: its results first."""
    roots = {**model.default_outputs(), **model.outputs()}
    grouped = [layer for layer in Training(model).criteria if groups_of(layer)]
    ends = [*(port for layer in grouped for port in layer.outputs), *unread(model)]
    known = set(roots.values())
    values = (p for p in ends if p not in known and model.op(p.layer).id.name != "DynamicAxis")
    return roots | named(model, values)


@collector_paused()
def to_v2(
    model: Analysed, outputs: Mapping[str, OutputPort] | None = None, progress: Progress = silent
) -> Analysed:
    """Without `outputs`, all of a v1 network. Raises LayerError for what v2 cannot hold."""
    lowered = lower(model, outputs or all_roots(model), "cntk2", progress)
    return Analysis(with_identities(model, lowered))


@collector_paused()
def to_v1(
    model: Analysed, outputs: Mapping[str, OutputPort] | None = None, progress: Progress = silent
) -> Analysed:
    """Without `outputs`, all of a v2 network. Raises LayerError for what v1 cannot hold."""
    roots = outputs or all_roots(model)
    network = with_identities(model, translate(model, roots, "cntk1", V1Rules(), progress))
    results = outputs or model.default_outputs()
    return Analysis(_grouped(network, model, [name in results for name in roots]))


def _grouped(network: Network, source: Analysed, is_result: list[bool]) -> Network:
    """v2 has no groups. The roots that are not results leave the output group."""
    training = Training(source)
    groups = {
        layer.name: "label" if layer.id in training.labels else "feature"
        for layer in source.layers_of(Kind.INPUT)
    }
    marks = [layer for layer in network if layer.op.name == "Output"]
    dropped = {mark.id for mark, kept in zip(marks, is_result, strict=True) if not kept}
    for key in dropped:
        root = network[network.predecessors(key)[0]]
        if (original := source.network.names.get(root.name)) in training.scoring:
            groups[root.name] = (
                "evaluation" if _is_metric(source.network[original]) else "criterion"
            )
    layers = (
        replace(layer, attributes={**layer.attributes, "groups": (groups[layer.name],)})
        if layer.name in groups
        else layer
        for layer in network
        if layer.id not in dropped
    )
    sources = {to: source for to, source in network.sources.items() if to.layer not in dropped}
    return Network(network.dialect, layers, sources, network.properties)


def _is_metric(layer: Layer) -> bool:
    name = layer.attributes.get("op_name", layer.op.name)
    return name in ("ClassificationError", "EditDistanceError", "NDCG")
