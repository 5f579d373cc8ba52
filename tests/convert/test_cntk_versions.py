"""Networks that are built here, in one version of CNTK and converted to the other."""

import numpy as np
import pytest

import studio
from studio.convert.cntk import to_v1, to_v2
from studio.convert.cntk_v1 import rules
from studio.dialects.cntk2.identity import identity_of
from studio.formats import write_model
from studio.graph import BLANK_SLOT, NetworkBuilder
from studio.ops import Kind, dialect

RANDOM = np.random.default_rng(3)
IMAGES = RANDOM.normal(size=(2, 4, 7, 6)).astype(np.float32)


def add_input(edit, name, shape, op="Input", **attributes):
    return edit.add_layer(op, name, attributes={"shape": shape, **attributes})


def build(dialect_name):
    """A convolution over each step, then a recurrent layer."""
    v1 = dialect_name == "cntk1"
    document = studio.new(dialect_name)
    with document.edit("Build") as edit:
        value = add_input(edit, "x", (4, 7, 6), "InputValue" if v1 else "Input")
        for op in ("Convolution", "BatchNormalization", "RectifiedLinear" if v1 else "ReLU"):
            value = feed(edit, op, value)
        value = feed(edit, "Times", feed(edit, "Pooling", value))
        earlier = edit.add_layer("PastValue", "earlier")
        state = edit.add_layer(
            "Tanh", "y", inputs=[edit.add_layer("Plus", inputs=[value, earlier])]
        )
        edit.connect(state.outputs[0], earlier.inputs[0])
        edit.add_layer("Output", inputs=[state])
    assert document.diagnostics == []
    return document


def feed(edit, op, source):
    layer = edit.add_layer(op)
    edit.connect(source.outputs[0], layer.inputs[op in ("Convolution", "Times")])
    return layer


def test_networks_built_from_nothing_run_alike_in_cntk(cntk_batch, tmp_path):
    inputs = {"x": RANDOM.normal(size=(2, 3, 4, 7, 6)).astype(np.float32)}
    jobs, ours = [], []
    for name in ("cntk1", "cntk2"):
        document = build(name)
        for to, format in (("cntk-v1", "cntk-v1.31"), ("cntk-v2", "cntk-v2")):
            report = document.export(tmp_path / f"{name}.{to}", to)
            assert report.passed and report.format == studio.open(report.path).format == format
            jobs.append((report.path, inputs, ["y"]))
            ours.append(document.run(inputs)["y"])
        document.close()
    for found, theirs in zip(ours, cntk_batch(jobs), strict=True):
        assert not isinstance(theirs, str), theirs
        np.testing.assert_allclose(found, theirs["y"], 1e-4, 1e-5)


def one_op(op, shape, *constants, element="float32", **attributes):
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        x = add_input(edit, "x", shape, element=studio.ElementType.from_dtype(np.dtype(element)))
        others = [edit.add_constant(np.asarray(values, element)) for values in constants]
        inputs = [*others, x] if op == "Convolution" else [x, *others]
        edit.add_layer(
            "Output", inputs=[edit.add_layer(op, "y", inputs=inputs, attributes=attributes)]
        )
    return document


def test_substitutes_hold_at_the_edges_in_cntk(cntk_batch, tmp_path):
    wide = np.array([[-1e30, -300, -2, -1e-3, 0, 1e-3, 0.7, 300, 1e30]])
    unit = np.array([[-1, -0.999, -0.3, 0, 1e-6, 0.999, 1]])
    bases, exponents = np.array([[-2, -2, -2, 0, 0, 3, 0.5]]), [3, 2, 0.5, 0, 2, -1, 1.5]
    kernel = RANDOM.normal(size=(6, 2, 2, 3))
    windows = np.lib.stride_tricks.sliding_window_view(IMAGES, (3, 5), (2, 3))[..., ::2, ::2]
    convolved = np.einsum(
        "ngchwij,gmcij->ngmhw", windows.reshape(2, 2, 2, 5, 2, 2, 3), kernel.reshape(2, 3, 2, 2, 3)
    )
    gapped = {"groups": 2, "dilation": (1, 2, 2), "autoPadding": (False,), "strides": (4, 1, 1)}
    backwards = {"axis": 1, "beginIndex": 1, "endIndex": -1, "sliceStrides": -2}
    mean = {"reductionOpName": "Mean", "axisVec": (0, 2), "reductionKeepDimensions": False}
    with np.errstate(all="ignore"):
        cases = [
            ("Atan", wide, (), {}, np.arctan(wide)),
            ("Asinh", wide, (), {}, np.arcsinh(wide)),
            ("ELU", wide, (), {}, np.where(wide > 0, wide, np.expm1(wide))),
            ("StraightThrough", wide, (), {}, np.where(wide > 0, 1, -1)),
            ("Asin", unit, (), {}, np.arcsin(unit)),
            ("Acos", unit, (), {}, np.arccos(unit)),
            ("Sinh", unit, (), {}, np.sinh(unit)),
            ("Pow", bases, [exponents], {}, bases**exponents),
            ("TopK", np.array([[1, 5, -np.inf, 5, 2]]), (), {"numItems": 3}, [[5, 5, 2]]),
            ("Pooling", IMAGES, (), {"poolingWindowShape": (-2,)}, IMAGES.max((2, 3), None, True)),
            ("Slice", IMAGES, (), backwards, IMAGES[:, :, 5:0:-2]),
            ("ReduceElements", IMAGES, (), mean, IMAGES.astype(float).mean((1, 3))),
            ("Convolution", IMAGES, [kernel], gapped, convolved.reshape(2, 6, 5, 2)),
        ]
    jobs = []
    for number, (op, x, constants, attributes, _) in enumerate(cases):
        model = one_op(op, x.shape[1:], *constants, element="float64", **attributes).analysis
        converted = to_v1(model, {"y": model.network["y"].outputs[0]})
        write_model(converted, tmp_path / str(number), "cntk1")
        jobs.append((tmp_path / str(number), {"x": x}, ["y"]))
    for (op, *_, expected), found in zip(cases, cntk_batch(jobs), strict=True):
        assert not isinstance(found, str), (op, found)
        np.testing.assert_allclose(found["y"], expected, 1e-9, 1e-12, err_msg=op)


