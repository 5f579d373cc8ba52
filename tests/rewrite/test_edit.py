import numpy as np
import pytest

import studio
from studio import EditError
from tests.networks import chain, codes, constant_at


def names(document):
    return [layer.name for layer in document.network]


def test_joining_passes_the_data_on_and_takes_the_weights_along():
    document = chain("Conv", "Relu")
    with document.edit("Join") as edit:
        edit.remove_and_join("conv")
    assert names(document) == ["x", "relu", "output"]
    assert document.network.predecessors(document.network["relu"].id) == [document.network["x"].id]


def test_joining_prefers_computed_data_to_a_constant():
    document = chain("Relu", shape=(2,))
    network = document.network
    with document.edit("Add") as edit:
        add = edit.add_layer("Add", inputs=[edit.add_constant(np.float32(1)), network["x"]])
        edit.rewire(add.outputs[0], network["relu"].inputs[0])
        edit.remove_and_join(add)
    assert network.source_of(network["relu"].inputs[0]) == network["x"].outputs[0]


def test_a_shared_constant_outlives_one_of_its_users_and_is_not_changed_for_the_other():
    document = chain(shape=(2,))
    with document.edit("Share") as edit:
        shared = edit.add_constant(np.float32([1, 2]), "shared")
        for op in ("Add", "Mul", "Sub"):
            edit.add_layer(op, inputs=[document.network["x"], shared])
        edit.remove_layer("add")
        edit.set_constant(document.network["mul"].inputs[1], np.float32([5, 5]))
    assert constant_at(document, "sub", 1).array().tolist() == [1, 2]
    assert constant_at(document, "mul", 1).array().tolist() == [5, 5]


def test_splicing_into_one_connection_leaves_the_others():
    document = chain("Relu")
    network = document.network
    with document.edit("Splice") as edit:
        other = edit.add_layer("Abs", inputs=[network["x"]])
        edit.splice(edit.add_layer("Tanh"), network.incoming(network["relu"].id)[0])
    assert network.predecessors(other.id) == [network["x"].id]
    assert network.predecessors(network["relu"].id) == [network["tanh"].id]


def test_a_refused_compound_step_leaves_nothing_half_done():
    document = chain("Relu", "Tanh")
    network = document.network
    before = network.snapshot()
    with document.edit("Try") as edit, pytest.raises(EditError, match="cycle"):
        edit.rewire(network["tanh"].outputs[0], network["relu"].inputs[0])
    assert network == before


def test_a_repeating_port_grows_by_connecting_to_the_next():
    document = chain(shape=(1, 2))
    x = document.network["x"]
    with document.edit("Join") as edit:
        concat = edit.add_layer("Concat", inputs=[x] * 4, attributes={"axis": 1})
    assert document.analysis.type(concat.outputs[0]).shape == (1, 8)


def test_attributes_of_the_wrong_kind_or_name_are_refused():
    with chain("MaxPool").edit("Try") as edit:
        with pytest.raises(EditError, match="list of whole numbers"):
            edit.set_attribute("maxpool", "strides", "two")
        with pytest.raises(EditError, match="no attribute 'stride'"):
            edit.set_attribute("maxpool", "stride", [2, 2])


def test_a_body_is_edited_within_the_undo_step(corpus):
    document = studio.open(corpus("onnx/if_outer_scope").model)
    before = document.network.snapshot()
    owner = next(layer for layer in document.network if layer.bodies)
    with document.edit("Break the branch") as edit, edit.body(owner, "then_branch") as inner:
        inner.disconnect(max(inner.network.sources))
    assert codes(document) != []
    document.undo()
    assert document.network == before
    assert codes(document) == []
