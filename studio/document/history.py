"""Undo and redo. Steps hold change sets, which share layers and tensors with the network."""

from dataclasses import dataclass

from studio.graph import ChangeSet


@dataclass(frozen=True, eq=False)
class Step:
    label: str
    change: ChangeSet


class History:
    def __init__(self) -> None:
        self._done: list[Step] = []
        self._undone: list[Step] = []

    @property
    def last_done(self) -> Step | None:
        """What an undo would take back. It also identifies the present state."""
        return self._done[-1] if self._done else None

    @property
    def last_undone(self) -> Step | None:
        return self._undone[-1] if self._undone else None

    def steps_from(self, state: Step | None) -> list[Step] | None:
        """Those between that state and the present one; None if no undo or redo leads there."""
        if state is None:
            return self._done[:]
        if state in self._done:
            return self._done[self._done.index(state) + 1 :]
        return self._undone[self._undone.index(state) :] if state in self._undone else None

    def record(self, step: Step) -> None:
        self._done.append(step)
        self._undone.clear()

    def undo(self) -> ChangeSet:
        """The change that takes the last step back; empty if there is none."""
        if not self._done:
            return ChangeSet()
        self._undone.append(self._done.pop())
        return self._undone[-1].change.inverse()

    def redo(self) -> ChangeSet:
        if not self._undone:
            return ChangeSet()
        self._done.append(self._undone.pop())
        return self._done[-1].change
