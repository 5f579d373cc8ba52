import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from studio.errors import Cancelled, StudioError
from studio.runtime.failures import RunFailure
from studio.runtime.worker import Worker
from tests.runtime.models import ENDLESS, save

X = np.arange(4, dtype=np.float32)
ONCE = {"x": X, "count": np.array(1)}
FOR_EVER = {"x": X, "count": np.array(2**60)}


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.close()


@pytest.fixture
def loop(tmp_path):
    return save(tmp_path / "loop.onnx", ENDLESS)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_results_are_mapped_leave_no_files_and_outlive_the_worker(worker, loop):
    (y,) = worker.run(loop, ONCE).values
    folder = worker.folder
    assert folder.stat().st_mode & 0o077 == 0
    assert list(folder.iterdir()) == []
    worker.close()
    assert not folder.exists()
    assert not y.flags.writeable
    np.testing.assert_allclose(y, np.sin(X), rtol=1e-6)


def test_a_session_stays_warm(worker, loop):
    worker.run(loop, ONCE)
    loop.write_bytes(b"no longer a model")
    np.testing.assert_allclose(worker.run(loop, ONCE).values[0], np.sin(X), rtol=1e-6)


def test_a_death_fails_that_run_only(worker, loop):
    worker.run(loop, ONCE)
    pid = worker.pid

    def kill(stage, fraction):
        os.kill(pid, signal.SIGKILL)

    with pytest.raises(StudioError, match=r"stopped unexpectedly \(Killed\)"):
        worker.run(loop, FOR_EVER, progress=kill)
    np.testing.assert_allclose(worker.run(loop, ONCE).values[0], np.sin(X), rtol=1e-6)
    assert worker.pid != pid


def test_a_progress_callback_that_raises_kills_the_process(worker, loop):
    worker.start()
    pid = worker.pid

    def cancel(stage, fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        worker.run(loop, FOR_EVER, progress=cancel)
    assert not is_alive(pid)


def test_a_process_that_cannot_start_is_explained(worker, loop, monkeypatch, tmp_path):
    gc.collect()
    (other := Worker()).start()  # takes the spare process, if there is one
    monkeypatch.setattr(sys, "executable", str(tmp_path / "removed"))
    with pytest.raises(StudioError, match="cannot start"):
        worker.run(loop, ONCE)
    other.close()


def test_one_spare_process_waits_for_the_next_worker_and_has_forgotten_its_models(worker, loop):
    gc.collect()  # so that no earlier worker gives up its process in between
    first, second = Worker(), Worker()
    for each in (first, second):
        each.run(loop, ONCE)
    kept, ended = first.pid, second.pid
    first.close()
    second.close()
    loop.write_bytes(b"no longer a model")
    with pytest.raises(RunFailure):
        worker.run(loop, ONCE)
    assert worker.pid == kept and not is_alive(ended)


def test_collection_cleans_up(loop):
    worker = Worker()
    worker.run(loop, ONCE)
    folder = worker.folder
    del worker
    gc.collect()
    assert not folder.exists()


def test_the_current_folder_shadows_nothing_and_nothing_is_printed(
    worker, loop, tmp_path, monkeypatch, capfd
):
    for name in ("numpy", "studio", "json"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RunFailure, match="broadcast"):
        bad = save(tmp_path / "bad.onnx", "g (float[N] x, float[M] z) => (y) { y = Add(x, z) }")
        worker.run(bad, {"x": X, "z": X[:3]})
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_a_busy_worker_ends_with_its_parent_and_removes_its_files(loop):
    script = """
import os, signal, sys, numpy as np
from studio.runtime.worker import Worker
worker, x = Worker(), np.ones(4, np.float32)
worker.run(sys.argv[1], {"x": x, "count": np.array(1)})
print(worker.pid, worker.folder, "onnxruntime" in sys.modules, flush=True)
die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
worker.run(sys.argv[1], {"x": x, "count": np.array(2**60)}, progress=die)
"""
    done = subprocess.run([sys.executable, "-c", script, loop], capture_output=True, text=True)
    pid, folder, imported = done.stdout.split()
    deadline = time.monotonic() + 30
    while is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_alive(pid) and not Path(folder).exists()
    assert imported == "False"
