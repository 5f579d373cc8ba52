import numpy as np
import onnx
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QComboBox, QFileDialog

import studio
from tests.dialects.cntk2.test_loops import recurrent
from tests.ui.cntk_networks import show
from tests.ui.driver import LEFT


def start(user, command):
    user.window.commands[command].trigger()
    user.settle()


def test_a_delay_heads_its_loop(user):
    show(user, recurrent())
    heights = [user.header(name).y() for name in ("past", "back", "plus", "h", "output")]
    assert heights == sorted(set(heights))


def test_a_loop_is_wired_by_drag_but_only_through_a_delay(user):
    start(user, "new_cntk2")
    places = {"Input": (150, 50), "PastValue": (450, 60), "Plus": (300, 190), "Tanh": (300, 290)}
    x, past, plus, tanh = (user.drag_from_palette(op, QPoint(*at)) for op, at in places.items())
    user.wire(x.outputs[0], plus.inputs[0])
    user.wire(plus.outputs[0], tanh.inputs[0])
    with user.qtbot.waitSignal(user.workspace.session.refused) as refusal:
        user.wire(tanh.outputs[0], plus.inputs[1])
    assert "PastValue" in refusal.args[0]
    user.wire(past.outputs[0], plus.inputs[1])
    user.wire(tanh.outputs[0], past.inputs[0])
    assert user.document.diagnostics == []
    user.add("Output")
    user.run()
    steps, states = user.tensor_of(x.name), user.tensor_of(tanh.name)
    np.testing.assert_allclose(states[1:], np.tanh(steps[1:] + states[:-1]), atol=1e-5)

    view = user.workspace.tensors.viewer.views["maps"]
    first = view.grid.maps.pixels.copy()
    assert view.steps.isVisible()
    user.qtbot.keyClick(view.steps.slider, Qt.Key.Key_End)
    assert view.steps.label.text() == f"t = {len(steps) - 1}"
    user.wait(lambda: not np.array_equal(view.grid.maps.pixels, first))


def test_vectors_over_time_are_a_heat_map_with_a_column_for_each_step(user):
    show(user, recurrent())
    user.run()
    shown = user.tensor_of("h")
    view = user.workspace.tensors.viewer.views["maps"]
    assert view.grid.maps.size == shown.shape[::-1] == (4, 12)
    assert not view.steps.isVisible()


def test_a_long_axis_name_is_shortened_on_wires(user):
    document = recurrent()
    with document.edit("Name") as edit:
        edit.set_attribute("x", "sequence_axis", "Where123_Output_0")
    show(user, document)
    (label,) = user.canvas._stage.labels.of(user.network["x"].id)
    assert label.text == "batch×time:Where123…×3"


def test_times_is_spliced_by_its_data_port(user):
    show(user, recurrent())
    user.click("x")
    user.add("Times")
    times = user.network["times"]
    assert user.network.source_of(times.inputs[1]) == user.network["x"].outputs[0]
    assert abs(user.canvas.port_position(times.inputs[1]).x() - user.header("times").x()) <= 1


@pytest.mark.parametrize(
    ("dialect", "op", "sparse"),
    [("cntk2", "Input", {"sparse": True}), ("cntk1", "SparseInputValue", {})],
)
def test_a_sparse_input_gets_one_hot_rows(user, dialect, op, sparse):
    document = studio.new(dialect)
    with document.edit("Build") as edit:
        words = edit.add_layer(op, "words", attributes={"shape": (50,), **sparse})
        edit.add_layer("Output", inputs=[edit.add_layer("PastValue", inputs=[words])])
    show(user, document)
    user.run()
    rows = user.tensor_of("words")
    assert np.array_equal(np.sort(rows), np.eye(50)[[-1] * 12])
    assert len(set(rows.argmax(axis=1))) > 1


def test_node_groups_are_ticked_in_the_inspector_and_shown_on_the_node(user):
    start(user, "new_cntk1")
    user.drag_from_palette("InputValue", QPoint(300, 60))
    user.add("Tanh")
    layer = user.workspace.session.current

    def tick(group):
        box = user.workspace.inspector.form.editors[group].widget
        user.qtbot.mouseClick(box, LEFT, pos=QPoint(6, box.height() // 2))
        return user.canvas._stage.diagram.faces[layer].groups

    assert tick("evaluation") == user.network[layer].attributes["groups"] == ("evaluation",)
    assert tick("output") == ("evaluation", "output")
    assert list(user.document.analysis.outputs()) == ["tanh"]
    assert tick("output") == ("evaluation",)
    assert user.document.analysis.outputs() == {}
    user.press("Ctrl+Z")
    assert user.canvas._stage.diagram.faces[layer].groups == ("evaluation", "output")


def test_a_v2_convolutions_groups_are_no_node_groups(user):
    start(user, "new_cntk2")
    user.drag_from_palette("Input", QPoint(300, 60))
    user.add("Convolution")
    editors = user.workspace.inspector.form.editors
    assert "groups" in editors
    assert "criterion" not in editors


def test_a_training_network_runs_to_its_marked_prediction(user):
    document = studio.new("cntk1")
    with document.edit("Build") as edit:
        x, labels = (edit.add_layer("InputValue", n, attributes={"shape": (4,)}) for n in "xy")
        z = edit.add_layer("Tanh", "z", inputs=[x])
        loss = edit.add_layer("CrossEntropyWithSoftmax", inputs=[labels, z])
        edit.set_attribute(labels, "groups", ["label"])
        edit.set_attribute(loss, "groups", ["criterion"])
    session = show(user, document)
    assert user.canvas._stage.predictions == {z.id}
    user.run()
    assert session.problems() == []
    np.testing.assert_allclose(user.tensor_of("z"), np.tanh(user.tensor_of("x")), atol=1e-6)


def export_as(user, kind, path):
    user.press("Ctrl+E")
    kinds = user.dialog(QFileDialog).findChild(QComboBox, "fileTypeCombo")
    titles = [kinds.itemText(at).partition(" (")[0] for at in range(kinds.count())]
    for _ in range(titles.index(kind)):
        user.qtbot.keyClick(kinds, Qt.Key.Key_Down)
    user.choose_file(path)


def test_export_offers_lengths_and_the_other_cntk_version(user, tmp_path):
    show(user, recurrent())
    export_as(user, "ONNX with lengths", tmp_path / "ragged.onnx")
    inputs = onnx.load(tmp_path / "ragged.onnx").graph.input
    assert [item.name for item in inputs] == ["x", "x.lengths"]
    export_as(user, "CNTK v1", tmp_path / "old.model")
    assert studio.open(tmp_path / "old.model").format.startswith("cntk-v1")
