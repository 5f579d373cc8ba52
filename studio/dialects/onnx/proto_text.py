"""The text fields of ONNX's messages."""

from studio.errors import FormatError


def text(value: str | bytes) -> str:
    """Protobuf hands out bytes for a text field that is not UTF-8."""
    if isinstance(value, bytes):
        raise FormatError(f"it is damaged: the name {value[:60]!r} is not UTF-8 text")
    return value
