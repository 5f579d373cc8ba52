import json
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def cntk_batch(shared, oracles, tmp_path_factory):
    """Takes (file, inputs, output names) for each job. Gives its arrays, or CNTK's complaint."""

    def run(jobs):
        folder, commands = tmp_path_factory.mktemp("cntk"), []
        for number, (model, inputs, outputs) in enumerate(jobs):
            given, result = folder / f"{number}.in.npz", folder / f"{number}.out.npz"
            np.savez(given, **inputs)
            commands.append([str(model), str(given), str(result), "--output", *outputs])
        (folder / "jobs.json").write_text(json.dumps(commands))
        script = Path(__file__).with_name("cntk_batch.py")
        command = [oracles / "cntk" / "python", script, shared / "oracles", folder / "jobs.json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        errors = json.loads(done.stdout.splitlines()[-1])
        return [error or dict(np.load(job[2])) for job, error in zip(commands, errors, strict=True)]

    return run
