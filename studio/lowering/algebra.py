"""Writes the tensors of a loop as sums of products, so that a cell is known however it is wired."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from studio.analysis.loops import Loop
from studio.dialects import folding
from studio.dialects.cntk2.axes import Sample
from studio.dialects.cntk2.delays import Delay
from studio.dialects.cntk2.slicing import Slice
from studio.graph import Array, ElementType, Layer, OutputPort
from studio.graph.traversal import order_within
from studio.lowering.translation import Translation

_ALIASES = {"NoOp", "Pass", "StopGradient"}
_AFFINE = {"Plus", "Minus", "Negate", "ElementTimes", "Times", "Slice", *_ALIASES}
_MOST_PRODUCTS = 16  # cells need 4; without a limit, repeated products grow exponentially


class Mismatch(Exception):
    """The loop is not of the form that was looked for."""


class Form(IntEnum):
    FED = 0  # a sequence from outside the loop
    STATE = 1  # what a delay gives
    NEXT = 2  # what a delay takes
    SIGMOID = 3
    TANH = 4
    GROUP = 5  # a sum with matrices in it, as a factor


_ACTIVATIONS = {"Sigmoid": Form.SIGMOID, "StableSigmoid": Form.SIGMOID, "Tanh": Form.TANH}


class Factor(NamedTuple):
    form: Form
    port: OutputPort


class Term(NamedTuple):
    """The factors' product, element by element. Its coefficient is a matrix or else a vector."""

    factors: tuple[Factor, ...]
    has_matrix: bool = False


Sum: TypeAlias = dict[Term, Array]  # with the coefficient of each term
BIAS = Term(())


def term(*factors: Factor, has_matrix: bool = False) -> Term:
    return Term(tuple(sorted(factors)), has_matrix)


def negated(terms: Sum) -> Sum:
    return {key: -coefficient for key, coefficient in terms.items()}


