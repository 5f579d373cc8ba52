import itertools
import subprocess

import numpy as np
import onnx
import pytest

import studio
from studio.errors import LayerError
from studio.graph import Severity, format_shape

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f")


def network(op, operands, **attributes):
    """A tuple is the shape of an input, an array is a constant, and None stays open."""
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        inputs = [
            edit.add_layer("Input", f"x{slot}", attributes={"shape": each})
            if isinstance(each, tuple)
            else each if each is None else edit.add_constant(each)
            for slot, each in enumerate(operands)
        ]  # fmt: skip
        edit.add_layer(
            "Output", inputs=[edit.add_layer(op, "y", inputs=inputs, attributes=attributes)]
        )
    return document


def shape_of(document, port):
    return format_shape(document.analysis.type(port).shape)


def test_dilated_convolution():
    weights, x = normal(3, 2, 3, 2), normal(2, 2, 9, 12)
    attributes = {"dilation": (1, 2, 3), "strides": (1, 1, 4), "autoPadding": (False, True, True)}
    actual = network("Convolution", [weights, (2, 9, 12)], **attributes).run({"x1": x})["y"]
    # The spans are 5 and 4. Three cells of the width are left over, so its windows start one later.
    padded, expected = np.pad(x, [(0, 0), (0, 0), (2, 2), (0, 0)]), np.zeros((2, 3, 9, 3))
    for row, column in itertools.product(range(9), range(3)):
        cells = padded[:, :, row : row + 5 : 2, 4 * column : 4 * column + 4 : 3]
        expected[:, :, row, column] = np.einsum("nchw,mchw->nm", cells, weights)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("kind", [0, 1])
def test_global_pooling_takes_any_size(kind):
    document = network("Pooling", [(3, None, None)], poolingWindowShape=(-2,), poolingType=kind)
    x = normal(2, 3, 4, 5)
    expected = (np.max, np.mean)[kind](x, (2, 3), keepdims=True)
    np.testing.assert_allclose(document.run({"x0": x})["y"], expected, atol=1e-6)


BUILT_BY_CNTK = """
import sys, cntk as C, numpy as np
def weights(*shape): return C.parameter(shape, init=C.normal(1, seed=len(shape)))
x, s = C.input_variable((3, 5, 6), name="x"), C.sequence.input_variable((3, 5), name="s")
outputs = [
    C.convolution(weights(2, 3, 3, 2), x, auto_padding=[False, False, True]),
    C.convolution(weights(2, 3, 2), x, strides=(1, 2, 1)),
    C.convolution(weights(4, 3, 2), C.reshape(x, (15, 6)), reduction_rank=0),
    C.convolution_transpose(weights(3, 2, 3, 2), x, strides=(2, 2), auto_padding=[False]),
    C.layers.GlobalAveragePooling()(x),
    C.pooling(x, C.MAX_POOLING, (3, 3), (2,), [True]),
] + [
    C.convolution(weights(4, 3, 3, 2), s, (3, step, 1), auto_padding=[False, pad], sequential=True)
    for step, pad in [(1, True), (2, False), (3, True)]
]
C.combine([C.alias(y, "y%d" % i) for i, y in enumerate(outputs)]).save(sys.argv[1])
"""


def test_what_cntks_own_functions_build(oracles, real_cntk, tmp_path):
    path, names = tmp_path / "built.model", [f"y{i}" for i in range(9)]
    subprocess.run([oracles / "cntk" / "python", "-c", BUILT_BY_CNTK, path], check=True)
    inputs = {"x": normal(3, 3, 5, 6), "s": normal(3, 9, 3, 5), "s.lengths": np.array([9, 4, 6])}
    actual = studio.open(path).run(inputs, names)
    for name, expected in real_cntk(path, inputs, names).items():
        assert actual[name].shape == expected.shape, name
        np.testing.assert_allclose(actual[name], expected, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("shape", "kernel", "result"),
    [
        ((3, 8), "16×3×3", "batch×16×4"),
        ((3, 8, 8), "16×3×3×3", "batch×16×4×4"),
        ((3, 8, 8, 8), "16×3×3×3×3", "batch×16×4×4×4"),
    ],
)
def test_layers_from_the_palette_fit_and_export_plainly(shape, kernel, result, tmp_path):
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": shape})
        conv = edit.add_layer("Convolution", "conv", inputs=[None, x])
        normalised = edit.add_layer("BatchNormalization", inputs=[conv])
        pool = edit.add_layer("Pooling", inputs=[normalised])
        edit.add_layer("Output", inputs=[pool])
    assert document.diagnostics == []
    assert shape_of(document, conv.inputs[0]) == kernel
    assert shape_of(document, pool.outputs[0]) == result
    document.export(tmp_path / "net.onnx")
    ops = [node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node]
    assert ops == ["Conv", "BatchNormalization", "MaxPool"]


