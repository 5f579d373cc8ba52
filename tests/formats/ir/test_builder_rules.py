"""What importing adds to a legacy network, and how saving takes it away again."""

import numpy as np
import pytest

import studio
from tests.formats.ir.files import (
    assert_close,
    errors,
    find,
    layer,
    rewrite,
    values,
    write_dense,
    write_net,
    write_single,
)
from tests.formats.ir.palette import build


def types(document):
    return {item.name: item.op.name for item in document.network}


def test_blobs_become_constants_and_results_get_an_output_layer(tmp_path):
    assert types(studio.open(write_dense(tmp_path))) == {
        "x": "Input",
        "y.weights": "Const",
        "y.biases": "Const",
        "y": "FullyConnected",
        "out_y": "Output",
    }


def test_weights_fold_into_blobs_and_other_constants_stay_layers(saved):
    cases = [("FullyConnected", {}, "rows"), ("Eltwise", {}, "rows", values(1, 3))]
    layers = find(saved(build(cases)[0]), "layers")
    assert sorted(item.get("type") for item in layers) == [
        "Const",
        "Eltwise",
        "FullyConnected",
        "Input",
    ]
    dense = layers.find("layer[@type='FullyConnected']")
    assert {blob.tag: blob.get("size") for blob in dense.find("blobs")} == {
        "weights": "120",
        "biases": "40",
    }
    assert len(dense.find("input")) == 1


def test_a_constant_that_is_weights_and_data_is_written_as_both(saved, run):
    document, x, shared = studio.new("ie"), values(2, 3), values(3)
    with document.edit("Build") as edit:
        data = edit.add_layer("Input", "x", attributes={"shape": x.shape})
        constant = edit.add_constant(shared)
        scaled = edit.add_layer("ScaleShift", inputs=[data, constant])
        edit.add_layer("Output", inputs=[edit.add_layer("Eltwise", "y", inputs=[scaled, constant])])
    assert_close(run(studio.open(saved(document)), x=x)["y"], x * shared + shared)


def test_several_outputs_are_named_by_the_rank_of_their_port(tmp_path, run):
    layers = [layer(0, "x", "Input", [], [(1, 4)]), layer(1, "s", "Split", [(1, 4)], [(1, 2)] * 2)]
    document = studio.open(write_net(tmp_path, layers, [(0, 0, 1, 0)]))
    assert {"out_s.0", "out_s.1"} < types(document).keys()
    assert_close(run(document, x=values(1, 4))["s.1"], values(1, 4)[:, 2:])


def test_a_sum_of_one_value_with_itself_has_two_edges(saved):
    edges = find(saved(build([("Eltwise", {}, "rows", "rows")])[0]), "edges")
    assert sorted(edge.get("to-port") for edge in edges) == ["0", "1"]


def write_typed(folder, first, second):
    layers = [
        layer(0, "x", "Input", [], [(1, 3)], precision=first),
        layer(1, "a", "Reshape", [(1, 3)], [(1, 3)], precision=first),
        layer(2, "y", "Permute", [(1, 3)], [(3, 1)], '<data order="1,0"/>', second),
    ]
    return write_net(folder, layers, [(0, 0, 1, 0), (1, 1, 2, 0)])


@pytest.mark.parametrize(
    ("precision", "taken", "given"),
    [
        ("Q78", np.int16, np.float32),
        ("FP16", np.float32, np.float32),
        ("U8", np.uint8, np.float32),
        ("I32", np.int32, np.int32),
    ],
)
def test_the_types_of_inputs_and_outputs(precision, taken, given, tmp_path, run):
    document = studio.open(write_typed(tmp_path, precision, precision))
    assert document.network["x"].attributes["element"].dtype == taken
    result = run(document, x=np.array([[1, 2, 3]], taken))["y"]
    assert (result.dtype, result.tolist()) == (given, [[1], [2], [3]])


@pytest.mark.parametrize(
    ("first", "second", "detected", "codes"),
    [
        ("FP16", "FP16", "FP16", []),
        ("FP32", "FP32", "FP32", []),
        ("FP16", "FP32", "FP32", ["mixed-precision"]),
    ],
)
def test_new_layers_take_the_detected_precision(first, second, detected, codes, tmp_path, saved):
    document = studio.open(write_typed(tmp_path, first, second))
    assert [item.code for item in document.diagnostics] == codes
    with document.edit("Add") as edit:
        edit.splice(edit.add_layer("FullyConnected", "dense"), edit.layer("a").outputs[0])
    dense = find(saved(document), "layers/layer[@name='dense']")
    stated = {dense.find(query).get("precision") for query in ("output/port", "blobs/weights")}
    assert stated == {detected}


def test_a_memory_that_stores_has_its_input_and_no_output(tmp_path):
    data = '<data id="m" index="{}" size="2"/>'.format
    layers = [
        layer(0, "x", "Input", [], [(1, 3)]),
        layer(1, "store", "Memory", [(1, 3)], [], data(0)),
        layer(2, "give", "Memory", [], [(1, 3)], data(1)),
    ]
    document = studio.open(write_net(tmp_path, layers, [(0, 0, 1, 0)]))
    network = document.network
    assert network.source_of(network["store"].inputs[0]) == network["x"].outputs[0]
    assert types(document).keys() == {"x", "store", "give", "out_give"}
    assert not errors(document)


def test_a_required_port_must_be_connected(tmp_path):
    path = write_single(tmp_path, "ReLU")
    document = studio.open(rewrite(path, 'type="ReLU"', 'type="Gather"'))
    (error,) = errors(document)
    assert (error.code, error.where) == ("unconnected-input", document.network["y"].inputs[1])


@pytest.mark.parametrize("name", [None, "scores"])
def test_an_inner_tensor_can_be_saved_as_an_output(tmp_path, run, saved, name):
    document = studio.open(write_dense(tmp_path))
    with document.edit("Go on") as edit:
        edit.set_attribute("out_y", "name", name)
        edit.add_layer("Output", inputs=[edit.add_layer("ReLU", "z", inputs=[edit.layer("y")])])
    x = values(*document.analysis.type(document.network["x"].outputs[0]).shape)
    before, layers = run(document, x=x), types(document)
    after = run(studio.open(saved(document)), x=x)
    assert after.keys() == {name or "y", "z"}
    assert types(document) == layers
    for key, value in before.items():
        assert_close(after[key], value)


def test_a_cut_says_when_an_output_cannot_keep_its_name(tmp_path):
    document = studio.open(write_dense(tmp_path))
    (note,) = studio.surgery.extract(document, [], ["x"]).notes
    assert list(document.analysis.outputs()) == ["x_2"]
    assert "'x' is named 'x_2'" in note
