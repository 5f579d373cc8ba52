from studio.graph import OpId
from studio.ops.values import INT
from tests.dialects.onnx.models import checked, findings, graph, opened, type_of


def function(text):
    return f'<domain: "local", opset_import: ["": 21, "local": 1]> {text}\n'


JOIN = function("Join <along: int = 0> (a) => (b) { b = Concat<axis: int = @along>(a, a) }")


def test_attributes_are_forwarded_through_calls_and_fall_back_to_defaults():
    outer = function("Outer <axis> (a) => (b) { b = local.Join<along: int = @axis>(a) }")
    nodes = "y = local.Outer<axis=1>(x) z = local.Join(x)"
    document = checked(graph("float[N,2] x", nodes, functions=JOIN + outer))
    assert (type_of(document), type_of(document, "z")) == ("float32 N×4", "float32 2*N×2")


def test_attributes_reach_into_bodies():
    branch = "g () => (r) { r = Concat<axis: int = @along>(a, a) }"
    text = (
        f"F <along> (a, c) => (b) {{ b = If<then_branch = {branch}, else_branch = {branch}>(c) }}"
    )
    model = graph("float[3,2] x, bool c", "y = local.F<along=1>(x, c)", functions=function(text))
    assert type_of(opened(model)) == "float32 3×4"


def test_an_omitted_input_is_omitted_inside():
    squeeze = function("F (a, axes) => (b) { b = Squeeze(a, axes) }")
    assert (
        type_of(opened(graph("float[1,2] x", "y = local.F(x)", functions=squeeze))) == "float32 2"
    )


def test_a_function_can_be_added_and_edited_like_any_op():
    document = opened(graph("float[3,2] x", "y = local.Join(x)", functions=JOIN))
    op = document.analysis.dialect.catalogue(document.network.properties)[-1]
    assert (op.id, op.attributes["along"].kind) == (OpId("onnx", "Join", "local"), INT)
    with document.edit("Add") as edit:
        edit.add_layer(op.id, "z", inputs=[edit.layer("x")], attributes={"along": 1})
    assert type_of(document, "z") == "float32 3×4"


def test_an_error_inside_is_shown_on_the_call():
    document = opened(graph("float[3,2] x", "y = local.Join<along=2>(x)", functions=JOIN))
    assert findings(document) == [("bad-axis", None)]


def test_recursion_is_an_error():
    pair = function("F (a) => (b) { b = local.G(a) }") + function("G (a) => (b) { b = local.F(a) }")
    document = opened(graph("float[2] x", "y = local.F(x)", functions=pair))
    assert findings(document) == [("recursive-function", None)]


def test_a_billion_nested_calls_are_not_all_followed():
    levels = [
        f"F{n} (a) => (b) {{ t = local.F{n + 1}(a) b = local.F{n + 1}(t) }}" for n in range(30)
    ]
    functions = "".join(map(function, [*levels, "F30 (a) => (b) { b = Relu(a) }"]))
    assert (
        type_of(opened(graph("float[2] x", "y = local.F0(x)", functions=functions))) == "float32 2"
    )
