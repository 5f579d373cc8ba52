import subprocess
from pathlib import Path

import numpy as np
import pytest

import studio


@pytest.fixture(scope="module")
def models(shared, oracles, tmp_path_factory):
    folder, script = (
        tmp_path_factory.mktemp("models"),
        Path(__file__).with_name("sequence_models.py"),
    )
    command = [oracles / "cntk" / "python", script, folder, shared / "oracles"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize(
    "name", ["selection", "axes", "loops", "stacks", "float64", "criteria", "ranking", "negatives"]
)
def test_results_are_cntks_whatever_the_padding_holds(models, name):
    inputs, expected = (dict(np.load(models / f"{name}.{at}.npz")) for at in ("inputs", "expected"))
    for key, array in inputs.items():
        for row, length in enumerate(inputs.get(f"{key}.lengths", [])):
            array[row, length:] = np.nan
    document = studio.open(models / f"{name}.model")
    assert document.diagnostics == []
    result = document.run(inputs, [key for key in expected if not key.endswith(".lengths")])
    for key, wanted in expected.items():
        assert result[key].shape == wanted.shape, key
        np.testing.assert_allclose(result[key], wanted, rtol=1e-4, atol=1e-5, err_msg=key)


@pytest.mark.parametrize("name", ["selection", "axes", "loops"])
def test_padding_beyond_the_longest_sequence_changes_nothing(models, name):
    inputs, expected = (dict(np.load(models / f"{name}.{at}.npz")) for at in ("inputs", "expected"))
    for key in [key for key in inputs if f"{key}.lengths" in inputs]:
        inputs[key] = np.pad(inputs[key], [(0, 0), (0, 2), (0, 0)], constant_values=9)
    names = [key for key in expected if not key.endswith(".lengths")]
    result = studio.open(models / f"{name}.model").run(inputs, names)
    for key, wanted in expected.items():
        found = result[key][:, : wanted.shape[1]] if f"{key}.lengths" in expected else result[key]
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5, err_msg=key)
