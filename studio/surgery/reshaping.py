"""Changing the batch and the shapes of a network's inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from studio.graph import Dim
from studio.surgery.operation import Draft, operation


@operation("Change input shapes")
def reshape(
    draft: Draft,
    batch: int | Literal["dynamic"] | None = None,
    inputs: Mapping[str, Sequence[Dim | str | None]] | None = None,
) -> None:
    """Give the network a new batch size, or its named inputs new shapes, or both.

    In a shape, a string names an open size, and None or -1 is an open size without a name.
    """
    raise NotImplementedError
