"""Which tensors the selection offers to look at."""

from dataclasses import dataclass

from studio.graph import ElementType, Layer, OutputPort, Role, Tensor
from studio.ops import Analysed, Kind
from studio.ui.run_work import final_ports
from studio.ui.session import Session

_MOST_OFFERED = 200


@dataclass(frozen=True)
class Subject:
    port: OutputPort
    label: str
    slot: str  # which of its layer's tensors it is, to stay with that from layer to layer
    constant: Tensor | None = None  # if it is known without a run
    is_weights: bool = False
    editable: bool = False  # numbers that a constant layer stores just so


def subjects_of(session: Session) -> list[Subject]:
    """With several layers selected, the first output of each."""
    model = session.model
    network = model.network
    if session.selection:
        offers = [_of_layer(model, network[layer]) for layer in session.selection[:_MOST_OFFERED]]
        return offers[0] if session.current is not None else [o[0] for o in offers if o]
    if port := session.selected_output:
        return _of_layer(model, network[port.layer])
    if session.level and not session.level.chain and not session.bodies:
        shown = {real: port for port, real in session.level.level.tensors.items()}
        finals = list(final_ports(session.document.analysis).items())[:_MOST_OFFERED]
        ports = {name: shown.get(port, port) for name, port in finals}
        return [_subject(model, p, name) for name, p in ports.items() if p.layer in network.layers]
    ends = list((model.outputs() if session.bodies else final_ports(model)).items())[:_MOST_OFFERED]
    return [_subject(model, port, name) for name, port in ends]


def _of_layer(model: Analysed, layer: Layer) -> list[Subject]:
    network, op = model.network, model.op(layer)
    wires = network.incoming(layer.id)
    if op.kind is Kind.OUTPUT:
        return [_subject(model, source, model.output_name(layer)) for source, _ in wires]
    found = []
    for port in layer.outputs:
        several = len(layer.outputs) > 1
        label = f"{layer.name} · {op.output_label(port.slot)}" if several else layer.name
        found.append(_subject(model, port, label))
    for source, target in wires:
        if model.fact(source).constant:
            name = op.input_label(layer, target.slot)
            found.append(_subject(model, source, f"{layer.name} · {name}", name))
    return found


def _subject(model: Analysed, port: OutputPort, label: str, slot: str = "") -> Subject:
    network = model.network
    roles = (
        model.op(target.layer).role(network[target.layer], target.slot)
        for target in network.targets_of(port)
    )
    constant, stored = model.fact(port).constant, network[port.layer].attributes.get("value")
    is_stored = model.op(port.layer).kind is Kind.CONSTANT and isinstance(stored, Tensor)
    editable = is_stored and constant is not None and constant.element is not ElementType.STRING
    return Subject(port, label, slot, constant, Role.WEIGHTS in roles, editable)
