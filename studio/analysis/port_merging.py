"""Combines what was inferred for an output with what the ends of its connections declare."""

from dataclasses import replace

from studio.analysis.layer_rules import failed
from studio.graph import Diagnostic, Layer, Network, PortConflict, PortData, Severity
from studio.graph.transaction import declarations, merge_declarations
from studio.ops import Fact, LayerResult


def merge_declared(network: Network, layer: Layer, result: LayerResult) -> LayerResult:
    if result.blocked:
        return result
    for port, fact in zip(layer.outputs, result.outputs, strict=True):
        if not (declared := declarations(network, port)):
            continue
        inferred = PortData(fact.type.element, fact.type.shape, contents=fact.constant)
        try:
            merged = merge_declarations([inferred, *declared])
        except PortConflict as conflict:
            message = f"The output does not match what its ports declare: {conflict}."
            hint = "Change the layer, or remove the declaration."
            return failed(result, Diagnostic(Severity.ERROR, "port-conflict", port, message, hint))
        outputs = list(result.outputs)
        outputs[port.slot] = Fact(fact.type.merge(merged.type), merged.contents, fact.partial)
        result = replace(result, outputs=tuple(outputs))
    return result
