import sys

import pytest
from PySide6.QtCore import Qt


@pytest.fixture
def console(user):
    user.new()
    user.add("Input")
    assert user.window.docks["Console"].widget() is None
    user.press("Ctrl+`")
    return user.window.docks["Console"].widget()


def say(user, console, *lines):
    """Returns the last line of the output."""
    assert console.prompt.hasFocus()
    for line in lines:
        user.qtbot.keyClicks(console.prompt, line)
        user.qtbot.keyClick(console.prompt, Qt.Key.Key_Return)
    return console.output.toPlainText().splitlines()[-1]


def test_an_edit_shows_at_once_and_is_undone(user, console):
    block = 'with document.edit("Mine") as e:', 'e.add_layer("Relu", "r", inputs=selection)', ""
    say(user, console, *block, 'select("r")')
    assert user.canvas.node_rect(user.workspace.session.current).isValid()
    assert say(user, console, "selection[0].name") == "'r'"
    user.press("Ctrl+`")
    assert user.canvas.hasFocus()
    user.press("Ctrl+Z")
    assert "r" not in user.network.names


def test_it_follows_the_tab_and_keeps_its_names(user, console):
    say(user, console, "before = len(document.network.layers)")
    user.new()
    user.press("Ctrl+`")
    assert say(user, console, "before, len(document.network.layers)") == "(1, 0)"


def test_errors_and_exit_leave_the_window_alone(user, console):
    terminal = sys.stdin
    for source, expected in (
        ("1 / 0", "ZeroDivisionError"),
        ("1 +* 2", "SyntaxError"),
        ("exit()", "stays open"),
        ("input()", "EOFError"),
        ("print(np.arange(3).sum())", "3"),
    ):
        assert expected in say(user, console, source)
    assert user.window.isVisible() and not user.window.notice.text and sys.stdin is terminal


def test_history_and_completion(user, console):
    say(user, console, "1 + 1", "2 + 2")
    for key in ("Up", "Up", "Up", "Down"):
        user.press(key)
    assert console.prompt.toPlainText() == "2 + 2"
    user.press("Down")
    user.qtbot.keyClicks(console.prompt, "document.tit\t")
    assert say(user, console, "") == "'Untitled'"
