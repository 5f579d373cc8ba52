"""What the benchmarks share: their inputs, their clocks and the form of a result."""

import functools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
ORACLES = ROOT / ".oracles"


@dataclass(frozen=True)
class Figure:
    """Ours beside a peer, or beside ourselves at a smaller size, in the same run."""

    what: str
    ours: float
    against: str
    theirs: float
    unit: str
    limit: float | None  # the most that ours / theirs may be; None if it is only for the record

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def holds(self) -> bool:
        return self.limit is None or self.ratio <= self.limit


class Bench:
    """Keeps generated models in `folder`, so that a second run finds them there."""

    def __init__(self, folder: Path, netron_python: str) -> None:
        self.folder = folder
        self._netron_python = netron_python
        self.netron = functools.cache(self._netron)

    def graph(self, nodes: int) -> Path:
        path = self.folder / f"graph-{nodes}.onnx"
        if not path.exists():
            script = SHARED / "bench" / "make_graph.py"
            subprocess.run(
                [sys.executable, script, str(nodes), path], check=True, capture_output=True
            )
        return path

    def case(self, name: str) -> Path:
        """The model of a corpus case, such as "cntk/real_resnet20_v1_18"."""
        folder = SHARED / "corpus" / name
        return folder / str(json.loads((folder / "case.json").read_bytes())["model"])

    def minilm(self) -> Path:
        path = self.folder / "minilm.onnx"
        if not path.exists():
            sys.exit(f"Copy onnx/model.onnx of Xenova/all-MiniLM-L6-v2 to {path}.")
        return path

    def _netron(self, model: Path) -> Mapping[str, Any]:
        command = [self._netron_python, str(SHARED / "bench" / "netron_time.py"), str(model)]
        result: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
        if result["status"] != "ok":
            sys.exit(f"Netron could not be timed on {model.name}: {result['status']}")
        return result


def median_seconds(*works: Callable[[], object], rounds: int = 21) -> list[float]:
    """Wall time of each. They take turns, so that a busy moment falls on all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            started = time.perf_counter()
            work()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]
