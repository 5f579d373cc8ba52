"""Dialects: the vocabularies of ops. Each is imported when first asked for."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from studio.errors import StudioError
from studio.graph import ChangeSet, Diagnostic, Network, OpId, OutputPort, Role, TensorType, Values
from studio.ops.facts import Fact
from studio.ops.op import Kind, Op

if TYPE_CHECKING:
    from studio.ops.analysed import Analysed

OpClass = TypeVar("OpClass", bound=type[Op])

DIALECT_NAMES = ("onnx", "ie", "openvino", "cntk1", "cntk2")


class UnknownOp(Op):
    """An op without a definition. It is kept as it is, and all that feeds it still runs."""

    kind = Kind.UNKNOWN


class Dialect:
    """The package `studio.dialects.NAME` holds its instance as `DIALECT`."""

    name: str
    title: str
    successor: str | None = None  # the dialect that its ops lower to
    case_sensitive = True
    images_are_bgr = False  # and 0-255, as its models were usually trained
    has_state = False  # whether some ops keep values between runs
    # Where loops are legal: what a delay is taken to read if nothing else in its loop tells.
    loop_seed: Fact | None = None

    def __init__(self) -> None:
        self._ops: dict[str, Op] = {}

    def op(self, name: str, aliases: Sequence[str] = ()) -> Callable[[OpClass], OpClass]:
        """A class decorator that registers a definition."""

        def register(cls: OpClass) -> OpClass:
            definition = cls(OpId(self.name, name))
            self._ops.update({self._key(spelling): definition for spelling in (name, *aliases)})
            return cls

        return register

    def find(self, op: OpId, environment: Values) -> Op | None:
        """`environment` holds the properties of the network and of those around it."""
        return self._ops.get(self._key(op.name))

    def definition(self, op: OpId, environment: Values) -> Op:
        return self.find(op, environment) or _unknown(op)

    def catalogue(self, environment: Values) -> list[Op]:
        """Every op that such a network can use."""
        return list(dict.fromkeys(self._ops.values()))

    def terminal(self, kind: Kind) -> Op:
        """The op for inputs, outputs, constants or captures."""
        return next(op for op in self._ops.values() if op.kind is kind)

    def constant_op(self, role: Role) -> Op:
        """The op for a new constant on an input of this role."""
        return self.terminal(Kind.CONSTANT)

    def computed_type(self, type: TensorType) -> TensorType:
        """What a value of this type is in the successor, and so in a run."""
        return type

    def dynamic_rank(self, type: TensorType) -> int:
        """How many leading axes are dynamic by nature: 1 for a batch, 2 for one of sequences."""
        return 0

    def default_outputs(self, model: Analysed) -> dict[str, OutputPort]:
        """What a run or an export gives when no tensor is named."""
        return model.outputs()

    def node_groups(self, model: Analysed) -> dict[str, list[str]]:
        """The names in each group that has members, where the format keeps such lists."""
        return {}

    def tensor_aliases(self, model: Analysed) -> dict[str, OutputPort]:
        """Further names that tensors can be asked for by."""
        return {}

    def new_properties(self) -> Values:
        """The properties of an empty network, "format" among them."""
        raise NotImplementedError

    def lowered_properties(self, source: Values) -> Values:
        """The properties of a network that is converted from one with these."""
        return self.new_properties()

    def implied_properties(self, network: Network, change: ChangeSet) -> Values:
        """Properties that follow from the layers, where this change may have affected them."""
        return {}

    def properties_for(self, op: OpId, environment: Values) -> Values:
        """The properties to set when a layer of this op is added, such as an opset import."""
        return {}

    def check(self, model: Analysed) -> Iterable[Diagnostic]:
        """Findings about the network as a whole. Called often, so it must not walk the layers."""
        return ()

    def _key(self, name: str) -> str:
        return name if self.case_sensitive else name.lower()


@functools.cache
def _unknown(op: OpId) -> Op:
    return UnknownOp(op)


@functools.cache
def dialect(name: str) -> Dialect:
    if name not in DIALECT_NAMES:
        raise StudioError(f"There is no dialect {name!r}. Choose from {', '.join(DIALECT_NAMES)}.")
    found: Dialect = importlib.import_module(f"studio.dialects.{name}").DIALECT
    return found


def register_ops(package: str) -> None:
    """Import every module of a dialect's package, since each registers its family of ops."""
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        importlib.import_module(f"{package}.{module.name}")
