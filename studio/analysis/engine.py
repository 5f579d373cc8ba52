"""Keeps a network's analysis current, redoing only what a change can reach."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from studio.analysis.layer_rules import apply_rules, failed
from studio.analysis.port_merging import merge_declared
from studio.graph import ChangeSet, Diagnostic, Layer, LayerId, Network, Severity, Values
from studio.graph.traversal import cycles, topological_order
from studio.ops import Analysed, Fact, InferContext, Kind, LayerResult, Op
from studio.ops.facts import BLOCKED
from studio.progress import Progress, silent, tracked

_RANK_STEP = 2**-10


@dataclass
class Update:
    visited: set[LayerId] = field(default_factory=set)
    # For each visited layer, its last result that was free of errors, if it ever had one.
    previous: dict[LayerId, LayerResult] = field(default_factory=dict)

    def absorb(self, later: Update) -> None:
        self.visited |= later.visited
        self.previous = later.previous | self.previous


class Analysis(Analysed):
    """For a body, `inputs` bind its Input layers in order and `captures` its captures by key."""

    def __init__(
        self,
        network: Network,
        outer: Values | None = None,
        inputs: Sequence[Fact | None] = (),
        captures: Mapping[str, Fact] | None = None,
        progress: Progress = silent,
    ) -> None:
        super().__init__(network, {}, outer)
        self._bound = self._bind(inputs, captures or {})
        self._last_good: dict[LayerId, LayerResult] = {}
        order = topological_order(network)
        # Ranks only steer the worklist: a layer that is visited too early is visited again.
        self._ranks = {layer: float(rank) for rank, layer in enumerate(order)}
        # Edits refuse to close a cycle, so only a network that came with one can have one.
        self._came_with_cycle = any(
            self._ranks[source.layer] >= self._ranks[target.layer]
            for target, source in network.sources.items()
        )
        self._on_cycle = self._find_cycles()
        if self._on_cycle:
            self._settle(set(order), Update())
        else:
            for layer in tracked(order, "Checking shapes", progress):
                self.results[layer] = self._analyse(network.layers[layer])

    def update(self, change: ChangeSet) -> Update:
        """Catch up with a change that the network has already undergone."""
        layers = self.network.layers
        update = Update()
        dirty = set(layers) if change.properties else set(change.layers)
        for layer in change.removed:
            self.results.pop(layer, None)
            self._last_good.pop(layer, None)
        # What a consumer declares reaches its producer, hence the sources.
        for layer in change.layers.keys() & layers.keys():
            dirty.update(self.network.predecessors(layer))
        for target, sources in change.sources.items():
            dirty.update(port.layer for port in (target, *sources) if port)
        if change.sources:
            before, self._on_cycle = self._on_cycle, self._find_cycles()
            dirty |= before ^ self._on_cycle
        self._settle(dirty & layers.keys(), update)
        return update

    def context(self, layer: Layer) -> InferContext:
        facts: list[Fact | None] = []
        for port in layer.inputs:
            source = self.network.source_of(port)
            outputs = (
                self.results[source.layer].outputs
                if source and source.layer in self.results
                else ()
            )
            if source is None:
                facts.append(None)
            elif layer.id in self._on_cycle or source.slot >= len(outputs):
                facts.append(BLOCKED)
            else:
                facts.append(outputs[source.slot])
        return InferContext(self.op(layer), layer, facts, self.environment, Analysis)

    def _settle(self, dirty: set[LayerId], update: Update) -> None:
        for layer in sorted(dirty):
            feeding = (self._ranks.get(other, 0.0) for other in self.network.predecessors(layer))
            self._ranks.setdefault(layer, max(feeding, default=0.0) + _RANK_STEP)
        queue = sorted((self._ranks[layer], layer) for layer in dirty)
        while queue:
            rank, layer = heapq.heappop(queue)
            dirty.discard(layer)
            old = self.results.get(layer)
            new = self.results[layer] = self._analyse(self.network.layers[layer])
            self._remember(layer, old, new, update)
            if old is not None and old.outputs == new.outputs:
                continue
            for consumer in set(self.network.successors(layer)) - dirty:
                dirty.add(consumer)
                self._ranks[consumer] = max(self._ranks[consumer], rank + _RANK_STEP)
                heapq.heappush(queue, (self._ranks[consumer], consumer))

    def _remember(
        self, layer: LayerId, old: LayerResult | None, new: LayerResult, update: Update
    ) -> None:
        good = old if old and not old.blocked else self._last_good.pop(layer, None)
        if good and layer not in update.visited:
            update.previous[layer] = good
        if good and new.blocked:
            self._last_good[layer] = update.previous.get(layer, good)
        update.visited.add(layer)

    def _analyse(self, layer: Layer) -> LayerResult:
        result = apply_rules(self.context(layer))
        if layer.id in self._on_cycle:
            message = "The layer depends on its own output."
            hint = "Remove one wire of the cycle."
            return failed(result, Diagnostic(Severity.ERROR, "cycle", layer.id, message, hint))
        if (bound := self._bound.get(layer.id)) and not result.blocked:
            # The owner knows better than the body's own declaration, which only fills gaps.
            # An open size is no gap: a loop may change it from one round to the next.
            declared = result.outputs[0].type
            if bound.type.shape is not None:
                declared = replace(declared, shape=None)
            if not bound.type.conflicts_with(declared) and not bound.constant:
                bound = replace(bound, type=bound.type.merge(declared))
            result = replace(result, outputs=(bound,))
        return merge_declared(self.network, layer, result)

    def _bind(
        self, inputs: Sequence[Fact | None], captures: Mapping[str, Fact]
    ) -> dict[LayerId, Fact | None]:
        bound: dict[LayerId, Fact | None] = {}
        if inputs:
            bound.update(
                zip((item.id for item in self.layers_of(Kind.INPUT)), inputs, strict=False)
            )
        if captures:
            for layer in self.layers_of(Kind.CAPTURE):
                bound[layer.id] = captures.get(layer.attributes["key"])
        return bound

    def _find_cycles(self) -> set[LayerId]:
        found = cycles(self.network) if self._came_with_cycle else []
        return {layer for members in found for layer in members}


def infer_layer(
    op: Op, layer: Layer, inputs: Sequence[Fact | None], environment: Values
) -> LayerResult:
    """Analyse a layer that is not yet part of a network."""
    return apply_rules(InferContext(op, layer, inputs, environment, Analysis))
