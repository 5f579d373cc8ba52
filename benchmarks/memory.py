"""The editor's private memory with a 2 GB model open. Linux only.

Each model gets a fresh process with the main window. The figure is the most anonymous memory
that it holds once it is idle after opening, after selecting each of three weights and a layer
that uses one, and after saving. Then 100 edits are made, undone and redone.
"""

import gc
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from benchmarks import large_models
from benchmarks.editor import editor
from benchmarks.harness import ROOT, Bench, Figure
from studio.ui.window import MainWindow

MODELS = {
    "ONNX": large_models.onnx_model,
    "IR": large_models.ir_model,
    "CNTK v1": large_models.cntk1_model,
}
UNDO_STEPS = 100
MB = 1e6
_QUIET_MS = 100


def measure(bench: Bench) -> Iterator[Figure]:
    for title, make in MODELS.items():
        command = [sys.executable, "-m", __name__, str(make(bench))]
        held = json.loads(subprocess.check_output(command, cwd=ROOT))
        most = max(held["open"], held["selected"], held["saved"])
        whole, one = large_models.TOTAL_BYTES / MB, large_models.WEIGHT_BYTES / MB
        yield Figure(f"Private memory, 2 GB {title}", most / MB, "the file", whole, "MB", 0.25)
        growth = max(held["edited"] - held["saved"], 0) / MB
        yield Figure(f"{UNDO_STEPS} undo steps, 2 GB {title}", growth, "one weight", one, "MB", 0.1)


def private_bytes() -> int:
    found = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * sum(map(int, found))


def idle_bytes(window: MainWindow) -> int:
    """Once no job is left, and the process has stopped working."""
    while True:
        started, loop = time.process_time(), QEventLoop()
        QTimer.singleShot(_QUIET_MS, loop.quit)
        loop.exec()
        if not window.busy and time.process_time() - started < _QUIET_MS / 1000 / 20:
            gc.collect()
            return private_bytes()


def watch(model: Path, folder: Path) -> dict[str, int]:
    with editor() as window:
        window.files.open(model)
        held = {"open": idle_bytes(window), "selected": 0}
        assert window.workspace
        session = window.workspace.session
        document, names = session.document, session.document.network.names
        for name in ("m0", "w0", "w1", "w2"):
            session.go_to(names[name])
            held["selected"] = max(held["selected"], idle_bytes(window))
        document.path = folder / model.name
        window.files.save()
        held["saved"] = idle_bytes(window)
        assert document.path.exists()
        weights = [names[f"w{index}"] for index in range(large_models.LAYERS)]
        for step in range(UNDO_STEPS):
            with document.edit("Rename") as edit:
                edit.rename(weights[step % len(weights)], f"weight {step}")
        for replay in (document.undo, document.redo):
            assert all(replay() for _ in range(UNDO_STEPS))
        return held | {"edited": idle_bytes(window)}


if __name__ == "__main__":
    path = Path(sys.argv[1])
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        print(json.dumps(watch(path, Path(scratch))))
