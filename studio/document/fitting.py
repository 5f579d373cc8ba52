"""Tries shape rules on wires that do not exist yet."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from studio.analysis import Analysis
from studio.analysis.engine import infer_layer
from studio.graph import (
    BLANK_SLOT,
    InputPort,
    Layer,
    LayerId,
    OutputPort,
    Port,
    Role,
    Severity,
    TensorType,
)
from studio.graph.port_data import PortConflict
from studio.graph.transaction import declarations, merge_declarations
from studio.graph.traversal import downstream, upstream
from studio.ops import (
    Analysed,
    Category,
    Fact,
    InferContext,
    Invalid,
    Kind,
    LayerResult,
    Op,
    Undetermined,
)

_UNKNOWN = Fact()
_MAX_COUNTED_WIRES = 3000
_C = Category
_LIKELY = _C.LAYER, _C.ACTIVATION, _C.POOLING, _C.IO, _C.NORMALISATION, _C.MATH, _C.SHAPE
# The everyday ops of all dialects, in lower case, commonest first.
_EVERYDAY = (
    *("relu", "rectifiedlinear", "conv", "convolution", "maxpool", "pooling", "gemm"),
    *("fullyconnected", "times", "matmul", "batchnormalization", "add", "plus", "eltwise"),
    *("output", "result", "flatten", "softmax", "sigmoid", "tanh", "concat", "reshape"),
)


class Objection(NamedTuple):
    reason: str
    refuses: bool  # otherwise the wire can be made, and is marked as a problem


class Judge:
    """Says what speaks against wires from one port. It lasts while the network stays as it is."""

    def __init__(self, model: Analysed, anchor: Port) -> None:
        self._model, self._anchor = model, anchor
        self._known: dict[Port, Objection | None] = {}

    def objection(self, other: Port) -> Objection | None:
        if other not in self._known:
            self._known[other] = self._judge(other)
        return self._known[other]

    def _judge(self, other: Port) -> Objection | None:
        model, network = self._model, self._model.network
        source, target = sorted((self._anchor, other), key=lambda p: isinstance(p, InputPort))
        assert isinstance(source, OutputPort) and isinstance(target, InputPort)
        if not self._delays(target) and other.layer in self._circle:
            return Objection("This would make a cycle.", True)
        slots = network.layers[target.layer].input_slots
        if target.slot < len(slots):
            try:
                merge_declarations([slots[target.slot].declared, *declarations(network, source)])
            except PortConflict as conflict:
                return Objection(f"The ports disagree: {conflict}.", True)
        reason = _misfit(model, target, _usable(model.fact(source)))
        return Objection(reason, False) if reason else None

    def _delays(self, target: InputPort) -> bool:
        layer = self._model.network.layers[target.layer]
        return self._model.op(layer).delays(layer, target.slot)

    @cached_property
    def _circle(self) -> set[LayerId]:
        """The layers with which a wire would close a cycle."""
        network, start = self._model.network, [self._anchor.layer]
        loops = self._model.dialect.loop_seed is not None
        if isinstance(self._anchor, InputPort):
            return downstream(network, start, self._delays if loops else None)
        if not loops:
            return upstream(network, start)
        reached = set(start)
        while start:
            for source, target in network.incoming(start.pop()):
                if source.layer not in reached and not self._delays(target):
                    reached.add(source.layer)
                    start.append(source.layer)
        return reached


def fitting_ops(model: Analysed, port: Port, ops: Iterable[Op]) -> list[Op]:
    """The ops that can be at the other end of a wire from this port, likeliest first."""
    fits = _gives if isinstance(port, InputPort) else _takes
    own, habits = model.op(port.layer), _habits(model, port)
    first: tuple[Kind, ...] = ()
    if isinstance(port, InputPort):
        weights = own.role(model.network.layers[port.layer], port.slot) is Role.WEIGHTS
        first = (Kind.CONSTANT,) if weights else (Kind.INPUT, Kind.CONSTANT)

    def rank(op: Op) -> tuple[int, ...]:
        name = op.id.name.lower()
        return (
            _place(first, op.kind),
            -habits[op.id.name],
            op.category is own.category,  # an activation seldom follows another
            own.kind is Kind.INPUT and op.category is _C.ACTIVATION,
            _place(_EVERYDAY, name),
            _place(_LIKELY, op.category),
        )

    return sorted((op for op in ops if fits(model, port, op)), key=rank)


def _place(order: tuple[object, ...], item: object) -> int:
    return order.index(item) if item in order else len(order)


def _habits(model: Analysed, port: Port) -> Counter[str]:
    """What this network has at the same port of other layers of the op."""
    layers, counts = model.network.layers, Counter[str]()
    for target, source in islice(model.network.sources.items(), _MAX_COUNTED_WIRES):
        near, far = (target, source) if isinstance(port, InputPort) else (source, target)
        if near.slot == port.slot and layers[near.layer].op == layers[port.layer].op:
            counts[layers[far.layer].op.name] += 1
    return counts


def _takes(model: Analysed, source: Port, op: Op) -> bool:
    layer = op.template()
    given = {op.data_slot: _usable(model.fact(source))}
    return bool(layer.input_slots) and not _errors(_trial(model, op, layer, given))


def _gives(model: Analysed, target: Port, op: Op) -> bool:
    assert isinstance(target, InputPort)
    if op.kind in (Kind.INPUT, Kind.CONSTANT):
        return True  # they take whatever type they are given
    outputs = _trial(model, op, op.template(), {}).outputs
    return bool(outputs) and not _misfit(model, target, _usable(outputs[0]))


def _misfit(model: Analysed, target: InputPort, fact: Fact) -> str:
    """The first error that this value brings to the layer."""
    layer, op = model.network.layers[target.layer], model.op(target.layer)
    spare = (BLANK_SLOT,) * (target.slot + 1 - len(layer.input_slots))
    layer = replace(layer, input_slots=layer.input_slots + spare)
    given = {
        slot: _usable(each)
        for slot, each in enumerate(model.results[layer.id].inputs)
        if each and not _follows_data(model, InputPort(layer.id, slot))
    }
    errors = _errors(_trial(model, op, layer, given | {target.slot: fact}))
    anyway = errors and _errors(_trial(model, op, layer, given | {target.slot: _UNKNOWN}))
    return next((error for error in errors if error not in anyway), "")


def _follows_data(model: Analysed, port: InputPort) -> bool:
    """Generated weights are made anew when the data changes."""
    source, tensor = model.network.source_of(port), model.fact(port).constant
    private = source and len(model.network.targets_of(source)) == 1
    return bool(private and tensor and tensor.generated)


def _trial(model: Analysed, op: Op, layer: Layer, given: Mapping[int, Fact]) -> LayerResult:
    """Weights are as they would be generated, and the other required inputs could be anything."""
    facts = [given.get(slot) for slot in range(len(layer.input_slots))]
    for slot, fact in enumerate(facts):
        spec = op.input_spec(slot)
        if fact is None and spec and not spec.optional and spec.role is not Role.WEIGHTS:
            facts[slot] = _UNKNOWN
    ctx = InferContext(op, layer, facts, model.environment, Analysis)
    with suppress(Invalid):  # the shape rule then says the same
        try:
            if layer.awaits_weights:
                ctx.layer = layer = replace(layer, attributes={**layer.attributes, **op.adapt(ctx)})
            plans = op.plan_weights(ctx)
        except Undetermined:
            plans = None
        for spec in op.inputs[: len(facts)]:
            if facts[spec.slot] is None and not spec.optional:
                plan = (plans or {}).get(spec)
                facts[spec.slot] = Fact(TensorType(plan.element, plan.shape)) if plan else _UNKNOWN
    return infer_layer(op, layer, facts, model.environment)


def _errors(result: LayerResult) -> list[str]:
    return [
        d.message
        for d in result.diagnostics
        if d.severity is Severity.ERROR and d.where is not None
    ]


def _usable(fact: Fact) -> Fact:
    return _UNKNOWN if fact.blocked else fact
