from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from studio.graph import OpId


def assert_clear_of_the_others(desk, name):
    rects = {n: desk.canvas.node_rect(desk.network[n].id) for n in ("x", "relu", "tanh", "add")}
    new = desk.canvas.node_rect(desk.network[name].id)
    assert [other for other, rect in rects.items() if rect.intersects(new)] == []


def test_a_dropped_op_lands_at_the_pointer(desk):
    desk.drop("Sigmoid", desk.output("x") + QPoint(300, 0))
    assert desk.position("sigmoid")[0] == 300
    assert desk.selected() == {"sigmoid"}
    assert desk.feeder("sigmoid") is None
    desk.assert_one_undo_step()


def test_an_op_dropped_on_a_node_lands_beside_it(desk):
    desk.drop("Sigmoid", desk.node("relu"))
    assert_clear_of_the_others(desk, "sigmoid")


def test_an_op_dropped_on_a_wire_is_spliced_in_with_weights(desk):
    desk.drop("Conv", desk.wire_into("tanh"))
    assert (desk.feeder("conv"), desk.feeder("tanh")) == ("relu", "conv")
    assert desk.document.analysis.fact(desk.network["conv"].inputs[1]).constant.shape[1] == 3
    assert desk.position("relu")[1] < desk.position("conv")[1] < desk.position("tanh")[1]
    assert_clear_of_the_others(desk, "conv")
    desk.assert_one_undo_step()


def test_tab_asks_for_an_op_which_follows_the_selected_layer(desk):
    desk.canvas.add_requested.connect(lambda _: desk.canvas.add_op(OpId("onnx", "Sigmoid")))
    desk.click(desk.node("x"))
    QTest.keyClick(desk.canvas, Qt.Key.Key_Tab)
    assert (desk.feeder("sigmoid"), desk.feeder("relu")) == ("x", "sigmoid")
    desk.assert_one_undo_step()


def test_an_unknown_op_is_refused(desk):
    desk.drop("NoSuchOp", desk.blank)
    (reason,) = desk.refusals
    assert "NoSuchOp" in reason
    desk.assert_unedited()
