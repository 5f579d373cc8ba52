import numpy as np
import pytest

import studio
from studio import EditError
from tests.networks import chain, codes, constant_at, shape_of


def test_weights_follow_the_data_and_the_settings_in_one_undo_step():
    document = chain("Conv", "Flatten", "Gemm")
    before = document.network.snapshot()
    with document.edit("Widen") as edit:
        edit.set_attribute("conv", "output_channels", 5)
        edit.set_attribute("gemm", "output_features", 7)
    assert constant_at(document, "conv", 1).shape == (5, 3, 3, 3)
    assert constant_at(document, "gemm", 1).count == 5 * 8 * 8 * 7
    assert shape_of(document, "gemm") == (1, 7)
    assert codes(document) == []
    document.undo()
    assert document.network == before


def test_weights_have_the_variance_that_keeps_activations_in_range():
    document = chain("Conv", shape=(1, 64, 4, 4))
    assert constant_at(document, "conv", 1).array().std() == pytest.approx((2 / 576) ** 0.5, 0.05)


def test_a_layer_wired_later_gets_its_weights_then():
    document = chain()
    with document.edit("Drop") as edit:
        conv = edit.add_layer("Conv")
    assert [(d.code, d.where) for d in document.diagnostics] == [
        ("unconnected-input", conv.inputs[0])
    ]
    with document.edit("Wire") as edit:
        edit.connect(document.network["x"].outputs[0], conv.inputs[0])
    assert codes(document) == []


def test_weights_that_were_set_are_never_replaced_unasked():
    document = chain("Conv")
    trained = np.ones(constant_at(document, "conv", 1).shape, np.float32)
    with document.edit("Train") as edit:
        edit.set_constant(document.network["conv"].inputs[1], trained)
        edit.set_attribute("x", "shape", (1, 4, 8, 8))
    assert codes(document) == ["channel-mismatch"]
    assert np.array_equal(constant_at(document, "conv", 1).array(), trained)

    with document.edit("Start afresh") as edit:
        edit.initialise_weights("conv")
    assert codes(document) == []
    assert constant_at(document, "conv", 1).shape[1] == 4


def test_deleted_weights_of_a_loaded_layer_do_not_come_back_as_random_ones(tmp_path):
    chain("Conv").save(tmp_path / "conv.onnx")
    document = studio.open(tmp_path / "conv.onnx")
    with document.edit("Delete") as edit:
        edit.clear_input(document.network["conv"].inputs[1])
    assert codes(document) == ["unconnected-input"]


def test_absurd_sizes_and_unknown_inputs_are_refused():
    document = chain("Conv")
    with pytest.raises(EditError, match="at most"), document.edit("Slip") as edit:
        edit.set_attribute("conv", "output_channels", 10**9)
    with pytest.raises(EditError, match="known shape"), document.edit("Too early") as edit:
        edit.initialise_weights(edit.add_layer("Conv"))
    assert codes(document) == []
