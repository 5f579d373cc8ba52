"""The result of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from studio.graph import LayerId
from studio.ops import Analysed


class Status(StrEnum):
    """Where several apply to a layer, the first one counts."""

    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    RENAMED = "renamed"
    SAME = "same"


@dataclass(frozen=True)
class Gap:
    """How two arrays of one shape differ. Text has no distances."""

    differing: int
    count: int
    largest: float | None
    mean: float | None  # over all elements

    def __str__(self) -> str:
        text = f"{self.differing:,} of {self.count:,} values differ"
        if self.largest is None:
            return text
        return f"{text}, by at most {self.largest:.3g} and {self.mean:.3g} on average"


@dataclass(frozen=True)
class Difference:
    status: Status
    aspect: str  # "layer", "name", "op", "attribute", "weights", "wiring", "port" or "property"
    key: str = ""  # of the attribute, port or property
    old: str | None = None
    new: str | None = None
    gap: Gap | None = None
    path: tuple[str, ...] = ()  # the layer's name, after those of the layers and bodies around it
    # The layer in each outermost network. For a difference in a body, that is the body's owner.
    before: LayerId | None = None
    after: LayerId | None = None

    @property
    def place(self) -> str:
        return " › ".join(self.path) or "the model"

    @property
    def subject(self) -> str:
        return f"{self.aspect} {self.key}".strip()

    def __str__(self) -> str:
        if self.aspect == "layer":
            return f"{self.place} ({self.new or self.old})"
        values = (
            self.old if self.old == self.new else f"{self.old or 'none'} → {self.new or 'none'}"
        )
        return f"{self.place}: {self.subject}: {values}{f'; {self.gap}' if self.gap else ''}"


@dataclass(frozen=True)
class Diff:
    """True if the models differ."""

    before: Analysed
    after: Analysed
    matches: Mapping[LayerId, LayerId]  # from the layers of `before` to those of `after`
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]  # what was not compared

    def __bool__(self) -> bool:
        return bool(self.differences)

    @property
    def by_tensor_names(self) -> bool:
        return self.before.network.dialect != self.after.network.dialect

    def statuses(self) -> dict[tuple[LayerId | None, LayerId | None], Status]:
        """For each layer of the outermost networks, keyed by its id before and after."""
        found: dict[tuple[LayerId | None, LayerId | None], Status]
        found = dict.fromkeys(self.matches.items(), Status.SAME)
        for item in self.differences:
            key = item.before, item.after
            if key not in found:
                found[key] = item.status
            elif item.status is not Status.RENAMED:
                found[key] = Status.CHANGED
            elif found[key] is Status.SAME:
                found[key] = Status.RENAMED
        found.pop((None, None), None)
        return found

    def counts(self) -> dict[Status, int]:
        statuses = list(self.statuses().values())
        return {status: statuses.count(status) for status in Status}
