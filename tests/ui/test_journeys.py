"""Whole tasks, from an empty window to a file that other programs accept."""

from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
from PySide6.QtCore import QMimeData, QPoint, QUrl


def run_plainly(path, inputs):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)


def test_a_legacy_detector_is_opened_run_edited_and_exported(user, corpus, tmp_path):
    case = corpus("openvino/real-v6-face-detection-adas-0001")
    picture = case.inputs["data"].astype(np.float32)
    np.save(tmp_path / "face.npy", picture)
    user.open(case.model)
    assert "model.xml" in user.window.windowTitle()
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(tmp_path / "face.npy")])
    user.drop(dropped, QPoint(5, 5), user.window)
    user.run()

    user.click("conv1")
    panel = user.workspace.tensors
    user.wait(lambda: panel.view_name == "maps")
    assert panel.shown.shape == (1, 24, 192, 336)

    user.enter("0, 2", user.workspace.inspector.form.editors["strides"].widget)
    (problem,) = user.workspace.problems.items
    assert (problem.code, problem.layer) == ("bad-attribute", user.document.network["conv1"].id)
    assert "strides" in user.workspace.inspector.form.problems.text()
    user.press("Ctrl+Z")
    assert user.workspace.problems.items == []

    user.run()
    before = user.tensor_of("detection_out")
    tolerance = case.meta["rtol"], case.meta["atol"]
    np.testing.assert_allclose(before, case.expected["detection_out"], *tolerance)
    user.find("relu1")
    user.press("Ctrl+Del")
    assert "relu1" not in user.document.network.names
    user.run()
    after = user.tensor_of("detection_out")
    assert not np.allclose(after, before, atol=0.01)

    user.press("Ctrl+E")
    user.choose_file(tmp_path / "edited.onnx")
    assert "Passes ONNX's full checker" in user.window.notice.text
    (exported,) = run_plainly(tmp_path / "edited.onnx", {"data": picture})
    np.testing.assert_allclose(exported, after, *tolerance)


def test_a_classifier_is_dragged_together_run_and_exported(user, tmp_path):
    user.new()
    ops = "Input", "Conv", "Relu", "MaxPool", "Flatten", "Gemm", "Softmax", "Output"
    spots = [QPoint(150 + 330 * (at // 4), 60 + 125 * (at % 4)) for at in range(len(ops))]
    layers = [user.drag_from_palette(op, spot) for op, spot in zip(ops, spots, strict=True)]
    assert tuple(layer.op.name for layer in layers) == ops
    user.press("Ctrl+0")
    for source, target in pairwise(layers):
        user.wire(source.outputs[0], target.inputs[0])
    assert user.document.diagnostics == []

    user.run()
    shown = user.tensor_of("softmax")
    np.testing.assert_allclose(shown.sum(axis=1), 1, rtol=1e-5)
    fed = {"input": user.tensor_of("input")}
    user.press("Ctrl+E")
    user.choose_file(tmp_path / "drawn.onnx")
    onnx.checker.check_model(tmp_path / "drawn.onnx", full_check=True)
    np.testing.assert_allclose(run_plainly(tmp_path / "drawn.onnx", fed)[0], shown, atol=1e-6)
