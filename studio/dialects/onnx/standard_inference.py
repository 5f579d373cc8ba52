"""Asks ONNX's own shape inference about one layer."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from onnx import AttributeProto, NodeProto, TensorProto, checker, helper, shape_inference
from onnx.defs import OpSchema

from studio.dialects.onnx.constraints import Constraints
from studio.dialects.onnx.type_protos import TypeCodec
from studio.graph import (
    ANY_TYPE,
    UNKNOWN,
    Dim,
    Dynamic,
    Tensor,
    TensorType,
    format_shape,
    is_static,
)
from studio.ops import InferContext, Invalid, Undetermined
from studio.ops.facts import MAX_FOLLOWED_ELEMENTS

_REFUSALS = (
    shape_inference.InferenceError,
    checker.ValidationError,
    ValueError,
    RuntimeError,
    IndexError,
)


def infer_with_onnx(
    schema: OpSchema, constraints: Constraints, ctx: InferContext, data: Mapping[int, Tensor]
) -> list[TensorType]:
    """`data` has the values of the inputs that shapes may depend on, by slot."""
    if schema.deprecated or not schema.has_type_and_shape_inference_function:
        raise Undetermined
    given, guessed = _input_types(constraints, ctx)
    try:
        types = _ask(schema, ctx, given, data)
    except _REFUSALS as refusal:
        # Some of ONNX's rules object to a rank or a size that is merely unknown.
        if guessed or any(t.shape is None and not t.containers for t in given.values()):
            raise Undetermined from None
        with suppress(*_REFUSALS):
            _ask(schema, ctx, {slot: _closed(type) for slot, type in given.items()}, data)
            raise Undetermined from None
        raise _explain(ctx, given, str(refusal)) from None
    if not all(is_static(type.shape) for type in given.values()):
        # Some also compute with an open size as if it were 0.
        types = [_replace_sizes(type, lambda size: size == 0, UNKNOWN) for type in types]
    return [type.with_element(None) for type in types] if guessed else types


def _ask(
    schema: OpSchema, ctx: InferContext, given: Mapping[int, TensorType], data: Mapping[int, Tensor]
) -> list[TensorType]:
    codec = TypeCodec()
    node = _node(schema, ctx, given, codec)
    found = shape_inference.infer_node_outputs(
        schema,
        node,
        {str(slot): codec.encode(type) for slot, type in given.items()},
        {str(slot): _tensor_proto(tensor) for slot, tensor in data.items()},
    )
    types = [codec.decode(found[name]) if name in found else ANY_TYPE for name in node.output]
    for type in types:
        if any(isinstance(size, int) and size < 0 for size in type.shape or ()):
            raise shape_inference.InferenceError(f"the result would be {format_shape(type.shape)}")
    return types


def _closed(type: TensorType) -> TensorType:
    return _replace_sizes(type, lambda size: isinstance(size, Dynamic), 1)


def _replace_sizes(type: TensorType, matches: Callable[[Dim], bool], new: Dim) -> TensorType:
    if type.shape is None:
        return type
    return type.with_shape(*(new if matches(size) else size for size in type.shape))


def _input_types(constraints: Constraints, ctx: InferContext) -> tuple[dict[int, TensorType], bool]:
    """ONNX needs an element type for each input. Also tells whether one had to be made up."""
    types, guessed = {}, False
    for slot, fact in enumerate(ctx.inputs):
        if fact is None:
            continue
        port = constraints.of_input(slot)
        element = fact.type.element or constraints.element(ctx, port)
        if element is None:
            if port.takes_containers:
                raise Undetermined
            element, guessed = port.elements[0], True
        types[slot] = fact.type.with_element(element)
    return types, guessed


def _node(
    schema: OpSchema, ctx: InferContext, given: Mapping[int, TensorType], codec: TypeCodec
) -> NodeProto:
    slots = sorted(given) if ctx.op.inputs and ctx.op.inputs[0].variadic else None
    names = [str(s) if s in given else "" for s in slots or range(max(given, default=-1) + 1)]
    required = sum(not port.optional for port in ctx.op.outputs)
    outputs = [f"out{slot}" for slot in range(max(required, len(ctx.layer.output_slots)))]
    node = NodeProto(op_type=schema.name, domain=schema.domain, input=names, output=outputs)
    declared = schema.attributes
    node.attribute.extend(
        _attribute_proto(key, value, declared[key].type, codec)
        for key, value in ctx.layer.attributes.items()
        if key in declared
    )
    return node


def _attribute_proto(key: str, value: Any, type: Any, codec: TypeCodec) -> AttributeProto:
    type = int(type)
    if isinstance(value, Tensor):
        value = _tensor_proto(value)
    elif isinstance(value, TensorType):
        value = codec.encode(value)
    elif type == AttributeProto.FLOAT:
        value = float(value)
    try:
        return helper.make_attribute(key, value, attr_type=type)
    except (TypeError, ValueError):
        message = f"{key} is {value!r}, which an ONNX file cannot hold there."
        raise Invalid("bad-attribute", message, f"Set {key} to another value.", key) from None


def _tensor_proto(tensor: Tensor) -> TensorProto:
    proto = TensorProto(dims=tensor.shape, data_type=tensor.element.code)
    if isinstance(tensor.storage, tuple):
        proto.string_data.extend(tensor.storage)
    elif tensor.count <= MAX_FOLLOWED_ELEMENTS and not tensor.is_missing:
        proto.raw_data = tensor.read_bytes()
    return proto


def _explain(ctx: InferContext, given: Mapping[int, TensorType], refusal: str) -> Invalid:
    reason = re.sub(r"\[\w+Error\]\s*", "", refusal).strip().partition("\n")[0].rstrip(". ")
    named = (key for key in ctx.layer.attributes if re.search(rf"\b{re.escape(key)}\b", reason))
    culprit = next((key for key in named if key not in ("to", "value")), None)
    inputs = ", ".join(map(str, given.values())) or "these attributes"
    return Invalid(
        "invalid-layer",
        f"{ctx.op.id} cannot work with {inputs}: {reason}.",
        f"Change {culprit or 'its attributes'}, or connect data that fits.",
        culprit,
    )
