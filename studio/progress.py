"""How long work tells its caller where it is."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeAlias, TypeVar

T = TypeVar("T")

# Takes the stage and its finished fraction (None if unknown). It may raise Cancelled.
Progress: TypeAlias = Callable[[str, float | None], None]

_REPORTS_PER_STAGE = 50


def silent(stage: str, fraction: float | None) -> None:
    """The progress callback of those who do not watch."""


def tracked(items: Collection[T], stage: str, progress: Progress) -> Iterator[T]:
    """Yield the items, reporting now and then."""
    interval = max(1, len(items) // _REPORTS_PER_STAGE)
    for done, item in enumerate(items):
        if done % interval == 0:
            progress(stage, done / len(items))
        yield item
