import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

import studio
from studio.document.exporting import onnx as exporting
from studio.errors import Cancelled, LayerError, StudioError
from studio.graph import Network
from studio.ops import Analysed
from tests.runtime.models import save

CHAIN = "g (float[N, 3] x) => (float[N, 3] y) { inner = Neg(x) y = Relu(inner) }"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def chain(tmp_path):
    return studio.open(save(tmp_path / "chain.onnx", CHAIN))


@pytest.fixture
def samplenet(corpus):
    return corpus("openvino/real-v2-samplenet")


def test_onnx_to_onnx_loses_nothing_and_reports_both_checks(chain, out):
    report = chain.export(out / "copy.ONNX")
    assert onnx.load(report.path, "protobuf") == onnx.load(chain.path)
    assert (report.format, report.passed) == ("onnx-opset-21", True)
    assert [check.split()[0] for check in report.checks] == ["Passes", "Runs"]


def test_a_project_holds_the_chosen_outputs_and_claims_no_check(chain, out):
    report = chain.export(out / "part.any", to="project", outputs=["inner"])
    assert (report.format, report.checks) == ("project", ())
    part = studio.open(report.path)
    assert list(part.analysis.outputs()) == ["inner"] and "to_y" not in part.network.names


@pytest.mark.parametrize(("name", "to"), [("a.txt", None), ("a", None), ("a.onnx", "keras")])
def test_other_formats_are_not_available(chain, out, name, to):
    with pytest.raises(StudioError, match=r"Available: onnx \(.onnx\), ir-v11 .*, project"):
        chain.export(out / name, to)
    assert list(out.iterdir()) == []


def test_findings_about_the_users_own_model_are_reported(tmp_path, out):
    text = "g (float[2, 3] x) => (float[2, 3] y) { y = MatMul(x, x) }"
    report = studio.open(save(tmp_path / "bad.onnx", text)).export(out / "bad.onnx")
    assert report.path.exists() and not report.passed
    assert report.checks[0].startswith("Fails ONNX's full checker")
    assert report.checks[1].startswith("Does not run in ONNX Runtime on random inputs, at 'to_y'")


def test_a_run_that_needed_help_is_not_called_a_plain_run(corpus, out):
    report = studio.open(corpus("onnx/opset6_broadcast").model).export(out / "old.onnx")
    assert not report.passed and "not in plain ONNX Runtime" in report.checks[1]


def test_an_onnx_model_without_its_weights_is_written_unchecked(corpus, out):
    report = studio.open(corpus("onnx/external_data_absent_6gib").model).export(out / "big.onnx")
    assert len(report.checks) == 1 and report.checks[0].startswith("Not checked. The weights file")


def test_cancelling_the_checks_leaves_no_file(chain, out):
    def cancel(stage, fraction):
        if stage == "Checking":
            raise Cancelled

    with pytest.raises(Cancelled):
        chain.export(out / "copy.onnx", progress=cancel)
    assert list(out.iterdir()) == []


def test_a_converted_model_keeps_its_names_and_numbers(samplenet, out):
    report = studio.open(samplenet.model).export(out / "net.onnx")
    assert report.passed and report.format.startswith("onnx-opset-")
    (actual,) = onnxruntime.InferenceSession(report.path).run(["fc3"], samplenet.inputs)
    meta = samplenet.meta
    np.testing.assert_allclose(actual, samplenet.expected["fc3"], meta["rtol"], meta["atol"])


def test_a_conversion_that_fails_the_checker_leaves_no_file(samplenet, out, monkeypatch):
    real_lower = exporting.lower

    def faulty_lower(*args, **options):
        lowered = real_lower(*args, **options)
        network = lowered.model.network
        layers = [
            replace(layer, attributes={"stray": 1}) if layer.op.name == "Relu" else layer
            for layer in network
        ]
        network = Network("onnx", layers, network.sources, network.properties)
        return replace(lowered, model=Analysed(network, lowered.model.results))

    monkeypatch.setattr(exporting, "lower", faulty_lower)
    with pytest.raises(StudioError, match=r"fails ONNX's checker.*stray"):
        studio.open(samplenet.model).export(out / "net.onnx")
    assert list(out.iterdir()) == []


def test_an_error_stops_a_conversion_but_not_the_own_format_or_a_sound_part(samplenet, out):
    document = studio.open(samplenet.model)
    with document.edit("Cut") as edit:
        edit.disconnect(document.network["fc3"].inputs[0])
    with pytest.raises(LayerError, match="Layer 'fc3'"):
        document.export(out / "net.onnx")
    assert list(out.iterdir()) == []
    assert document.export(out / "net.studio").path.exists()
    assert document.export(out / "part.xml", outputs=["conv1"]).format == "ir-v2"
    part = studio.open(out / "part.xml")
    assert list(part.analysis.outputs()) == ["conv1"] and not part.diagnostics


def test_missing_weights_stop_a_conversion(samplenet, tmp_path, out):
    document = studio.open(shutil.copy(samplenet.model, tmp_path / "alone.xml"))
    with pytest.raises(StudioError, match=r"alone\.bin is missing"):
        document.export(out / "net.onnx")
    assert list(out.iterdir()) == []
