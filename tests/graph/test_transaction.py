import numpy as np
import pytest

import studio
from studio import EditError, ElementType, InputPort, OpId, OutputPort, PortData, Tensor
from tests.networks import chain, codes, shape_of


def test_names_are_unique():
    document = studio.new()
    with document.edit("Add") as edit:
        names = [edit.add_layer("Relu", "a").name for _ in range(3)]
        with pytest.raises(EditError, match="already named"):
            edit.rename("a_2", "a")
    assert names == ["a", "a_2", "a_3"]


def test_ids_are_never_reused():
    document, seen = studio.new(), set()
    for take_back in ("undo", "remove", "undo", "remove"):
        with document.edit("Add") as edit:
            layer = edit.add_layer("Relu")
        assert layer.id not in seen
        seen.add(layer.id)
        if take_back == "undo":
            document.undo()
        else:
            with document.edit("Remove") as edit:
                edit.remove_layer(layer)


def test_removing_a_layer_leaves_no_connection_dangling():
    document = chain("Relu")
    with document.edit("Remove") as edit:
        edit.remove_layer("relu")
    assert not document.network.sources
    assert document.network.targets_of(document.network["x"].outputs[0]) == ()


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (("x", 1), ("relu", 0), "no output 1"),
        (("x", 0), ("relu", 3), "no input 3"),
        (("x", 0), ("relu", -1), "no input -1"),
        (("x", 0), ("tanh", 0), "already connected"),
        (("tanh", 0), ("relu", 0), "cycle"),
        (("relu", 0), ("relu", 0), "cycle"),
    ],
)
def test_impossible_connections_are_refused(source, target, reason):
    document = chain("Relu", "Tanh")
    network = document.network
    with document.edit("Try") as edit:
        edit.disconnect(network["relu"].inputs[0])
        before = network.snapshot()
        with pytest.raises(EditError, match=reason):
            edit.connect(
                OutputPort(network[source[0]].id, source[1]),
                InputPort(network[target[0]].id, target[1]),
            )
        assert network == before


def test_one_output_can_feed_two_ports_of_a_layer():
    document = chain(shape=(2,))
    with document.edit("Double") as edit:
        x = document.network["x"]
        edit.add_layer("Add", inputs=[x, x])
    assert document.run({"x": np.float32([1, 2])}, ["add"])["add"].tolist() == [2, 4]


def test_an_unused_output_is_no_problem():
    document = chain("Relu")
    with document.edit("Branch") as edit:
        edit.add_layer("Tanh", inputs=[document.network["x"]])
    assert codes(document) == []


def test_a_failing_edit_changes_nothing():
    document = chain("Relu")
    before, step = document.network.snapshot(), document.history.last_done
    with pytest.raises(KeyError), document.edit("Fail") as edit:
        edit.remove_layer("relu")
        edit.add_layer("Tanh", at=(1, 2))
        raise KeyError
    assert document.network == before
    assert document.history.last_done is step
    assert codes(document) == []


def test_an_edit_cannot_be_used_after_its_end_or_nested():
    document = chain()
    with document.edit("Outer") as edit, pytest.raises(EditError, match="still open"):
        document.undo()
    with pytest.raises(EditError, match="has ended"):
        edit.add_layer("Relu")


def test_ops_of_another_dialect_and_unknown_ops_are_refused():
    with studio.new().edit("Add") as edit:
        with pytest.raises(EditError, match="cannot hold"):
            edit.add_layer(OpId("ie", "ReLU"))
        with pytest.raises(EditError, match="no op 'Nonsense'"):
            edit.add_layer("Nonsense")


@pytest.fixture
def fork():
    """An input of unknown shape that feeds "relu"; "tanh" is not connected yet."""
    document = chain("Relu", shape=None)
    with document.edit("Add") as edit:
        edit.add_layer("Tanh")
    return document, *(document.network[name] for name in ("x", "relu", "tanh"))


def test_what_one_end_declares_reaches_every_consumer_until_it_is_disconnected(fork):
    document, x, relu, tanh = fork
    declared = PortData(shape=(2, 5), layout="NC", parameters={"kind": "scores"})
    with document.edit("Connect") as edit:
        edit.declare(tanh.inputs[0], declared)
        edit.connect(x.outputs[0], tanh.inputs[0])
    assert shape_of(document, "relu") == (2, 5)
    assert document.analysis.port_data(relu.inputs[0]) == PortData(
        ElementType.FLOAT32, (2, 5), "NC", {"kind": "scores"}
    )

    with document.edit("Disconnect") as edit:
        edit.disconnect(tanh.inputs[0])
    assert shape_of(document, "relu") is None
    assert document.analysis.port_data(tanh.inputs[0]) == declared


def test_declared_contents_are_shared(fork):
    document, _, relu, _ = fork
    contents = Tensor.from_array(np.float32([1, 2]))
    with document.edit("Declare") as edit:
        edit.declare(relu.inputs[0], PortData(contents=contents))
    assert document.analysis.port_data(document.network["x"].outputs[0]).contents == contents


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PortData(shape=(1, 2)), PortData(shape=(1, 3))),
        (PortData(), PortData(ElementType.INT8)),
        (PortData(layout="NCHW"), PortData(layout="NHWC")),
        (PortData(parameters={"kind": "a"}), PortData(parameters={"kind": "b"})),
        (
            PortData(contents=Tensor.from_array(np.float32([1]))),
            PortData(contents=Tensor.from_array(np.float32([2]))),
        ),
    ],
)
def test_conflicting_declarations_refuse_the_connection(fork, first, second):
    document, x, relu, tanh = fork
    with document.edit("Declare") as edit:
        edit.declare(relu.inputs[0], first)
        edit.declare(tanh.inputs[0], second)
        with pytest.raises(EditError, match="disagree"):
            edit.connect(x.outputs[0], tanh.inputs[0])
    assert document.network.source_of(tanh.inputs[0]) is None


def test_a_declaration_that_inference_contradicts_is_a_diagnostic():
    document = chain("Relu", shape=(4,))
    port = document.network["relu"].outputs[0]
    with document.edit("Declare") as edit:
        edit.declare(port, PortData(shape=(5,)))
    assert [(d.code, d.where) for d in document.diagnostics] == [("port-conflict", port)]
