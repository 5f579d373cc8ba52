from PySide6.QtWidgets import QLabel, QMenu

from tests.convert.test_opset1 import INEXACT, X, finished
from tests.dialects.openvino.building import single
from tests.ui.cntk_networks import show
from tests.ui.driver import LEFT


def click_downgrade(user):
    bar, action = user.window.menuBar(), user.window.commands["downgrade"]
    (menu,) = (item for item in bar.findChildren(QMenu) if action in item.actions())
    user.qtbot.mouseClick(bar, LEFT, pos=bar.actionGeometry(menu.menuAction()).center())
    user.wait(menu.isVisible)
    user.qtbot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())


def texts(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel))


def test_the_menu_item_is_one_undo_step_and_the_inspector_shows_provenance(user):
    net = finished(single("opset4.HSwish", X))
    show(user, net.document)
    before = dict(user.network.layers)
    click_downgrade(user)
    user.settle()
    assert {layer.op.domain for layer in user.network} == {"opset1"}
    assert "Both versions agree" in texts(user.window.notice)
    user.find(net.last.name)
    shown = texts(user.workspace.inspector.form)
    assert "Downgrade to opset1" in shown and "opset4.HSwish" in shown
    user.press("Ctrl+Z")
    assert user.network.layers == before


def test_a_refusal_names_the_layer_and_changes_nothing(user):
    op, operands, attributes = INEXACT[0]
    net = finished(single(op, *operands, **attributes))
    show(user, net.document)
    revision = user.document.revision
    click_downgrade(user)
    user.settle()
    assert repr(net.last.name) in texts(user.window.notice)
    assert user.document.revision == revision


def test_an_edit_made_during_the_check_is_kept(user):
    net = finished(single("opset4.HSwish", X))
    show(user, net.document)
    click_downgrade(user)
    with user.document.edit("Rename") as edit:
        edit.rename(net.last, "renamed")
    user.settle()
    assert user.network["renamed"].op.name == "HSwish"
    assert "Downgrade again" in texts(user.window.notice)
