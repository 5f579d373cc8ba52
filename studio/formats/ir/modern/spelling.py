"""How element types, shapes, names and other values are written."""

import re
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

from studio.formats.ir.topology import dims, hinted_shape
from studio.graph import Dynamic, ElementType, TensorType
from studio.ops import Attribute
from studio.ops.values import BAD_VALUE, ELEMENT, SHAPE, STRING

# Each type's name in <data>, and as the precision of a port.
_SPELLINGS = {
    ElementType.FLOAT32: ("f32", "FP32"),
    ElementType.FLOAT16: ("f16", "FP16"),
    ElementType.FLOAT64: ("f64", "FP64"),
    ElementType.BFLOAT16: ("bf16", "BF16"),
    ElementType.INT4: ("i4", "I4"),
    ElementType.INT8: ("i8", "I8"),
    ElementType.INT16: ("i16", "I16"),
    ElementType.INT32: ("i32", "I32"),
    ElementType.INT64: ("i64", "I64"),
    ElementType.UINT2: ("u2", "U2"),
    ElementType.UINT4: ("u4", "U4"),
    ElementType.UINT8: ("u8", "U8"),
    ElementType.UINT16: ("u16", "U16"),
    ElementType.UINT32: ("u32", "U32"),
    ElementType.UINT64: ("u64", "U64"),
    ElementType.BOOL: ("boolean", "BOOL"),
    ElementType.STRING: ("string", "STRING"),
    ElementType.FLOAT8E4M3FN: ("f8e4m3", "F8E4M3"),
    ElementType.FLOAT8E5M2: ("f8e5m2", "F8E5M2"),
    ElementType.FLOAT8E8M0: ("f8e8m0", "F8E8M0"),
    ElementType.FLOAT4E2M1: ("f4e2m1", "F4E2M1"),
}
TYPE_NAMES = {element: name for element, (name, _) in _SPELLINGS.items()}
PRECISIONS = {element: precision for element, (_, precision) in _SPELLINGS.items()}
_ELEMENTS = {text.lower(): element for element, texts in _SPELLINGS.items() for text in texts}

ANY_ELEMENT, ANY_RANK = "dynamic", "..."


def element_named(text: str) -> ElementType | None:
    return _ELEMENTS.get(text.strip().lower())


def port_type(port: Element) -> TensorType:
    return TensorType(element_named(port.get("precision", "")), hinted_shape(dims(port)))


def names_in(element: Element, key: str) -> list[str]:
    return [
        name.replace("\\,", ",") for name in re.split(r"(?<!\\),", element.get(key, "")) if name
    ]


def set_names(element: Element, key: str, names: Iterable[str]) -> None:
    unique = list(dict.fromkeys(names))
    if set(unique) == set(names_in(element, key)) and unique[:1] == names_in(element, key)[:1]:
        return
    if unique:
        element.set(key, ",".join(name.replace(",", "\\,") for name in unique))
    else:
        del element.attrib[key]


def parse_value(spec: Attribute[Any], text: str) -> Any:
    """None if the text states no value. Malformed text stays text, and analysis points at it."""
    word = text.strip().lower()
    if spec.kind is ELEMENT:
        if word in ("", ANY_ELEMENT, "undefined", "unspecified"):
            return None
        # NumPy would take a bare "u1" for one byte.
        return element_named(word) or f"OpenVINO's {word}"
    if spec.kind is SHAPE and word.strip("[]") == ANY_RANK:
        return None
    try:
        value = spec.kind.parse(text)
    except BAD_VALUE:
        return text if word else None
    if spec.kind is STRING and spec.choices:
        return next((choice for choice in spec.choices if choice.lower() == word), text or None)
    return value


def format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(format_value, value))
    if isinstance(value, ElementType):
        return TYPE_NAMES[value]
    if isinstance(value, Dynamic):
        low, high = value.low or "", "" if value.high is None else value.high
        return "?" if low == high == "" else f"{low}..{high}"
    if isinstance(value, bool):
        return str(int(value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
