"""What an op's lowering sees."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

from numpy.typing import ArrayLike

from studio.graph import ElementType, Layer, Tensor, TensorType
from studio.ops.analysed import Analysed
from studio.ops.emitter import Emitter, Value
from studio.ops.inference import Invalid, LayerContext, PortRef, slot_number

# Lowers a body into an emitter, given values for its inputs; returns those of its outputs.
BodyLowerer: TypeAlias = Callable[[Analysed, Emitter, Sequence[Value]], list[Value]]


class LowerContext(LayerContext):
    """The layer is free of errors. `type` and `shape` describe its inputs in the source dialect."""

    def __init__(
        self,
        source: Analysed,
        layer: Layer,
        values: Sequence[Value | None],
        emitter: Emitter,
        body_lowerer: BodyLowerer,
    ) -> None:
        self.result = source.results[layer.id]
        super().__init__(source.op(layer), layer, self.result.inputs, source.environment)
        self.source, self.emitter = source, emitter
        self._network = source.network
        self._values = values
        self._body_lowerer = body_lowerer

    def value(self, port: PortRef) -> Value:
        value = self.optional_value(port)
        assert value is not None, "analysis lets no required input stay unconnected"
        return value

    def optional_value(self, port: PortRef) -> Value | None:
        return self._values[slot_number(port)] if self.connected(port) else None

    def is_only_reader(self, port: PortRef) -> bool:
        """Whether nothing else, not even an output, reads what this input receives."""
        source = self._network.source_of(self.layer.inputs[slot_number(port)])
        return source is not None and len(self._network.targets_of(source)) == 1

    def readers(self) -> list[tuple[Layer, int]]:
        """The layers that read the first output, each with the slot that it arrives in."""
        targets = self._network.targets_of(self.layer.outputs[0])
        return [(self._network.layers[port.layer], port.slot) for port in targets]

    def fed_value(self) -> Value:
        """For an Input layer: the value that feeds it."""
        assert self._values[0] is not None
        return self._values[0]

    def output_type(self, slot: int = 0) -> TensorType:
        type, dialect = self.result.outputs[slot].type, self.source.dialect
        is_lowering = self.emitter.target.name == dialect.successor
        return dialect.computed_type(type) if is_lowering else type

    def emit(self, op: str, *inputs: Value | None, **attributes: Any) -> Value:
        return self.emitter.emit(op, *inputs, **attributes)

    def constant(self, values: Tensor | ArrayLike, element: ElementType | None = None) -> Value:
        return self.emitter.constant(values, element)

    def ints(self, values: ArrayLike) -> Value:
        return self.constant(values, ElementType.INT64)

    def like(self, values: ArrayLike, other: Value) -> Value:
        """A constant of another value's element type."""
        return self.constant(values, other.type.element)

    def lower_body(self, key: str, into: Emitter, inputs: Sequence[Value]) -> list[Value]:
        return self._body_lowerer(self.result.bodies[key], into, inputs)

    def refuse(self, reason: str) -> NoReturn:
        """Stop, naming the layer, rather than compute something wrong."""
        raise Invalid("cannot-lower", reason, "")
