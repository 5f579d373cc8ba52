"""Bounded sizes in ONNX networks, held against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from studio.formats import write_model
from studio.graph.shapes import bounded
from tests.dialects.onnx.models import checked, findings, graph, ints, opened, run_all, type_of

LIMITED = ints("zero", 0) + ints("four", 4) + "b = Slice(x, zero, four)\n"  # at most four rows


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Relu(b)", "≤4×6"),
        ("y = Softmax(b)", "≤4×6"),
        ("y = Concat<axis = 0>(b, b)", "≤8×6"),
        ("y = Flatten<axis = 0>(b)", "1×≤24"),
        ("y = NonZero(b)", "2×≤24"),
        (ints("to", -1, 2) + "y = Reshape(b, to)", "≤12×2"),
        (ints("pads", 1, 0, 1, 0) + "y = Pad(b, pads)", "2..6×6"),
        ("n = Shape<end = 1>(x) k = Min(n, four) y, i = TopK(x, k)", "N×≤4"),
        ("n = Shape<end = 1>(x) y, i = TopK(x, n)", "N×N"),
        ("k = Min(given, four) y, i = TopK(x, k)", "N×≤4"),
        ("y, i = TopK(x, given)", "N×≤6"),
        (
            "both = Concat<axis = 0>(given, four) k = ReduceMin(both) y, i = TopK(x, k)",
            "N×≤4",
        ),
        (
            "n = Size(b) z = Squeeze(zero) s = Squeeze(four) y = Range(z, n, s)",
            "≤6",
        ),
    ],
)
def test_bounds_travel(nodes, expected):
    document = checked(graph("float[N, 6] x, int64[1] given", LIMITED + nodes), complete=False)
    assert type_of(document).split()[-1] == expected


def test_equal_bounds_are_not_equal_values():
    nodes = "c = Slice(w, zero, four) m = Shape(b) n = Shape(c) y = Equal(m, n)"
    checked(graph("float[N, 6] x, float[S, 6] w", LIMITED + nodes), complete=False)


def test_suppression_keeps_at_most_its_limit_for_each_class():
    nodes = ints("limit", 2) + "y = NonMaxSuppression(boxes, scores, limit)"
    model = graph("float[1, S, 4] boxes, float[1, 3, S] scores", nodes)
    assert type_of(checked(model, complete=False)) == "int64 ≤6×3"


def test_k_cannot_exceed_the_axis():
    document = opened(graph("float[3] x", ints("k", 4) + "y, i = TopK(x, k)"))
    assert findings(document) == [("bad-shape", 1)]


def test_a_backward_slice_from_before_the_data_is_as_the_standard_says():
    nodes = ints("a", -10) + ints("b", -99) + ints("axis", 0) + ints("step", -1)
    model = graph("float[5] x", nodes + "y = Slice(x, a, b, axis, step)")
    assert run_all(model, {"x": np.arange(5, dtype=np.float32)})["y"].tolist() == [0]
    assert type_of(checked(model)) == "float32 1"


def test_a_file_gets_an_open_size_for_a_bounded_one(tmp_path):
    document = opened(graph("float[2, 2] x", "y = Relu(x)"))
    with document.edit("Bound") as edit:
        edit.set_attribute(document.network["x"], "shape", (bounded(1, 8), bounded(1, 8)))
    write_model(document.analysis, tmp_path / "out.onnx", "onnx")
    dims = onnx.load(tmp_path / "out.onnx").graph.input[0].type.tensor_type.shape.dim
    assert [dim.WhichOneof("value") for dim in dims] == [None, None]
