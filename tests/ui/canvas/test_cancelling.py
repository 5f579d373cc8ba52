"""Esc belongs to the window, so these gestures are made in one."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from studio.progress import silent
from studio.ui.window import MainWindow
from studio.ui.workspace import Loaded
from tests.networks import chain

LEFT = Qt.MouseButton.LeftButton


@pytest.mark.parametrize("gesture", ["move", "unplug", "box"])
@pytest.mark.parametrize("escapes", [True, False])
def test_escape_abandons_a_drag(qtbot, gesture, escapes):
    document, window = chain("Relu"), MainWindow()
    with qtbot.waitActive(window):
        window.show()
        window.activateWindow()
    window.show_document(Loaded.of(document, silent))
    canvas, session = window.workspace.canvas, window.workspace.session
    relu = document.network["relu"]
    session.select([relu.id])

    def state():
        return document.revision, session.selection, canvas.node_rect(relu.id)

    before, corner = state(), QPoint(40, 40)
    start, end = {
        "move": (canvas.node_rect(relu.id).center(), corner),
        "unplug": (canvas.port_position(relu.inputs[0]), corner),
        "box": (corner, canvas.node_rect(relu.id).center()),
    }[gesture]
    QTest.mousePress(canvas, LEFT, Qt.KeyboardModifier.ShiftModifier, start)
    QTest.mouseMove(canvas, end)
    if escapes:
        QTest.keyClick(canvas, Qt.Key.Key_Escape)
    QTest.mouseRelease(canvas, LEFT, pos=end)
    after = state()
    window.workspace.close()
    window.hide()  # closing would ask about the unsaved network
    window.deleteLater()
    assert (after == before) == escapes
