import pytest

from studio.document import Document
from studio.document.costs import costs
from studio.graph import InputPort
from studio.ops import Kind


def single(dialect, op, *shapes, **attributes):
    document = Document.new(dialect)
    with document.edit("Build") as edit:
        terminal = edit.dialect.terminal(Kind.INPUT).id
        data = [edit.add_layer(terminal, attributes={"shape": shape}) for shape in shapes]
        edit.add_layer(op, "layer", inputs=data, attributes=attributes)
    assert document.diagnostics == []
    return document


def test_resnet20_costs_the_same_in_cntk_and_onnx(corpus, tmp_path):
    document = Document.open(corpus("cntk/real_resnet20_v1_18").model)
    found = costs(document.analysis)
    assert found.multiply_adds == pytest.approx(40.8e6, rel=0.002)
    assert found.parameters == pytest.approx(0.27e6, rel=0.03)
    assert found.assumed and not found.uncounted
    document.export(tmp_path / "model.onnx")
    exported = Document.open(tmp_path / "model.onnx")
    assert costs(exported.analysis).multiply_adds == found.multiply_adds
    document.close()


@pytest.mark.parametrize(
    ("dialect", "op", "shapes", "attributes", "expected"),
    [
        ("onnx", "Gemm", [(2, 7)], {}, 2 * 7 * 10),
        ("onnx", "Gemm", [(7, 2), (7, 5)], {"transA": 1}, 2 * 7 * 5),
        ("openvino", "MatMul", [(4, 2, 7), (7, 5)], {}, 4 * 2 * 7 * 5),
        ("ie", "FullyConnected", [(2, 3, 4)], {"out-size": 5}, 2 * 12 * 5),
        ("cntk1", "Times", [(3, 4)], {}, 12 * 10),
        ("cntk2", "TransposeTimes", [(7,)], {}, 7 * 10),
        ("onnx", "Einsum", [(4, 2, 7), (4, 7, 5)], {"equation": "...ij,...jk->...ik"}, 280),
        ("onnx", "Einsum", [(2, 3), (3, 4), (4, 5)], {"equation": "ij,jk,kl"}, 24 + 40),
        ("onnx", "LSTM", [(5, 2, 3)], {"hidden_size": 8}, 5 * 2 * 4 * 8 * (3 + 8)),
        ("ie", "GRUSequence", [(2, 5, 3)], {"hidden_size": 8}, 5 * 2 * 3 * 8 * (3 + 8)),
        (
            "openvino",
            "ScaledDotProductAttention",
            [(2, 5, 4), (2, 6, 4), (2, 6, 3)],
            {},
            2 * 5 * 6 * (4 + 3),
        ),
    ],
)
def test_multiply_adds(dialect, op, shapes, attributes, expected):
    assert costs(single(dialect, op, *shapes, **attributes).analysis).multiply_adds == expected


@pytest.mark.parametrize(
    ("dialect", "op", "channels"),
    [
        ("onnx", "ConvTranspose", "output_channels"),
        ("openvino", "ConvolutionBackpropData", "output_channels"),
        ("ie", "Deconvolution", "output"),
    ],
)
def test_a_transposed_convolution_counts_by_its_input(dialect, op, channels):
    kernel = {"kernel_shape" if dialect == "onnx" else "kernel": (3, 3)}
    document = single(dialect, op, (1, 2, 4, 4), strides=(2, 2), **kernel, **{channels: 5})
    assert costs(document.analysis).multiply_adds == 2 * 4 * 4 * 5 * 3 * 3


def test_shared_weights_count_once_and_open_sizes_as_one():
    document = single("onnx", "MatMul", ("N", 10))
    with document.edit("Share") as edit:
        first = document.network["layer"]
        weights = document.network.source_of(InputPort(first.id, 1))
        edit.add_layer("MatMul", inputs=[first, weights])
    found = costs(document.analysis)
    assert [row.parameters for row in found.layers] == [0, 100, 100]
    assert (found.parameters, found.multiply_adds, found.activation_bytes) == (100, 200, 120)
    assert found.assumed


def test_a_layer_with_an_error_is_not_counted():
    document = single("onnx", "MatMul", (2, 3), (3, 4))
    with document.edit("Break") as edit:
        edit.set_attribute("input", "shape", (2, 5))
    found = costs(document.analysis)
    assert (found.layers[-1].multiply_adds, found.uncounted) == (None, 1)


def test_a_body_counts_once_for_each_round(tmp_path):
    import onnx

    text = """<ir_version: 8, opset_import: ["": 17]>
    g (float[1,3] h, float[7,1,3] x, float[3,3] w) => (float[1,3] y) {
        y = Scan <num_scan_inputs = 1, body = b (float[1,3] s, float[1,3] i) => (float[1,3] t) {
            t = MatMul(s, w)
        }> (h, x)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "scan.onnx")
    assert costs(Document.open(tmp_path / "scan.onnx").analysis).multiply_adds == 7 * 9
