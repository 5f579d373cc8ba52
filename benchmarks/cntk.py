"""Warm runs of the corpus's real CNTK networks, beside CNTK 2.7 on the CPU.

Both sides get the case's own inputs, give the same outputs and choose their own number of threads.
CNTK times its `eval` inside its own process. Ours is the whole of `document.run`.
"""

import json
import subprocess
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import studio
from benchmarks.harness import ORACLES, SHARED, Bench, Figure, median_seconds

ROUNDS = 51
LIMITS = {
    "real_cifar_convnet_v1_14": 0.5,
    "real_cifar_resnet_v1_10": 0.5,
    "real_java_resnet_v1_15": 0.5,
    "real_resnet20_v1_18": 0.5,
    "real_atis_v2": 1.0,
    "real_slu_bidirectional_v1_14": 1.0,
    "real_slu_forward_v1_10": 1.0,
    "real_slu_nobn_v1_14": 1.0,
}


def measure(bench: Bench) -> Iterable[Figure]:
    for name, limit in LIMITS.items():
        model = bench.case(f"cntk/{name}")
        given = model.with_name("inputs.npz")
        run = partial(studio.open(model).run, dict(np.load(given)))
        theirs = _cntk_seconds(model, given, list(run()), bench.folder / "cntk-outputs.npz")
        (ours,) = median_seconds(run, rounds=ROUNDS)
        yield Figure(f"Warm run, {name}", ours * 1e3, "CNTK 2.7", theirs * 1e3, "ms", limit)


def _cntk_seconds(model: Path, given: Path, outputs: Sequence[str], result: Path) -> float:
    program = [ORACLES / "cntk" / "python", SHARED / "oracles" / "cntk_eval.py"]
    options = ["--repeat", str(ROUNDS), "--output", *outputs]
    command = [*map(str, (*program, model, given, result)), *options]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return float(json.loads(printed.splitlines()[-1])["median_seconds"])
