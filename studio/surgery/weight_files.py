"""Named arrays in .npz and .safetensors files. Neither reader runs any of a file's code."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from studio.errors import FormatError
from studio.formats import write_file
from studio.formats.reading import failure, system_cause
from studio.graph import Array, ElementType, Tensor

_SAFETENSORS_TYPES = {
    "BOOL": ElementType.BOOL,
    "BF16": ElementType.BFLOAT16,
    "C64": ElementType.COMPLEX64,
    "F8_E4M3": ElementType.FLOAT8E4M3FN,
    "F8_E5M2": ElementType.FLOAT8E5M2,
    **{f"F{bits}": ElementType[f"FLOAT{bits}"] for bits in (16, 32, 64)},
    **{f"I{bits}": ElementType[f"INT{bits}"] for bits in (8, 16, 32, 64)},
    **{f"U{bits}": ElementType[f"UINT{bits}"] for bits in (8, 16, 32, 64)},
}
_HEADER_AT = 8  # safetensors: after the header's length comes its JSON object
_DAMAGE = (
    EOFError,
    MemoryError,
    RuntimeError,
    ValueError,
    safetensors.SafetensorError,
    zipfile.BadZipFile,
    zlib.error,
)


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> list[str]:
    """The suffix picks the format. Returns a note for each tensor stored in a wider type."""
    suffix = path.suffix.lower()
    if suffix not in (".npz", ".safetensors"):
        raise failure("save", path, "weights are saved as .npz or .safetensors.")
    is_npz = suffix == ".npz"
    notes = []

    def stored(name: str) -> Array:
        array, element = tensors[name].array(), tensors[name].element
        if element.is_native or (not is_npz and element in _SAFETENSORS_TYPES.values()):
            return array
        array = array.astype(np.float32 if element.is_float else np.int8)
        notes.append(f"{name!r} is saved as {array.dtype}: {suffix} has no {element}.")
        return array

    with write_file(path) as stream:
        if is_npz:
            # np.savez takes names as keyword arguments, where "file" means something else.
            with zipfile.ZipFile(stream, "w") as archive:
                for name in tensors:
                    with archive.open(_member(name), "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, stored(name), allow_pickle=False)
        else:
            stream.write(_as_safetensors({name: stored(name) for name in tensors}))
    return notes


def read_arrays(path: Path) -> dict[str, Array]:
    """The content decides the format."""
    try:
        if path.exists() and not path.is_file():
            raise FormatError("it is not an ordinary file.")
        with path.open("rb") as stream:
            head = stream.read(_HEADER_AT + 1)
            stream.seek(0)
            if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                return _read_npz(stream)
            if head[_HEADER_AT:] == b"{":
                return _read_safetensors(stream)
        raise FormatError("it is neither an .npz nor a .safetensors file.")
    except FormatError as error:
        raise failure("open", path, str(error)) from error
    except OSError as error:
        raise failure("open", path, f"{system_cause(error)}.") from error
    except _DAMAGE as error:
        raise failure("open", path, f"it is damaged or holds no plain arrays ({error}).") from error


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(f"{name}.npy")
    if member.filename != f"{name}.npy":
        raise FormatError(f"an .npz cannot hold the name {name!r}. Use .safetensors.")
    return member


def _as_safetensors(arrays: dict[str, Array]) -> bytes:
    if "__metadata__" in arrays:
        raise FormatError("safetensors reserves the name '__metadata__'. Use .npz.")
    try:
        return safetensors.numpy.save(arrays)
    except safetensors.SafetensorError as error:
        raise FormatError(f"{error}. Use .npz.") from error


def _read_npz(stream: BinaryIO) -> dict[str, Array]:
    arrays = {}
    with zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            if not name.endswith(".npy"):
                raise FormatError(
                    f"it is an archive, but no .npz: it holds {name!r}. "
                    "Save a PyTorch checkpoint as .safetensors first."
                )
            with archive.open(name) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            native = array.astype(array.dtype.newbyteorder("="), copy=False)
            arrays[name.removesuffix(".npy")] = native
    return arrays


def _read_safetensors(stream: BinaryIO) -> dict[str, Array]:
    # The library's NumPy reader lacks bfloat16 and the 8-bit floats.
    arrays = {}
    entries = safetensors.deserialize(stream.read())  # type: ignore[no-untyped-call]
    for name, entry in sorted(entries, key=lambda item: item[0]):
        if (element := _SAFETENSORS_TYPES.get(entry["dtype"])) is None:
            raise FormatError(f"{name!r} is of the type {entry['dtype']}, which cannot be read.")
        arrays[name] = np.frombuffer(entry["data"], element.dtype).reshape(entry["shape"])
    return arrays
