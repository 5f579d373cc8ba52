"""One ONNX layer as a rule sees it, and the table of rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from studio.convert.torch.program import Constant, Program, Unsupported, literal
from studio.graph import InputPort, Layer, Shape
from studio.ops import Analysed

Operand: TypeAlias = Constant | str  # a str is the name of a variable
# An expression for all outputs, or one for each.
Rule: TypeAlias = Callable[["Node"], str | list[str]]

RULES: dict[str, Rule] = {}


def rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register


@dataclass
class Node:
    program: Program
    model: Analysed
    layer: Layer
    name: str  # that of the user's layer
    operands: list[Operand | None]
    # Writes a body, given its key and its inputs, and returns expressions for its results.
    write_body: Callable[[str, Sequence[str]], list[str]]
    # The constant that the only reader of the result adds to it. A rule may take that over.
    addend: Constant | None = None
    took_addend: bool = False
    read: set[str] = field(default_factory=set)  # a setting that no rule reads is refused

    @property
    def op(self) -> str:
        return self.layer.op.name

    @property
    def opset(self) -> int:
        return int(self.model.environment["opsets"][""])

    def __getitem__(self, slot: int) -> str:
        if (operand := self._operand(slot)) is None:
            raise Unsupported(f"nothing at input {slot}")
        return self.program.tensor(operand)

    def _operand(self, slot: int) -> Operand | None:
        return self.operands[slot] if slot < len(self.operands) else None

    def has(self, slot: int) -> bool:
        return self._operand(slot) is not None

    def optional(self, slot: int) -> str:
        return self[slot] if self.has(slot) else "None"

    def all(self) -> list[str]:
        return [self[slot] for slot in range(len(self.operands))]

    def constant(self, slot: int) -> Constant | None:
        operand = self._operand(slot)
        return operand if isinstance(operand, Constant) else None

    def owned(self, *slots: int, mixed: bool = False) -> list[Constant]:
        """The given inputs if all are float32 constants that nothing else reads, or else none."""
        found = [self.constant(slot) for slot in slots if self.has(slot)]
        own = [c for c in found if c and c.uses == 1 and c.values.dtype == "float32"]
        own = [c for c in own if mixed or not self.program.is_mixed(c)]
        return own if len(own) == len(found) else []

    def attr(self, key: str, default: Any = None) -> Any:
        self.read.add(key)
        value = self.layer.attributes.get(key, default)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def require(self, key: str, *allowed: Any) -> Any:
        """The first allowed value is the default."""
        if (value := self.attr(key, allowed[0])) not in allowed:
            raise Unsupported(f"{key} = {value!r}")
        return value

    def fixed(self, slot: int, key: str = "", default: Any = None) -> Any:
        """A setting that is an input, or in older opsets the attribute `key`."""
        if not self.has(slot):
            return self.attr(key, default)
        constant = self.constant(slot)
        fact = self.model.fact(InputPort(self.layer.id, slot))
        values = constant.values if constant else fact.values() if fact.constant else None
        if values is None:
            label = self.model.op(self.layer).input_label(self.layer, slot)
            raise Unsupported(f"a computed {label}")
        return values.tolist()

    def numbers(self, slot: int, key: str = "", default: Any = None) -> str:
        """As `fixed`, but an expression, so that it may be computed."""
        if self.has(slot) and not self.constant(slot):
            return f"{self[slot]}.tolist()"
        value = self.fixed(slot, key, default)
        return "None" if value is None else literal(value)

    def scalar_or_tensor(self, slot: int) -> str:
        constant = self.constant(slot)
        if constant and constant.values.ndim == 0 and not self.program.is_trainable(constant):
            return literal(constant.values)
        return self[slot]

    def shape(self, slot: int = 0) -> Shape:
        if (shape := self.model.type(InputPort(self.layer.id, slot)).shape) is None:
            raise Unsupported("an input with an unknown number of axes")
        return shape

    def is_float(self, slot: int = 0) -> bool:
        if (element := self.model.type(InputPort(self.layer.id, slot)).element) is None:
            raise Unsupported("an input of unknown type")
        return "float" in element.dtype.name

    def helper(self, name: str, *arguments: str) -> str:
        self.program.helpers.add(name)
        return f"{name}({', '.join(arguments)})"

    def module(self, construction: str, **tensors: Constant | None) -> str:
        present = {key: tensor for key, tensor in tensors.items() if tensor}
        return self.program.module(self.name, construction, present)

    def take_bias(self, size: int, trailing: int, rank: int) -> Constant | None:
        """The addend, if it has one value for each channel, with `trailing` axes after that."""
        addend, wanted = self.addend, (size, *[1] * trailing)
        if addend is None or addend.uses != 1 or not len(wanted) <= addend.values.ndim <= rank:
            return None
        if addend.values.size != size or addend.values.shape[-len(wanted) :] != wanted:
            return None
        if self.program.is_mixed(addend):
            return None
        self.took_addend = True
        return addend.arranged(lambda array: array.reshape(-1))
