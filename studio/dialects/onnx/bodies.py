"""Reading the outcome of an analysed body."""

from studio.graph import Diagnostic, InputPort, Severity
from studio.ops import Analysed, Fact, Kind


def results_of(body: Analysed) -> list[Fact]:
    return [body.fact(InputPort(layer.id, 0)) for layer in body.layers_of(Kind.OUTPUT)]


def errors_in(body: Analysed) -> list[Diagnostic]:
    """The errors of its layers; missing weight files are the whole network's."""
    return [d for d in body.diagnostics if d.severity is Severity.ERROR and d.layer is not None]
