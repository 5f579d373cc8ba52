import struct

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import studio
from studio.graph import ElementType, InputPort, OpId, Role, TensorType, symbol
from tests.formats.onnx.models import (
    assert_lossless,
    choice,
    graph,
    model,
    node,
    saved,
    value,
    weight,
)

UNKNOWN_FIELD = b"\xf8\x07\x2a"  # field 127 = 42
SIGNALLING_NAN = struct.pack("<I", 0x7FA00123)


def test_corpus_models_come_back_the_same(shared, tmp_path):
    paths = sorted((shared / "corpus" / "onnx").glob("*/model.onnx"))
    assert paths
    for path in paths:
        studio.open(path).save(tmp_path / f"{path.parent.name}.onnx")
        with_weights = "absent" not in path.parent.name
        before = onnx.load(path, load_external_data=with_weights)
        after = onnx.load(tmp_path / f"{path.parent.name}.onnx", load_external_data=with_weights)
        if path.parent.name == "unsorted_nodes":
            onnx.checker.check_model(after)
            for each in (before, after):
                each.graph.node.sort(key=lambda item: list(item.output))
        assert after.SerializeToString() == before.SerializeToString(), path.parent.name


@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
@pytest.mark.parametrize("element", [e for e in ElementType if e.bits], ids=str)
def test_every_element_type_keeps_its_field_and_values(element, raw, tmp_path):
    numbers = [1, 0, 1, 1, 0] if element.bits == 2 else [1, 2, 4, 1, 2]
    if element.name.startswith(("INT", "FLOAT")) and element is not ElementType.FLOAT8E8M0:
        numbers[0] = -1
    array = np.array(numbers).astype(element.dtype)
    tensor = helper.make_tensor("y", element.code, [5], array, raw=raw)
    document = assert_lossless(model([], inputs=(), initializer=[tensor]), tmp_path)
    assert document.network["y"].attributes["value"].array().tolist() == array.tolist()


def test_extreme_values_keep_their_bits(tmp_path):
    nan = TensorProto(name="nan", dims=[1], data_type=TensorProto.FLOAT)
    nan.MergeFromString(b"\x22\x04" + SIGNALLING_NAN + UNKNOWN_FIELD)
    tensors = [
        nan,
        helper.make_tensor("u64", TensorProto.UINT64, [1], [2**64 - 1]),
        helper.make_tensor("u32", TensorProto.UINT32, [1], [2**32 - 1]),
        helper.make_tensor("i64", TensorProto.INT64, [], [-(2**63)]),
        helper.make_tensor("empty", TensorProto.FLOAT, [0, 3], []),
        weight("empty_raw", []),
        TensorProto(name="text", dims=[2], data_type=8, string_data=[b"\xff\0", b""]),
    ]
    document = assert_lossless(model([], outputs=["x"], initializer=tensors), tmp_path)
    assert document.network["nan"].attributes["value"].read_bytes() == SIGNALLING_NAN


def test_every_kind_of_attribute(tmp_path):
    sparse = helper.make_sparse_tensor(
        weight("v", [1]), numpy_helper.from_array(np.array([0])), [3]
    )
    plain = {"i": 0, "f": -0.0, "s": "é", "b": b"\xff", "ints": (1, -2), "texts": ("a", b"\xfe")}
    opaque = {"sparse": sparse, "tensors": [weight("t")], "graphs": [graph([], outputs=["x"])]}
    custom = node("Odd", ["x"], ["y"], "odd", domain="my", t=weight("t"), **plain, **opaque)
    custom.attribute.extend(
        [
            helper.make_attribute("type", value("", ["n"]).type),
            AttributeProto(name="no_floats", type=AttributeProto.FLOATS, doc_string="none"),
            AttributeProto(name="unset", type=AttributeProto.INT),
            AttributeProto(name="untyped", ints=[4]),
            AttributeProto(name="nothing"),
            AttributeProto.FromString(b"\x0a\x01n\x15" + SIGNALLING_NAN + b"\xa0\x01\x01"),
            AttributeProto.FromString(b"\x0a\x01m\x3d" + SIGNALLING_NAN + b"\xa0\x01\x06"),
        ]
    )
    layer = assert_lossless(model([custom], domains=["my"]), tmp_path).network["odd"]
    assert {key: layer.attributes[key] for key in plain} == plain
    assert layer.attributes["type"] == TensorType(ElementType.FLOAT32, (symbol("n"),))
    assert layer.attributes["t"].array().tolist() == [[3, 4]]
    assert AttributeProto.FromString(layer.attributes["sparse"]).sparse_tensor == sparse
    assert weight("t").raw_data not in b"".join(dict(layer.record["attributes"]).values())


def test_container_types_and_odd_dimensions(tmp_path):
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, [-1, None, "", "n", 0])
    mapping = helper.make_map_type_proto(TensorProto.INT64, floats)
    types = {
        "x": helper.make_optional_type_proto(helper.make_sequence_type_proto(mapping)),
        "sparse": helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [2]),
        "opaque": onnx.TypeProto(opaque_type={"domain": "d", "name": "n"}),
        "future": helper.make_tensor_type_proto(99, None),
    }
    inputs = [helper.make_value_info(name, type) for name, type in types.items()]
    document = assert_lossless(model([], inputs=inputs, outputs=inputs), tmp_path)
    assert document.network["x"].attributes["containers"] == ("optional", "sequence", "map<int64>")
    with document.edit("Reshape") as edit:
        edit.set_attribute("x", "shape", (7,))
    changed = saved(document, tmp_path).graph.input[0].type.optional_type.elem_type
    assert changed.sequence_type.elem_type.map_type == (
        helper.make_map_type_proto(TensorProto.INT64, value("", [7]).type).map_type
    )


