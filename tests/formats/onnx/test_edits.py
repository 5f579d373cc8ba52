import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper

import studio
from studio.errors import FormatError
from studio.graph import InputPort
from tests.formats.onnx.models import (
    choice,
    graph,
    model,
    node,
    opened,
    run,
    saved,
    value,
    weight,
)


def chain(**fields):
    nodes = [node("Neg", ["x"], ["a"], "neg"), node("Relu", ["a"], ["y"], "relu")]
    return model(nodes, **fields)


def ops(proto):
    return [item.op_type for item in proto.graph.node]


def test_an_output_keeps_its_name_when_its_producer_goes(tmp_path):
    document = opened(chain(), tmp_path)
    with document.edit("Join") as edit:
        edit.remove_and_join("relu")
    result = saved(document, tmp_path)
    assert ops(result) == ["Neg"] and run(result) == {"y": [[1, -2]]}
    with document.edit("Join") as edit:
        edit.remove_and_join("neg")
    result = saved(document, tmp_path)
    assert ops(result) == ["Identity"] and run(result) == {"y": [[-1, 2]]}


def test_a_layer_spliced_before_an_output_takes_its_name(tmp_path):
    document = opened(chain(), tmp_path)
    with document.edit("Splice") as edit:
        edit.splice(edit.add_layer("Neg"), edit.layer("relu").outputs[0])
    result = saved(document, tmp_path)
    assert ops(result) == ["Neg", "Relu", "Neg"] and run(result) == {"y": [[-1, 0]]}


def test_a_second_name_and_a_constant_output_get_identities(tmp_path):
    document = opened(chain(), tmp_path)
    with document.edit("Add") as edit:
        edit.add_layer("Output", inputs=[edit.layer("relu")], attributes={"name": "a"})
        constant = edit.add_constant(np.float32([7]), "seven")
        edit.add_layer("Output", inputs=[constant], attributes={"name": "c"})
    result = saved(document, tmp_path)
    assert ops(result).count("Identity") == 2
    assert run(result) == {"y": [[1, 0]], "a": [[1, 0]], "c": [7]}


def test_a_new_network_passes_the_full_checker(tmp_path):
    document = studio.new("onnx")
    with document.edit("Build") as edit:
        last = edit.add_layer("Input", "x")
        for op in ("Conv", "Relu", "MaxPool", "Flatten", "Gemm", "Softmax", "Output"):
            last = edit.add_layer(op, inputs=[last])
    result = saved(document, tmp_path)
    assert (result.producer_name, result.ir_version) == ("Network Studio", 10)
    (scores,) = run(result, np.ones((1, 3, 32, 32), np.float32)).values()
    assert np.sum(scores) == pytest.approx(1)


def disconnect(name):
    return lambda edit: edit.disconnect(edit.layer(name).inputs[-1])


def add_output(name):
    return lambda edit: edit.add_layer(
        "Output", "culprit", inputs=[edit.layer("neg")], attributes={"name": name}
    )


@pytest.mark.parametrize(
    ("change", "culprit"),
    [
        (disconnect("out_y"), "out_y"),
        (disconnect("neg"), "neg"),
        (disconnect("if_y"), "if_y"),
        (add_output("y"), "culprit"),
        (add_output("x"), "culprit"),
        (lambda edit: edit.add_layer("Add", "culprit", inputs=[edit.layer("x")]), "culprit"),
        (lambda edit: edit.add_layer("Concat", "culprit"), "culprit"),
        (lambda edit: edit.set_attribute(edit.add_constant([1], "c"), "value", None), "c"),
        (lambda edit: edit.update("neg", attributes={"count": 2**70}), "neg"),
    ],
)
def test_what_onnx_cannot_hold_is_refused(change, culprit, tmp_path):
    nodes = [node("Neg", ["x"], ["a"], "neg"), *choice([node("Abs", ["a"], ["b"])], "b")]
    document = opened(model(nodes), tmp_path)
    with document.edit("Break") as edit:
        change(edit)
    with pytest.raises(FormatError, match=rf"layer '{culprit}'.*\.studio"):
        saved(document, tmp_path)


def test_a_shape_error_does_not_stop_a_save(tmp_path):
    document = opened(model([node("Add", ["x", "w"], ["y"])], initializer=[weight("w")]), tmp_path)
    with document.edit("Break") as edit:
        edit.set_attribute("w", "value", np.zeros(5, np.float32))
    assert document.diagnostics
    assert saved(document, tmp_path).graph.initializer[0].dims == [5]


def test_unconnected_optional_and_repeating_inputs(tmp_path):
    nodes = [
        node("Clip", ["x", "low", "high"], ["a"], "first"),
        node("Clip", ["a", "low", "high"], ["b"], "second"),
        node("Sum", ["a", "x", "b"], ["y"], "sum"),
    ]
    document = opened(model(nodes, initializer=[weight("low", 0), weight("high", 1)]), tmp_path)
    with document.edit("Cut") as edit:
        for name, slot in (("first", 1), ("second", 2), ("sum", 1)):
            edit.disconnect(edit.layer(name).inputs[slot])
    result = saved(document, tmp_path)
    assert [item.input for item in result.graph.node] == [
        ["x", "", "high"],
        ["a", "low"],
        ["a", "b"],
    ]
    assert run(result) == {"y": [[-1, 2]]}


