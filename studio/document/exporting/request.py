"""What an export is asked for, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from studio.graph import OutputPort
from studio.ops import Analysed
from studio.progress import Progress
from studio.rewrite.selection import select_outputs


@dataclass(frozen=True)
class ExportRequest:
    model: Analysed
    path: Path
    outputs: Mapping[str, OutputPort] | None  # None unless the user named tensors
    with_lengths: bool
    progress: Progress
    opset: int | None = None

    def chosen_part(self) -> Analysed:
        """What the named tensors need; with none named, the whole model."""
        return select_outputs(self.model, self.outputs) if self.outputs else self.model


@dataclass(frozen=True)
class ExportReport:
    path: Path
    format: str  # as `Document.format`, or "project"
    checks: tuple[str, ...] = ()  # each check that was made, with its result
    passed: bool = True  # False if one of them found something


def format_name(model: Analysed) -> str:
    return str(model.network.properties["format"])
