"""What keeps a crowded picture readable, and what a body keeps of it."""

import numpy as np
import pytest

import studio
from studio.document.layout import Diagram
from studio.document.layout.annotations import ANNOTATIONS_KEY, Annotation, annotations_of, store
from studio.document.layout.names import Names
from studio.document.scopes import BodyScope
from studio.graph import Tensor


def elide(text, room):
    return text if len(text) <= room else f"{text[:11]}…{text[-12:]}"


def test_names_that_begin_and_end_alike_are_told_apart():
    full = [
        f"/encoder/layer.{block}/attention/self/{part}/MatMul"
        for block in range(12)
        for part in ("query", "key", "value")
    ]
    full += ["z.lstm.gate" + ".PlusArgs[0]" * depth for depth in range(1, 5)]
    full += [f"conv4_3_0_norm_mbox_{kind}_perm" for kind in ("loc", "conf")]
    names = Names()
    for key, name in enumerate(full):
        names.put(key, name)
    short = [names.shortened(key, name, 24, elide) for key, name in enumerate(full)]
    assert short[9] == "…layer.3/…query/MatMul"
    assert len(set(short)) == len(full)
    assert max(map(len, short)) <= 24


def test_a_shared_number_is_a_row_in_each_user_through_edits():
    document = studio.new("onnx")
    with document.edit("Build") as edit:
        last = edit.add_layer("Input", "x", attributes={"shape": (1, 4)})
        scale = edit.add_constant(Tensor.from_array(np.float32(0.5)), "scale")
        for name in "abc":
            last = edit.add_layer("Mul", name, inputs=[last, scale])
    diagram = Diagram(document.analysis)
    document.place(diagram.automatic)
    document.subscribe(lambda event: diagram.update(event.change))
    assert (len(diagram.faces), len(diagram.wires.by_target)) == (4, 3)
    for change in (
        lambda edit: edit.move(scale, (500, 0)),
        lambda edit: edit.unplace(scale.id),
        lambda edit: edit.remove_layer(edit.layer("a")),
        lambda edit: edit.remove_layer(edit.layer("b")),
    ):
        with document.edit("Change") as edit:
            change(edit)
        fresh = Diagram(document.analysis)
        assert (diagram.faces, diagram.hosts) == (fresh.faces, fresh.hosts)
        assert diagram.wires.by_target.keys() == fresh.wires.by_target.keys()


def test_a_note_inside_a_body_stays_there_and_is_no_model_change(corpus):
    document = studio.open(corpus("onnx/if_outer_scope").model)
    owner = next(layer for layer in document.network if layer.bodies)
    body = BodyScope(document, owner.id, next(iter(owner.bodies)))
    note = Annotation(1, "inside", "yellow")
    with body.edit("Add Note") as edit:
        store(edit, [note])
    body.catch_up()
    assert annotations_of(body.network) == {1: note}
    assert (annotations_of(document.network), document.revision) == ({}, 0)


@pytest.mark.parametrize("stored", [5, [[1, "x"]], [[1, "x", "mauve", [], [0, 0]]]])
def test_damaged_annotations_are_left_out(stored):
    document = studio.new("onnx")
    with document.edit("Damage") as edit:
        edit.set_property(ANNOTATIONS_KEY, stored)
    assert Diagram(document.analysis).annotations.boxes == {}
