"""Turns the ports and attributes of an ONNX schema into our declarations."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import helper
from onnx.defs import OpSchema

from studio.dialects.onnx import traits
from studio.dialects.onnx.kinds import ELEMENT_CODE, TEXT, TEXTS
from studio.graph import Role
from studio.ops import Attribute, Input, Output
from studio.ops.values import FLOAT, FLOATS, INT, INTS, OPAQUE, STRING, TENSOR, ValueKind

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


def input_ports(schema: OpSchema) -> list[Input]:
    weights = traits.WEIGHTS.get(schema.name, ())
    return [
        Input(**_port_fields(port), role=Role.WEIGHTS if slot in weights else Role.DATA)
        for slot, port in enumerate(schema.inputs)
    ]


def output_ports(schema: OpSchema) -> list[Output]:
    return [Output(**_port_fields(port)) for port in schema.outputs]


def attributes(schema: OpSchema) -> list[Attribute[Any]]:
    """Graph attributes are left out: they are the layer's bodies."""
    return [
        _attribute(declared, traits.tweak(schema.name, key))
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
    fields: dict[str, Any] = {
        "key": declared.name,
        "required": declared.required,
        "doc": " ".join(declared.description.split()),
        "hidden": kind is OPAQUE,
    }
    if declared.default_value.type and kind not in (TENSOR, OPAQUE):
        fields["default"] = _plain(helper.get_attribute_value(declared.default_value))
    fields.update(tweak)
    if "initial" in fields:
        fields["initial"] = kind.coerce(fields["initial"])
    return Attribute(kind, **fields)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, float):
        return float(str(np.float32(value)))  # 1e-05, not 9.999999747378752e-06
    return value.decode() if isinstance(value, bytes) else value
