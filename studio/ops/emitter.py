"""Builds a network op by op, inferring each, so that a lowering can read its own results' types."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from studio.graph import (
    BLANK_SLOT,
    Diagnostic,
    ElementType,
    InputPort,
    Layer,
    LayerId,
    Network,
    NetworkBuilder,
    OpId,
    OutputPort,
    Role,
    Severity,
    Slot,
    Tensor,
    TensorType,
    Values,
)
from studio.graph.traversal import upstream
from studio.ops.analysed import Analysed, LayerResult
from studio.ops.facts import Fact
from studio.ops.inference import Invalid
from studio.ops.op import Kind, Op
from studio.ops.registry import Dialect

LENGTHS = ".lengths"  # added to a sequence's name, for the input or output with its lengths

LayerInferrer: TypeAlias = Callable[[Op, Layer, Sequence[Fact | None], Values], LayerResult]


class Merging(Enum):
    """How far constant formulas and the loops of recurrent cells are merged, for speed."""

    ALL = auto()
    NO_PEEPHOLES = auto()  # an LSTM that has them stays a loop
    NONE = auto()  # each weight stays apart, so that it can be trained


@dataclass(frozen=True, slots=True)
class Value:
    """An output of an emitted layer."""

    emitter: Emitter
    port: OutputPort
    fact: Fact = field(compare=False)
    # For a padded batch of sequences, how long each really is. None if all fill the time axis.
    lengths: Value | None = field(default=None, compare=False)

    def with_lengths(self, lengths: Value | None) -> Value:
        return replace(self, lengths=lengths)

    @property
    def type(self) -> TensorType:
        return self.fact.type


class Rejected(Invalid):
    """An emitted layer has an error. `operand` is the input at fault, if one is."""

    def __init__(self, op: OpId, diagnostic: Diagnostic, operand: Value | None) -> None:
        super().__init__(diagnostic.code, f"as {op}: {diagnostic.message}", diagnostic.hint)
        self.diagnostic, self.operand = diagnostic, operand


class Emitter:
    def __init__(
        self,
        target: Dialect,
        infer: LayerInferrer,
        outer: Emitter | None = None,
        properties: Values | None = None,
        with_lengths: bool = False,
        merging: Merging = Merging.ALL,
    ) -> None:
        self.target = target
        self.environment: Values = (
            outer.environment if outer else properties or target.new_properties()
        )
        self.with_lengths = with_lengths  # whether sequence inputs come with their lengths
        self.merging: Merging = outer.merging if outer else merging
        self._infer = infer
        self._outer = outer
        self._builder = NetworkBuilder(target.name, None if outer else self.environment)
        self._results: dict[LayerId, LayerResult] = {}
        self._operands: dict[LayerId, Sequence[Value | None]] = {}
        self._captured: dict[Value, Value] = {}
        self._promised: dict[OutputPort, OutputPort | None] = {}
        # The driver sets these for each layer that it lowers.
        self.prefix: str = outer.prefix if outer else ""
        self.origin: LayerId | None = None
        self.provenance: dict[LayerId, LayerId | None] = {}

    @property
    def is_nested(self) -> bool:
        return self._outer is not None

    def emit(self, op: str, *inputs: Value | None, **attributes: Any) -> Value:
        """Add a layer with one output. An attribute that is None is left out."""
        return self.emit_many(op, inputs, attributes, 1)[0]

    def emit_many(
        self,
        op: str | OpId,
        inputs: Sequence[Value | None],
        attributes: Values,
        outputs: int,
        bodies: Mapping[str, Emitter] | None = None,
    ) -> tuple[Value, ...]:
        """Add a layer. Each body comes from `nested`; what it captured is passed in for it."""
        op_id = OpId(self.target.name, op) if isinstance(op, str) else op
        definition = self.target.definition(op_id, self.environment)
        name = f"{self.prefix}/{op_id.name}"
        return self._add(definition, name, inputs, attributes, outputs, bodies or {})

    def promise(self, fact: Fact) -> Value:
        """Stands for a value that is emitted later, to close a loop."""
        port = OutputPort(-1 - len(self._promised), 0)
        self._promised[port] = None
        return Value(self, port, fact)

    def fulfil(self, promise: Value, value: Value) -> None:
        self._promised[promise.port] = value.port

    def constant(self, values: Tensor | ArrayLike, element: ElementType | None = None) -> Value:
        tensor = values if isinstance(values, Tensor) else Tensor.from_array(values, element)
        definition = self.target.terminal(Kind.CONSTANT)
        return self._add(definition, f"{self.prefix}/const", (), {"value": tensor}, 1, {})[0]

    def input(self, name: str, type: TensorType) -> Value:
        attributes = {
            "element": type.element,
            "shape": type.shape,
            "containers": type.containers or None,
        }
        return self.declare_input(name, attributes)

    def declare_input(self, name: str, attributes: Values, op: str = "") -> Value:
        """`op` chooses among a dialect's several kinds of input."""
        chosen = self.target.find(OpId(self.target.name, op), self.environment) if op else None
        return self._add(chosen or self.target.terminal(Kind.INPUT), name, (), attributes, 1, {})[0]

    def output(self, value: Value, name: str = "") -> None:
        definition = self.target.terminal(Kind.OUTPUT)
        self._add(definition, f"out_{name}", [value], {"name": name or None}, 0, {})

    def nested(self) -> Emitter:
        """An emitter for a body. It may use this one's values, which it then captures."""
        return Emitter(self.target, self._infer, self)

    def producer(self, value: Value) -> tuple[Layer, Sequence[Value | None]]:
        """The layer that gave one of this emitter's values, and its inputs. For fusing ops."""
        return self._builder.layers[value.port.layer], self._operands[value.port.layer]

    def name_tensor(self, value: Value, name: str) -> None:
        """Give a value that the current layer produced the name that users know it by."""
        if value.emitter is not self or self.provenance.get(value.port.layer) != self.origin:
            return
        slots = list(self._builder.layers[value.port.layer].output_slots)
        slots[value.port.slot] = Slot(name)
        self._builder.amend(value.port.layer, output_slots=tuple(slots))

    def finish(self) -> Analysed:
        network = self._builder.build()
        if self._promised:
            sources = {to: self._promised.get(at) or at for to, at in network.sources.items()}
            network = Network(network.dialect, network, sources, network.properties)
        return Analysed(network, self._results)

    def _add(
        self,
        op: Op,
        name: str,
        inputs: Sequence[Value | None],
        attributes: Values,
        outputs: int,
        bodies: Mapping[str, Emitter],
    ) -> tuple[Value, ...]:
        captured = dict.fromkeys(value for body in bodies.values() for value in body._captured)
        slots = [BLANK_SLOT] * len(inputs) + [Slot(_key(v), Role.CAPTURE) for v in captured]
        operands = [value and self._localise(value) for value in (*inputs, *captured)]
        typed = {
            key: op.attributes[key].kind.coerce(value)
            for key, value in attributes.items()
            if value is not None
        }
        layer = self._builder.add(
            op.id,
            self._builder.claim_name(name),
            typed,
            slots,
            [BLANK_SLOT] * outputs,
            {key: body._build_body() for key, body in bodies.items()},
        )
        for slot, operand in enumerate(operands):
            if operand:
                self._builder.connect(operand.port, InputPort(layer.id, slot))
        self._operands[layer.id] = operands
        facts = [operand.fact if operand else None for operand in operands]
        result = self._results[layer.id] = self._infer(op, layer, facts, self.environment)
        self.provenance[layer.id] = self.origin
        for item in result.diagnostics:
            if item.severity is Severity.ERROR or item.code == "unknown-op":
                culprit = operands[item.where.slot] if isinstance(item.where, InputPort) else None
                raise Rejected(op.id, item, culprit)
        return tuple(
            Value(self, port, fact)
            for port, fact in zip(layer.outputs, result.outputs, strict=True)
        )

    def _build_body(self) -> Network:
        """Without the layers that a lowering replaced by rearranged or fused ones."""
        network = self._builder.build()
        kinds = {
            layer.id: self.target.definition(layer.op, self.environment).kind for layer in network
        }
        ends = (Kind.INPUT, Kind.OUTPUT, Kind.CAPTURE)
        kept = upstream(network, (key for key, kind in kinds.items() if kind in ends))
        sources = {port: source for port, source in network.sources.items() if port.layer in kept}
        return Network(network.dialect, (network.layers[key] for key in sorted(kept)), sources)

    def _localise(self, value: Value) -> Value:
        if value.emitter is self:
            return value
        if value.fact.constant is not None:
            return self.constant(value.fact.constant)
        if value not in self._captured:
            capture = self.target.terminal(Kind.CAPTURE)
            inner = self._add(capture, _key(value), (), {"key": _key(value)}, 1, {})[0]
            self._captured[value] = Value(self, inner.port, value.fact)
        return self._captured[value]


def _key(value: Value) -> str:
    """Names an outer value alike for all bodies that capture it."""
    depth, emitter = 0, value.emitter
    while emitter._outer:
        depth, emitter = depth + 1, emitter._outer
    return f"outer{depth}.{value.port.layer}.{value.port.slot}"
