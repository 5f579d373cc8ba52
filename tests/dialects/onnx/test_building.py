"""Networks built from nothing get weights that fit."""

import numpy as np
import onnx
import pytest

from studio.document import Document
from studio.errors import EditError
from studio.graph import InputPort
from tests.dialects.onnx.models import (
    assert_agrees,
    findings,
    ones_for,
    opened,
    parse,
    run_all,
    type_of,
)


def chain(shape, *ops, **attributes):
    """One edit for each wire, as in the window. The attributes go to the first op."""
    document = Document.new()
    with document.edit("Input") as edit:
        last = edit.add_layer("Input", "x", attributes={"shape": shape})
    for index, op in enumerate([*ops, "Output"]):
        with document.edit("Add") as edit:
            layer = edit.add_layer(op, attributes=None if index else attributes)
        with document.edit("Wire") as edit:
            edit.connect(last.outputs[0], layer.inputs[0])
        last = layer
    return document


def weights(document, name):
    facts = document.analysis.results[document.network[name].id].inputs[1:]
    return [fact.type.shape for fact in facts if fact]


def assert_runs(document, path):
    assert document.diagnostics == []
    document.save(path)
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    tensors = run_all(model, ones_for(model))
    assert_agrees(document, tensors)
    assert all(np.isfinite(array).all() for array in tensors.values())


def test_a_classifier_needs_no_typing_and_refits_in_one_undo_step(tmp_path):
    document = chain((1, 3, 32, 32), "Conv", "Relu", "MaxPool", "Flatten", "Gemm", "Softmax")
    assert_runs(document, tmp_path / "first.onnx")
    before = [[(16, 3, 3, 3), (16,)], [(16 * 16 * 16, 10), (10,)]]
    assert [weights(document, "conv"), weights(document, "gemm")] == before

    with document.edit("Narrow") as edit:
        edit.set_attribute("conv", "output_channels", 4)
    assert weights(document, "conv") == [(4, 3, 3, 3), (4,)]
    assert weights(document, "gemm") == [(4 * 16 * 16, 10), (10,)]
    assert_runs(document, tmp_path / "second.onnx")

    document.undo()
    assert [weights(document, "conv"), weights(document, "gemm")] == before


@pytest.mark.parametrize(
    ("op", "shape", "attributes", "expected"),
    [
        ("Conv", ("N", 4, 9), {}, [(16, 4, 3), (16,)]),
        ("Conv", (1, 4, 5, 5, 5), {"group": 2}, [(16, 2, 3, 3, 3), (16,)]),
        ("Conv", (1, 4, 9, 9), {"kernel_shape": (1, 5)}, [(16, 4, 1, 5), (16,)]),
        ("ConvTranspose", (1, 4, 5, 5), {"group": 2}, [(4, 8, 2, 2), (16,)]),
        ("MaxPool", (1, 4, 8), {}, []),
        ("AveragePool", (1, 4, 4, 4, 4), {}, []),
        ("Gemm", (6, "N"), {"transA": 1, "transB": 1}, [(10, 6), (10,)]),
        ("MatMul", ("N", "S", 6), {"output_features": 2}, [(6, 2)]),
        ("BatchNormalization", ("N", 4, 5), {}, [(4,)] * 4),
        ("InstanceNormalization", ("N", 4, 5), {}, [(4,)] * 2),
        ("GroupNormalization", ("N", 4, 5), {"num_groups": 2}, [(4,)] * 2),
        ("LayerNormalization", ("N", 4, 5), {"axis": 1}, [(4, 5)] * 2),
        ("PRelu", ("N", 4, 5, 5), {}, [(4, 1, 1)]),
        ("LSTM", ("S", "N", 6), {"hidden_size": 2}, [(1, 8, 6), (1, 8, 2), (1, 16)]),
        ("GRU", (4, 1, 6), {"direction": "bidirectional"}, [(2, 96, 6), (2, 96, 32), (2, 192)]),
        ("RNN", (4, 1, 6), {}, [(1, 32, 6), (1, 32, 32), (1, 64)]),
    ],
)
def test_a_new_layer_fits_its_data(op, shape, attributes, expected, tmp_path):
    document = chain(shape, op, **attributes)
    assert weights(document, op.lower()) == expected
    assert_runs(document, tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("op", "shape", "attributes", "finding"),
    [
        ("Gemm", (1, 3, 8, 8), {}, ("wrong-rank", 0)),
        ("Conv", (1, "C", 8), {}, ("open-size", 0)),
        ("Conv", (1, 3, 8, 8), {"group": 3}, ("bad-groups", "group")),
    ],
)
def test_a_layer_says_why_it_has_no_weights(op, shape, attributes, finding):
    assert findings(chain(shape, op, **attributes)) == [finding]


def test_a_product_of_two_computed_values_gets_no_weights():
    document = Document.new()
    with document.edit("Build") as edit:
        data = edit.add_layer("Input", attributes={"shape": (4, 4)})
        edit.add_layer("MatMul", "y", inputs=[data, data])
    assert (len(document.network.layers), document.diagnostics) == (2, [])
    with pytest.raises(EditError), document.edit("Initialise") as edit:
        edit.initialise_weights("y")


def test_a_new_layer_takes_its_settings_from_weights_that_it_is_given():
    document = Document.new()
    with document.edit("Build") as edit:
        filters = edit.add_constant(np.ones((2, 3, 5, 5), np.float32))
        edit.add_layer("Conv", "y", inputs=[edit.add_layer("Input"), filters])
    assert (findings(document), type_of(document)) == ([], "float32 1×2×30×30")


def test_loaded_weights_are_kept_until_they_are_initialised_again():
    model = parse(
        "g (float[1,2,8] x) => (y) <float[3,2,1] w = {1,2,3,4,5,6}> {[conv] y = Conv(x, w)}"
    )
    document = opened(model)
    with document.edit("Widen") as edit:
        edit.set_attribute("x", "shape", (1, 5, 8))
    assert findings(document) == [("channel-mismatch", 1)]
    with document.edit("Initialise") as edit:
        edit.initialise_weights("conv")
    assert (findings(document), weights(document, "conv")) == ([], [(3, 5, 1)])

    trained = np.ones((3, 5, 1), np.float32)
    with document.edit("Ask for more") as edit:
        edit.set_constant(InputPort(edit.layer("conv").id, 1), trained)
        edit.set_attribute("conv", "output_channels", 7)
    assert findings(document) == [("unused-setting", "output_channels")]
    assert weights(document, "conv") == [trained.shape]


def test_split_gets_an_output_for_each_part():
    document = chain((6, 2), "Split", num_outputs=3)
    outputs = document.network["split"].outputs
    assert [document.analysis.type(port).shape for port in outputs] == [(2, 2)] * 3
