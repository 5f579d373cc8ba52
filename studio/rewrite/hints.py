"""Keeps the types that a file records in step with edits."""

from collections.abc import Mapping

from studio.analysis import Analysis, Update
from studio.analysis.layer_rules import hinted_ports
from studio.graph import UNKNOWN, InputPort, LayerId, TensorType
from studio.ops import Fact, Kind, LayerResult
from studio.rewrite.edit import Edit

Results = Mapping[LayerId, LayerResult]


def refresh_hints(edit: Edit, analysis: Analysis, update: Update) -> None:
    """Rewrite each recorded type that an edit changed. One that was stale before stays so."""
    _refresh(edit, update.previous, analysis.results)


def _refresh(edit: Edit, previous: Results, results: Results) -> None:
    for key, before in previous.items():
        layer, after = edit.network.layers.get(key), results.get(key)
        if layer is None or after is None or after.blocked:
            continue
        for name in layer.bodies.keys() & before.bodies.keys() & after.bodies.keys():
            with edit.body(layer, name) as inner:
                _refresh(inner, before.bodies[name].results, after.bodies[name].results)
                _refresh_inputs(inner, before.bodies[name].results, after.bodies[name].results)
        inputs_changed = _types(before.inputs) != _types(after.inputs)
        for port, hint, actual in hinted_ports(layer, after.inputs, after.outputs):
            old = _types(before.inputs if isinstance(port, InputPort) else before.outputs)
            if after.used_hints and inputs_changed and not isinstance(port, InputPort):
                # Only the file vouched for this shape, and only for the old inputs.
                if hint.shape is not None:
                    edit.update_slot(port, hint=TensorType(hint.element, None, hint.containers))
            elif old[port.slot : port.slot + 1] != [actual] and _refreshed(hint, actual) != hint:
                edit.update_slot(port, hint=_refreshed(hint, actual))


def _refresh_inputs(body: Edit, previous: Results, results: Results) -> None:
    """What a body's input declares only records what its owner passes."""
    for key in previous.keys() & results.keys() & body.network.layers.keys():
        if body.op(key).kind is not Kind.INPUT or previous[key].outputs == results[key].outputs:
            continue
        attributes, actual = body.layer(key).attributes, results[key].outputs[0].type
        declared = TensorType(attributes.get("element"), attributes.get("shape"), actual.containers)
        if declared.conflicts_with(actual):
            refreshed = _refreshed(declared, actual)
            body.set_attribute(key, "element", refreshed.element)
            body.set_attribute(key, "shape", refreshed.shape)


def _types(facts: tuple[Fact | None, ...]) -> list[TensorType | None]:
    return [fact.type if fact else None for fact in facts]


def _refreshed(hint: TensorType, actual: TensorType) -> TensorType:
    # Formats insist on an element type and a rank, so the old ones stand in for unknown ones.
    rank_only = None if hint.shape is None else (UNKNOWN,) * len(hint.shape)
    return TensorType(
        actual.element or hint.element,
        rank_only if actual.shape is None else actual.shape,
        actual.containers if actual.element else hint.containers,
    )
