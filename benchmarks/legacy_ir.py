"""A warm `document.run` of each real legacy IR with weights, beside the Inference Engine 2020.1.

Both have one thread. The engine gets a copy without <statistics>, so that it too computes in
float32. They take three turns, and each side's figure is the median of its best turn. Ours is
the whole call, with the trip to the worker process; the engine's is its `infer` alone.
"""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import studio
from benchmarks.harness import ORACLES, SHARED, Bench, Figure, median_seconds

TURNS, RUNS = 3, 15


def measure(bench: Bench) -> Iterable[Figure]:
    for weights in sorted((SHARED / "corpus" / "openvino").glob("real-v[1-7]-*/model.bin")):
        name = weights.parent.name
        ours, engine = _milliseconds(bench.case(f"openvino/{name}"))
        against = f"1.25 × the engine's {engine:.3g} ms + 1 ms"
        yield Figure(f"Warm run, `{name}`", ours, against, 1.25 * engine + 1, "ms", 1)


def _milliseconds(model: Path) -> tuple[float, float]:
    inputs = model.with_name("inputs.npz")
    feeds, ours, theirs = dict(np.load(inputs)), [], []
    document = studio.open(model)
    document.runner.threads = 1
    with tempfile.TemporaryDirectory() as folder:
        copy = _without_statistics(model, Path(folder))
        for _ in range(TURNS):
            ours.append(1000 * median_seconds(lambda: document.run(feeds), rounds=RUNS)[0])
            theirs.append(_engine_milliseconds(copy, inputs))
    document.close()
    return min(ours), min(theirs)


def _without_statistics(model: Path, folder: Path) -> Path:
    copy = folder / model.name
    copy.write_bytes(re.sub(rb"(?s)<statistics>.*</statistics>", b"", model.read_bytes()))
    shutil.copyfile(model.with_suffix(".bin"), copy.with_suffix(".bin"))
    return copy


def _engine_milliseconds(model: Path, inputs: Path) -> float:
    python = ORACLES / "inference_engine" / "python"
    script = SHARED / "oracles" / "inference_engine_eval.py"
    files = [model, inputs, model.with_name("outputs.npz")]
    printed = subprocess.check_output([python, script, *files, "--time", str(RUNS)])
    return float(json.loads(printed)["run_ms"])
