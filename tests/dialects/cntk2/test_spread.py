"""Shapes, reductions, indexing, element-wise ops and products against real CNTK."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import studio


@pytest.fixture(scope="module")
def models(oracles, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spread")
    command = [oracles / "cntk" / "python", Path(__file__).with_name("spread_models.py"), folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize(
    ("group", "dtype", "tolerance"),
    [(group, "float32", 2e-5) for group in ("shaping", "arithmetic", "sequences", "crops", "free")]
    + [(group, "float64", 1e-12) for group in ("shaping", "arithmetic")],
)
def test_the_export_gives_cntks_numbers(models, real_cntk, tmp_path, group, dtype, tolerance):
    path = models / f"{group}_{dtype}.model"
    inputs, document = dict(np.load(path.with_suffix(".npz"))), studio.open(path)
    assert document.diagnostics == []
    ports = document.analysis.outputs()
    expected = real_cntk(path, inputs, list(ports))

    # ONNX Runtime alone must be able to run it: a missing kernel is a failure.
    exported = tmp_path / "model.onnx"
    document.export(exported, outputs=list(ports), with_lengths="s" in inputs)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported)
    names = [item.name for item in session.get_outputs()]
    feed = {item.name: inputs[item.name] for item in session.get_inputs()}
    actual = dict(zip(names, session.run(None, feed), strict=True))

    assert actual.keys() == expected.keys()
    wrong = [
        name
        for name, array in expected.items()
        if (actual[name].shape, actual[name].dtype) != (array.shape, array.dtype)
        or not np.allclose(actual[name], array, tolerance, tolerance, equal_nan=True)
    ]
    assert wrong == []
    for name, port in ports.items():
        sizes = zip(document.analysis.type(port).shape, expected[name].shape, strict=True)
        assert all(dim == size for dim, size in sizes if isinstance(dim, int)), name
