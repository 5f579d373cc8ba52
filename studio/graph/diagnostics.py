"""What is wrong with a network, where, and what would fix it."""

from dataclasses import dataclass
from enum import StrEnum

from studio.graph.layer import LayerId, Port


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    severity: Severity
    code: str
    where: Port | LayerId | None  # None: the network as a whole
    message: str
    hint: str = ""
    attribute: str | None = None  # the key of the attribute at fault, if there is one

    @property
    def layer(self) -> LayerId | None:
        return self.where.layer if isinstance(self.where, tuple) else self.where
