import onnx
import pytest
from onnx import TensorProto, helper

import studio
from tests.networks import codes, shape_of


@pytest.fixture
def document(tmp_path):
    """A pooling, a Relu and an unknown op, with all shapes recorded."""
    nodes = [
        helper.make_node("MaxPool", ["x"], ["p"], "pool", kernel_shape=[2], strides=[2]),
        helper.make_node("Relu", ["p"], ["r"], "relu"),
        helper.make_node("Mystery", ["r"], ["y"], "mystery", domain="elsewhere"),
    ]
    x, p, r, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, size])
        for name, size in zip("xpry", (8, 4, 4, 9), strict=True)
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("elsewhere", 1)]
    graph = helper.make_graph(nodes, "g", [x], [y], value_info=[p, r])
    onnx.save(helper.make_model(graph, opset_imports=opsets), tmp_path / "model.onnx")
    return studio.open(tmp_path / "model.onnx")


def set_stride(document, stride):
    with document.edit("Stride") as edit:
        edit.set_attribute("pool", "strides", [stride])


def test_an_edit_refreshes_recorded_shapes_instead_of_warning(document):
    set_stride(document, 1)
    assert codes(document) == ["unknown-op"]
    assert document.network["relu"].output_slots[0].hint.shape == (1, 1, 7)


def test_an_unknown_ops_recorded_shape_holds_only_for_its_recorded_input(document):
    assert shape_of(document, "mystery") == (1, 1, 9)
    set_stride(document, 1)
    assert shape_of(document, "mystery") is None
    document.undo()
    assert shape_of(document, "mystery") == (1, 1, 9)


def test_passing_through_an_error_loses_nothing(document):
    before = document.network.snapshot()
    for stride in (0, -1, 2):
        set_stride(document, stride)
    assert document.network == before


def test_a_change_made_by_way_of_an_error_is_still_noticed(document):
    for stride in (0, 1):
        set_stride(document, stride)
    assert codes(document) == ["unknown-op"]
    assert shape_of(document, "mystery") is None


def test_an_outputs_type_is_not_saved_a_second_time(document, tmp_path):
    document.save(tmp_path / "copy.onnx")
    assert onnx.load(tmp_path / "copy.onnx") == onnx.load(tmp_path / "model.onnx")


def test_a_stale_output_type_warns_once(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[3] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    assert codes(studio.open(tmp_path / "model.onnx")) == ["stale-shape"]