@dataclass
class Equations:
    """Raises Mismatch unless all tensors are float32 vectors, and all weights constants."""

    outer: Translation
    loop: Loop
    sums: dict[OutputPort, Sum] = field(default_factory=dict)
    arguments: dict[Factor, Sum] = field(default_factory=dict)
    updates: dict[Factor, Factor] = field(default_factory=dict)  # for each STATE, its NEXT

    def __post_init__(self) -> None:
        model = self.outer.model
        self._network, self._members = model.network, set(self.loop.members)
        layers = [self._network[key] for key in self.loop.members]
        delays = [layer for layer in layers if isinstance(model.op(layer), Delay)]
        self._axes = Sample.of(model.type(delays[0].outputs[0])).axes
        for layer in delays:
            state, taken = layer.outputs[0], self._unaliased(self._sources(layer)[0])
            if self.width(state) != self.width(taken):
                raise Mismatch
            self.sums[state] = self._alone(Factor(Form.STATE, state))
            self.updates[Factor(Form.STATE, state)] = Factor(Form.NEXT, taken)
        for layer in self._feeding(layers) + layers:
            if (port := layer.outputs[0]) not in self.sums:
                self.sums[port] = self._computed(layer)
                if (update := Factor(Form.NEXT, port)) in self.updates.values():
                    self.sums[port] = self._named(update, self.sums[port])

    def width(self, port: OutputPort) -> int:
        sample = Sample.of(self.outer.model.type(port))
        if sample.element is ElementType.FLOAT32 and sample.axes == self._axes:
            match sample.shape:
                case (int(size),) if size:
                    return size
        raise Mismatch

    def _sources(self, layer: Layer) -> list[OutputPort]:
        return [source for port in layer.inputs if (source := self._network.source_of(port))]

    def _unaliased(self, port: OutputPort) -> OutputPort:
        while (layer := self._network[port.layer]).op.name in _ALIASES:
            port = self._sources(layer)[0]
        return port

    def _feeding(self, layers: list[Layer]) -> list[Layer]:
        """The affine layers before the loop, back to the nearest matrix. A cell includes them."""
        found, values = set(), self.outer.values
        pending = [layer for layer in layers if not isinstance(self.outer.model.op(layer), Delay)]
        while pending:
            for port in self._sources(pending.pop()):
                layer = self._network[port.layer]
                if layer.id in found or layer.id in self._members or layer.op.name not in _AFFINE:
                    continue
                is_lowered = all(source in values for source in self._sources(layer))
                if is_lowered and values[port].fact.constant is None:
                    found.add(layer.id)
                    pending += [layer] if layer.op.name != "Times" else []
        return [self._network[key] for key in order_within(self._network, found, frozenset())]

    def _constant(self, port: OutputPort) -> Array | None:
        array = folding.contents(value) if (value := self.outer.values.get(port)) else None
        return None if array is None else array.astype(np.float32, copy=False)

    def _alone(self, factor: Factor) -> Sum:
        return {term(factor): np.ones(self.width(factor.port), np.float32)}

    def _named(self, factor: Factor, argument: Sum) -> Sum:
        self.arguments[factor] = argument
        return self._alone(factor)

    def _operand(self, port: OutputPort, width: int) -> Sum:
        if (array := self._constant(port)) is not None and array.size in (1, width):
            return {BIAS: np.broadcast_to(array.ravel(), width)}
        if self.width(port) != width:
            raise Mismatch
        return self.sums.get(port) or self._alone(Factor(Form.FED, port))

    def _computed(self, layer: Layer) -> Sum:
        name, sources, width = layer.op.name, self._sources(layer), self.width(layer.outputs[0])
        if name == "Times":
            return self._times(layer, *sources)
        if name == "Slice":
            return self._sliced(layer, sources[0])
        if name not in _AFFINE and name not in _ACTIVATIONS:
            raise Mismatch
        first, *rest = (self._operand(port, width) for port in sources)
        if name in _ACTIVATIONS:
            return self._named(Factor(_ACTIVATIONS[name], layer.outputs[0]), first)
        if name == "ElementTimes":
            return self._product(sources, first, rest[0])
        if name in ("Plus", "Minus"):
            return _added(first, rest[0] if name == "Plus" else negated(rest[0]))
        return negated(first) if name == "Negate" else first

    def _times(self, layer: Layer, weights: OutputPort, data: OutputPort) -> Sum:
        matrix, shape = self._constant(weights), (self.width(data), self.width(layer.outputs[0]))
        if matrix is None or matrix.shape != shape:
            raise Mismatch
        if layer.id not in self._members:
            return {term(Factor(Form.FED, data), has_matrix=True): matrix}
        result: Sum = {}
        for key, scale in self._operand(data, shape[0]).items():
            if key.has_matrix:
                raise Mismatch
            if key == BIAS:
                result[key] = scale @ matrix
            else:
                result[key._replace(has_matrix=True)] = scale[:, None] * matrix
        return result

    def _sliced(self, layer: Layer, data: OutputPort) -> Sum:
        terms = self._operand(data, self.width(data))
        with self.outer.at(layer) as ctx:
            assert isinstance(ctx.op, Slice)
            cuts = ctx.op.cuts(ctx)
        if len(cuts) != 1 or not all(key.has_matrix or key == BIAS for key in terms):
            raise Mismatch
        return {key: array[..., slice(*cuts[0].limits)] for key, array in terms.items()}

    def _product(self, ports: list[OutputPort], first: Sum, second: Sum) -> Sum:
        for scale, other in ((first, second), (second, first)):
            if scale.keys() == {BIAS}:
                return {key: array * scale[BIAS] for key, array in other.items()}
        first, second = (
            self._named(Factor(Form.GROUP, port), terms)
            if any(key.has_matrix for key in terms)
            else terms
            for port, terms in zip(ports, (first, second), strict=True)
        )
        result: Sum = {}
        for left, scale_of_left in first.items():
            for right, scale_of_right in second.items():
                key = term(*left.factors, *right.factors)
                if len(key.factors) > 2 or len(result) > _MOST_PRODUCTS:
                    raise Mismatch
                result = _added(result, {key: scale_of_left * scale_of_right})
        return result


def _added(first: Sum, second: Sum) -> Sum:
    return first | {key: first[key] + own if key in first else own for key, own in second.items()}
