"""Reads NumPy's files, and fits arrays to an input's type without changing what they say."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from studio.errors import StudioError
from studio.graph import Array, ElementType, TensorType, format_shape
from studio.graph.shapes import shapes_conflict

_MAGIC = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")


def is_array_file(path: Path) -> bool:
    """Whether the content is that of an .npy or an .npz."""
    with _reading(path), path.open("rb") as stream:
        return stream.read(8).startswith(_MAGIC)


def array_keys(path: Path) -> list[str]:
    """The names of the arrays in an .npz; none for any other file."""
    with _reading(path):
        if not is_array_file(path) or not zipfile.is_zipfile(path):
            return []
        with path.open("rb") as stream:
            keys = list(getattr(np.load(stream, allow_pickle=False), "files", ()))
        _refuse_workbook(path, keys)
        return keys


def _refuse_workbook(path: Path, keys: list[str]) -> None:
    if "[Content_Types].xml" in keys or "META-INF/manifest.xml" in keys:
        raise StudioError(f"{path.name} is a workbook. Save its sheet as CSV.")


def read_array(path: Path, key: str | None, input_name: str) -> tuple[Array, str]:
    """An array, and a label that says where it was."""
    with _reading(path), path.open("rb") as stream:
        content = np.load(stream, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content, path.name
        keys = content.files
        _refuse_workbook(path, keys)
        if key is None:
            key = keys[0] if len(keys) == 1 else input_name
        if key not in keys:
            held = ", ".join(map(repr, keys)) or "nothing"
            raise StudioError(f"{path.name} has no array {key!r}. It holds {held}.")
        if not isinstance(array := content[key], np.ndarray):
            raise StudioError(f"{key!r} in {path.name} is not an array. Use an .npz from NumPy.")
        return array, f"{path.name}[{key}]"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudioError(f"{path} cannot be read: {error.strerror or error}.") from None
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise StudioError(
                f"{path.name} holds Python objects, which are not loaded because they can run "
                "code. Save the values as a plain array of numbers or strings."
            ) from None
        raise StudioError(
            f"{path.name} is damaged or cut short ({error}). Save it again."
        ) from None


def fit_array(values: Any, type: TensorType) -> tuple[Array, str]:
    """The values as the input takes them, and a description of that."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise StudioError(f"it takes {type}, but the rows given differ in length.") from None
    given = ElementType.from_dtype(array.dtype)
    if given is ElementType.STRING:
        array = _as_texts(array, type)
    if shapes_conflict(array.shape, type.shape):
        raise StudioError(
            f"it takes the shape {format_shape(type.shape)}, but the values given have "
            f"{format_shape(array.shape)}. Reshape them, or change the input's shape."
        )
    wanted = type.element or given
    description = str(TensorType(given, array.shape))
    if wanted is given:
        return array.astype(wanted.dtype, copy=False), description
    return _cast(array, given, wanted), f"{description} → cast to {wanted}"


def _as_texts(array: Array, type: TensorType) -> Array:
    items = array.ravel().tolist()
    if not all(isinstance(item, str | bytes) for item in items):
        raise StudioError(f"it takes {type}, but the values given are not numbers or text.")
    try:
        texts = [item.decode() if isinstance(item, bytes) else item for item in items]
    except UnicodeDecodeError:
        raise StudioError("the text given is not UTF-8. Decode it first.") from None
    return np.array(texts, object).reshape(array.shape)


def _cast(array: Array, given: ElementType, wanted: ElementType) -> Array:
    if not array.size:
        return np.empty(array.shape, wanted.dtype)
    to_complex = wanted.dtype.kind == "c"
    if ElementType.STRING in (given, wanted) or (array.dtype.kind == "c" and not to_complex):
        raise StudioError(f"it takes {wanted} values, but was given {given}. Convert them first.")
    if not given.is_native:
        array = array.astype(np.float32)
    with np.errstate(all="ignore"):
        cast = array.astype(wanted.dtype)
        if wanted.is_float or to_complex:
            lost = np.isfinite(array) & ~np.isfinite(cast)
        else:
            lost = (cast.astype(array.dtype) != array) | ((cast.astype(float) < 0) != (array < 0))
    if lost.any():
        raise StudioError(
            f"it takes {wanted} values, which cannot hold the {given} value {array[lost][0]}. "
            "Round or rescale the values first."
        )
    return cast
