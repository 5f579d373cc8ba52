"""The worker process, seen from the program that starts it."""

import contextlib
import itertools
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from studio.errors import StudioError
from studio.progress import Progress, silent
from studio.runtime.failures import RunFailure
from studio.runtime.values import RunValue, map_values, write_values

_POLL_SECONDS = 0.05
_IMPORT_ROOT = Path(__file__).absolute().parents[2]


@dataclass(frozen=True)
class Outcome:
    values: list[RunValue]  # of the model's outputs, in order
    seconds: float  # of computing alone
    notes: tuple[str, ...]  # what had to be done differently from a plain run in ONNX Runtime


class Worker:
    """Serves one thread at a time, and starts a process whenever it has none.

    While it waits it calls `progress` often. If that raises, the process is killed.
    """

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._numbers = itertools.count()
        self._stop: weakref.finalize[Any, Worker] | None = None
        self._remove: weakref.finalize[Any, Worker] | None = None

    @property
    def pid(self) -> int | None:
        """None unless a process is alive."""
        return self._process.pid if self._process and self._process.poll() is None else None

    @property
    def folder(self) -> Path:
        """The scratch folder, which only this user can read."""
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="network-studio-"))
            self._remove = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        # The system may clear out temporary files under a program that stays open for weeks.
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder

    def new_path(self, stem: str) -> Path:
        return self.folder / f"{stem}-{next(self._numbers)}"

    def start(self) -> None:
        """Returns at once, so that the process can load while the caller prepares its work."""
        if self.pid is not None:
            return
        self._kill()
        try:
            self._process = _spawn(self.folder)
        except OSError as error:
            raise StudioError(f"The process that runs networks cannot start: {error}") from None
        self._stop = weakref.finalize(self, _end, self._process)
        self._replies = queue.SimpleQueue()
        relay = (self._process.stdout, self._replies)
        threading.Thread(target=_relay, args=relay, name="worker replies", daemon=True).start()

    def run(
        self,
        model: Path,
        feeds: Mapping[str, RunValue],
        progress: Progress = silent,
    ) -> Outcome:
        """Run an ONNX file, which must not change while this worker lives. Raises RunFailure."""
        given, results = self.new_path("inputs"), self.new_path("results")
        try:
            write_values(given, [dict(feeds)])
            job = {"model": str(model), "inputs": str(given), "results": str(results)}
            reply = self._ask({"job": "run", **job}, "Running", progress)
            return Outcome(map_values(results), reply["seconds"], tuple(reply["notes"]))
        finally:
            for path in (given, results):
                # Windows keeps a file while it is mapped; it then goes with the folder.
                with contextlib.suppress(OSError):
                    path.unlink()

    def check(self, model: Path, progress: Progress = silent) -> None:
        """Apply ONNX's full checker. Raises RunFailure with its finding."""
        self._ask({"job": "check", "model": str(model)}, "Checking", progress)

    def close(self) -> None:
        """End the process and remove the scratch folder. Results already returned stay valid."""
        self._kill()
        if self._remove:
            self._remove()
        self._folder = None

    def _ask(self, request: Mapping[str, Any], stage: str, progress: Progress) -> Any:
        self.start()
        assert self._process and self._process.stdin
        try:
            # A dead process is noticed below, by the end of its replies.
            with contextlib.suppress(OSError):
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
            line = self._await_reply(stage, progress)
            if not line.endswith(b"\n"):
                raise StudioError(_describe_death(self._process.wait()))
        except BaseException:
            self._kill()
            raise
        reply = json.loads(line)
        if "error" in reply:
            raise RunFailure(reply["error"], reply["node"])
        return reply

    def _await_reply(self, stage: str, progress: Progress) -> bytes:
        while True:
            progress(stage, None)
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=_POLL_SECONDS)

    def _kill(self) -> None:
        if self._stop:
            self._stop()
        self._process = None


def _spawn(folder: Path) -> subprocess.Popen[bytes]:
    search_path = os.pathsep.join(filter(None, (str(_IMPORT_ROOT), os.environ.get("PYTHONPATH"))))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "studio.runtime.server", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": search_path},
        start_new_session=True,  # Ctrl+C is for the parent to handle
    )


def _relay(stream: IO[bytes], replies: queue.SimpleQueue[bytes]) -> None:
    with stream:
        for line in stream:
            replies.put(line)
    replies.put(b"")


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    assert process.stdin
    with contextlib.suppress(OSError):
        process.stdin.close()


def _describe_death(status: int) -> str:
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return (
        f"The process that runs networks stopped unexpectedly ({cause}), possibly for lack of "
        "memory. The network is unchanged. Run it again, or with fewer or smaller tensors."
    )
