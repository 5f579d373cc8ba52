import numpy as np
import onnx
import onnxruntime
import pytest

import studio
from studio.errors import EditError
from studio.rewrite.copying import copy_layers

BRANCHING = """
<ir_version: 9, opset_import: ["" : OPSET, "local" : 1]>
g (float[2] x, bool c) => (float[2] y) {
    h = local.twice(x)
    y = If(c) <then_branch = a () => (float[2] t) { t = Neg(h) },
               else_branch = b () => (float[2] e) { e = Abs(h) }>
}
<domain: "local", opset_import: ["" : OPSET]>
twice (v) => (w) { w = OP(v, v) }
"""


@pytest.fixture
def branching(tmp_path):
    def opened(opset=21, op="Add"):
        text = BRANCHING.replace("OPSET", str(opset)).replace("OP", op)
        onnx.save(onnx.parser.parse_model(text), path := tmp_path / f"{op}{opset}.onnx")
        return studio.open(path)

    return opened


def copy_all(source, target, **options):
    with target.edit("Paste") as edit:
        model = source.analysis.snapshot()
        return copy_layers(edit, model, model.network.layers, **options)


def test_bodies_functions_and_imports_come_along_under_fresh_names(branching, tmp_path):
    source, target = branching(), studio.new()
    copy_all(source, target)
    copy_all(source, target)
    target.save(path := tmp_path / "pasted.onnx")
    onnx.checker.check_model(path, full_check=True)
    x = np.float32([1, -2])
    given = {"x": x, "c": np.array(True), "x_2": 2 * x, "c_2": np.array(False)}
    found = onnxruntime.InferenceSession(path).run(["y", "y_2"], given)
    assert [value.tolist() for value in found] == [[-2, 4], [4, 8]]


def test_positions_are_offset(branching):
    document = branching()
    document.place({0: (5, 5)})
    copies = copy_all(document, document, offset=(10, 20))
    assert document.network.positions == {0: (5, 5), copies[0]: (15, 25)}


def test_what_would_mean_something_else_is_refused(branching):
    for source, target, message in (
        (branching(op="Mul"), branching(), "function 'local::twice'"),
        (branching(opset=13), studio.new(), "of opset 13"),
        (branching(), studio.new("ie"), "cannot join"),
    ):
        with pytest.raises(EditError, match=message):
            copy_all(source, target)
        assert not target.modified


def test_a_copy_does_not_answer_to_the_uid_of_its_original(corpus):
    document = studio.open(corpus("cntk/lstm_v2").model)
    aliases = document.analysis.dialect.tensor_aliases(document.analysis)
    copy_all(document, document)
    assert aliases and document.analysis.dialect.tensor_aliases(document.analysis) == aliases
