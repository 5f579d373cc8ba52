"""How an operation is tried out on a copy, shown, and then applied as one undo step."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, Generic, ParamSpec

from studio.document import Changed, Document, Snapshot
from studio.graph import ChangeSet, Diagnostic, Severity
from studio.ops import Analysed
from studio.progress import Progress, silent

P = ParamSpec("P")


class Draft(Document):
    """A scratch copy. An operation may edit it in many steps, analyse it and run it."""

    def __init__(self, original: Analysed, progress: Progress) -> None:
        super().__init__(original.network.snapshot(), progress=progress)
        self.original, self.progress = original, progress
        self.notes: list[str] = []  # for the user: what was done, checked or left alone
        self.changes = ChangeSet()
        self.subscribe(self._absorb)

    def new_errors(self) -> list[Diagnostic]:
        """Errors that the original did not have."""
        old = {(item.code, item.layer) for item in self.original.diagnostics}
        errors = (item for item in self.diagnostics if item.severity is Severity.ERROR)
        return [item for item in errors if (item.code, item.layer) not in old]

    def _absorb(self, event: Changed) -> None:
        self.changes.absorb(event.change)


@dataclass(frozen=True)
class Proposal:
    """What an operation will change, or has changed."""

    label: str
    before: Analysed
    after: Analysed
    changes: ChangeSet
    notes: tuple[str, ...]
    revision: int  # of the document that it was made for

    def apply(self, document: Document) -> None:
        document.commit(self.label, self.changes, self.revision)


class Operation(Generic[P]):
    """Call it with a document to apply it. If it is refused, nothing has changed."""

    def __init__(self, label: str, perform: Callable[Concatenate[Draft, P], object]) -> None:
        self.label, self.perform = label, perform
        functools.update_wrapper(self, perform)

    def __call__(self, document: Document, /, *args: P.args, **kwargs: P.kwargs) -> Proposal:
        proposal = self.propose(document.snapshot(), silent, *args, **kwargs)
        proposal.apply(document)
        return proposal

    def propose(
        self, snapshot: Snapshot, progress: Progress, /, *args: P.args, **kwargs: P.kwargs
    ) -> Proposal:
        """Changes nothing, and may be called on any thread."""
        draft = Draft(snapshot.model, progress)
        try:
            self.perform(draft, *args, **kwargs)
        finally:
            draft.close()
        notes, after = tuple(draft.notes), draft.analysis.snapshot()
        return Proposal(self.label, snapshot.model, after, draft.changes, notes, snapshot.revision)


def operation(label: str) -> Callable[[Callable[Concatenate[Draft, P], object]], Operation[P]]:
    """A decorator for a function that works on a draft. The label names the undo step."""
    return lambda perform: Operation(label, perform)
