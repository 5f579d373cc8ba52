"""Turns files, arrays and seeds into what an input of a network takes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from studio.errors import StudioError
from studio.graph import ElementType, TensorType, format_shape
from studio.runtime.arrays import array_keys, fit_array, is_array_file, read_array
from studio.runtime.images import ImageOptions, default_image_options, read_image, takes_image
from studio.runtime.random_values import random_value
from studio.runtime.values import RunValue

__all__ = [
    "FileInput", "ImageOptions", "InputSource", "PreparedInput", "RandomInput", "array_keys",
    "default_image_options", "is_array_file", "prepare_input", "takes_image",
]  # fmt: skip


@dataclass(frozen=True)
class RandomInput:
    seed: int = 0


@dataclass(frozen=True)
class FileInput:
    """An image, an .npy, or the array `key` of an .npz. The content decides, not the suffix."""

    path: Path | str
    key: str | None = None  # by default the input's name, or the file's only array
    image: ImageOptions | None = None


@dataclass(frozen=True, eq=False)
class PreparedInput:
    array: RunValue
    description: str  # where the values came from and what was done to them


# A RandomInput, a FileInput, a path, or the values themselves.
InputSource: TypeAlias = Any


def prepare_input(
    source: InputSource,
    name: str,
    type: TensorType,
    bgr_default: bool,
    index_limit: int | None = None,
) -> PreparedInput:
    """`index_limit` is the size of the table that the input picks from, for random integers."""
    if isinstance(source, os.PathLike):
        source = FileInput(Path(source))
    try:
        if isinstance(source, RandomInput):
            return PreparedInput(*random_value(source.seed, name, type, bgr_default, index_limit))
        if isinstance(source, FileInput):
            return _from_file(source, name, type, bgr_default)
        return _from_values(source, type)
    except StudioError as error:
        raise StudioError(f"Input {name!r}: {error}") from None


def _from_file(source: FileInput, name: str, type: TensorType, bgr_default: bool) -> PreparedInput:
    path = Path(source.path)
    if not is_array_file(path):
        options = source.image or default_image_options(type, bgr_default)
        pixels, description = read_image(path, type, options)
        return PreparedInput(fit_array(pixels, type)[0], description)
    array, label = read_array(path, source.key, name)
    prepared = _from_values(array, type)
    return PreparedInput(prepared.array, f"{label}: {prepared.description}")


def _from_values(values: Any, type: TensorType) -> PreparedInput:
    if not type.containers:
        return PreparedInput(*fit_array(values, type))
    outer, inner = type.containers[0], TensorType(type.element, type.shape, type.containers[1:])
    if outer == "optional":
        return PreparedInput(None, "no value") if values is None else _from_values(values, inner)
    if outer == "sequence" and not isinstance(values, str | Mapping) and _has_items(values):
        items = [_from_values(item, inner).array for item in values]
        return PreparedInput(items, f"a sequence of {len(items)}")
    if outer.startswith("map<") and isinstance(values, Mapping):
        key_type = ElementType[outer.removeprefix("map<").removesuffix(">").upper()]
        keys = fit_array(list(values), TensorType(key_type))[0].tolist()
        items = fit_array(list(values.values()), TensorType(type.element, (len(keys),)))[0].tolist()
        return PreparedInput(dict(zip(keys, items, strict=True)), f"a map of {len(keys)}")
    given = format_shape(values.shape) if hasattr(values, "shape") else values.__class__.__name__
    raise StudioError(
        f"it takes a {type}, but was given a {given}. "
        "Give a list for a sequence and a dict for a map; other containers cannot be fed."
    )


def _has_items(values: Any) -> bool:
    return isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
