import runpy

import numpy as np
import onnx
import pytest

import studio
from studio.runtime import tools


@pytest.fixture
def unchecked(monkeypatch):
    """The export's own check would start torch anew for each test."""
    monkeypatch.setattr(tools, "has_torch", lambda: False)


@pytest.fixture
def exported(tmp_path, unchecked):
    def export(document):
        report = document.export(tmp_path / "net.py")
        return runpy.run_path(str(report.path)), report

    return export


@pytest.fixture
def parsed(tmp_path):
    """A file with these nodes. Shapes stand for random initializers; `x` and `y` are its ends."""

    def write(nodes, x, opset=21, **constants):
        random = np.random.default_rng(0)
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": {opset}]> g (float{list(x)} x) => (y) {{{nodes}}}'
        )
        for name, given in constants.items():
            values = random.uniform(-1, 1, given).astype("f") if type(given) is tuple else given
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
        onnx.save(onnx.shape_inference.infer_shapes(model), tmp_path / "model.onnx")
        return studio.open(tmp_path / "model.onnx")

    return write
