"""Keeps the types that a file records in step with edits."""

from studio.analysis import Analysis, Update
from studio.analysis.layer_rules import hinted_ports
from studio.graph import UNKNOWN, InputPort, TensorType
from studio.ops import Fact
from studio.rewrite.edit import Edit


def refresh_hints(edit: Edit, analysis: Analysis, update: Update) -> None:
    """Rewrite each recorded type that an edit changed. One that was stale before stays so."""
    for key, before in update.previous.items():
        layer, after = edit.network.layers.get(key), analysis.results.get(key)
        if layer is None or after is None or after.blocked:
            continue
        inputs_changed = _types(before.inputs) != _types(after.inputs)
        for port, hint, actual in hinted_ports(layer, after.inputs, after.outputs):
            old = _types(before.inputs if isinstance(port, InputPort) else before.outputs)
            if after.used_hints and inputs_changed and not isinstance(port, InputPort):
                # Only the file vouched for this shape, and only for the old inputs.
                if hint.shape is not None:
                    edit.update_slot(port, hint=TensorType(hint.element, None, hint.containers))
            elif old[port.slot : port.slot + 1] != [actual] and _refreshed(hint, actual) != hint:
                edit.update_slot(port, hint=_refreshed(hint, actual))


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
