"""What keeps the way from launch to the first picture short."""

import subprocess
import sys
from types import SimpleNamespace

from studio.ui import jobs


def test_the_window_imports_no_library_that_only_some_work_needs():
    probe = "import sys, studio.cli.main, studio.ui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, check=True).stdout
    heavy = "onnx onnxruntime ml_dtypes networkx pyqtgraph PIL rich safetensors numpy.random"
    assert set(loaded.decode().split()) & set(heavy.split()) == set()


def test_a_job_reports_each_stage_but_not_each_step(qtbot, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 10)
    monkeypatch.setattr(jobs, "time", clock)

    def work(progress):
        for stage in ("Reading", "Checking"):
            for step in range(50):
                progress(stage, step / 100)
        clock.monotonic = lambda: 11
        progress("Checking", 0.9)

    job, heard = jobs.Job(work), []
    job.progressed.connect(lambda *report: heard.append(report))
    with qtbot.waitSignal(job.succeeded):
        job.start()
    assert heard == [("Reading", 0), ("Checking", 0), ("Checking", 0.9)]
