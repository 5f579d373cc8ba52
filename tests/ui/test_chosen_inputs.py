import shutil

import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, Qt, QUrl

from studio.document import Document
from studio.graph import UNKNOWN
from studio.runtime.inputs import FileInput, TextInput, Unconfirmed
from tests.ui.tensors.bench import add_input

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def project(user, tmp_path):
    document = Document.new()
    with document.edit("Build") as edit:
        for name, shape in {"a": (1, 3, 4, 4), "b": (1, 3, 4, 4), "c": (1, UNKNOWN, 3)}.items():
            edit.add_layer("Output", f"{name}_out", inputs=[add_input(edit, name, shape)])
    (tmp_path / "home").mkdir()
    document.save(path := tmp_path / "home" / "net.studio")
    user.open(path)
    return path


def drop_picture(user, path, name):
    Image.new("RGB", (8, 4), "red").save(path)
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    user.drop(data, user.canvas.viewport().mapTo(user.window, user.header(name)), user.window)
    user.settle()


def test_a_project_remembers_what_was_dropped_on_a_node(qtbot, user, project, tmp_path):
    drop_picture(user, project.parent / "near.png", "b")
    assert list(user.workspace.runs.sources) == ["b"]
    qtbot.mouseClick(user.workspace.inputs.card("b").picture.imagenet, LEFT)
    drop_picture(user, tmp_path / "far.png", "a")
    user.document.save()
    moved = shutil.copytree(project.parent, tmp_path / "moved")
    user.window.files.open(moved / project.name)
    user.settle()
    assert user.document.path.parent == moved
    user.wait(lambda: user.workspace.inputs.card("a").problem.text())
    runs, card = user.workspace.runs, user.workspace.inputs.card("a")
    assert runs.sources["b"].path == moved / "near.png"
    assert runs.sources["b"].image.mean == (0.485, 0.456, 0.406)
    assert isinstance(runs.sources["a"], Unconfirmed) and "outside" in card.problem.text()
    qtbot.mouseClick(card.allow_button, LEFT)
    assert runs.sources["a"] == FileInput(tmp_path / "far.png") and not user.document.modified


def test_an_input_modifies_a_project_but_not_a_model_file(user, project, tmp_path):
    user.document.export(plain := tmp_path / "net.onnx")
    drop_picture(user, tmp_path / "red.png", "a")
    assert user.document.modified
    user.open(plain)
    drop_picture(user, tmp_path / "red.png", "a")
    assert user.workspace.runs.sources["a"] == FileInput(tmp_path / "red.png")
    assert not user.document.modified
    user.add("Relu")
    drop_picture(user, tmp_path / "red.png", "b")
    assert user.document.modified
    user.document.undo()
    user.document.undo()
    user.press("Ctrl+W")
    assert user.document.path == project


def test_typed_indices_are_fed_and_undone(qtbot, user, project):
    card, runs = user.workspace.inputs.card("c"), user.workspace.runs
    qtbot.mouseClick(card.text_button, LEFT)
    qtbot.keyClicks(card.text.lines, "2 0")
    qtbot.keyClick(card.text.lines, Qt.Key.Key_Return)
    user.run()
    assert runs.value(user.network["c"].outputs[0]).tolist() == [[[0, 0, 1], [1, 0, 0]]]
    user.document.undo()
    assert runs.sources["c"] == TextInput("")


def test_the_run_menu_offers_the_providers(qtbot, user, project):
    user.window.commands["provider"].trigger()
    user.wait(user.workspace.picker.isVisible)
    with qtbot.waitSignal(user.workspace.operated) as said:
        user.enter("cpu", user.workspace.picker.field)
    assert "CPU provider" in said.args[0]
