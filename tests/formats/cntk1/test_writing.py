"""Edited and new networks: what is stored, and what is refused."""

import numpy as np
import pytest

import studio
from studio.errors import LayerError
from studio.formats import cntk1
from studio.graph import UNKNOWN
from studio.progress import silent
from tests.formats.cntk1.files import input_value, model, opened, pack, saved, shape, small, text


def new(**declared):
    document = studio.new("cntk1")
    with document.edit("Input") as edit:
        edit.add_layer("InputValue", "x", attributes={"shape": (2, 4, 4), **declared})
    return document


def add(document, op, name="added", **attributes):
    with document.edit("Add") as edit:
        edit.add_layer(op, name, inputs=[document.network["x"]], attributes=attributes)


@pytest.mark.parametrize("version", [1, 6, 7, 18, 31])
def test_an_edit_is_saved_in_the_files_own_version(tmp_path, version):
    document = opened(tmp_path, small(version))
    add(document, "Sigmoid")
    expected = small(version, ("Sigmoid", "added", b"", ["x"]))
    assert saved(document, tmp_path).read_bytes() == expected


@pytest.mark.parametrize(
    ("version", "op", "attributes", "reason"),
    [
        (4, "Pooling", {}, "Pooling needs model version 5, but this file is version 4"),
        (20, "Pooling", {"ceilOutDim": True}, "ceilOutDim = True needs model version 21"),
        (12, "BatchNormalization", {}, "inverseStdDev must be True"),
        (13, "BatchNormalization", {"inverseStdDev": True}, "inverseStdDev must be False"),
        (4, "Convolution", {}, "is2D must be True"),
        (31, "Slice", {"endIndex": 4, "sliceStrides": 2}, "ignores the stride"),
        (31, "Convolution", {"dilation": (1, 2, 2)}, "ignores the dilation"),
        (31, "TransposeDimensions", {"axisVec": (-2, -3, -1)}, "permutation"),
        (31, "ReduceElements", {"axis": "all"}, "over all axes"),
        (31, "Tan", {}, "cannot read Tan"),
        (31, "Reshape", {"newShape": (5,)}, "5"),
        (31, "Plus", {}, "connect"),
    ],
)
def test_what_the_file_cannot_hold_is_refused(tmp_path, version, op, attributes, reason):
    document = opened(tmp_path, small(version))
    add(document, op, **attributes)
    with pytest.raises(LayerError, match=f"'added'.*{reason}") as refusal:
        saved(document, tmp_path)
    assert refusal.value.layer == document.network["added"].id
    assert not (tmp_path / "saved.dnn").exists()


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ({"shape": (3, UNKNOWN)}, "fixed shape"),
        ({"dynamic_axes": "none"}, "batch"),
        ({"element": "float16"}, "float16"),
        ({"sequence_axis": "*2"}, "reserves"),
    ],
)
def test_inputs_that_v1_lacks_are_refused(tmp_path, declared, reason):
    with pytest.raises(LayerError, match=f"'x'.*{reason}"):
        saved(new(**declared), tmp_path)


def test_a_retired_op_is_saved_only_into_an_existing_file(tmp_path):
    old, fresh = opened(tmp_path, small(8)), new()
    for document in (old, fresh):
        add(document, "RowRepeat", numRepeats=3)
    assert saved(old, tmp_path).read_bytes() == small(
        8, ("RowRepeat", "added", pack("Q", 3), ["x"])
    )
    with pytest.raises(LayerError, match="does not load RowRepeat"):
        saved(fresh, tmp_path)


@pytest.mark.parametrize(("version", "inputs"), [(18, 5), (31, 6)])
def test_a_normalisation_has_a_count_only_where_the_version_has(tmp_path, version, inputs):
    document = opened(tmp_path, small(version))
    add(document, "BatchNormalization")
    network = studio.open(saved(document, tmp_path)).network
    assert len(network.incoming(network["added"].id)) == inputs
    assert len(network.layers) == 2 + inputs


def test_a_delay_records_the_shape_that_it_has_now(tmp_path):
    def file(size):
        delay = ("PastValue", "p", pack("i", 1) + shape(size) + pack("f", 0.5), ["x"])
        return model(10, [("InputValue", "x", input_value(10, size), []), delay])

    document = opened(tmp_path, file(3))
    with document.edit("Widen") as edit:
        edit.set_attribute("x", "shape", (5,))
    assert saved(document, tmp_path).read_bytes() == file(5)


def test_groups_keep_their_order_and_spelling(tmp_path):
    def file(criteria, outputs):
        nodes = [("InputValue", "x", input_value(4, 3), [])]
        nodes += [("Abs", name, b"", ["x"]) for name in "abc"]
        return model(4, nodes, {"LabelNodes": [], "CriteriaNodes": criteria, **outputs})

    document = opened(tmp_path, file(["c", "b"], {}))
    with document.edit("Group") as edit:
        edit.set_attribute("a", "groups", ("criterion",))
        edit.add_layer("Output", inputs=[edit.layer("b")])
    assert saved(document, tmp_path).read_bytes() == file(["c", "b", "a"], {"OutputNodes": ["b"]})


def test_layers_keep_their_names_when_twins_part(tmp_path):
    twins = [("Abs", f"__v2libuid__U{n}__v2libname__twin", b"", ["x"]) for n in range(3)]
    document = opened(tmp_path, small(31, *twins))
    with document.edit("Rename") as edit:
        edit.rename("U0", "twin")
        edit.rename("U1", "Y")
    path = saved(document, tmp_path)
    assert list(studio.open(path).network.names) == ["x", "y", "twin", "Y", "U2"]
    assert text("__v2libuid__U1__v2libname__Y") in path.read_bytes()


def test_axes_that_differ_only_in_case_are_refused(tmp_path):
    document = new(sequence_axis="words")
    with document.edit("Input") as edit:
        edit.add_layer("InputValue", "other", attributes={"sequence_axis": "Words"})
    with pytest.raises(LayerError, match=r"'other'.*for one"):
        saved(document, tmp_path)


def test_a_double_network_has_double_nodes(tmp_path):
    document = new(element="float64")
    add(document, "Times")
    data = saved(document, tmp_path).read_bytes()
    assert text("double", "Times") in data
    reopened = studio.open(tmp_path / "saved.dnn").network
    assert reopened[reopened.predecessors(reopened["added"].id)[0]].attributes[
        "value"
    ].array().dtype == np.dtype("float64")


def test_depth_is_no_limit(tmp_path):
    nodes = [("InputValue", "0", input_value(31, 3), [])]
    nodes += [("Abs", str(n), b"", [str(n - 1)]) for n in range(1, 5_000)]
    document = opened(tmp_path, model(31, nodes[::-1]))
    with document.edit("Extend") as edit:
        edit.add_layer("Tanh", "last", inputs=[edit.layer("4999")])
    network = cntk1.read(saved(document, tmp_path), silent)
    assert len(network.sources) == 5_000
