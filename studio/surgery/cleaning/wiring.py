"""Takes layers out of a network without changing what its results are called."""

from collections.abc import Iterable
from dataclasses import replace

from studio.graph import Layer, LayerId, OutputPort
from studio.ops import Analysed, Kind
from studio.rewrite import Edit

_CNTK_IDENTITY = ("uid", "name", "known_as")


def results_of(model: Analysed) -> dict[str, OutputPort]:
    return model.default_outputs() | model.outputs()


def grouped_layers(model: Analysed) -> set[LayerId]:
    """Those that play a part in training, such as CNTK's criteria."""
    groups = model.dialect.node_groups(model)
    names = (name for group, members in groups.items() if group != "output" for name in members)
    return {model.network.names[name] for name in names}


def redirect(edit: Edit, old: OutputPort, new: OutputPort) -> None:
    for target in edit.network.targets_of(old):
        edit.disconnect(target)
        edit.connect(new, target)


def inherit_name(edit: Edit, gone: Layer, slot: int, heir: OutputPort) -> None:
    """Call a tensor what one of a removed layer was called."""
    dialect, layer = edit.network.dialect, edit.layer(heir.layer)
    if dialect == "onnx" or len(gone.output_slots) > 1:
        edit.update_slot(heir, name=gone.tensor_name(slot))
        return
    # These formats know a result by its layer.
    record = dict(layer.record)
    if dialect.startswith("cntk"):
        record = {key: value for key, value in record.items() if key not in _CNTK_IDENTITY}
        record |= {key: gone.record[key] for key in _CNTK_IDENTITY if key in gone.record}
    renamed = replace(layer.output_slots[0], name=gone.output_slots[0].name)
    edit.update(layer, name=gone.name, record=record, output_slots=(renamed,))


def remove_unused(edit: Edit, layers: Iterable[LayerId], kept: set[LayerId]) -> None:
    """Remove those of the layers that nothing reads, and then what only they read."""
    network, pending = edit.network, list(layers)
    while pending:
        key = pending.pop()
        if key in kept or key not in network.layers or network.outgoing(key):
            continue
        op = edit.op(key)
        if op.kind in (Kind.COMPUTE, Kind.CONSTANT) and not op.writes_state(network[key]):
            pending += network.predecessors(key)
            edit.remove_layer(key)
