"""Small networks that many tests start from."""

import studio
from studio.analysis import Analysis


def chain(*ops, shape=(1, 3, 8, 8), dialect="onnx"):
    """Input "x", the ops (named in lower case) in a row, and an Output whose result is "y"."""
    document = studio.new(dialect)
    with document.edit("Build") as edit:
        last = edit.add_layer("Input", "x", attributes={"shape": shape})
        for op in ops:
            last = edit.add_layer(op, inputs=[last])
        edit.add_layer("Output", inputs=[last], attributes={"name": "y"})
    return document


def shape_of(document, name):
    return document.analysis.type(document.network[name].outputs[0]).shape


def constant_at(document, name, slot):
    return document.analysis.fact(document.network[name].inputs[slot]).constant


def codes(document):
    return [item.code for item in document.diagnostics]


def assert_analysis_is_current(document):
    assert document.analysis.results == Analysis(document.network).results
