"""Tries a change on a copy of one layer and what feeds it, whatever the size of the network."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from studio.analysis import Analysis, infer_layer
from studio.errors import StudioError
from studio.graph import (
    BLANK_SLOT,
    Diagnostic,
    InputPort,
    Layer,
    LayerId,
    Network,
    OutputPort,
    Severity,
    Tensor,
    TensorType,
)
from studio.graph.names import unique_name
from studio.ops import Analysed, Fact, Kind, WeightPlan
from studio.rewrite import Edit
from studio.rewrite.weights import plan_for


class Trial:
    """The layer keeps its id in the copy. No weights are generated, since their types tell all."""

    def __init__(self, model: Analysed, layer: LayerId, change: Callable[[Edit], object]) -> None:
        """Raises StudioError if the change is refused."""
        self._key, self._before = layer, model.results[layer].diagnostics
        network, facts = _neighbourhood(model, layer)
        edit = Edit(network, model.environment)
        change(edit)
        edit.close()
        self._analysis = Analysis(network, model.environment, facts)

    def misfits(self) -> tuple[Layer, dict[InputPort, WeightPlan]]:
        """The layer with the settings that its weights imply, and the weights that do not fit."""
        model = self._analysis
        layer, plan = plan_for(model, model.network[self._key], forced=True)
        wanted = {InputPort(layer.id, spec.slot): (spec, it) for spec, it in (plan or {}).items()}
        return layer, {
            port: needed
            for port, (spec, needed) in wanted.items()
            if model.network.source_of(port) or not spec.optional
            if model.type(port) != TensorType(needed.element, needed.shape)
        }

    def removes(self, diagnostic: Diagnostic, resized: bool = False) -> bool:
        """Whether the diagnostic goes and no other comes, with all misfits replaced if asked."""
        model = self._analysis
        layer, plans = self.misfits() if resized else self._refitted()
        facts = dict(enumerate(model.results[self._key].inputs))
        facts |= {at.slot: Fact(TensorType(it.element, it.shape)) for at, it in plans.items()}
        inputs = [facts.get(slot) for slot in range(max(facts, default=-1) + 1)]
        slots = layer.input_slots + (BLANK_SLOT,) * (len(inputs) - len(layer.input_slots))
        op, layer = model.op(layer), replace(layer, input_slots=slots)
        after = infer_layer(op, layer, inputs, model.environment).diagnostics
        others = (
            item for key, it in model.results.items() if key != layer.id for item in it.diagnostics
        )
        if any(item.severity is Severity.ERROR and item.layer is not None for item in others):
            return False
        tolerated = set(map(_identity, self._before)) - {_identity(diagnostic)}
        # An edit refreshes the recorded shapes that it changes.
        return all(
            _identity(item) in tolerated or item.code == "stale-shape" != diagnostic.code
            for item in after
        )

    def _refitted(self) -> tuple[Layer, Mapping[InputPort, WeightPlan]]:
        """The weights that the end of an edit makes by itself."""
        model, present = self._analysis, self._analysis.network[self._key]
        layer, plan = plan_for(model, present, forced=False)

        def is_refitted(port: InputPort) -> bool:
            if (source := model.network.source_of(port)) is None:
                return present.awaits_weights
            value = model.network[source.layer].attributes.get("value")
            return isinstance(value, Tensor) and value.generated

        plans = {InputPort(layer.id, spec.slot): it for spec, it in (plan or {}).items()}
        return layer, {port: it for port, it in plans.items() if is_refitted(port)}


def try_change(model: Analysed, layer: LayerId, change: Callable[[Edit], object]) -> Trial | None:
    """None if the change is refused."""
    try:
        return Trial(model, layer, change)
    except StudioError:
        return None


def _identity(item: Diagnostic) -> tuple[object, ...]:
    return item.code, item.where, item.attribute


def _neighbourhood(model: Analysed, key: LayerId) -> tuple[Network, list[Fact | None]]:
    """The layer with its own constants, and an input for each other value, with their facts."""
    network, template = model.network, model.dialect.terminal(Kind.INPUT).template()
    layers, sources = {key: network[key]}, {}
    facts: list[Fact | None] = []
    for source, target in network.incoming(key):
        is_private = network.targets_of(source) == (target,)
        if is_private and model.op(source.layer).kind is Kind.CONSTANT:
            layers[source.layer], sources[target] = network[source.layer], source
            continue
        number = network.next_id + target.slot
        name = unique_name(f"input {number}", network.names)
        layers[number] = replace(template, id=number, name=name)
        sources[target] = OutputPort(number, 0)
        facts.append(model.fact(source))
    return Network(network.dialect, layers.values(), sources), facts
