"""Takes an OpenVINO network of any version to IR v10 or v11, keeping the names of its results."""

from collections.abc import Mapping

from studio.graph import OutputPort
from studio.graph.transaction import Transaction
from studio.lowering import lower, require_sound
from studio.ops import Analysed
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
    """The writer sees to what the versions spell differently."""
    edit = Transaction(model.network.snapshot())
    edit.set_property("format", f"ir-v{version}")
    return Analysed(edit.network, model.results)
