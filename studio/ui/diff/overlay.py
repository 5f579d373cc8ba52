"""Lays two models over each other as one network, which is only for drawing."""

from dataclasses import replace

from studio.graph import BLANK_SLOT, InputPort, Layer, LayerId, Network, OutputPort, Slot
from studio.ops import Analysed, Op
from studio.ops.facts import BLOCKED
from studio.surgery.diff import Diff, Status


class Overlay(Analysed):
    """The second model, with the layers and wires that only the first has.

    Each layer keeps the analysis of its own model. A former wire into a layer that is still
    there ends at an extra input.
    """

    def __init__(self, diff: Diff) -> None:
        before, after = diff.before, diff.after
        self._diff, self._offset = diff, after.network.next_id
        self.layer_statuses = {self.key(*ids): status for ids, status in diff.statuses().items()}
        self.wire_statuses: dict[InputPort, Status] = {}
        layers, sources = dict(after.network.layers), dict(after.network.sources)
        results = dict(after.results)
        for old in before.network.layers.keys() - diff.matches.keys():
            key = self.key(old, None)
            layers[key] = replace(before.network[old], id=key)
            results[key] = replace(before.results[old], diagnostics=())
        kept = set()
        for target, source in sorted(before.network.sources.items()):
            start = OutputPort(self.key(source.layer, None), source.slot)
            end = InputPort(self.key(target.layer, None), target.slot)
            if after.network.source_of(end) == start:
                kept.add(end)
                continue
            if target.layer in diff.matches:
                if diff.by_tensor_names and source.layer in diff.matches:
                    continue  # another dialect numbers its ports in another way
                user, old_user = layers[end.layer], before.network[target.layer]
                op = before.op(old_user)
                label = f"former {op.input_label(old_user, target.slot)}"
                slots = *user.input_slots, Slot(label, op.role(old_user, target.slot))
                layers[user.id] = replace(user, input_slots=slots)
                end = InputPort(user.id, len(slots) - 1)
            if (lacking := start.slot + 1 - len(layers[start.layer].output_slots)) > 0:
                feeder, result = layers[start.layer], results[start.layer]
                slots = feeder.output_slots + (BLANK_SLOT,) * lacking
                layers[feeder.id] = replace(feeder, output_slots=slots)
                results[feeder.id] = replace(result, outputs=result.outputs + (BLOCKED,) * lacking)
            sources[end], self.wire_statuses[end] = start, Status.REMOVED
        for end in after.network.sources.keys() - kept:
            ends = self.layer_statuses[end.layer], self.layer_statuses[sources[end].layer]
            if not diff.by_tensor_names or Status.ADDED in ends:
                self.wire_statuses[end] = Status.ADDED
        network = Network(after.network.dialect, layers.values(), sources, after.environment)
        super().__init__(network, results)

    def key(self, before: LayerId | None, after: LayerId | None) -> LayerId:
        """The id here of a layer of either model."""
        if after is not None:
            return after
        assert before is not None
        return self._diff.matches.get(before, before + self._offset)

    def op(self, layer: Layer | LayerId) -> Op:
        key = layer.id if isinstance(layer, Layer) else layer
        in_body = isinstance(layer, Layer) and self.network.layers.get(key) is not layer
        if key >= self._offset and not in_body:
            return self._diff.before.op(key - self._offset)
        if isinstance(layer, Layer) and layer.op.dialect != self.network.dialect:
            return self._diff.before.op(layer)
        return super().op(layer)
