"""Shapes, reductions, indexing, element-wise ops and products against real CNTK."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import studio

_UNARY = """Softmax LogSoftmax Hardmax Reshape TransposeAxes Slice Squeeze Pad ReduceElements SumAll
    OneHot TopK ConstantOp Cast Dropout StraightThrough Times"""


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


def test_cntk_agrees_with_layers_from_the_palette(real_cntk, tmp_path):
    random, document = np.random.default_rng(0), studio.new("cntk2")
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (2, 3, 4), "dynamic_axes": "batch"})
        table = edit.add_constant(random.uniform(size=(5, 3)).astype("f"))
        weights = edit.add_constant(np.array([1, 2, 5], "f"))
        operands = {op: [x] for op in _UNARY.split()} | {
            "Splice": [x, x],
            "Crop": [x, x],
            "Gather": [x, table],
            "EyeLikeOp": [table],
            "ToBatch": [edit.add_layer("UnpackBatch", inputs=[x])],
            "RandomSampleInclusionFrequency": [weights],
            "RandomDistribution": [],
            "Assign": [edit.add_constant(np.zeros(3, "f")), weights],
        }
        for op, sources in operands.items():
            edit.add_layer("Output", inputs=[edit.add_layer(op, op, inputs=sources)])
    document.save(tmp_path / "palette.model")
    inputs = {"x": random.uniform(0, 4, (2, 2, 3, 4)).astype("f")}
    actual = document.run(inputs)
    expected = real_cntk(tmp_path / "palette.model", inputs, list(actual))
    assert actual.pop("RandomDistribution").shape == expected.pop("RandomDistribution").shape
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, 1e-5, 1e-6, err_msg=name, strict=True)
