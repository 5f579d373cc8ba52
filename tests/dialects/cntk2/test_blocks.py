import numpy as np
import pytest

import studio
from studio.errors import LayerError
from studio.graph import BLANK_SLOT, InputPort
from studio.rewrite.inlining import inline_blocks

X = np.random.default_rng(0).normal(size=(2, 5, 3)).astype("f")


def body(count, build):
    """`build` takes the edit and `count` placeholders, and returns the results."""
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        given = [edit.add_layer("Placeholder") for _ in range(count)]
        for result in build(edit, *given):
            edit.add_layer("Output", inputs=[result])
    return document.network.snapshot()


def add_block(edit, name, network, inputs, outputs=1):
    block = edit.update(
        edit.add_layer("Block", name),
        bodies={"body": network},
        input_slots=(BLANK_SLOT,) * len(inputs),
        output_slots=(BLANK_SLOT,) * outputs,
    )
    for slot, source in enumerate(inputs):
        if source:
            edit.connect(source.outputs[0], InputPort(block.id, slot))
    return block


def unary(op):
    return body(1, lambda edit, a: [edit.add_layer(op, "act", inputs=[a])])


def network_with(build):
    document = studio.new("cntk2")
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": (3,)})
        edit.add_layer("Output", inputs=[build(edit, x)])
    return document


def nested(inner):
    outer = body(1, lambda edit, a: [add_block(edit, "inner", inner, [a])])
    return network_with(
        lambda edit, x: add_block(edit, "b", outer, [add_block(edit, "a", outer, [x])])
    )


def test_nested_blocks_become_layers_that_remember_the_outermost_block():
    document = nested(unary("Tanh"))
    inlined = inline_blocks(document.analysis)
    for name in "ab":
        layer = inlined.network[f"{name}/inner/act"]
        assert inlined.provenance[layer.id] == document.network[name].id
        assert inlined.network.tensor_name(layer.outputs[0]) == name
    assert len(inlined.network.layers) == 4
    result = document.run({"x": X[0]}, ["a", "b"])
    np.testing.assert_allclose(result["a"], np.tanh(X[0]), atol=1e-6)
    np.testing.assert_allclose(result["b"], np.tanh(np.tanh(X[0])), atol=1e-6)


def test_an_inner_name_that_is_taken_gives_way():
    def build(edit, x):
        return edit.add_layer("Negate", "a/act", inputs=[add_block(edit, "a", unary("Abs"), [x])])

    result = network_with(build).run({"x": X[0]})
    np.testing.assert_array_equal(result["a/act"], -abs(X[0]))


def test_a_block_of_nothing_but_a_wire_has_a_tensor_of_its_own():
    result = nested(body(1, lambda edit, a: [a])).run({"x": X[0]}, ["a", "b"])
    np.testing.assert_array_equal([result["a"], result["b"]], [X[0], X[0]])


def test_an_error_deep_inside_is_shown_on_the_block():
    def build(edit, a):
        return [edit.add_layer("Plus", "sum", inputs=[a, edit.add_constant(np.ones(4, "f"))])]

    document = nested(body(1, build))
    (problem,) = document.diagnostics
    assert (problem.code, problem.layer) == ("broadcast-mismatch", document.network["a"].id)
    assert "'inner'" in problem.message and "'sum'" in problem.message


def test_a_refusal_deep_inside_names_the_block_and_the_place():
    def build(edit, a):
        zero = edit.add_constant(np.float32(0))
        past = edit.add_layer("PastValue", "past", inputs=[None, zero])
        future = edit.add_layer("FutureValue", "future", inputs=[past, zero])
        total = edit.add_layer("Plus", inputs=[a, future])
        edit.connect(total.outputs[0], past.inputs[0])
        return [total]

    document = nested(body(1, build))
    with pytest.raises(LayerError, match=r"'a'.*at 'inner/(past|future)'.*both") as raised:
        document.run({"x": X}, ["a"])
    assert raised.value.layer == document.network["a"].id


def delay_block():
    def build(edit, a):
        return [edit.add_layer("PastValue", inputs=[a, edit.add_constant(np.float32(0))])]

    return body(1, build)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_loop_can_pass_through_a_delay_at_any_depth(depth):
    delay = delay_block()
    for _ in range(depth):
        delay = body(1, lambda edit, a, inner=delay: [add_block(edit, "inner", inner, [a])])

    def build(edit, x):
        past = add_block(edit, "past", delay, [None])
        total = edit.add_layer("Plus", "total", inputs=[x, past])
        edit.connect(total.outputs[0], past.inputs[0])
        return total

    document = network_with(build)
    assert document.diagnostics == []
    np.testing.assert_allclose(document.run({"x": X})["total"], X.cumsum(1), atol=1e-6)
