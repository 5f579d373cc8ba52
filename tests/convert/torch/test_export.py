import re
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import studio
from studio.convert.torch import node
from studio.document.weights import named_weights
from studio.rewrite.freezing import set_frozen

PAGE = (Path(__file__).parents[3] / "docs" / "surgery" / "pytorch.md").read_text("utf-8")
RESCUE, TRAIN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
REAL = [
    "cntk/real_cifar_convnet_v1_14",
    "cntk/real_slu_forward_v1_10",
    "openvino/real-v3-squeezenet1.1-fp16",
]


@pytest.mark.parametrize("name", REAL)
def test_a_rescued_network_matches_its_runtime(corpus, name, tmp_path, monkeypatch, unchecked):
    monkeypatch.chdir(tmp_path)
    case = corpus(name)
    scope = {"source": case.model, "inputs": np.load(case.folder / "inputs.npz")}
    exec(RESCUE, scope)
    module = scope["rescued"]
    expected = np.load(case.folder / "expected.npz")[module["OUTPUTS"][0]]
    np.testing.assert_allclose(scope["results"].detach(), expected, rtol=1e-4, atol=1e-5)

    module["save_for_studio"](module["load"](), "back.safetensors")
    saved, weights = load_file("back.safetensors"), named_weights(studio.open(case.model).analysis)
    for key, values in saved.items():
        np.testing.assert_array_equal(values, weights[key].tensor.array())
    missing = [key for key, weight in weights.items() if not weight.frozen and key not in saved]
    assert len(missing) == 2 * ("slu" in name)  # the scales of its batch normalisations


def test_a_drawn_classifier_is_trained_and_imported(tmp_path, monkeypatch, unchecked):
    monkeypatch.chdir(tmp_path)
    exec(TRAIN, scope := {})
    theirs = scope["network"](scope["x"]).detach()
    np.testing.assert_allclose(scope["predictions"], theirs, rtol=1e-4, atol=1e-4)
    assert (scope["predictions"].argmax(1) == scope["labels"].numpy()).mean() > 0.95
    assert "self.hidden = nn.Linear(2, 16)" in Path("classifier.py").read_text()


def retrain(document, module, inputs, folder):
    """Changes every parameter; the document must then give what torch gives."""
    network = module["load"]()
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in filter(lambda p: p.requires_grad, network.parameters()):
            parameter += 0.02 * torch.randn_like(parameter)
        theirs = network(*(torch.tensor(inputs[name]) for name in module["INPUTS"]))
    module["save_for_studio"](network, folder / "trained.safetensors")
    studio.surgery.import_weights(document, folder / "trained.safetensors")
    ours, results = document.run(inputs), theirs if type(theirs) is tuple else [theirs]
    for name, result in zip(module["OUTPUTS"], results, strict=True):
        np.testing.assert_allclose(ours[name], result, rtol=1e-4, atol=1e-4)


def test_a_loop_returns_its_weights_and_reports_the_merged_ones(corpus, exported, tmp_path):
    case = corpus(REAL[1])
    module, report = exported(document := studio.open(case.model))
    assert re.search(r"merged .* not trained: '[^']*scale', '[^']*scale'\.", report.checks[-1])
    retrain(document, module, dict(np.load(case.folder / "inputs.npz")), tmp_path)


@pytest.mark.parametrize("name", ["cntk/shared_parameters_v2", "openvino/gen-v6-gru-sequence-lbr"])
def test_tied_and_padded_weights_are_trained_and_return(corpus, exported, tmp_path, name):
    case = corpus(name)
    module, report = exported(document := studio.open(case.model))
    assert len(report.checks) == 1
    retrain(document, module, dict(np.load(case.folder / "inputs.npz")), tmp_path)


def test_reordered_gates_return_to_their_places(parsed, exported, tmp_path):
    nodes = 'y = LSTM<hidden_size=4, direction="bidirectional">(x, w, r, b)'
    document = parsed(nodes, (5, 2, 3), w=(2, 16, 3), r=(2, 16, 4), b=(2, 32))
    module, _ = exported(document)
    assert [type(child) for child in module["load"]().children()] == [torch.nn.LSTM]
    retrain(document, module, {"x": np.linspace(-1, 1, 30, dtype="f").reshape(5, 2, 3)}, tmp_path)


def test_frozen_weights_and_settings_are_not_trained_and_shared_ones_are_one(parsed, exported):
    nodes = "[first] a = MatMul(x, v) b = MatMul(a, w) c = MatMul(b, w) y = Mul(c, half)"
    document = parsed(nodes, (1, 2), v=(2, 2), w=(2, 2), half=np.float32(0.5))
    with document.edit("Freeze") as edit:
        set_frozen(edit, "v", True)
    parameters = exported(document)[0]["load"]().named_parameters()
    assert {key: p.requires_grad for key, p in parameters} == {"w": True, "first.weight": False}


def test_the_modules_own_weights_are_not_overwritten(parsed, exported):
    module, _ = exported(parsed("y = MatMul(x, w)", (1, 2), w=(2, 2)))
    with pytest.raises(ValueError, match="own weights"):
        module["save_for_studio"](module["load"](), module["WEIGHTS"])


@pytest.mark.parametrize("is_right", [True, False])
def test_the_report_compares_a_run_in_torch(parsed, tmp_path, monkeypatch, is_right):
    if not is_right:
        monkeypatch.setitem(node.RULES, "Relu", lambda layer: f"{layer[0]} + 1")
    report = parsed("y = Relu(x)", (1, 8)).export(tmp_path / "net.py")
    assert report.passed == is_right
    assert ("PyTorch agrees" if is_right else "'y' has other values") in report.checks[0]
    assert {file.name for file in tmp_path.iterdir()} == {"model.onnx", "net.py", "net.safetensors"}
