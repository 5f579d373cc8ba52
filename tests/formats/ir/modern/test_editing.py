"""New and edited networks load in OpenVINO, under our names."""

from xml.etree import ElementTree

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

import studio
from studio.errors import LayerError
from studio.graph.shapes import UNKNOWN, bounded
from tests.formats.ir.modern.engine import compile_file, noise, run_file, save


def chain(version, *op_names, shape=(1, 3, 8, 8)):
    document = studio.new("openvino")
    with document.edit("Build") as edit:
        edit.set_property("format", version)
        last = edit.add_layer("Parameter", name="x", attributes={"shape": shape})
        for op in (*op_names, "Result"):
            layer = edit.add_layer(op, name=op.lower())
            edit.connect(last.outputs[0], layer.inputs[0])
            last = layer
    return document


def with_awkward_outputs(version):
    """Outputs that are named after another layer, share a tensor, or feed further layers."""
    document = chain(version, "Convolution", "ReLU", "MaxPool", "AvgPool")
    with document.edit("Outputs") as edit:
        edit.set_attribute("avgpool", "pads_begin", (1, 1))
        edit.set_attribute("avgpool", "exclude-pad", True)
        edit.set_attribute("result", "name", "relu")
        for name in ("first", "second"):
            result = edit.add_layer("Result", attributes={"name": name})
            edit.connect(edit.layer("maxpool").outputs[0], result.inputs[0])
    return document


def assert_same(theirs, ours):
    assert ours.keys() == {"relu", "first", "second"}
    for name, values in ours.items():
        np.testing.assert_allclose(theirs[name], values, 1e-4, 1e-5)


@pytest.mark.parametrize("version", ["ir-v10", "ir-v11"])
def test_a_new_network_runs_in_openvino(run, saved, version):
    document, x = with_awkward_outputs(version), noise(1, 3, 8, 8)
    ours, path = run(document, x=x), saved(document)
    assert_same(run_file(path, {"x": x}), ours)
    assert studio.open(path).format == version
    assert_same(run(studio.open(path), x=x), ours)


def test_a_new_v10_network_runs_in_the_old_engine(run, saved, old_engine):
    document, x = with_awkward_outputs("ir-v10"), noise(1, 3, 8, 8)
    assert_same(old_engine(saved(document), {"x": x}), run(document, x=x))


@pytest.fixture
def made(tmp_path):
    x = ops.parameter(ov.PartialShape("[?,2..8,..5,3..]"), np.float32, name="x")
    relu = ops.relu(x, name="relu")
    relu.output(0).set_names({"a,b"})
    relu.get_rt_info()["note"] = "kept"
    return save(tmp_path / "made.xml", [relu], [x])


def test_bounds_and_escaped_names_are_read(made, assert_lossless):
    document = studio.open(made)
    shape = (UNKNOWN, bounded(2, 8), bounded(0, 5), bounded(3, None))
    assert document.network["x"].attributes["shape"] == shape
    assert list(document.analysis.outputs()) == ["a,b"]
    assert_lossless(made)


@pytest.mark.parametrize("name", ["model.xml", "project.studio"])
def test_a_tensor_can_be_asked_for_by_each_of_its_names(tmp_path, saved, name):
    x = ops.parameter([2, 3], np.float32, name="x")
    relu = ops.relu(x)
    relu.output(0).set_names({"a", "b,c", "d"})
    path = save(tmp_path / "made.xml", [ops.negative(relu)], [x])
    document, data = studio.open(saved(studio.open(path), name)), noise(2, 3)
    got = document.run({"x": data}, ["a", "b,c", "d"])
    document.close()
    assert list(got) == ["a", "b,c", "d"]
    for values in got.values():
        np.testing.assert_array_equal(values, np.maximum(data, 0))


def test_an_edit_refreshes_dims(made, saved):
    document = studio.open(made)
    with document.edit("Resize") as edit:
        edit.set_attribute("x", "shape", (2, bounded(1, 4), "time"))
    path = saved(document)
    assert ov.Core().read_model(path).output("a,b").partial_shape == ov.PartialShape("[2,1..4,?]")
    ports = ElementTree.parse(path).findall(".//port")
    assert [[dim.text for dim in port.findall("dim")] for port in ports] == [["2", "-1", "-1"]] * 4


