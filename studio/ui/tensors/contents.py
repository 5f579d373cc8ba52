"""Turns whatever a port carries (tensor, sequence or map) into arrays that the views can show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from studio.graph import Array, OutputPort
from studio.ops import Analysed
from studio.ui.tensors.numbers import exact, index_text


@dataclass(frozen=True, eq=False)
class Content:
    array: Array
    keys: tuple[str, ...] = ()  # of a map: they name the places along the last axis
    kernels: bool = False  # weights, with filters and channels as the first two axes
    picture: str = ""  # "RGB" or "BGR" if it was made from an image
    sequence: int | None = None  # its place in the batch, if the first axis is time
    stored: OutputPort | None = None  # the constant that holds it, if it can be edited
    labels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # by number of classes

    @property
    def class_axes(self) -> list[int]:
        """Those that could run over classes."""
        first = 0 if self.sequence is None else 1
        return [at for at, size in enumerate(self.array.shape) if at >= first and size > 1]

    def place(self, index: Sequence[int]) -> str:
        """How the user would write this index."""
        if self.sequence is not None:
            return index_text([self.sequence, f"t={index[0]}", *index[1:]])
        return index_text([*index[:-1], self.keys[index[-1]]] if self.keys else index)

    def readout(self, index: Sequence[int]) -> str:
        return f"{self.place(index)} = {exact(self.array[tuple(index)])}"


def is_timed(model: Analysed, port: OutputPort, value: Any) -> bool:
    """Values from before an edit may lack the time axis that the network has now."""
    rank = len((type := model.type(port)).shape or ())
    return model.dialect.dynamic_rank(type) == 2 and getattr(value, "ndim", 0) == rank


def first_item(value: Any, timed: bool, lengths: Array | None, picture: str) -> Content | None:
    items = sequences(value[:1], lengths) if timed else unpack(value)
    return replace(items[0], picture=picture) if items else None


def sequences(batch: Array, lengths: Array | None) -> list[Content]:
    """One item for each sequence, without its padding."""
    return [
        Content(steps if lengths is None else steps[: lengths[at]], sequence=at)
        for at, steps in enumerate(batch)
    ]


def unpack(value: Any) -> list[Content]:
    """One item for a tensor or a map; one for each tensor of a sequence; none for no value."""
    items = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Mapping):
            items.append(Content(np.array(list(item.values())), tuple(map(exact, item))))
        elif _is_table(item):
            rows = [[row[key] for key in item[0]] for row in item]
            items.append(Content(np.array(rows), tuple(map(exact, item[0]))))
        elif isinstance(item, list | tuple):
            pending.extend(reversed(item))
        elif item is not None:
            items.append(Content(np.asarray(item)))
    return items


def _is_table(value: Any) -> bool:
    """Classifiers give a sequence of maps with the same keys: a row for each sample."""
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and all(isinstance(row, Mapping) and row.keys() == value[0].keys() for row in value)
    )
