"""The names under which a lowered network takes and gives the state of a variable."""

from typing import NamedTuple


class StateNames(NamedTuple):
    input: str
    output: str  # to be fed to `input` in the next run
    reset: str  # true in the first run. Only a variable that does not start at zero has it.

    @staticmethod
    def of(variable: str) -> "StateNames":
        return StateNames(f"{variable}.in", f"{variable}.out", f"{variable}.reset")
