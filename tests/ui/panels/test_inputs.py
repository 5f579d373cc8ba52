import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QFileDialog

from studio.graph import UNKNOWN
from studio.runtime.inputs import RandomInput
from tests.ui.tensors.bench import X, add_input

pytest_plugins = ["tests.ui.tensors.bench"]
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def picture(tmp_path):
    Image.new("RGB", (20, 10), (255, 51, 0)).save(path := tmp_path / "orange.png")
    return path


def drop(widget, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(
            QPointF(5, 5), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        )
        QGuiApplication.sendEvent(widget, event)


def test_a_dropped_picture_is_converted_as_the_card_says(qtbot, bench, picture):
    card, tensors = bench.inputs_panel().card("x"), bench.tensor_panel()
    drop(card, picture)
    bench.settle()
    assert "resized to 6×6" in card.description.text() and "RGB, 0-1" in card.description.text()
    assert card.thumbnail.pixmap().toImage().pixelColor(3, 3).name() == "#ff3300"

    qtbot.keyClick(card.picture.channel_order, Qt.Key.Key_Down)
    qtbot.keyClick(card.picture.value_range, Qt.Key.Key_Up)
    bench.run()
    assert "BGR, 0-255" in card.description.text()
    bench.select("x")
    assert tensors.shown[0, :, 0, 0] == pytest.approx([0, 51, 255])
    assert tensors.viewer.views["maps"].grid.maps.pixels[0, 0, 0] == 0xFFFF3300


def test_random_values_take_a_seed_and_given_values_can_be_had_back(qtbot, bench):
    card = bench.inputs_panel().card("x")
    qtbot.mouseClick(card.random_button, LEFT)
    qtbot.keyClick(card.seed, Qt.Key.Key_Up)
    bench.settle()
    assert bench.runs.sources["x"] == RandomInput(1) and "seed 1" in card.description.text()
    qtbot.mouseClick(card.given_button, LEFT)
    assert bench.runs.sources["x"] is X and not card.seed.isVisible()


def test_open_sizes_are_described_as_the_run_chose_them(bench):
    bench.session.edit(
        "Open", lambda edit: edit.set_attribute("x", "shape", (1, 3, UNKNOWN, UNKNOWN))
    )
    bench.runs.set_source("x", RandomInput())
    card = bench.inputs_panel().card("x")
    assert "a run picks sizes" in card.description.text()
    bench.run()
    assert "×".join(map(str, bench.runs.value(bench.port("x")).shape)) in card.description.text()


def test_the_dialog_does_not_block_and_a_misfit_says_why_at_once(qtbot, bench, tmp_path):
    np.save(path := tmp_path / "small.npy", np.zeros((1, 3, 6, 6), np.float32))
    card = bench.inputs_panel().card("x")
    qtbot.mouseClick(card.file_button, LEFT)
    assert card.given_button.isChecked()
    dialog = card.findChild(QFileDialog)
    dialog.selectFile(str(path))
    dialog.accept()
    bench.settle()
    assert card.file_button.isChecked()
    assert "2×3×6×6" in card.problem.text() and "1×3×6×6" in card.problem.text()

    bench.session.edit("Fit", lambda edit: edit.set_attribute("x", "shape", (1, 3, 6, 6)))
    bench.settle()
    assert not card.problem.isVisible() and "small.npy" in card.description.text()


def test_an_array_of_an_npz_is_picked_by_its_key(qtbot, bench, tmp_path):
    np.savez(path := tmp_path / "both.npz", first=X, second=-X)
    panel = bench.inputs_panel()
    assert panel.offer_file(path)
    bench.settle()
    card = panel.card("x")
    assert "no array 'x'" in card.problem.text()
    qtbot.keyClick(card.key, Qt.Key.Key_End)
    bench.settle()
    assert "both.npz[second]" in card.description.text() and card.key.currentText() == "second"


def test_an_offered_file_goes_to_the_inputs_that_it_fits(qtbot, bench, tmp_path, picture):
    with bench.document.edit("Add") as edit:
        add_input(edit, "other", X.shape)
        add_input(edit, "row", (4,))
    panel = bench.inputs_panel()

    def fed_with(path):
        assert panel.offer_file(path)
        return {
            name for name, item in bench.runs.sources.items() if getattr(item, "path", 0) == path
        }

    np.save(tmp_path / "row.npy", np.zeros(4))
    np.save(tmp_path / "odd.npy", np.zeros(5))
    np.savez(tmp_path / "two.npz", x=X, row=np.zeros(4), unused=X)
    assert fed_with(tmp_path / "row.npy") == {"row"}
    assert fed_with(picture) == {"x"}
    assert fed_with(tmp_path / "two.npz") == {"x", "row"}
    bench.select("other")
    assert fed_with(picture) == {"other"}
    with qtbot.waitSignal(bench.session.refused) as refusal:
        assert fed_with(tmp_path / "odd.npy") == set()
    assert "odd.npy holds an array of shape 5" in refusal.args[0]


def test_models_and_projects_are_left_to_the_window(bench, tmp_path):
    panel = bench.inputs_panel()
    (tmp_path / "model.xml").write_text("<?xml version='1.0'?><net/>")
    for name in ("model.onnx", "model.studio"):
        bench.document.save(tmp_path / name)
    for name in ("model.onnx", "model.studio", "model.xml", "absent.png", "."):
        assert not panel.offer_file(tmp_path / name)


def test_cards_follow_renames_deletions_and_undo(bench):
    panel = bench.inputs_panel()
    bench.session.edit("Rename", lambda edit: edit.rename("x", "<b>x"))
    assert panel.card("<b>x").name.text() == "<b>x" and not panel.empty.isVisible()
    bench.session.edit("Delete", lambda edit: edit.remove_layer("<b>x"))
    assert panel.empty.isVisible()
    bench.document.undo()
    assert panel.card("<b>x").given_button.isChecked()
