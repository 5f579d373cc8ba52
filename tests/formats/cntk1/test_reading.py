"""Files as old CNTK wrote them, and damaged ones."""

import json
import math

import numpy as np
import pytest

import studio
from studio.errors import FormatError
from studio.graph import ElementType, FileSlice
from tests.formats.cntk1.files import (
    by_way_of_a_project,
    dense,
    input_value,
    model,
    opened,
    pack,
    saved,
    shape,
    small,
    text,
)

MATRIX = np.array([[1, 0, 2], [0, 0, 3]], np.float32)
OLD_NORMALISATION = pack("ii??d", 0x10001, 0x10001, True, True, 0.5)
TRACE = text("hi") + pack("QQ??", 1, 2, True, False) + text("") + b"\0\1" + b"a\0" * 8 + bytes(16)


def sparse(layout, values, places, starts):
    head = b"s" + text("BMAT") + pack("Q", 4) + text("w") + pack("iQQQ", layout, 3, 2, 3)
    body = pack(f"3f3Q{len(starts)}Q", *values, *places, *starts)
    return pack("f", 1) + shape(3, 2) + head + body + text("EMAT")


def test_every_corpus_file_is_saved_byte_for_byte(shared, tmp_path):
    cases = {
        x.parent: json.loads(x.read_text("utf-8")) for x in shared.glob("corpus/cntk/*/*.json")
    }
    paths = [at / case["model"] for at, case in cases.items() if "cntk-v1" in case["format"]]
    assert len(paths) > 80
    for path in paths:
        assert by_way_of_a_project(studio.open(path), tmp_path) == path.read_bytes(), path


@pytest.mark.parametrize(
    ("version", "op", "payload", "expected"),
    [
        (1, "InputValue", pack("5Q", 24, 9, 4, 3, 2), {"shape": (3, 4, 2)}),
        (1, "InputValue", pack("5Q", 7, 9, 1, 1, 1), {"shape": (7,)}),
        (31, "InputValue", input_value(31, axis="__noSequenceAxis2"), {"dynamic_axes": "batch"}),
        (1, "Delay", pack("iQQ", 2, 5, 77), {"offset": 2, "shape": (5,)}),
        (2, "RowSlice", pack("qq", 1, 2), {"beginIndex": 1, "endIndex": 3, "axis": -1}),
        (4, "BatchNormalization", OLD_NORMALISATION, {"inverseStdDev": True, "spatial": True}),
        (8, "ReduceElements", pack("i", 0) + text("Plus"), {"reductionOpName": "Sum"}),
        (8, "Reshape", pack("ii", 0, 0) + shape(2, 0), {"newShape": (-1, 2), "endAxis": "end"}),
        (16, "Dropout", pack("IQ", 7, 9), {"rngSeed": 7, "rngOffset": 9}),
        (16, "Dropout", pack("QQ", 7, 9), {"rngSeed": 7, "rngOffset": 9}),
        (1, "NCEBasedCrossEntropyWithSoftmax", b"", {"evalMode": None}),
        (31, "Trace", TRACE, {"say": "hi", "logFrequency": 2}),
        (31, "Crop", pack("dd", 1, 2), {"offset": (2, 1)}),
        (31, "Crop", pack("dd", math.inf, math.nan), {"offset": None}),
        (31, "ROIPooling", shape(3, 2) + pack("id", 1, math.nan), {"roiOutputShape": (2, 3)}),
        (31, "Mean", pack("?", False) + dense(np.zeros((0, 0))), {"value": None}),
        (31, "Tan", b"", {}),
    ],
)
def test_rare_forms_are_read_and_kept(tmp_path, version, op, payload, expected):
    data = small(version, (op, "node", payload, [] if op == "InputValue" else ["x"]))
    document = opened(tmp_path, data)
    layer = document.network["node"]
    assert layer.op.name == op
    assert {key: layer.attributes.get(key) for key in expected} == expected
    assert by_way_of_a_project(document, tmp_path) == data


def test_an_old_file_takes_its_precision_from_a_later_matrix(tmp_path):
    nodes = [
        ("Delay", "before", pack("iQQd", 1, 3, 0, 0.25), ["x"]),
        ("InputValue", "x", input_value(2, 3), []),
        ("LearnableParameter", "w", pack("?QQ", True, 3, 2) + dense(MATRIX, "<f8"), []),
    ]
    network = opened(tmp_path, model(2, nodes)).network
    assert network["before"].attributes["initialValue"] == 0.25
    assert network["x"].attributes["element"] is ElementType.FLOAT64
    assert isinstance(network["w"].attributes["value"].storage, FileSlice)
    np.testing.assert_array_equal(network["w"].attributes["value"].array(), MATRIX)


