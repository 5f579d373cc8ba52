"""Turns the ports and attributes of an ONNX schema into our declarations."""

import inspect
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from onnx import helper
from onnx.defs import OpSchema

from studio.dialects.onnx.kinds import ELEMENT_CODE, TEXT, TEXTS
from studio.graph import Role
from studio.ops import Attribute, Input, Output
from studio.ops.values import FLOAT, FLOATS, INT, INTS, OPAQUE, STRING, TENSOR, ValueKind

Tweaks = Mapping[str, Mapping[str, Any]]  # by attribute, the fields that the schema cannot tell

_KINDS: dict[str, ValueKind[Any]] = {
    "INT": INT,
    "INTS": INTS,
    "FLOAT": FLOAT,
    "FLOATS": FLOATS,
    "STRING": TEXT,
    "STRINGS": TEXTS,
    "TENSOR": TENSOR,
}
_ELEMENT_KEYS = {"to", "dtype", "output_dtype", "output_datatype"}
_FLAGS = """allowzero antialias ceil_mode count_include_pad exclude_outside exclusive fmod inverse
    input_forget is_causal keepdims largest layout linear_before_reset noop_with_empty_axes onesided
    periodic reverse saturate select_last_index sorted storage_order training_mode transA transB
    upper"""
# Attributes that mean the same in every op that has them.
_COMMON: Tweaks = {
    **{key: {"choices": (0, 1)} for key in _FLAGS.split()},
    **{
        key: {"minimum": 1}
        for key in ("blocksize", "dilations", "group", "kernel_shape", "num_groups", "strides")
    },
    "auto_pad": {"choices": ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")},
    "consumed_inputs": {"hidden": True},
}


def input_ports(schema: OpSchema, weights: Container[int]) -> list[Input]:
    return [
        Input(**_port_fields(port), role=Role.WEIGHTS if slot in weights else Role.DATA)
        for slot, port in enumerate(schema.inputs)
    ]


def output_ports(schema: OpSchema) -> list[Output]:
    return [Output(**_port_fields(port) | {"count": 1}) for port in schema.outputs]


def attributes(schema: OpSchema, tweaks: Tweaks) -> list[Attribute[Any]]:
    """Graph attributes are left out: they are the layer's bodies."""
    return [
        _attribute(declared, {**_COMMON.get(key, {}), **tweaks.get(key, {})})
        for key, declared in sorted(schema.attributes.items())
        if declared.type != OpSchema.AttrType.GRAPH
    ]


def _port_fields(port: OpSchema.FormalParameter) -> dict[str, Any]:
    variadic = port.option == OpSchema.FormalParameterOption.Variadic
    return {
        "name": port.name,
        "optional": port.option == OpSchema.FormalParameterOption.Optional
        or (variadic and port.min_arity == 0),
        "variadic": variadic,
        "count": 2 if variadic else 1,
        "doc": inspect.cleandoc(port.description),
    }


def _attribute(declared: OpSchema.Attribute, tweak: Mapping[str, Any]) -> Attribute[Any]:
    kind = _KINDS.get(declared.type.name, OPAQUE)
    if kind is INT and declared.name in _ELEMENT_KEYS:
        kind = ELEMENT_CODE
    elif kind is TEXT and "choices" in tweak:
        kind = STRING
    fields = {
        "key": declared.name,
        "required": declared.required,
        "doc": " ".join(declared.description.split()),
        "hidden": kind is OPAQUE,
    }
    if declared.default_value.type and kind not in (TENSOR, OPAQUE):
        fields["default"] = _plain(helper.get_attribute_value(declared.default_value))
    return Attribute(kind, **{**fields, **tweak})


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, float):
        return float(str(np.float32(value)))  # 1e-05, not 9.999999747378752e-06
    return value.decode() if isinstance(value, bytes) else value
