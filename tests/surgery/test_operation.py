import pytest

import studio
from studio.errors import EditError
from studio.progress import silent
from studio.surgery.operation import operation


@operation("Add two")
def add_two(draft, fail=False):
    for name in ("first", "second"):
        with draft.edit(name) as edit:
            edit.add_layer("Input", name)
    if fail:
        raise EditError("Refused.")
    draft.notes.append("Done.")


def test_many_steps_on_the_draft_are_one_on_the_document():
    document = studio.new()
    assert add_two(document).notes == ("Done.",)
    assert list(document.network.names) == ["first", "second"]
    with document.edit("Later") as edit:
        assert edit.add_layer("Relu").id == 2
    assert document.undo() and document.undo() and not document.undo()
    assert not document.network.layers


def test_a_refusal_changes_nothing():
    document = studio.new()
    with pytest.raises(EditError, match="Refused"):
        add_two(document, fail=True)
    assert not document.network.layers and not document.modified


def test_a_proposal_is_not_applied_to_a_document_that_has_changed():
    document = studio.new()
    proposal = add_two.propose(document.snapshot(), silent)
    with document.edit("Meanwhile") as edit:
        edit.add_layer("Relu")
    with pytest.raises(EditError, match="changed"):
        proposal.apply(document)
