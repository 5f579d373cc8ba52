"""Parameters, multiply-adds and activation memory, for each layer and in total."""

import math
from dataclasses import dataclass

from studio.document.multiply_adds import Measure, multiply_adds, rounds
from studio.document.summary import parameter_count, parameters_of
from studio.graph import Layer, LayerId
from studio.graph.traversal import topological_order
from studio.ops import Analysed, Kind, Undetermined
from studio.progress import Progress, silent, tracked


@dataclass(frozen=True, slots=True)
class LayerCost:
    """A figure is None if an error, an unknown op or an unknown rank hides it."""

    layer: LayerId
    name: str
    op: str
    parameters: int  # all that it reads, shared or not
    multiply_adds: int | None
    activation_bytes: int | None  # of its outputs
    assumed: bool  # an open size, or an open number of rounds, was taken as 1


@dataclass(frozen=True)
class Costs:
    layers: list[LayerCost]  # producers first
    parameters: int  # shared weights count once
    multiply_adds: int
    activation_bytes: int
    assumed: bool
    uncounted: int  # how many layers have a figure that the totals lack


def costs(model: Analysed, progress: Progress = silent) -> Costs:
    """Of one run. What is computed from constants alone counts as the weights of its reader."""
    return _Counter(progress).count(model)


class _Counter:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._bodies: dict[int, Costs] = {}  # many calls of a function share one analysis

    def count(self, model: Analysed) -> Costs:
        network, rows = model.network, []
        fixed: dict[LayerId, dict[LayerId, int]] = {}  # the constants behind it, with their sizes
        for key in tracked(topological_order(network), "Counting costs", self._progress):
            layer, kind = network[key], model.op(key).kind
            feeding = network.predecessors(key)
            read = {c: size for other in feeding for c, size in fixed.get(other, {}).items()}
            if kind is Kind.CONSTANT:
                fixed[key] = {key: sum(it.count for it in parameters_of(model, network, layer))}
            elif feeding and not layer.bodies and all(other in fixed for other in feeding):
                fixed[key] = read
            elif kind is not Kind.OUTPUT:
                rows.append(self._row(model, layer, sum(read.values())))
        return Costs(
            rows,
            parameter_count(model),
            sum(row.multiply_adds or 0 for row in rows),
            sum(row.activation_bytes or 0 for row in rows),
            any(row.assumed for row in rows),
            sum(None in (row.multiply_adds, row.activation_bytes) for row in rows),
        )

    def _row(self, model: Analysed, layer: Layer, parameters: int) -> LayerCost:
        at = Measure(model, layer)
        bodies = [self._body(body) for body in model.results[layer.id].bodies.values()]
        work, memory = _work(at, bodies), _memory(at)
        parameters += sum(body.parameters for body in bodies)
        assumed = at.assumed or any(body.assumed for body in bodies)
        return LayerCost(
            layer.id, layer.name, at.op.title(layer), parameters, work, memory, assumed
        )

    def _body(self, body: Analysed) -> Costs:
        if id(body) not in self._bodies:
            self._bodies[id(body)] = self.count(body)
        return self._bodies[id(body)]


def _work(at: Measure, bodies: list[Costs]) -> int | None:
    if at.op.kind is Kind.UNKNOWN or at.model.results[at.layer.id].blocked:
        return None
    if any(row.multiply_adds is None for body in bodies for row in body.layers):
        return None
    try:
        # Of several bodies only one runs, so the dearest counts.
        inner = max((body.multiply_adds for body in bodies), default=0)
        return inner * rounds(at) if inner else multiply_adds(at)
    except Undetermined:
        return None


def _memory(at: Measure) -> int | None:
    total = 0
    for port in at.layer.outputs:
        given = at.model.type(port)
        if given.element is None or given.shape is None:
            return None
        total += given.element.byte_size(math.prod(at.shape(port)))
    return total
