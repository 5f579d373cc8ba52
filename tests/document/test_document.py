import subprocess
import sys

import numpy as np
import pytest

import studio
from studio.document.summary import parameter_count
from tests.networks import chain


def test_modified_follows_the_history(tmp_path):
    document = chain("Relu")
    document.save(tmp_path / "model.onnx")
    assert not document.modified
    document.undo()
    assert document.modified
    document.redo()
    assert not document.modified


def test_moving_is_an_undo_step_but_no_new_revision():
    document = chain("Relu")
    relu, revision, heard = document.network["relu"].id, document.revision, []
    document.place({relu: (0.0, 0.0)})
    document.subscribe(heard.append)
    with document.edit("Move") as edit:
        edit.move(relu, (5, 5))
    document.place({relu: (9.0, 9.0)})
    assert document.network.positions[relu] == (5, 5)
    document.undo()
    assert document.network.positions[relu] == (0, 0)
    assert document.revision == revision
    assert [event.reanalysed for event in heard] == [set(), set()]


def test_an_edit_that_changes_nothing_is_no_undo_step():
    document = studio.new()
    with document.edit("Nothing") as edit:
        edit.remove_layer(edit.add_layer("Relu"))
    assert not document.undo()


def test_a_snapshot_ignores_later_edits():
    document = chain("Relu")
    snapshot = document.snapshot()
    document.undo()
    assert list(snapshot.model.outputs()) == ["y"]


def test_a_misspelt_tensor_gets_suggestions():
    with pytest.raises(studio.StudioError, match="Try 'relu'"):
        chain("Relu").run(outputs=["rleu"])


def test_parameters_leave_out_shapes_and_indices():
    document = chain("Conv", "Reshape")
    with document.edit("Set") as edit:
        edit.set_attribute("conv", "output_channels", 2)
        edit.set_constant(document.network["reshape"].inputs[1], np.int64([1, -1]))
    assert parameter_count(document.analysis) == 2 * 3 * 3 * 3 + 2


def test_the_api_imports_neither_qt_nor_the_runtime():
    script = (
        "import sys, studio; studio.new();"
        "assert not {'PySide6', 'onnxruntime'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
