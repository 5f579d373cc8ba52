from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
STEP = QPoint(-120, 30)


def test_clicks_select_add_toggle_and_clear(desk):
    desk.click(desk.node("x"))
    desk.click(desk.node("relu"))
    assert desk.selected() == {"relu"}
    desk.click(desk.node("add"), SHIFT)
    assert desk.selected() == {"relu", "add"}
    desk.click(desk.node("relu"), CONTROL)
    assert desk.selected() == {"add"}
    desk.click(desk.blank)
    assert desk.selected() == set()
    desk.assert_unedited()


def test_a_click_selects_a_wire_or_an_output(desk):
    desk.click(desk.wire_into("tanh"))
    assert desk.session.selected_wire.target == desk.network["tanh"].inputs[0]
    desk.click(desk.output("x"))
    assert desk.session.selected_output == desk.network["x"].outputs[0]
    desk.assert_unedited()


def test_a_box_selects_what_it_touches(desk):
    desk.drag(desk.blank, desk.node("relu"), SHIFT)
    assert desk.selected() == {"x", "relu"}
    desk.assert_unedited()


def test_a_node_follows_the_drag_and_is_moved_on_release(desk):
    start = desk.node("relu")
    desk.hold(start, start + STEP)
    assert desk.node("relu") == start + STEP
    desk.assert_unedited()
    desk.release(start + STEP)
    assert desk.position("relu") == (-120, 140)
    desk.assert_one_undo_step()
    desk.document.undo()
    assert desk.node("relu") == start


def test_the_selection_moves_as_one_at_any_zoom(desk):
    desk.canvas.set_zoom(0.5)
    desk.click(desk.node("x"))
    desk.click(desk.node("add"), SHIFT)
    desk.drag(desk.node("add"), desk.node("add") + STEP)
    assert [desk.position(name) for name in ("x", "add", "relu")] == [
        (-240, 60),
        (60, 280),
        (0, 110),
    ]
    desk.assert_one_undo_step()


def test_a_node_snaps_into_its_neighbours_column(desk):
    desk.drag(desk.node("tanh"), desk.node("tanh") + QPoint(5, 60))
    assert desk.position("tanh") == (0, 280)


def test_an_undo_in_mid_drag_ends_the_drag(desk):
    start = desk.node("relu")
    desk.hold(start, start + STEP)
    desk.document.undo()
    desk.release(start + STEP)
    assert not desk.network.layers
    desk.document.redo()
    assert desk.position("relu") == (0, 110)


def test_a_double_click_opens_a_layer_or_asks_for_one(desk, qtbot):
    with qtbot.waitSignal(desk.canvas.add_requested) as asked:
        QTest.mouseDClick(desk.canvas, Qt.MouseButton.LeftButton, pos=desk.blank)
    assert asked.args == [desk.blank]
    with qtbot.waitSignal(desk.canvas.activated) as opened:
        QTest.mouseDClick(desk.canvas, Qt.MouseButton.LeftButton, pos=desk.node("relu"))
    desk.release(desk.node("relu"))
    assert opened.args == [desk.network["relu"].id]
    desk.assert_unedited()


def test_arranging_is_one_undo_step(desk, qtbot):
    with qtbot.waitSignal(desk.session.changed):
        desk.canvas.arrange_all()
    desk.assert_one_undo_step()
