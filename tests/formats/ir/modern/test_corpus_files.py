"""Real files come back as they were, and mean the same when written anew."""

from dataclasses import replace

import numpy as np
import pytest

import studio
from studio.analysis import Analysis
from studio.formats.writing import write_model
from studio.graph import Network
from tests.formats.ir.files import content
from tests.formats.ir.modern.engine import run_file


@pytest.mark.parametrize(
    "name",
    [
        "gen-v10-tensor-iterator",
        "gen-v11-if-then",
        "gen-v11-loop-early-exit",
        "gen-v11-dynamic-shape-of",
        "real-v10-landmarks-regression-retail-0009-int8",
        "real-v10-rm-lstm4f-xml-only",
        "real-v10-text-recognition-0012-xml-only",
        "real-v11-vehicle-attributes-recognition-barrier-0039",
    ],
)
def test_nothing_is_lost(corpus, saved, assert_lossless, name):
    model = corpus(f"openvino/{name}").model
    assert content(saved(studio.open(model))) == content(model)
    assert_lossless(model)


def without_records(network, properties=None):
    layers = [
        replace(x, record={}, bodies={key: without_records(b) for key, b in x.bodies.items()})
        for x in network
    ]
    return Network(network.dialect, layers, network.sources, properties)


@pytest.mark.parametrize(
    "name",
    [
        "gen-v10-tensor-iterator",
        "gen-v10-strided-slice-begin-end",
        "gen-v11-if-then",
        "gen-v11-if-else",
        "gen-v11-loop-early-exit",
        "gen-v11-dynamic-batch",
        "gen-v11-fp16-compressed",
    ],
)
def test_written_from_the_network_alone_it_gives_the_recorded_numbers(corpus, tmp_path, name):
    case, path = corpus(f"openvino/{name}"), tmp_path / "new.xml"
    network = without_records(studio.open(case.model).network, {"format": "ir-v11"})
    write_model(Analysis(network), path, "ir")
    results = run_file(path, case.inputs)
    for key, expected in case.expected.items():
        np.testing.assert_allclose(results[key], expected, case.meta["rtol"], case.meta["atol"])
    assert list(studio.open(path).analysis.outputs()) == case.meta["outputs"]


def test_an_edit_in_a_body_is_saved(corpus, saved):
    case = corpus("openvino/gen-v11-if-then")
    document = studio.open(case.model)
    owner = next(layer for layer in document.network if layer.bodies)
    with document.edit("Negate") as edit, edit.body(owner.id, "then_body") as body:
        result = next(layer for layer in body.network if layer.op.name == "Result")
        body.splice(body.add_layer("Negative"), body.network.sources[result.inputs[0]])
    results = run_file(saved(document), case.inputs)
    np.testing.assert_allclose(results["out0"], -case.expected["out0"], 1e-5)