def test_renaming_alone_is_saved(made, saved):
    document = studio.open(made)
    with document.edit("Rename") as edit:
        edit.rename("x", "image")
        edit.update_slot(edit.layer("relu").outputs[0], name="c,d")
    model = ov.Core().read_model(saved(document))
    assert (model.input().names, model.output().names) == ({"image"}, {"c,d"})


def test_an_unknown_op_and_attribute_survive_an_edit(made, saved):
    text = made.read_text().replace('element_type="f32"', 'element_type="f32" odd="1"')
    made.write_text(text.replace('"ReLU" version="opset1">', '"Mine" version="ext"><data k="v"/>'))
    document = studio.open(made)
    with document.edit("Negate") as edit:
        edit.splice(edit.add_layer("Negative"), edit.layer("x").outputs[0])
    net = ElementTree.parse(saved(document))
    assert net.find(".//*[@name='x']/data").get("odd") == "1"
    assert net.find(".//*[@type='Mine'][@version='ext']/data").attrib == {"k": "v"}


def test_state_is_saved(tmp_path, saved):
    x = ops.parameter([2], np.float32, name="x")
    total = ops.add(ops.read_value(ops.constant(np.ones(2, np.float32)), "sum"), x)
    total.output(0).set_names({"y"})
    document = studio.open(save(tmp_path / "m.xml", [total], [x], [ops.assign(total, "sum")]))
    with document.edit("Negate") as edit:
        edit.splice(edit.add_layer("Negative"), edit.layer("x").outputs[0])
    request = compile_file(saved(document)).create_infer_request()
    steps = [request.infer({"x": np.float32([1, 2])})["y"].tolist() for _ in range(2)]
    assert steps == [[0, -1], [-1, -3]]


@pytest.mark.parametrize(
    ("version", "layer", "key", "value", "words"),
    [
        ("ir-v10", "x", "shape", (None, 3, 8, 8), "fixed sizes"),
        ("ir-v10", "x", "element", "float8e5m2", "v10 has no type"),
        ("ir-v11", "x", "element", "complex64", "no type for complex64"),
        ("ir-v11", "avgpool", "kernel", (9, 9), "cannot be saved"),
    ],
)
def test_what_a_version_cannot_hold_is_refused(saved, version, layer, key, value, words):
    document = chain(version, "AvgPool")
    with document.edit("Spoil") as edit:
        edit.set_attribute(layer, key, value)
    with pytest.raises(LayerError, match=f"'{layer}'.*{words}"):
        saved(document)


def test_v10_refuses_later_opsets(tmp_path, saved):
    x = ops.parameter([4], np.float32)
    document = studio.open(save(tmp_path / "m.xml", [ops.is_nan(x, name="odd")], [x]))
    with document.edit("Convert") as edit:
        edit.set_property("format", "ir-v10")
    with pytest.raises(LayerError, match=r"'odd'.*newer than IR v10"):
        saved(document)


@pytest.mark.parametrize(("op", "words"), [("Assign", "needs a ReadValue"), ("CumSum", "axis")])
def test_what_openvino_would_not_read_is_refused(saved, op, words):
    with pytest.raises(LayerError, match=words):
        saved(chain("ir-v11", op))


def test_a_new_iterator_runs_in_the_old_engine(saved, old_engine):
    document, x = chain("ir-v10", "TensorIterator", shape=(1, 3, 4)), noise(1, 3, 4)
    with document.edit("Fill") as edit, edit.body("tensoriterator", "body") as body:
        body.splice(body.add_layer("ReLU"), body.layer("part").outputs[0])
    result = old_engine(saved(document), {"x": x})["tensoriterator"]
    np.testing.assert_array_equal(result, np.maximum(x, 0))


def test_new_binary_weights_are_stored_as_bits(saved):
    document, bits = chain("ir-v11", "BinaryConvolution"), noise(2, 3, 3, 3) > 0
    with document.edit("Weights") as edit:
        edit.set_constant(edit.layer("binaryconvolution").inputs[1], bits.astype(np.uint8))
    model = ov.Core().read_model(saved(document))
    (weights,) = (op for op in model.get_ops() if op.get_type_name() == "Constant")
    assert weights.get_element_type() == ov.Type.u1
    assert weights.get_value_strings() == [str(int(bit)) for bit in bits.flat]
