"""Takes an OpenVINO network of any version to IR v10 or v11, keeping the names of its results."""

from collections.abc import Mapping

from studio.analysis import Analysis
from studio.errors import LayerError
from studio.graph import BLANK_SLOT, Layer, OpId, OutputPort, format_shape, is_static
from studio.graph.names import unique_name
from studio.graph.transaction import Transaction
from studio.lowering import lower, require_sound
from studio.ops import Analysed, Kind
from studio.progress import Progress, silent


def upgraded(
    model: Analysed, outputs: Mapping[str, OutputPort], progress: Progress = silent
) -> Analysed:
    """A legacy network in modern ops. What gives a legacy layer's result has that layer's name."""
    require_sound(model)
    modern = lower(model, outputs, "openvino", progress).model
    edit = Transaction(modern.network.snapshot())
    for layer in modern.network:
        if layer.output_slots and (name := layer.output_slots[0].name):
            name = name.removesuffix(".0") if len(layer.output_slots) > 1 else name
            if name not in edit.network.names:
                edit.rename(layer, name)
    return Analysed(edit.network, modern.results)


def as_version(model: Analysed, version: int) -> Analysed:
    """v11 knows a result by its tensor's name, and v10 by the layer that gives it."""
    edit = Transaction(model.network.snapshot())
    edit.set_property("format", f"ir-v{version}")
    results = [layer for layer in model.layers_of(Kind.OUTPUT) if model.network.incoming(layer.id)]
    named = {layer.id for layer in model.layers_of(Kind.INPUT)}
    for result in results:
        name, port = model.output_name(result), model.network.sources[result.inputs[0]]
        giver = edit.layer(port.layer)
        is_alone = len(giver.output_slots) == 1
        if version == 10 and name != (giver.name if is_alone else f"{giver.name}.{port.slot}"):
            if not is_alone or giver.id in named:
                port = _own_layer(edit, model, result, port)
            _take_name(edit, edit.layer(port.layer), name)
        named.add(port.layer)
        edit.update_slot(port, name=edit.layer(port.layer).output_slots[port.slot].name or name)
        edit.update(result, attributes={**result.attributes, "name": name})
    return Analysis(edit.network)


def require_fixed_inputs(model: Analysed) -> None:
    for layer in model.layers_of(Kind.INPUT):
        if not is_static(shape := model.type(layer.outputs[0]).shape):
            raise LayerError(
                f"The input {layer.name!r} is {format_shape(shape)}, but the runtimes that need "
                "IR v10 know only fixed sizes. Give it a fixed shape, or export IR v11.",
                layer.id,
            )


def _own_layer(edit: Transaction, model: Analysed, result: Layer, port: OutputPort) -> OutputPort:
    """A Convert that changes nothing, to bear a name that the tensor's own layer cannot."""
    op, element = OpId("openvino", "Convert", "opset1"), model.type(port).element
    slots = (BLANK_SLOT,)
    bearer = edit.insert(Layer(-1, op, "", {"destination_type": element}, slots, slots))
    edit.disconnect(result.inputs[0])
    edit.connect(port, bearer.inputs[0])
    edit.connect(bearer.outputs[0], result.inputs[0])
    return bearer.outputs[0]


def _take_name(edit: Transaction, layer: Layer, name: str) -> None:
    if (holder := edit.network.names.get(name)) is not None:
        edit.rename(holder, unique_name(name, edit.network.names))
    edit.rename(layer, name)
