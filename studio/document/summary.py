"""Figures that describe a whole model."""

from collections.abc import Iterator

from studio.graph import Layer, Network, Role, Tensor
from studio.ops import Analysed, Kind


def parameter_count(model: Analysed) -> int:
    """The values of all floating-point constants, and of integer ones that serve as weights."""
    count = 0
    pending = [model.network, *model.network.properties.get("functions", {}).values()]
    while pending:
        network = pending.pop()
        for layer in network.layers.values():
            pending += layer.bodies.values()
            if model.op(layer).kind is Kind.CONSTANT:
                count += sum(tensor.count for tensor in parameters_of(model, network, layer))
    return count


def parameters_of(model: Analysed, network: Network, constant: Layer) -> Iterator[Tensor]:
    users = ((network[to.layer], to.slot) for _, to in network.outgoing(constant.id))
    is_weights = any(model.op(user).role(user, slot) is Role.WEIGHTS for user, slot in users)
    for value in constant.attributes.values():
        if isinstance(value, Tensor) and (value.element.is_float or is_weights):
            yield value
