"""The module as it is being written: its names, members, statements and stored tensors."""

from __future__ import annotations

import builtins
import keyword
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from studio.convert.torch.helpers import HELPERS
from studio.graph import Array
from studio.graph.names import unique_name

_LONGEST_NAME = 40
_GLOBALS = {"torch", "nn", "F", "self", *HELPERS, *keyword.kwlist, *dir(builtins)}
_MODULE_MEMBERS = {
    "add_module", "apply", "bfloat16", "buffers", "call_super_init", "children", "compile", "cpu",
    "cuda", "double", "dump_patches", "eval", "extra_repr", "float", "forward", "get_buffer",
    "get_extra_state", "get_parameter", "get_submodule", "half", "ipu", "load_state_dict",
    "modules", "mtia", "named_buffers", "named_children", "named_modules", "named_parameters",
    "parameters", "requires_grad_", "set_extra_state", "set_submodule", "share_memory",
    "state_dict", "to", "to_empty", "train", "training", "type", "xpu", "zero_grad",
    *keyword.kwlist,
}  # fmt: skip
_DTYPES = {
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64",
}  # fmt: skip


class Unsupported(Exception):
    """A layer has no counterpart in PyTorch; the argument says what about it."""


@dataclass(eq=False)
class Constant:
    name: str
    values: Array
    # For each value, its place among all the document's weights laid end to end, or -1.
    origins: Array | None = None
    uses: int = 0
    expression: str = ""  # once it is stored under a name of its own
    view_of: tuple[Constant, str] | None = None  # with the code that makes this one from it

    def arranged(self, change: Callable[[Array], Array]) -> Constant:
        origins = None if self.origins is None else change(self.origins)
        return Constant(self.name, change(self.values), origins)


class Program:
    def __init__(self, trainable: Callable[[Array], Array]) -> None:
        self._trainable = trainable  # for each origin
        self.members: list[str] = []
        self.statements: list[str] = []
        self.stored: dict[str, Constant] = {}  # by key in the state dict
        self.helpers: set[str] = set()
        self._variables, self._members = set(_GLOBALS), set(_MODULE_MEMBERS)
        self._depth = 0

    def is_trainable(self, constant: Constant) -> bool:
        return constant.origins is not None and bool(self._trainable(constant.origins).any())

    def is_mixed(self, constant: Constant) -> bool:
        """Whether some values may be trained and others not, as in a bias padded with zeros."""
        if constant.origins is None:
            return False
        flags = self._trainable(constant.origins)
        return bool(flags.any() and not flags.all())

    def variable(self, wish: str) -> str:
        return _claim(wish, self._variables)

    def write(self, statement: str) -> None:
        self.statements.append("    " * self._depth + statement)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.write(f"{head}:")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def module(self, wish: str, construction: str, tensors: dict[str, Constant]) -> str:
        name = _claim(wish, self._members)
        self.members.append(f"self.{name} = nn.{construction}")
        for key, constant in tensors.items():
            self.stored[f"{name}.{key}"] = constant
            is_buffer = key.startswith(("running_", "num_batches"))
            if not is_buffer and not self.is_trainable(constant):
                self.members.append(f"self.{name}.{key}.requires_grad_(False)")
        return f"self.{name}"

    def tensor(self, operand: Constant | str) -> str:
        """An expression for it. A constant becomes a parameter or a buffer on first use."""
        if isinstance(operand, str):
            return operand
        if operand.view_of:
            return self.tensor(operand.view_of[0]) + operand.view_of[1]
        if not operand.expression:
            operand.expression = self._store(operand)
            if operand.origins is not None and self.is_mixed(operand):
                mask = Constant(f"{operand.name}_mask", self._trainable(operand.origins))
                fixed = Constant(f"{operand.name}_fixed", operand.values)
                operand.expression += f".where({self._store(mask)}, {self._store(fixed)})"
        return operand.expression

    def _store(self, constant: Constant) -> str:
        values = constant.values
        kind = "" if values.dtype == np.float32 else f", dtype={dtype_name(values.dtype)}"
        empty, name = f"torch.zeros({values.shape}{kind})", _claim(constant.name, self._members)
        self.stored[name] = constant
        if self.is_trainable(constant):
            self.members.append(f"self.{name} = nn.Parameter({empty})")
        else:
            self.members.append(f'self.register_buffer("{name}", {empty})')
        return f"self.{name}"


def dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.name not in _DTYPES:
        raise Unsupported(f"values of type {'string' if dtype.kind == 'O' else dtype.name}")
    return f"torch.{dtype.name}"


def literal(value: Any) -> str:
    """Source for a number or a list of numbers. Nothing else from a model may become code."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if not isinstance(value, int | float):
        raise Unsupported(f"the setting {value!r}")
    if not math.isfinite(value):
        return f'float("{value}")'
    short = str(np.float32(value)) if isinstance(value, float) and abs(value) < 1e38 else ""
    # A float32 widened to a double has a tail of meaningless digits.
    return short if short and float(np.float32(short)) == value else repr(value)


def _claim(wish: str, taken: set[str]) -> str:
    name = "_".join(re.findall("[A-Za-z0-9]+", wish))
    if len(name) > _LONGEST_NAME:
        name = name[-_LONGEST_NAME:].split("_", 1)[-1]
    # nn.Module has many methods that begin with "register_".
    if not name[:1].isalpha() or name.startswith("register_") or name == "T_destination":
        name = f"layer_{name}".rstrip("_")
    name = unique_name(name, taken)
    taken.add(name)
    return name
