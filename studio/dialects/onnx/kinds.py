"""Kinds of attribute value that only ONNX has."""

import operator
from typing import Any

from studio.graph import ElementType
from studio.ops.values import ELEMENT, STRING, STRINGS, ValueKind


def _coerce_code(value: Any) -> int:
    return (
        ELEMENT.coerce(value).code
        if isinstance(value, ElementType | str)
        else operator.index(value)
    )


def _parse_code(text: str) -> int:
    return int(text) if text.strip().isdigit() else ELEMENT.parse(text).code


def _coerce_text(value: Any) -> Any:
    return value if isinstance(value, bytes) else STRING.coerce(value)


def _coerce_texts(values: Any) -> tuple[Any, ...]:
    if isinstance(values, str | bytes):
        raise TypeError(values)
    return tuple(map(_coerce_text, values))


# An element type, stored as its number in TensorProto and shown by name.
ELEMENT_CODE: ValueKind[int] = ValueKind(
    ELEMENT.description,
    _coerce_code,
    _parse_code,
    lambda code: str(ElementType.from_code(code) or code),
)
# Free text in a file need not be UTF-8, and is then kept as bytes.
TEXT: ValueKind[Any] = ValueKind(STRING.description, _coerce_text, STRING.parse)
TEXTS: ValueKind[tuple[Any, ...]] = ValueKind(
    STRINGS.description, _coerce_texts, STRINGS.parse, lambda items: ", ".join(map(str, items))
)