def test_the_kernel_follows_the_settings():
    document = network("Convolution", [None, (4, 8, 8)])
    for key, value, kernel in [
        ("output_channels", 6, "6×4×3×3"),
        ("kernel_size", (5,), "6×4×5×5"),
        ("transpose", True, "4×6×5×5"),
        ("transpose", False, "6×4×5×5"),
        ("groups", 2, "6×2×5×5"),
    ]:
        with document.edit("Change") as edit:
            edit.set_attribute("y", key, value)
        assert document.diagnostics == []
        assert shape_of(document, document.network["y"].inputs[0]) == kernel


KERNEL, IMAGE, FOUR = normal(4, 3, 3, 3), (3, 8, 8), [normal(4)] * 4


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code", "culprit"),
    [
        ("Convolution", [KERNEL, (2, 8, 8)], {}, "channel-mismatch", 0),
        ("Convolution", [KERNEL, IMAGE], {"transpose": True}, "channel-mismatch", 0),
        ("Convolution", [normal(3, 3), IMAGE], {}, "wrong-rank", 0),
        ("Convolution", [(4, 3, 3, 3), IMAGE], {}, "dynamic-weights", 0),
        ("Convolution", [KERNEL, (9, 8, 8)], {"groups": 3}, "bad-groups", "groups"),
        ("Convolution", [KERNEL, (3, 2, 2)], {"autoPadding": (False,)}, "window-too-large", 0),
        ("Convolution", [KERNEL, IMAGE], {"strides": (1,) * 4}, "attribute-length", "strides"),
        (
            "Convolution",
            [KERNEL, (4, 8, 8)],
            {"transpose": True, "outputShape": (3, 9, 8)},
            "output-shape",
            "outputShape",
        ),
        ("ConvolutionSequenceShape", [KERNEL, ()], {}, "wrong-rank", 1),
        ("Pooling", [IMAGE], {"poolingWindowShape": (0, 2)}, "bad-window", "poolingWindowShape"),
        ("Unpooling", [(3, 5, 4), IMAGE], {}, "shape-mismatch", 0),
        ("ROIPooling", [IMAGE, (2, 5)], {}, "shape-mismatch", 1),
        ("ROIPooling", [(8, 8), (2, 4)], {}, "wrong-rank", 0),
        ("ROIPooling", [IMAGE, normal(2, 4)], {}, "axis-mismatch", 1),
        ("BatchNormalization", [IMAGE, *FOUR], {}, "weight-size", 1),
    ],
)
def test_errors_name_their_cause(op, operands, attributes, code, culprit):
    (problem,) = network(op, operands, **attributes).diagnostics
    assert (problem.severity, problem.code) == (Severity.ERROR, code)
    assert (problem.attribute or problem.where.slot) == culprit


@pytest.mark.parametrize(
    ("shape", "attributes", "code"),
    [
        ((5, 8, 8), {}, "channel-mismatch"),
        ((3, 2, 2), {}, "cntk-limit"),
        (IMAGE, {"autoPadding": (True,)}, "cntk-limit"),
        (IMAGE, {"autoPadding": (False,), "lowerPad": (0, 1, 1), "strides": (4,)}, "cntk-limit"),
    ],
)
def test_doubtful_geometries_get_a_warning(shape, attributes, code):
    (problem,) = network("Convolution", [KERNEL, shape], **attributes).diagnostics
    assert (problem.severity, problem.code) == (Severity.WARNING, code)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "reason"),
    [
        ("Convolution", [KERNEL, IMAGE], {"sharing": (False,)}, "sharing"),
        ("Pooling", [IMAGE], {"lowerPad": (2,)}, "wholly in the padding"),
    ],
)
def test_what_has_no_numbers_is_refused(op, operands, attributes, reason):
    with pytest.raises(LayerError, match=f"'y'.*{reason}"):
        network(op, operands, **attributes).run({f"x{len(operands) - 1}": normal(1, *IMAGE)})