def test_unknown_fields_training_info_and_spellings(tmp_path):
    proto = model(
        [node("Add", ["x", "w"], ["y"], domain="ai.onnx")],
        initializer=[weight("w")],
        value_info=[value("gone"), value("y"), value("w"), value("x"), value("y")],
    )
    proto.opset_import[0].domain = "ai.onnx"
    proto.graph.node[0].name = ""
    proto.training_info.add(algorithm=graph([node("Neg", ["x"], ["y"])]))
    inner = proto.graph
    for message in (proto, inner, inner.node[0], inner.input[0], inner.initializer[0]):
        message.MergeFromString(UNKNOWN_FIELD)
    document = assert_lossless(proto, tmp_path)
    assert document.network.properties["opsets"] == {"": 17}
    assert document.network["Add_0"].op == OpId("onnx", "Add")


def test_a_model_from_before_opset_imports(tmp_path):
    proto = model([node("Add", ["x", "w"], ["y"])], ir_version=2, initializer=[weight("w")])
    del proto.opset_import[:]
    assert assert_lossless(proto, tmp_path).format == "onnx-opset-1"


def test_sparse_and_overridable_initializers(tmp_path):
    indices = numpy_helper.from_array(np.array([1]))
    proto = model(
        [node("Sum", ["x", "w", "s"], ["y"])],
        inputs=["w", "x", "s"],
        initializer=[weight("w")],
        sparse_initializer=[helper.make_sparse_tensor(weight("s", [5]), indices, [1, 2])],
    )
    network = assert_lossless(proto, tmp_path).network
    assert [network[name].op.name for name in "xws"] == ["Input", "Const", "SparseConst"]
    assert network["s"].attributes["dims"] == (1, 2)


@pytest.mark.parametrize("word", ["Input", "Output", "Const", "Capture", "SparseConst"])
@pytest.mark.parametrize("domain", ["", "my"])
def test_a_node_spelled_like_a_terminal_is_an_unknown_op(word, domain, tmp_path):
    proto = model([node(word, ["x"], ["y"], domain=domain)], domains=["my"])
    assert [item.code for item in assert_lossless(proto, tmp_path).diagnostics] == ["unknown-op"]


def test_missing_and_clashing_node_names(tmp_path):
    names = ["", "Relu_0", "twin", "twin", "x", "out_y"]
    tensors = ["x", *"abcde", "y"]
    nodes = [node("Relu", [tensors[i]], [tensors[i + 1]], name) for i, name in enumerate(names)]
    network = assert_lossless(model(nodes), tmp_path).network
    assert len(network.names) == len(network.layers) == 8
    assert network.tensor_name(network["Relu_0"].outputs[0]) == "b"


def test_omitted_and_dangling_ports(tmp_path):
    nodes = [
        node("Clip", ["x", "", ""], ["a"]),
        node("Dropout", ["a"], ["b", ""]),
        node("Add", ["b", "nowhere"], ["y"], "add"),
    ]
    document = assert_lossless(model(nodes), tmp_path)
    assert [item.where for item in document.diagnostics] == [document.network["add"].inputs[1]]


def test_a_cycle_opens_and_saves(tmp_path):
    proto = model([node("Add", ["x", "y"], ["a"]), node("Relu", ["a"], ["y"])])
    assert {item.code for item in assert_lossless(proto, tmp_path).diagnostics} == {"cycle"}


def test_captures_pass_through_each_level(tmp_path):
    inner = choice([node("Add", ["a", "w"], ["sum"])], "sum", output="middle")
    proto = model([node("Neg", ["x"], ["a"]), *choice(inner, "middle")], initializer=[weight("w")])
    network = assert_lossless(proto, tmp_path).network
    for owner in (network["if_y"], network["if_y"].bodies["then_branch"]["if_middle"]):
        assert {slot.name for slot in owner.input_slots if slot.role is Role.CAPTURE} == set("awx")
    owner = network["if_y"]
    assert all(network.source_of(InputPort(owner.id, slot)) for slot in range(4))


@pytest.mark.parametrize(
    "nodes",
    [
        choice([node("Neg", ["x"], ["y"])], "y"),
        choice([node("Neg", ["x"], ["same"])], "same"),
        choice([], "x"),
        choice([node("Neg", ["w"], ["b"])], "b", initializer=[weight("w"), weight("x")]),
    ],
    ids=["owner's name", "sibling's name", "outer value returned", "shadowing"],
)
def test_names_that_scopes_share_stay(nodes, tmp_path):
    assert_lossless(model(nodes), tmp_path)


def test_an_output_listed_twice(tmp_path):
    assert_lossless(model([node("Neg", ["x"], ["y"])], outputs=["y", "x", "y"]), tmp_path)


def test_functions_with_overloads_references_and_defaults(tmp_path):
    body = node("LeakyRelu", ["a"], ["b"], "leaky")
    body.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    function = helper.make_function(
        *("my", "Leak", ["a"], ["b"], [body], [helper.make_opsetid("", 17)]),
        attributes=["unused"],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
        overload="half",
        doc_string="Leaks.",
        value_info=[value("a")],
    )
    call = node("Leak", ["x"], ["y"], "call", domain="my", overload="half")
    network = assert_lossless(model([call], domains=["my"], functions=[function]), tmp_path).network
    assert network["call"].op == OpId("onnx", "Leak::half", "my")
    inner = network.properties["functions"]["my::Leak::half"]
    assert inner["leaky"].attributes == {"alpha": {"ref": "slope"}}
    assert inner.properties["defaults"] == {"slope": 0.5}
    assert inner.properties["attributes"] == ("unused",)
