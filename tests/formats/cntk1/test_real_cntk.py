"""CNTK 2.7 loads what we write, and computes what we compute."""

import numpy as np

import studio
from tests.formats.cntk1.files import saved

ON_IMAGES = [
    ("Convolution", {}),
    ("Convolution", {"strides": (2, 2, 2), "autoPadding": (False,), "output_channels": 3}),
    ("Convolution", {"transpose": True, "output_channels": 3}),
    ("Pooling", {"poolingType": 1, "poolingWindowShape": (3, 2), "ceilOutDim": True}),
    ("MaxPooling", {"poolingWindowShape": (3, 2), "strides": (1, 2)}),
    ("BatchNormalization", {}),
    ("Times", {}),
    ("Dropout", {}),
    ("Slice", {"axis": 1, "beginIndex": 1, "endIndex": -1}),
    ("Slice", {"axisVec": (-1, -3), "beginIndexVec": (1, 0), "endIndexVec": (3, 1)}),
    ("TransposeDimensions", {"axis1": 0, "axis2": -1}),
    ("Reshape", {"newShape": (3, -1), "beginAxis": -2, "endAxis": -3}),
    ("ReduceElements", {"axis": -2, "reductionOpName": "Max"}),
    ("ReduceElements", {"axisVec": (-1, -3)}),
    ("ReduceElements", {"axis": "static"}),
    ("ReduceElements", {"axis": "static", "reductionKeepDimensions": False}),
    ("ReduceElements", {"axis": -2, "reductionKeepDimensions": False}),
    ("ReduceElements", {"axis": "batch", "reductionKeepDimensions": False}),
]


def assert_alike(document, real_cntk, folder, inputs, outputs):
    expected = real_cntk(path := saved(document, folder), inputs, outputs)
    for ours in (document, studio.open(path)):
        found = ours.run(inputs, outputs=outputs)
        for name in outputs:
            np.testing.assert_allclose(
                found[name], expected[name], 1e-4, 1e-4, err_msg=name, strict=True
            )


def test_layers_from_the_palette(real_cntk, tmp_path):
    document, names = studio.new("cntk1"), [f"{op}{n}" for n, (op, _) in enumerate(ON_IMAGES)]
    with document.edit("Build") as edit:
        declared = {"shape": (2, 6, 5), "dynamic_axes": "batch"}
        image = edit.add_layer("InputValue", "image", attributes=declared)
        for name, (op, attributes) in zip(names, ON_IMAGES, strict=True):
            edit.add_layer(op, name, inputs=[image], attributes=attributes)
        edit.add_layer("RowStack", "stack", inputs=[image, image], attributes={"axis": "end"})
    inputs = {"image": np.random.default_rng(1).standard_normal((3, 2, 6, 5), np.float32)}
    assert_alike(document, real_cntk, tmp_path, inputs, [*names, "stack"])


def test_a_loop_with_awkward_names(real_cntk, tmp_path):
    document = studio.new("cntk1")
    with document.edit("Build") as edit:
        declared = {"shape": (4,), "sequence_axis": "words"}
        words = edit.add_layer("InputValue", "words", attributes=declared)
        other = edit.add_layer("InputValue", "other", attributes={"shape": (2,)})
        past = edit.add_layer("PastValue", "past")
        total = edit.add_layer("Plus", "sum", inputs=[words, past])
        state = edit.add_layer("Tanh", "SUM", inputs=[total])
        edit.connect(state.outputs[0], past.inputs[0])
        edit.add_layer("Output", inputs=[state], attributes={"name": "state"})
        edit.add_layer("FutureValue", "__v2libuid__a__v2libname__b", inputs=[other])
    rng = np.random.default_rng(2)
    inputs = {
        "words": rng.random((2, 5, 4), np.float32),
        "other": rng.random((2, 3, 2), np.float32),
    }
    outputs = ["sum", "SUM", "state", "__v2libuid__a__v2libname__b"]
    assert_alike(document, real_cntk, tmp_path, inputs, outputs)


def test_layers_inserted_into_a_real_resnet(corpus, real_cntk, tmp_path):
    case = corpus("cntk/real_resnet20_v1_18")
    document = studio.open(case.model)
    after = next(layer for layer in document.network if layer.op.name == "RectifiedLinear")
    with document.edit("Insert") as edit:
        edit.splice(edit.add_layer("BatchNormalization"), after.outputs[0])
        edit.splice(edit.add_layer("Tanh"), after.outputs[0])
    assert_alike(document, real_cntk, tmp_path, case.inputs, list(case.expected))
    assert studio.open(tmp_path / "saved.dnn").format == "cntk-v1.18"
