import pytest

from studio.graph import Severity
from tests.dialects.onnx.models import checked, findings, graph, ints, opened, type_of

SQUEEZE = ints("axis", 1) + "r = Squeeze(x, axis)"


def branches(then, otherwise):
    return f"""y = If<then_branch = a () => (r) {{ {then} }},
        else_branch = b () => (r) {{ {otherwise} }}>(c)"""


SOUND = branches("r = Relu(x)", "r = Relu(x)")


def loop(step, limit="m", condition=""):
    return f"""m = Constant<value_int=3>()
        y, all = Loop<body = b (int64 i, bool go, float[2,4] v) => (bool on, next, item) {{
            on = Identity(go)  {step}  item = Relu(x)
        }}>({limit}, {condition}, x)"""


def test_an_if_gives_what_its_branches_share():
    model = graph("float[N,2] x, bool c", branches("r = Relu(x)", "r = Concat<axis=1>(x, x)"))
    assert type_of(checked(model, complete=False)) == "float32 N×?"


def test_a_branch_that_cannot_run_may_not_fit_the_data():
    test = ints("one", 1) + "width = Shape<start=1>(x) c = Equal(width, one) "
    document = opened(graph("float[N,2] x", test + branches(SQUEEZE, "r = Relu(x)")))
    assert (findings(document), type_of(document)) == ([], "float32 N×2")


def test_a_branch_that_may_run_and_does_not_fit_is_a_warning():
    document = opened(graph("float[N,2] x, bool c", branches(SQUEEZE, "r = Relu(x)")))
    assert [(d.severity, d.code) for d in document.diagnostics] == [(Severity.WARNING, "bad-axis")]
    assert type_of(document) == "float32 N×2"


@pytest.mark.parametrize(
    ("inputs", "nodes", "code"),
    [
        ("bool c", branches(SQUEEZE, SQUEEZE), "bad-axis"),
        ("bool c", branches("r = Relu(x)", "r = Concat(x)"), "missing-attribute"),
        ("bool c", branches("r = Relu(x)", "r = Shape(x)"), "element-mismatch"),
        ("bool[2] c", SOUND, "wrong-shape"),
        ("bool c", SOUND.replace("y =", "y, z ="), "body-mismatch"),
        ("float[3] w", loop("next = Add(v, w)"), "broadcast-mismatch"),
        ("float[3] w", "y = Scan<num_scan_inputs=2, body = b (p, q) => (p) {}>(x, w)",
         "wrong-shape"),
        ("bool c", "y = Scan<num_scan_inputs=2, body = b (p) => (p) {}>(x)", "bad-attribute"),
        ("bool c", "y = Scan<num_scan_inputs=1, scan_input_axes=[0,0], body = b (p) => (p) {}>(x)",
         "attribute-length"),
    ],
)  # fmt: skip
def test_faults_are_errors_of_the_owner(inputs, nodes, code):
    document = opened(graph(f"float[2,4] x, {inputs}", nodes))
    assert {(d.severity, d.code) for d in document.diagnostics} == {(Severity.ERROR, code)}


def test_a_counted_loop_stacks_its_rounds():
    document = checked(graph("float[2,4] x", loop("next = Add(v, x)")))
    assert (type_of(document), type_of(document, "all")) == ("float32 2×4", "float32 3×2×4")


def test_a_carried_value_may_grow_and_a_condition_may_stop_early():
    nodes = loop("next = Concat<axis=0>(v, x)", condition="c")
    document = checked(graph("float[2,4] x, bool c", nodes), complete=False)
    assert (type_of(document), type_of(document, "all")) == ("float32 ?×4", "float32 ?×2×4")


def test_a_scan_moves_its_axis():
    nodes = """last, y = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_output_axes=[-1],
    body = b (state, item) => (next, out) { next = Add(state, item) out = Relu(next) }>(h, x)"""
    assert type_of(checked(graph("float[N,4] h, float[N,S,4] x", nodes))) == "float32 N×4×S"


def test_a_scan_of_opset_8_has_a_batch_axis():
    nodes = """last, y = Scan<num_scan_inputs=1,
    body = b (state, item) => (next, out) { next = Add(state, item) out = Neg(next) }>(, h, x)"""
    assert type_of(checked(graph("float[N,4] h, float[N,S,4] x", nodes, 8))) == "float32 N×S×4"


def test_a_sequence_map_applies_its_body_to_items():
    nodes = "y = SequenceMap<body = b (item) => (out) { out = Transpose(item) }>(x)"
    assert type_of(opened(graph("seq(float[2,3]) x", nodes))) == "sequence of float32 3×2"
