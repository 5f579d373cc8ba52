"""Tabs, recent files, docks, menus and the command search."""

from collections import Counter

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QMessageBox, QTabBar, QTreeWidget

import studio
from studio.ui.diff.window import CompareWindow
from studio.ui.settings import recent_files
from studio.ui.window import MainWindow
from tests.ui.driver import LEFT


@pytest.fixture
def files(tmp_path):
    for name, op in (("a", "Relu"), ("b&c", "Tanh")):
        document = studio.new()
        with document.edit("Build") as edit:
            layer = edit.add_layer(op, "act", inputs=[edit.add_layer("Input", "x")])
            edit.add_layer("Output", "y", inputs=[layer])
        document.save(tmp_path / f"{name}.onnx")
    return tmp_path / "a.onnx", tmp_path / "b&c.onnx"


@pytest.fixture
def tabs(user, files):
    user.window.files.open(*files)
    user.settle()
    return user.window.tabs


def titles(tabs):
    return [tabs.tabText(index) for index in range(tabs.count())]


def remove_activation(user):
    user.find("act")
    user.press("Ctrl+Del")


def test_each_tab_has_its_own_undo_and_panels(user, tabs):
    remove_activation(user)
    assert titles(tabs) == ["a.onnx", "b&&c.onnx •"]
    user.press("Ctrl+Tab")
    assert user.window.windowTitle().startswith("a.onnx –")
    assert not user.window.commands["undo"].isEnabled()
    assert [tab.inspector.isVisible() for tab in tabs.workspaces] == [True, False]
    user.qtbot.mouseClick(tabs, LEFT, pos=tabs.tabRect(1).center())
    user.press("Ctrl+Z")
    assert titles(tabs) == ["a.onnx", "b&&c.onnx"]


def test_an_open_file_goes_to_its_tab_under_any_name(user, tabs, files, tmp_path):
    (tmp_path / "link.onnx").symlink_to(files[0])
    user.open(tmp_path / "link.onnx")
    assert (tabs.count(), user.document.path) == (2, files[0])


def test_tabs_are_reordered_and_closed_down_to_the_start_page(user, tabs, files):
    start, end = tabs.tabRect(0).center(), tabs.tabRect(1).topRight() + QPoint(0, 8)
    user.qtbot.mousePress(tabs, LEFT, pos=start)
    for at in ((start + end) / 2, end):
        user.qtbot.mouseMove(tabs, at)
    user.qtbot.mouseRelease(tabs, LEFT, pos=end)
    assert [tab.document.path for tab in tabs.workspaces] == [files[1], files[0]]
    assert user.document.path == files[0]
    user.qtbot.mouseClick(tabs.tabButton(0, QTabBar.ButtonPosition.RightSide), LEFT)
    assert titles(tabs) == ["a.onnx"] and user.document.path == files[0]
    user.press("Ctrl+W")
    assert user.window.start_page.isVisible() and user.window.windowTitle() == "Network Studio"
    assert not any(dock.isVisible() for dock in user.window.docks.values())


@pytest.mark.parametrize("last", ["Cancel", "Discard"])
def test_quitting_asks_for_each_unsaved_tab(user, tabs, files, last):
    for _ in files:
        remove_activation(user)
        user.press("Ctrl+Tab")
    user.press("Ctrl+Q")
    user.answer("Save")
    user.settle()
    assert "b&c.onnx" in user.dialog(QMessageBox).text()
    user.answer(last)
    assert ["act" in studio.open(path).network.names for path in files] == [False, True]
    assert (user.window.isVisible(), tabs.count()) == (
        (True, 2) if last == "Cancel" else (False, 0)
    )


def test_dropped_files_all_open_and_a_bad_one_is_named(user, files, tmp_path):
    (bad := tmp_path / "bad.onnx").write_text("no model")
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in (files[0], bad, files[1])])
    user.drop(data, QPoint(300, 300), user.window)
    user.settle()
    assert user.window.tabs.count() == 2 and "bad.onnx" in user.window.notice.text
    assert recent_files() == [files[1], files[0]]


def test_a_recent_file_is_reopened_from_the_command_search(user, tabs, files):
    user.press("Ctrl+W")
    files[0].unlink()
    assert recent_files() == [files[1]]
    user.command("recent b&c")
    assert user.document.path == files[1]


def test_compare_sees_another_tabs_unsaved_edits(user, tabs):
    remove_activation(user)
    user.press("Ctrl+Tab")
    user.press("Ctrl+Shift+D")
    user.enter("b&c")
    found = user.dialog(CompareWindow).view.diff
    assert "act" not in found.before.network.names and "act" in found.after.network.names


def test_the_layout_is_remembered_and_can_be_reset(user, tabs, files):
    user.command("panels palette")
    user.window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, user.window.docks["Inputs"])
    user.press("Ctrl+Q")
    user.window = window = MainWindow()
    window.show()
    user.open(files[0])

    def state():
        return window.docks["Palette"].isVisible(), window.dockWidgetArea(window.docks["Inputs"])

    assert state() == (False, Qt.DockWidgetArea.LeftDockWidgetArea)
    user.command("reset layout")
    assert state() == (True, Qt.DockWidgetArea.RightDockWidgetArea)
    window.close()
    window.deleteLater()


def test_all_panels_fit_a_small_screen(user, tabs):
    for dock in user.window.docks.values():
        dock.show()
    user.find("act")
    user.run()
    needed = user.window.minimumSizeHint()
    assert needed.width() <= 1024 and needed.height() <= 660


def test_each_shortcut_is_in_a_menu_and_used_once(user, tabs):
    listed = [action for _, action in user.window.menus.entries()]
    bound = [action for action in user.window.findChildren(QAction) if action.shortcuts()]
    assert [a.text() for a in (*bound, *user.window.commands.values()) if a not in listed] == []
    keys = Counter(key.toString() for action in bound for key in action.shortcuts())
    keys.update(
        QKeySequence(a.text().split("\t")[1]).toString() for a in listed if "\t" in a.text()
    )
    assert [key for key, uses in keys.items() if uses > 1] == []


def test_help_lists_the_shortcuts_and_the_version(user):
    user.press("F1")
    dialog = user.dialog(QDialog)
    (row,) = dialog.findChild(QTreeWidget).findItems("Save", Qt.MatchFlag.MatchRecursive)
    assert row.text(1) == "Ctrl+S"
    dialog.close()
    user.command("about")
    assert "onnxruntime" in user.dialog(QMessageBox).text()
    user.answer("Ok")
