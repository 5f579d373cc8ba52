from dataclasses import replace

import pytest

from studio import LayerError, OpId
from studio.lowering import lower
from tests.networks import chain


def test_every_lowered_layer_names_the_layer_it_came_from():
    document = chain("Convolution", "ReLU", dialect="ie")
    lowered = lower(document.analysis, document.analysis.outputs())
    origins = {
        layer.op.name: document.network[lowered.provenance[layer.id]].name
        for layer in lowered.model.network
        if layer.op.name in ("Input", "Conv", "Relu")
    }
    assert origins == {"Input": "x", "Conv": "convolution", "Relu": "relu"}
    assert list(lowered.model.outputs()) == ["y"]


def test_an_error_stops_only_what_depends_on_it():
    document = chain("ReLU", "Pooling", dialect="ie")
    with document.edit("Break") as edit:
        edit.set_attribute("pooling", "strides", [0, 0])
    with pytest.raises(LayerError, match=r"'pooling'.*strides") as raised:
        lower(document.analysis, document.analysis.outputs())
    assert raised.value.layer == document.network["pooling"].id
    upstream = lower(document.analysis, document.analysis.find_tensors(["relu"]))
    assert [layer.op.name for layer in upstream.model.network] == ["Input", "Relu", "Output"]


def test_an_op_without_a_lowering_is_refused_by_name():
    document = chain("ReLU", dialect="ie")
    with document.edit("Add") as edit:
        template = replace(document.network["relu"], op=OpId("ie", "Mystery"), name="odd")
        edit.splice(edit.insert(template), document.network["relu"].outputs[0])
    with pytest.raises(LayerError, match=r"'odd' \(Mystery\)"):
        lower(document.analysis, document.analysis.outputs())
