import json

import numpy as np
import pytest

from studio.cli.main import main
from tests.surgery.diff.models import WEIGHTS, chain


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    chain("a:Abs", "m:MatMul").save("a.onnx")
    chain("a:Abs", "m:MatMul", weights=WEIGHTS + 1).save("b.onnx")

    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["diff", *arguments])
        return ended.value.code, *capsys.readouterr()

    return command


def test_exit_statuses(compare):
    assert compare("a.onnx", "a.onnx") == (0, "No differences.\n", "")
    status, out, _ = compare("a.onnx", "b.onnx")
    assert status == 1 and "m.w: weights: float32 4×4; 16 of 16 values differ" in out
    status, out, error = compare("a.onnx", "absent.onnx")
    assert (status, out) == (2, "") and "absent.onnx" in error


def test_json_with_a_run(compare):
    np.save("x.npy", np.ones((2, 4), np.float32))
    status, out, _ = compare("a.onnx", "b.onnx", "--input", "x.npy", "--json")
    report = json.loads(out)
    assert status == 1 and report["differ"] and report["layers"]["changed"] == 1
    assert report["differences"][0]["gap"] == {
        "differing": 16,
        "count": 16,
        "largest": 1,
        "mean": 1,
    }
    assert report["run"]["parting"]["layer"] == "m"
    assert report["run"]["parting"]["gap"]["largest"] == 4
