import json

import numpy as np
import pytest

import studio
from studio.formats import format_of, read_model
from studio.formats.cntk2 import dictionary
from studio.formats.cntk2.entries import vector
from studio.formats.table import recognise
from studio.graph import UNKNOWN, FileSlice, Role
from tests.formats.cntk2.files import W, X, dense, function, model, parameter, variable, written


def resaved(path, folder):
    studio.open(path).save(folder / "project.studio")
    studio.open(folder / "project.studio").save(folder / "again.cntk")
    return (folder / "again.cntk").read_bytes()


def test_every_corpus_file_is_saved_byte_for_byte(shared, tmp_path):
    cases = {path: json.loads(path.read_text()) for path in shared.glob("corpus/cntk/*/case.json")}
    files = [at.parent / case["model"] for at, case in cases.items() if case["format"] == "cntk-v2"]
    assert files
    assert [file for file in files if resaved(file, tmp_path) != file.read_bytes()] == []


def test_blocks_nest_and_take_their_weights_through_ports(tmp_path):
    document = studio.open(written(tmp_path / "model", dense()))
    outer = document.network["y"]
    assert [slot.role for slot in outer.input_slots] == [Role.WEIGHTS, None]
    inner = outer.bodies["body"]["product"].bodies["body"]
    assert [layer.op.name for layer in inner] == ["Placeholder", "Placeholder", "Times", "Output"]
    np.testing.assert_allclose(document.run({"x": X})["y"], np.tanh(X @ W), atol=1e-6)


def test_shapes_and_axes_become_row_major(tmp_path):
    stored = {
        "strides": ("shape", (2, 3, 1)),
        "autoPadding": vector([True, False, False]),
        "axisVec": vector([("axis", (1, "staticAxis_1", True)), ("axis", (2**31 - 2, "", False))]),
        "beginIndexVec": vector([("int32", -1), ("int32", 2)]),
    }
    tree = model([variable("x", shape=(2, -3, 5))], [function(500, "F", "x", attributes=stored)])
    network = read_model(written(tmp_path / "model", tree))
    assert network["x"].attributes["shape"] == (2, UNKNOWN, 5)
    assert network["F"].attributes == {
        "strides": (1, 3, 2),
        "autoPadding": (False, False, True),
        "axisVec": (-2, "static"),
        "beginIndexVec": (-1, 2),
    }


def strange():
    own = {"type": "UserDefinedFunction", "version": 1, "uid": "U", "inputs": vector(["x"])}
    own["user_defined_state"] = {"class": "Mine", "table": parameter("t", W)["value"], "no": None}
    stored = {"gain": ("single", 0.5), "count": ("int32", 2), "nan": float("nan"), "more": {"a": 1}}
    later = function(500, "F", "U_Output_1", attributes=stored, remark="kept")
    return model([variable("x")], [own, later], state={"F": {"rngSeed": 2**64 - 1}})


@pytest.mark.parametrize("version", [1, 2])
def test_what_is_not_understood_survives(tmp_path, version):
    path = written(tmp_path / "model", strange(), dictionary_version=version, value_version=version)
    assert len(read_model(path)["U"].outputs) == 2
    assert resaved(path, tmp_path) == path.read_bytes()


def test_an_unknown_attribute_keeps_its_type_when_edited(tmp_path):
    document = studio.open(path := written(tmp_path / "model", strange()))
    with document.edit("Edit") as edit:
        edit.update("F", attributes={**edit.layer("F").attributes, "count": -7})
    document.save()
    stored = dictionary.load(path)[0]["primitive_functions"][1][1]["attributes"]
    assert (stored["count"], stored["more"]) == (("int32", -7), {"a": 1})


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2"])
def test_element_types(tmp_path, dtype):
    values = np.array([[-100, 0, 7], [1, 2, 127]], dtype)
    tree = model([parameter("W", values)], [function("Pass", "F", "W")])
    path = written(tmp_path / "model", tree)
    found = read_model(path)["W"].attributes["value"].array()
    np.testing.assert_array_equal(found, values, strict=True)
    assert resaved(path, tmp_path) == path.read_bytes()


def test_weights_that_outgrow_a_message_follow_it(tmp_path, monkeypatch, real_cntk):
    document = studio.new("cntk2")
    large = np.tile(W, 500)
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (3,)})
        product = edit.add_layer("Times", inputs=[edit.add_constant(large, "W"), x])
        y = edit.add_layer("Plus", "y", inputs=[product, edit.add_constant(large[0])])
        edit.add_layer("Output", inputs=[y])
    monkeypatch.setattr(dictionary, "MESSAGE_LIMIT", large.nbytes)
    document.save(path := tmp_path / "large.cntk")
    assert path.read_bytes().startswith(b"ktnc")
    found = real_cntk(path, {"x": X}, ["y"])["y"]
    np.testing.assert_allclose(found, X @ large + large[0], atol=1e-6)
    value = read_model(path)["W"].attributes["value"]
    assert isinstance(value.storage, FileSlice)
    np.testing.assert_array_equal(value.array(), large)
    assert resaved(path, tmp_path) == path.read_bytes()


def test_depth_is_no_limit(tmp_path):
    sources = ["x", *(f"F{n}_Output_0" for n in range(2999))]
    chain = [function("Tanh", f"F{n}", source) for n, source in enumerate(sources)]
    document = studio.open(path := written(tmp_path / "model", model([variable("x")], chain)))
    document.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["a.cntk", "a.dnn", "a.cmf", "a.model", "a.dnn.12", "a"])
@pytest.mark.parametrize("dialect", ["cntk1", "cntk2"])
def test_any_suffix_serves(tmp_path, dialect, name):
    document = studio.new(dialect)
    with document.edit("Build") as edit:
        x = edit.add_layer({"cntk1": "InputValue", "cntk2": "Input"}[dialect])
        edit.add_layer("Output", inputs=[edit.add_layer("Tanh", inputs=[x])])
    document.save(tmp_path / name)
    assert format_of(tmp_path / name).name == dialect


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("producer", ["", "CNTK", "type", "pytorch"])
def test_early_onnx_is_not_taken_for_cntk(version, producer):
    from onnx import ModelProto

    proto = ModelProto(ir_version=version, producer_name=producer, producer_version="2.7")
    assert recognise(proto.SerializeToString()).name == "onnx"
