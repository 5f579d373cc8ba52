"""Variables: inputs, parameters, constants and placeholders."""

from typing import Any

from studio.dialects.cntk2.axes import SOME_TIME, Sample, is_time
from studio.formats.cntk2.attributes import read_axis, stored_axis
from studio.formats.cntk2.dictionary import ELEMENT_CODES, ELEMENTS, damaged
from studio.formats.cntk2.entries import VariableKind, field, items, tagged, vector
from studio.graph import UNKNOWN, Layer, Shape, Tensor, TensorType, Values

_UNKNOWN_RANK, _FREE = -2, -3
_UNKNOWN_AXES = vector([stored_axis("unknown")])
_CONSTANT_KINDS = {"Parameter": VariableKind.PARAMETER, "Constant": VariableKind.CONSTANT}
_CONSTANT_OPS = {kind.value: name for name, kind in _CONSTANT_KINDS.items()}
_INPUT_KINDS = (VariableKind.INPUT, VariableKind.PLACEHOLDER)


def holds_value(variable: Values) -> bool:
    return variable["kind"] in _CONSTANT_OPS


def variable_op(variable: Values) -> str:
    return _CONSTANT_OPS.get(variable["kind"], "Input")


def read_variable(variable: Values) -> tuple[str, Values]:
    """The op and the attributes of its layer. A placeholder that nothing fills is an Input."""
    if holds_value(variable):
        return variable_op(variable), {"value": field(variable, "value", Tensor)}
    if variable["kind"] not in _INPUT_KINDS:
        raise damaged(f"the variable {variable['uid']!r} is of the unknown kind {variable['kind']}")
    return "Input", _input_attributes(variable)


def without_value(variable: Values) -> Values:
    """For a record, which must not keep weights alive after they were replaced."""
    value = variable.get("value")
    return {**variable, "value": value.type} if isinstance(value, Tensor) else variable


def constant_entry(op: str, uid: str, value: Tensor, original: Values | None) -> Values:
    entry = _entry(uid, _CONSTANT_KINDS[op], value.type, vector(()))
    if original and (original.get("value"), original.get("kind")) == (value.type, entry["kind"]):
        entry = {**original, "uid": uid}
    return {**entry, "value": value}


def input_entry(layer: Layer, uid: str, original: Values | None) -> Values:
    given = layer.attributes
    declared = TensorType(given.get("element"), given.get("shape"))
    entry = _entry(uid, VariableKind.INPUT, declared, input_axes(given))
    entry["is_sparse"] = bool(given.get("sparse"))
    if original is None:
        return entry
    if _input_attributes(entry) == _input_attributes(original):
        return {**original, "uid": uid}
    return {**original, **entry, "needs_gradient": original.get("needs_gradient", False)}


def input_axes(attributes: Values) -> Any:
    kind = attributes.get("dynamic_axes", "sequence")
    time = [f"time:{attributes.get('sequence_axis', '')}"] if kind == "sequence" else []
    return vector(map(stored_axis, [] if kind == "none" else [*time, "batch"]))


def placeholder_entry(uid: str, type: TensorType, is_timed: bool) -> Values:
    """What is not known is left open, for CNTK to infer."""
    if type.shape is None:
        return _entry(uid, VariableKind.PLACEHOLDER, type, _UNKNOWN_AXES)
    sample = Sample.of(type)
    # Without a time axis in its type, a batch may still be one of sequences to CNTK.
    is_known = not sample.axes or (is_timed and SOME_TIME not in sample.axes)
    axes = vector(stored_axis(str(axis)) for axis in sample.axes[::-1] if is_known)
    static = TensorType(sample.element, sample.shape)
    return _entry(uid, VariableKind.PLACEHOLDER, static, axes if is_known else _UNKNOWN_AXES)


def _entry(uid: str, kind: VariableKind, static: TensorType, axes: Any) -> dict[str, Any]:
    return {
        "type": "Variable",
        "version": 1,
        "uid": uid,
        "kind": kind.value,
        "data_type": ELEMENT_CODES.get(static.element, 0) if static.element else 0,
        "shape": ("shape", _stored_shape(static.shape)),
        "dynamic_axis": axes,
        "is_sparse": False,
        "needs_gradient": kind is VariableKind.PARAMETER,
    }


def _stored_shape(shape: Shape | None) -> tuple[int, ...]:
    if shape is None:
        return (_UNKNOWN_RANK,)
    return tuple(dim if isinstance(dim, int) else _FREE for dim in shape[::-1])


def _input_attributes(variable: Values) -> Values:
    stored = items(variable, "dynamic_axis", tuple)
    if any(tag != "axis" for tag, _ in stored):
        raise damaged(f"the dynamic axes of {variable['uid']!r} are no axes")
    axes = [read_axis(*axis) for _, axis in stored]
    kind = "none" if not axes else "batch" if axes == ["batch"] else "sequence"
    attributes: dict[str, Any] = {"dynamic_axes": kind}
    if element := ELEMENTS.get(field(variable, "data_type", int)):
        attributes["element"] = element
    if (sizes := tagged(variable, "shape", "shape")) != (_UNKNOWN_RANK,):
        attributes["shape"] = tuple(size if size >= 0 else UNKNOWN for size in sizes[::-1])
    if name := next((str(axis).partition(":")[2] for axis in axes if is_time(axis)), ""):
        attributes["sequence_axis"] = name
    if field(variable, "is_sparse", bool, False):
        attributes["sparse"] = True
    return attributes
