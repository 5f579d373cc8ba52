"""Parses a model's file and finds the files that it refers to."""

import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, TensorProto

from studio.dialects.onnx.proto_text import text
from studio.errors import FormatError
from studio.formats.onnx.conventions import MAX_FILE_SIZE, TOO_DEEP

_IR_VERSION_TAG = b"\x08"  # the field with which ONNX's own writers begin


def parse_model(path: Path) -> ModelProto:
    if path.stat().st_size > MAX_FILE_SIZE:
        raise FormatError("it is not an ONNX model: those are smaller than 2 GB")
    data, model = path.read_bytes(), ModelProto()
    if not data:
        raise FormatError("it is empty")
    try:
        model.ParseFromString(data)
    except DecodeError as error:
        if "depth" in str(error).lower():
            raise FormatError(TOO_DEEP) from None
        if data.startswith(_IR_VERSION_TAG):
            raise FormatError("it is cut short or damaged. Copy it again.") from None
        raise FormatError("it is not an ONNX model") from None
    # Protobuf accepts many other files, and any model that ends between two fields.
    if model.ir_version <= 0:
        raise FormatError("it is not an ONNX model")
    if not model.HasField("graph"):
        raise FormatError(
            "it has no graph, so it is cut short or not an ONNX model. Copy it again."
        )
    if model.ir_version >= 3 and not model.opset_import:
        raise FormatError("it names no opset, so it is cut short or damaged. Copy it again.")
    return model


def side_files(path: Path) -> list[Path]:
    """The external-data files that the model at this path has; none if it cannot be read."""
    try:
        tensors = external_tensors(parse_model(path))
        locations = dict.fromkeys(reference_of(tensor).get("location", "") for tensor in tensors)
        files = dict.fromkeys(locate(path.parent, location) for location in locations)
        return [file for file in files if file.is_file()]
    except (FormatError, OSError):
        return []


def external_tensors(root: Message) -> Iterator[TensorProto]:
    """Every tensor at any depth of a message whose values lie in another file."""
    pending = [root]
    while pending:
        message = pending.pop()
        if not isinstance(message, TensorProto):
            for field, value in message.ListFields():
                if field.message_type:
                    pending.extend([value] if isinstance(value, Message) else reversed(value))
        elif message.data_location == TensorProto.EXTERNAL:
            yield message


def reference_of(tensor: TensorProto) -> dict[str, str]:
    return {text(entry.key): text(entry.value) for entry in tensor.external_data}


def locate(folder: Path, location: str) -> Path:
    """The path of an external-data file, which must lie in the model's folder."""
    if not location or "\0" in location:
        raise FormatError("it is damaged: a tensor with external data names no file")
    path = folder / location
    # Windows' rules recognise the absolute paths of every system.
    if PureWindowsPath(location).anchor or not _real(path).is_relative_to(_real(folder)):
        raise FormatError(
            f"it asks for weights from {location!r}, which is an absolute path or leads out of "
            "the model's folder. Copy the weights, not a link to them, into that folder"
        )
    return path


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it does not raise on a link loop
