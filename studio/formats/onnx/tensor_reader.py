"""Takes the values out of TensorProtos. External data stays in its file."""

import math
from pathlib import Path

from google.protobuf.message import Message
from onnx import TensorProto

from studio.errors import FormatError
from studio.formats.onnx.model_file import external_tensors, locate, reference_of
from studio.formats.onnx.typed_fields import field_of, read_field
from studio.graph import ElementType, FileSlice, MissingSlice, Tensor, WeightFile
from studio.graph.tensor import Storage


class TensorReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, WeightFile | None] = {}

    def take(self, proto: TensorProto, owner: str) -> Tensor:
        """Leaves the residue in the message. An empty raw_data there says that it was used."""
        tensor = self._read(proto, owner)
        proto.ClearField("dims")
        proto.ClearField("data_type")
        if proto.HasField("raw_data"):
            proto.raw_data = b""
        else:
            proto.ClearField(field_of(tensor.element))
        return tensor

    def embed(self, message: Message) -> None:
        """Load the external data of a message that is kept whole, so that it travels with it."""
        for proto in external_tensors(message):
            if not (tensor := self._read(proto, proto.name)).is_missing:
                proto.raw_data = tensor.read_bytes()
                proto.data_location = TensorProto.DEFAULT
                del proto.external_data[:]

    def _read(self, proto: TensorProto, owner: str) -> Tensor:
        element, shape = ElementType.from_code(proto.data_type), tuple(proto.dims[:])
        if element is None:
            raise FormatError(
                f"the tensor of {owner!r} has the unknown element type {proto.data_type}, "
                "so the file is damaged or from a newer version of ONNX"
            )
        if shape and min(shape) < 0:
            raise FormatError(f"it is damaged: the tensor of {owner!r} has the shape {shape}")
        count = math.prod(shape)
        storage: Storage
        if element is ElementType.STRING:
            storage = tuple(proto.string_data)
            found, needed, unit = len(storage), count, "strings"
        else:
            needed, unit = element.byte_size(count), "bytes"
            if proto.data_location == TensorProto.EXTERNAL:
                storage = self._slice(proto, needed, owner)
                found = storage.size
            else:
                storage = proto.raw_data or read_field(proto, element)
                found = len(storage)
        if found != needed:
            raise FormatError(
                f"it is damaged: the tensor of {owner!r} needs {needed:,} {unit}, but has {found:,}"
            )
        return Tensor(element, shape, storage)

    def _slice(self, proto: TensorProto, needed: int, owner: str) -> FileSlice | MissingSlice:
        reference = reference_of(proto)
        location = reference.get("location", "")
        try:
            offset, size = (int(reference.get(key, 0)) for key in ("offset", "length"))
        except ValueError:
            raise FormatError(
                f"it is damaged: the offset or length of the weights of {owner!r} is not a number"
            ) from None
        if location not in self._files:
            self._files[location] = self._open(location)
        if file := self._files[location]:
            return FileSlice(file, offset, size or needed)
        return MissingSlice(location, offset, size or needed)

    def _open(self, location: str) -> WeightFile | None:
        path = locate(self._folder, location)
        try:
            # Opening a named pipe would wait for ever.
            return WeightFile(path) if path.is_file() else None
        except OSError as error:
            message = f"its weights file {location!r} cannot be read: {error.strerror}"
            raise FormatError(message) from None
