import numpy as np
import pytest

import studio
from studio.dialects.cntk2.predictions import results
from studio.ops import Kind


def network(dialect_name):
    """x → z → p, and an input y for labels."""
    document, op = studio.new(dialect_name), "InputValue" if dialect_name == "cntk1" else "Input"
    with document.edit("Build") as edit:
        x = edit.add_layer(op, "x", attributes={"shape": (3,)})
        edit.add_layer(op, "y", attributes={"shape": (2,)})
        z = edit.add_layer("Times", "z", inputs=[edit.add_constant(np.ones((3, 2), "f")), x])
        edit.add_layer("Sigmoid", "p", inputs=[z])
    return document


def add(document, op, name, *inputs, **attributes):
    with document.edit("Add") as edit:
        edit.add_layer(op, name, inputs=[edit.layer(one) for one in inputs], attributes=attributes)


def defaults(document):
    return list(document.analysis.default_outputs())


def test_outputs_come_before_predictions_and_those_before_ends():
    document = network("cntk1")
    assert defaults(document) == ["p"]
    add(document, "CrossEntropyWithSoftmax", "ce", "y", "z")
    assert defaults(document) == ["z"]
    assert list(document.run({"x": np.ones((1, 3), "f")})) == ["z"]
    document.close()
    add(document, "Output", "out", "ce")
    assert defaults(document) == ["ce"]


def test_a_criterion_of_plain_ops_judges_what_all_its_terms_read():
    document = network("cntk1")
    with document.edit("Label") as edit:
        edit.set_attribute("y", "groups", ("label",))
    for op, name, *inputs in (
        ("Log", "log_p", "p"),
        ("Negate", "q", "p"),
        ("Exp", "exp_q", "q"),
        ("ElementTimes", "hit", "y", "log_p"),
        ("ElementTimes", "miss", "y", "exp_q"),
    ):
        add(document, op, name, *inputs)
    add(document, "Plus", "loss", "hit", "miss", groups=("criterion",))
    assert defaults(document) == ["p"]


def test_a_trainers_criteria_are_left_out_of_its_outputs():
    document = network("cntk2")
    add(document, "SquaredError", "loss", "z", "y")
    add(document, "Minus", "residue", "z", "y")
    add(document, "Output", "first", "loss")
    add(document, "Output", "second", "residue")
    assert defaults(document) == ["z"]
    add(document, "Output", "third", "p")
    assert defaults(document) == ["p"]


def test_the_end_of_a_loop_that_nothing_reads_is_a_result():
    document = network("cntk1")
    add(document, "PastValue", "earlier")
    add(document, "Plus", "sum", "p", "earlier")
    with document.edit("Close") as edit:
        edit.connect(edit.layer("sum").outputs[0], edit.layer("earlier").inputs[0])
    assert defaults(document) == ["sum"]


def test_a_tensor_can_be_asked_for_by_its_uid(corpus):
    model = studio.open(corpus("cntk/real_atis_v2").model).analysis
    layer = model.network["out_projection"]
    names = [layer.record["uid"], layer.record["uid"] + "_Output_0"]
    assert model.find_tensors(names) == dict.fromkeys(names, layer.outputs[0])
    with pytest.raises(studio.StudioError, match="no tensor named"):
        model.find_tensors([layer.record["uid"] + "_Output_1"])


def test_real_models_give_their_predictions_without_labels(shared, corpus):
    for folder in sorted((shared / "corpus" / "cntk").glob("real_*")):
        case = corpus(f"cntk/{folder.name}")
        model = studio.open(case.model).analysis
        # Also as if nobody had filled the output group, as in most trained files.
        for outputs in (model.default_outputs(), results(model, {})):
            if outputs or not model.outputs():
                assert list(outputs) == list(case.expected), folder.name
                needed = model.needed_for(outputs.values())
                fed = {layer.name for layer in model.layers_of(Kind.INPUT) if layer.id in needed}
                assert fed == case.inputs.keys(), folder.name