@pytest.mark.parametrize(
    ("op", "shape", "attributes", "culprit", "reason"),
    [
        ("Tanh", (3, None), {}, "x", "no open sizes"),
        ("Tanh", (3,), {"element": "float16"}, "x", "only float32 and float64"),
        ("Cast", (3,), {"newDataType": 2}, "y", "one precision"),
        ("TopK", (5000,), {}, "y", "at most 4096"),
        ("EyeLikeOp", (3,), {}, "y", "number the samples"),
        ("UnpackBatch", (3,), {}, "y", "reads no UnpackBatch"),
    ],
)
def test_refusals_name_the_node_and_write_nothing(op, shape, attributes, culprit, reason, tmp_path):
    with pytest.raises(studio.LayerError, match=f"'{culprit}'.*{reason}"):
        one_op(op, shape, **attributes).export(tmp_path / "out.dnn", "cntk-v1")
    assert list(tmp_path.iterdir()) == []


def test_a_conversion_that_changes_the_numbers_is_refused(tmp_path, monkeypatch):
    document = one_op("Tan", (3,))
    assert "agree on random inputs" in document.export(tmp_path / "a.dnn", "cntk-v1").checks[0]
    monkeypatch.setitem(rules._RULES, "Tan", lambda sketch: sketch.node("Sin", sketch.input()))
    with pytest.raises(studio.LayerError, match="'y' has other values"):
        document.export(tmp_path / "b.dnn", "cntk-v1")
    assert [path.name for path in tmp_path.iterdir()] == ["a.dnn"]


def identities(model):
    return [
        identity_of(layer) for layer in model.network if model.op(layer).kind is not Kind.OUTPUT
    ]


@pytest.mark.parametrize("name", ["shared_parameters_v1", "unicode_names_v1", "lstm_v1"])
def test_uids_and_names_survive_both_ways(name, corpus, tmp_path):
    document = studio.open(corpus(f"cntk/{name}").model)
    nodes = {node for node in identities(document.analysis) if node.uid}
    for to in ("cntk-v2", "cntk-v1"):
        document = studio.open(document.export(tmp_path / to, to).path)
        found = identities(document.analysis)
        assert nodes and nodes <= set(found)
        uids = [node.uid for node in found if node.uid]
        assert len(set(uids)) == len(uids)


def test_roots_that_are_leaves_are_kept(tmp_path):
    document = build("cntk1")
    with document.edit("Add leaves") as edit:
        edit.add_constant(np.ones(3, np.float32), "spare")
        add_input(edit, "idle", (2,), "InputValue")
    for to in ("cntk-v2", "cntk-v1"):
        document = studio.open(document.export(tmp_path / to, to).path)
        assert {"spare", "idle", "y"} <= document.network.names.keys()


def test_a_whole_file_keeps_its_criteria_and_a_part_does_not(corpus, tmp_path):
    original = studio.open(corpus("cntk/real_mnist_onehidden_v1_10").model)
    groups = original.analysis.dialect.node_groups(original.analysis)
    results = list(original.analysis.default_outputs())
    whole = studio.open(original.export(tmp_path / "whole", "cntk-v2").path)
    assert list(whole.analysis.default_outputs()) == results
    back = studio.open(whole.export(tmp_path / "back", "cntk-v1").path).analysis
    regained = back.dialect.node_groups(back)
    for key in ("label", "criterion", "output"):
        assert regained[key] == groups[key]
    part = studio.open(original.export(tmp_path / "part", "cntk-v2", results).path)
    assert part.network.names.keys().isdisjoint(groups["criterion"] + groups["label"])


def test_a_chain_of_50000_nodes_converts_both_ways(tmp_path):
    count, builder = 50_000, NetworkBuilder("cntk1", dialect("cntk1").new_properties())
    declared = {"shape": (2,), "element": studio.ElementType.FLOAT32}
    last = builder.add(studio.OpId("cntk1", "InputValue"), "x", declared, (), [BLANK_SLOT])
    for number in range(count):
        layer = builder.add(studio.OpId("cntk1", "Negate"), f"n{number}", {}, *[[BLANK_SLOT]] * 2)
        builder.connect(last.outputs[0], layer.inputs[0])
        last = layer
    write_model(to_v2(studio.Document(builder.build()).analysis), tmp_path / "v2", "cntk2")
    write_model(to_v1(studio.open(tmp_path / "v2").analysis), tmp_path / "v1", "cntk1")
    model = studio.open(tmp_path / "v1").analysis
    assert sum(layer.op.name == "Negate" for layer in model.network) == count
    assert list(model.default_outputs()) == [last.name]