@pytest.mark.parametrize(
    "payload",
    [sparse(6, [1, 2, 3], [0, 2, 2], [0, 2, 3]), sparse(7, [1, 2, 3], [0, 0, 1], [0, 1, 1, 3])],
)
def test_a_sparse_matrix_stays_sparse_until_its_values_change(tmp_path, payload):
    document = opened(tmp_path, data := small(31, ("LearnableParameter", "w", payload, [])))
    np.testing.assert_array_equal(document.network["w"].attributes["value"].array(), MATRIX)
    assert by_way_of_a_project(document, tmp_path) == data
    with document.edit("Double") as edit:
        edit.set_attribute("w", "value", MATRIX * 2)
    doubled = pack("f", 1) + shape(3, 2) + dense(MATRIX * 2)
    assert saved(document, tmp_path).read_bytes() == small(
        31, ("LearnableParameter", "w", doubled, [])
    )


def test_an_old_rnn_stack_has_its_inputs_the_other_way_round(tmp_path):
    weights = ("LearnableParameter", "w", pack("f", 1) + shape(3, 2) + dense(MATRIX), [])
    data = small(13, weights, ("RNN", "r", pack("3Q", 0, 1, 2) + text("RNN_RELU"), ["x", "w"]))
    document = opened(tmp_path, data)
    network = document.network
    assert [network[key].name for key in network.predecessors(network["r"].id)] == ["w", "x"]
    assert network["r"].attributes["recurrentOp"] == "rnnReLU"
    assert saved(document, tmp_path).read_bytes() == data


def test_old_groups_and_names_in_another_case(tmp_path):
    nodes = [("InputValue", "x", input_value(1, 3), []), ("Tanh", "y", b"", ["X"])]
    groups = {
        "FeatureNodes": ["x"],
        "LabelNodes": [],
        "CriteriaNodes": ["Y"],
        "NodesReqMultiSeqHandling": ["y"],
        "OutputNodes": ["y"],
        "PairNodes": [],
    }
    document = opened(tmp_path, data := model(1, nodes, groups) + b"after the end")
    assert document.network["y"].attributes["groups"] == ("criterion",)
    assert list(document.snapshot().model.outputs()) == ["y"]
    assert by_way_of_a_project(document, tmp_path) == data


def test_a_mangled_node_goes_by_its_name_if_that_is_its_own(tmp_path):
    pairs = ("U1", "own"), ("U2", "twin"), ("U3", "twin"), ("U4", "")
    more = [("Abs", f"__v2libuid__{uid}__v2libname__{name}", b"", ["x"]) for uid, name in pairs]
    names = list(opened(tmp_path, small(31, *more)).network.names)
    assert names == ["x", "y", "own", "U2", "U3", "U4"]


def test_a_file_cut_anywhere_is_refused(tmp_path):
    data = small(31, ("LearnableParameter", "w", pack("f", 1) + shape(3, 2) + dense(MATRIX), []))
    for size in range(8, len(data)):
        with pytest.raises(FormatError, match=r"cut short|damaged"):
            opened(tmp_path, data[:size])


def parameter(payload):
    return small(31, ("LearnableParameter", "w", payload, []))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (small(31, ("Novel", "n", b"?", [])), r"node 'n' at offset 186 has the op 'Novel'"),
        (small(32), "model version 32"),
        (b"B\0 not a model", "not a model"),
        (text("BCN") + pack("Q", 2**60) + text("BNodeList"), "beyond the end"),
        (small(31, ("Abs", "a", b"", ["gone"])), "a node 'gone' that it lacks"),
        (small(31, ("Abs", "y", b"", ["x"])), "two nodes are named 'y'"),
        (small(31, ("RowStack", "s", pack("i", -9), ["x"])), "no axis -9.*RowStack node 's'"),
        (model(31, [("Abs", "a", b"", [])], precision="quad"), "'quad'"),
        (parameter(pack("f", 1) + shape(7) + dense(MATRIX)), "6 values"),
        (parameter(pack("f", 1) + shape(6) + b"x"), "neither dense nor sparse"),
        (parameter(sparse(6, [1, 2, 3], [0, 2, 3], [0, 2, 3])), "do not fit"),
        (parameter(sparse(9, [1, 2, 3], [0, 2, 2], [0, 2, 3])), "unknown format 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(tmp_path, data, cause):
    with pytest.raises(FormatError, match=cause):
        opened(tmp_path, data)
