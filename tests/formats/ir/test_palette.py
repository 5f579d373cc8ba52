"""Each layer of the palette gives our numbers in Inference Engine 2020.1, and in its successor."""

import numpy as np
import openvino as ov
import pytest

import studio
from tests.formats.ir.files import assert_close, errors, values
from tests.formats.ir.palette import CASES, INPUTS, LINEAR, build


@pytest.fixture(scope="module")
def palette(run):
    document, inputs = build(CASES)
    assert not errors(document)
    return document, inputs, run(document, **inputs)


def assert_same(theirs, ours):
    assert theirs.keys() == ours.keys()
    for key, array in ours.items():
        assert np.ptp(array) > 0, key
        assert (key, theirs[key].shape) == (key, array.shape)
        np.testing.assert_allclose(array, theirs[key], rtol=1e-4, atol=1e-4, err_msg=key)


def test_the_old_engine_runs_what_we_save(palette, saved, old_engine):
    document, inputs, ours = palette
    assert_same(old_engine(saved(document), inputs), ours)


def test_what_we_save_opens_as_it_was(palette, saved, run):
    document, inputs, ours = palette
    assert_same(run(studio.open(saved(document)), **inputs), ours)


def test_openvino_runs_the_upgrade(palette, tmp_path):
    document, inputs, ours = palette
    document.export(tmp_path / "new.xml", to="ir-v11")
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    results = ov.Core().compile_model(tmp_path / "new.xml", "CPU", config)(inputs)
    assert_same({key: results[key] for key in ours}, ours)


@pytest.mark.parametrize(
    ("kind", "levels", "high", "attributes"),
    [
        ("Convolution", 256, 2, {}),
        *(("BinaryConvolution", 2, 0, {"pad_value": fill}) for fill in (-1, 0, 1)),
    ],
)
def test_a_quantised_convolution(kind, levels, high, attributes, run, saved, old_engine):
    document, x = studio.new("ie"), values(1, 8, 5, 6)
    with document.edit("Build") as edit:
        data = edit.add_layer("Input", "x", attributes={"shape": x.shape})
        ranges = [edit.add_constant(np.full((1, 1, 1, 1), n, "f")) for n in (0, high, 0, 1)]
        data = edit.add_layer("FakeQuantize", inputs=[data, *ranges], attributes={"levels": levels})
        edit.add_layer(
            "Output", inputs=[edit.add_layer(kind, "y", inputs=[data], attributes=attributes)]
        )
    assert_same(old_engine(saved(document), {"x": x}), run(document, x=x))


def test_a_linear_resampling_of_volumes_is_not_saved(saved):
    document, _ = build([("Resample", {"type": LINEAR}, "volume")])
    with pytest.raises(studio.LayerError, match="'resample' cannot be saved"):
        saved(document)


def test_a_new_quantisation_has_ranges(run):
    document, inputs = build([("FakeQuantize", {"levels": 3}, "image")])
    (result,) = run(document, **inputs).values()
    assert_close(result, INPUTS["image"].clip(-1, 1).round())


def test_a_sequence_layer_takes_any_batch_and_length(run):
    document, inputs = build([("LSTMSequence", {}, "steps")])
    (whole,) = run(document, **inputs).values()
    with document.edit("Open the sizes") as edit:
        edit.set_attribute("steps", "shape", ("N", "T", 3))
    (part,) = run(document, steps=inputs["steps"][:3, :1]).values()
    assert_close(part, whole[:3, :1])
