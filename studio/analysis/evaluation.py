"""Values worked out by the shape rules alone, with no runtime."""

from collections.abc import Mapping, Sequence

from studio.analysis.engine import infer_layer
from studio.errors import LayerError
from studio.graph import LayerId, OutputPort, Severity, Tensor
from studio.graph.shapes import bounds_of
from studio.graph.traversal import order_within
from studio.ops import Analysed, Fact


def evaluate(
    model: Analysed, outputs: Sequence[OutputPort], supplied: Mapping[OutputPort, Tensor]
) -> list[Tensor]:
    """The outputs, given values for any tensors. Each layer in between is visited once.

    This reaches as far as the rules follow values: small tensors, through the ops with which
    shapes are computed. Raises LayerError, naming the layer at which the values are lost.
    """
    network, facts = model.network, {port: Fact.of(value) for port, value in supplied.items()}
    for port, fact in facts.items():
        if fact.type.conflicts_with(model.type(port)):
            name = network.tensor_name(port)
            message = f"{name!r} is {model.type(port)}, but the value given is {fact.type}."
            raise LayerError(message, port.layer)
    needed = _between(model, outputs, supplied)
    cut = {target for port in supplied for target in network.targets_of(port)}
    order = order_within(network, needed, cut)
    if looping := needed.difference(order):
        layer = network[min(looping)]
        raise LayerError(f"{layer.name!r} depends on a loop, so it needs a run.", layer.id)
    for key in order:
        layer = network[key]
        inputs = [source and facts[source] for source in map(network.source_of, layer.inputs)]
        result = infer_layer(model.op(layer), layer, inputs, model.environment)
        if result.blocked:
            errors = (item for item in result.diagnostics if item.severity is Severity.ERROR)
            raise LayerError(f"{layer.name!r}: {next(errors).message}", key)
        for port, fact in zip(layer.outputs, result.outputs, strict=True):
            facts.setdefault(port, fact)
    return [facts[port].constant or _raise_unknown(model, port, facts) for port in outputs]


def upper_bound(model: Analysed, port: OutputPort) -> int | None:
    """No item of this integer tensor is larger. None if nothing limits it, or it is empty."""
    fact = model.fact(port)
    if not (fact.type.element and fact.type.element.is_integer):
        return None
    if fact.constant is not None and fact.constant.count and not fact.constant.is_missing:
        return int(fact.constant.array().max())
    most = max((bounds_of(item)[1] for item in fact.partial or ()), default=None)
    return most if isinstance(most, int) else None


def _between(
    model: Analysed, outputs: Sequence[OutputPort], supplied: Mapping[OutputPort, Tensor]
) -> set[LayerId]:
    needed: set[LayerId] = set()
    pending = list(outputs)
    while pending:
        port = pending.pop()
        if port not in supplied and port.layer not in needed:
            needed.add(port.layer)
            pending += [source for source, _ in model.network.incoming(port.layer)]
    return needed


def _raise_unknown(model: Analysed, port: OutputPort, facts: Mapping[OutputPort, Fact]) -> Tensor:
    """Blames the first layer on the way that had all that it needs, and gave no value."""
    network = model.network
    while lost := [s for s, _ in network.incoming(port.layer) if facts[s].constant is None]:
        port = lost[0]
    raise LayerError(
        f"The value of {network.tensor_name(port)!r} is known only in a run. Supply it.", port.layer
    )
