"""The rules by which a v1 network becomes a v2 network."""

import numpy as np
import pytest

import studio
from studio.dialects.cntk1 import DIALECT
from studio.errors import LayerError
from studio.graph import Role
from studio.lowering.driver import lower
from studio.ops import Kind


def upgraded(document, *names):
    model = document.analysis
    return lower(model, model.find_tensors(list(names)), "cntk2").model.network


def ops(network):
    return sorted(layer.op.name for layer in network if layer.op.name != "Output")


def test_a_parameter_that_does_not_learn_becomes_a_constant(sketch):
    learned = sketch.add("LearnableParameter", "learned")
    frozen = sketch.add("LearnableParameter", "frozen", learningRateMultiplier=0)
    sketch.add("Plus", "y", learned, frozen)
    network = upgraded(sketch.document, "y")
    kinds = {layer.tensor_name(0): layer.op.name for layer in network if layer.output_slots}
    assert kinds == {"learned": "Parameter", "frozen": "Constant", "y": "Plus"}


@pytest.mark.parametrize("order", [1, -1])
def test_times_by_a_scalar_multiplies_each_element(sketch, order):
    x = sketch.random(2, 3)
    sketch.add("Times", "y", *[np.float32(3), sketch.input("x", x)][::order])
    assert ops(upgraded(sketch.document, "y")) == ["ElementTimes", "Input", "Parameter"]
    np.testing.assert_allclose(sketch.run("y")["y"], 3 * x)


def test_the_initial_value_of_a_delay_becomes_an_input_and_the_loop_stays(sketch, agree):
    x = sketch.random(2, 4, 3)
    past = sketch.add("Delay", "past", initialValue=0.25)
    total = sketch.add("Plus", "total", sketch.input("x", x, shape=(3,)), past)
    with sketch.document.edit("Close") as edit:
        edit.connect(total.outputs[0], past.inputs[0])
    assert ops(upgraded(sketch.document, "total")) == ["Constant", "Input", "PastValue", "Plus"]
    agree({"total": x.cumsum(1) + 0.25})


def test_a_shared_flat_kernel_regains_its_shape_once(sketch):
    x = sketch.input("x", sketch.random(1, 3, 5, 5))
    kernel = sketch.add("LearnableParameter", "kernel", value=sketch.random(12, 3))
    old = {"kernelShape": (1, 2, 2), "mapCount": (3,), "is2D": True}
    sketch.add("Convolution", "y", kernel, sketch.add("Convolution", "h", kernel, x, **old), **old)
    network = upgraded(sketch.document, "y")
    assert ops(network) == ["Convolution", "Convolution", "Input", "Parameter"]
    (parameter,) = (layer for layer in network if layer.op.name == "Parameter")
    assert parameter.attributes["value"].shape == (3, 3, 2, 2)

    sketch.add("Tanh", "flat", kernel)
    assert ops(upgraded(sketch.document, "y", "flat")).count("Parameter") == 1
    assert sketch.run("y", "flat")["flat"].shape == (12, 3)


@pytest.mark.parametrize("op", ["Mean", "InvStdDev"])
def test_a_computed_statistic_is_a_constant_that_needs_no_input(sketch, op):
    x, stored = sketch.random(2, 2, 3), sketch.random(6)
    labels = sketch.add("InputValue", "labels", shape=(2, 3))
    prior = sketch.add(op, "prior", labels, computed=True, value=stored)
    sketch.add("Minus", "y", sketch.input("x", x), prior)
    assert ops(upgraded(sketch.document, "y")) == ["Constant", "Input", "Minus"]
    np.testing.assert_allclose(sketch.run("y")["y"], x - stored.reshape(2, 3))

    sketch.set("labels", "shape", (5,))
    assert sketch.problems() == [("weight-size", prior.inputs[0])]


def test_a_statistic_that_was_never_computed_opens_but_is_refused(sketch, tmp_path):
    sketch.add("Mean", "prior", sketch.input("x", sketch.random(2, 3)))
    sketch.document.save(tmp_path / "model.dnn")
    document = studio.open(tmp_path / "model.dnn")
    assert [item.code for item in document.diagnostics] == ["not-computed"]
    with pytest.raises(LayerError, match=r"'prior'.*never computed"):
        upgraded(document, "prior")


def test_an_input_without_a_dynamic_axis_is_refused(sketch):
    sketch.add("Tanh", "y", sketch.add("InputValue", "x", dynamic_axes="none"))
    with pytest.raises(LayerError, match=r"'x'.*dynamic axis"):
        upgraded(sketch.document, "y")


@pytest.mark.parametrize(
    ("op", "count"), [("EpochAccumulator", 1), ("QuantizedTimes", 2), ("SequenceWithSoftmax", 3)]
)
def test_an_op_without_a_counterpart_is_refused(sketch, op, count):
    layer = sketch.add(op, "y", *[sketch.input("x", sketch.random(2, 1, 1))] * count)
    assert sketch.problems() == []
    assert not sketch.document.analysis.op(layer).runnable
    with pytest.raises(LayerError, match="'y'"):
        upgraded(sketch.document, "y")


def test_inputs_keep_their_axes_and_sparseness(sketch):
    words = sketch.add("SparseInputValue", "words", sequence_axis="source")
    sketch.add("Plus", "y", words, sketch.add("InputValue", "x", shape=(1,), dynamic_axes="batch"))
    network = upgraded(sketch.document, "y")
    words, x = network["words"].attributes, network["x"].attributes
    assert (words["sparse"], words["sequence_axis"]) == (True, "source")
    assert (x["sparse"], x["dynamic_axes"]) == (False, "batch")


def test_roots_that_are_leaves_stay(sketch):
    sketch.add("InputValue", "x")
    sketch.add("LearnableParameter", "w")
    assert ops(upgraded(sketch.document, "x", "w")) == ["Input", "Parameter"]


def test_depth_is_no_limit(sketch):
    with sketch.document.edit("Chain") as edit:
        last = edit.add_layer("InputValue", "x")
        for number in range(2000):
            last = edit.add_layer("Negate", f"n{number}", inputs=[last])
    assert ops(upgraded(sketch.document, last.name)).count("Negate") == 2000


def test_every_op_is_described_and_has_its_counterpart():
    for op in DIALECT.catalogue({}):
        assert op.doc, op.id
        assert getattr(op, "twin", op).kind is not Kind.UNKNOWN, op.id


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        *((op, (6,)) for op in ("Times", "TransposeTimes", "LookupTable", "DiagTimes")),
        *((op, (3, 6, 6)) for op in ("Convolution", "BatchNormalization", "MaxPooling", "Pooling")),
        ("PerDimMeanVarNormalization", (2, 3)),
        ("OptimizedRNNStack", (6,)),
        ("PastValue", (6,)),
    ],
)
def test_a_new_layer_needs_only_its_data(sketch, op, shape):
    x = sketch.add("InputValue", "x", shape=shape)
    layer = sketch.add(op, "y")
    definition = sketch.document.analysis.op(layer)
    assert definition.role(layer, definition.data_slot) is Role.DATA
    with sketch.document.edit("Connect") as edit:
        edit.connect(x.outputs[0], layer.inputs[definition.data_slot])
    assert sketch.problems() == []
    assert np.isfinite(sketch.document.run(outputs=["y"])["y"]).all()