def test_an_omitted_output_is_named_once_it_is_read(tmp_path):
    document = opened(model([node("Dropout", ["x"], ["y", ""], "drop")]), tmp_path)
    with document.edit("Read") as edit:
        mask = edit.add_layer("Not", inputs=[edit.layer("drop").outputs[1]])
        edit.add_layer("Output", inputs=[mask])
    assert run(saved(document, tmp_path))["not"] == [[False, False]]


def test_a_new_tensor_does_not_take_a_dangling_name(tmp_path):
    document = opened(model([node("Add", ["x", "lost"], ["y"])]), tmp_path)
    with document.edit("Add") as edit:
        edit.add_constant([1], "lost")
    result = saved(document, tmp_path).graph
    assert result.node[0].input[1] == "lost" != result.initializer[0].name


def test_a_name_assigned_twice_means_the_latest_tensor(tmp_path):
    nodes = [node("Neg", ["x"], ["a"]), node("Relu", ["a"], ["a"]), node("Neg", ["a"], ["y"])]
    assert run(saved(opened(model(nodes), tmp_path), tmp_path)) == {"y": [[-1, 0]]}


@pytest.mark.parametrize("new_name", ["fresh", "sum", "middle", "same"])
def test_a_rename_carries_into_bodies_and_never_clashes(new_name, tmp_path):
    inner = choice([node("Add", ["x", "w"], ["sum"])], "sum", output="middle")
    document = opened(model(choice(inner, "middle"), initializer=[weight("w")]), tmp_path)
    with document.edit("Rename") as edit:
        edit.rename("w", new_name)
    result = saved(document, tmp_path)
    assert result.graph.initializer[0].name == new_name
    assert run(result) == {"y": [[2, 6]]}


def test_ir3_lists_every_initializer_as_an_input(tmp_path):
    nodes = [node("Add", ["x", "w"], ["a"], "add"), node("Mul", ["a", "v"], ["y"], "mul")]
    proto = model(nodes, 8, 3, inputs=["w", "x", "v"], initializer=[weight("w"), weight("v")])
    document = opened(proto, tmp_path)
    with document.edit("Change") as edit:
        edit.remove_and_join("add")
        edit.set_attribute("v", "value", np.float32([2]))
        extra = edit.add_layer("Sub")
        edit.splice(extra, edit.layer("mul").outputs[0])
        edit.set_constant(InputPort(extra.id, 1), np.float32([1]))
    result = saved(document, tmp_path)
    assert result.ir_version == 3
    assert [item.name for item in result.graph.input] == ["x", "v", "sub.B"]
    assert run(result) == {"y": [[-3, 3]]}


def test_edited_values_keep_their_metadata_and_field(tmp_path):
    tensor = helper.make_tensor("w", TensorProto.FLOAT, [1], [1])
    tensor.doc_string = "weight"
    elu = node("Elu", ["w"], ["y"], "elu", doc_string="node", alpha=1.0)
    elu.attribute[0].doc_string = "attribute"
    document = opened(model([elu], outputs=[value("y", [1])], initializer=[tensor]), tmp_path)
    with document.edit("Change") as edit:
        edit.set_attribute("w", "value", np.float32([5, 6]))
        edit.set_attribute("elu", "alpha", 2)
        edit.rename("elu", "renamed")
    result = saved(document, tmp_path).graph
    tensor.dims[:], tensor.float_data[:] = [2], [5, 6]
    elu.name, elu.attribute[0].f = "renamed", 2
    assert (result.initializer[0], result.node[0]) == (tensor, elu)


def test_new_attributes_get_their_definitions_type(tmp_path):
    document = opened(chain(), tmp_path)
    with document.edit("Add") as edit:
        for key in ("value_floats", "value_strings", "value_ints"):
            edit.update(edit.add_layer("Constant"), attributes={key: ()})
    types = [item.attribute[0].type for item in saved(document, tmp_path).graph.node[2:]]
    assert types == [AttributeProto.FLOATS, AttributeProto.STRINGS, AttributeProto.INTS]


def test_recorded_shapes_follow_an_edit_and_keep_their_denotations(tmp_path):
    inner = helper.make_tensor_value_info("a", 1, [1, 2], "doc", ["DATA_BATCH", "DATA_FEATURE"])
    document = opened(chain(value_info=[inner]), tmp_path)
    with document.edit("Resize") as edit:
        edit.set_attribute("x", "shape", ("n", 3))
    result = saved(document, tmp_path)
    dims = inner.type.tensor_type.shape.dim
    dims[0].dim_param, dims[1].dim_value = "n", 3
    assert result.graph.value_info == [inner] and result.graph.output == [value("y", ["n", 3])]


def test_recorded_shapes_in_bodies_follow_an_edit(tmp_path):
    step = graph([node("Neg", ["row"], ["out"])], [value("row", [2])], [value("out", [2])])
    scan = node("Scan", ["x"], ["b"], body=step, num_scan_inputs=1)
    document = opened(model(choice([scan], "b")), tmp_path)
    with document.edit("Resize") as edit:
        edit.set_attribute("x", "shape", (1, 3))
    assert not document.diagnostics
    assert run(saved(document, tmp_path), np.float32([[1, 2, 3]])) == {"y": [[-1, -2, -3]]}


def test_a_new_domain_is_imported(tmp_path):
    document = opened(chain(opset=13, ir_version=7), tmp_path)
    with document.edit("Add") as edit:
        binarizer = edit.add_layer(studio.OpId("onnx", "Binarizer", "ai.onnx.ml"))
        edit.splice(binarizer, edit.layer("relu").outputs[0])
    assert run(saved(document, tmp_path)) == {"y": [[1, 0]]}
