"""Finds the definition of an op for a network's opsets and local functions."""

import functools

from studio.dialects.onnx.functions import function_id, function_key, function_op
from studio.dialects.onnx.terminals import TERMINALS
from studio.graph import OpId, Values
from studio.ops import Dialect, Op

ML_DOMAIN = "ai.onnx.ml"
# What a network gets if it does not import the domain yet. From ML opset 5 on, the classic tree
# ensembles are deprecated.
NEW_OPSETS = {"": 21, ML_DOMAIN: 4, "com.microsoft": 1}


class OnnxDialect(Dialect):
    name = "onnx"
    title = "ONNX"

    def __init__(self) -> None:
        super().__init__()
        for name, definition in TERMINALS.items():
            self.op(name)(definition)

    def find(self, op: OpId, environment: Values) -> Op | None:
        if not op.domain and op.name in self._ops:
            return self._ops[op.name]
        functions = environment.get("functions")
        if functions and (function := functions.get(function_key(op))):
            return function_op(op, function)
        version = environment.get("opsets", NEW_OPSETS).get(op.domain)
        return None if version is None else _generated(op, version)

    def catalogue(self, environment: Values) -> list[Op]:
        from studio.dialects.onnx.catalogue import standard_ops

        opsets = {**NEW_OPSETS, **environment.get("opsets", {})}
        generated = (_generated(op, opsets[op.domain]) for op in standard_ops(("", ML_DOMAIN)))
        local = (
            function_op(function_id(key), function)
            for key, function in environment.get("functions", {}).items()
        )
        return [*super().catalogue(environment), *filter(None, generated), *local]

    def new_properties(self) -> Values:
        return {"format": f"onnx-opset-{NEW_OPSETS['']}", "opsets": {"": NEW_OPSETS[""]}}

    def properties_for(self, op: OpId, environment: Values) -> Values:
        opsets = environment.get("opsets", {})
        is_terminal = not op.domain and op.name in self._ops
        if is_terminal or op.domain in opsets or op.domain not in NEW_OPSETS:
            return {}
        return {"opsets": {**opsets, op.domain: NEW_OPSETS[op.domain]}}


@functools.cache
def _generated(op: OpId, version: int) -> Op | None:
    from studio.dialects.onnx.catalogue import generate  # imports onnx, which is slow

    return generate(op, version)
