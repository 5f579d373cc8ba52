"""The protobuf messages of a CNTK v2 file, declared for the protobuf library."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

# A value of type number t lies in field t + 2, and in the t-th of these.
VALUE_FIELDS = {
    "boolean": "bool",
    "int32": "int32",
    "size": "uint64",
    "single": "float",
    "double": "double",
    "text": "string",
    "shape": "Shape",
    "axis": "Axis",
    "vector": "Vector",
    "dictionary": "Dictionary",
    "array": "Array",
}

# Fields are numbered from 1. A star marks a repeated one, a bar the members of a oneof.
_MESSAGES = {
    "Shape": {"sizes": "*int64"},  # unsigned in CNTK, where "free" wraps around to the same bytes
    "Axis": {"index": "int32", "name": "string", "ordered": "bool"},
    # Packed floats are their raw bytes on the wire, so no Python number is ever made of them.
    "Raw": {"data": "bytes"},
    "Integers": {"data": "*sint32"},
    "Array": {
        "element": "int32",
        "storage": "int32",
        "shape": "Shape",
        "singles": "|Raw",
        "doubles": "|Raw",
        "octets": "|Raw",
        "integers": "|Integers",
    },
    "Vector": {"items": "*Value"},
    "Entry": {"key": "string", "value": "Value"},  # a map's entries, but in a stable order
    "Dictionary": {"version": "uint64", "entries": "*Entry"},
    "Value": {"version": "uint64", "type": "int32"}
    | {name: f"|{kind}" for name, kind in VALUE_FIELDS.items()},
}


def _dictionary_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="cntk", package="cntk", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, spelling) in enumerate(fields.items(), 1):
            label = _Field.LABEL_REPEATED if spelling[0] == "*" else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if (kind := spelling.lstrip("*|")) in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".cntk.{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
            if spelling[0] == "|":
                if not message.oneof_decl:
                    message.oneof_decl.add(name="content")
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("cntk.Dictionary"))


Dictionary = _dictionary_class()
