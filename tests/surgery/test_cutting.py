import numpy as np
import onnx
import onnxruntime
import pytest

import studio
from studio.cli.main import main
from studio.errors import EditError, LayerError
from studio.surgery import delete_tail, extract, make_input, make_output


def plain_run(path, inputs):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [item.name for item in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


@pytest.fixture
def document():
    """y = relu(2x) + 3, and z = -2x."""
    document = studio.new()
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": ["n", 2]})
        double = edit.add_layer(
            "Mul", "double", inputs=[x, edit.add_constant(np.float32(2), "two")]
        )
        relu = edit.add_layer("Relu", "relu", inputs=[double])
        y = edit.add_layer("Add", "y", inputs=[relu, edit.add_constant(np.float32(3), "three")])
        for result in (y, edit.add_layer("Neg", "z", inputs=[double])):
            edit.add_layer("Output", f"out {result.name}", inputs=[result])
    return document


X = np.float32([[-1, 4]])


@pytest.mark.parametrize(
    ("cut", "arguments", "given", "expected", "weights"),
    [
        (extract, ("double", "y"), "double", {"y": [3, 7]}, {"three"}),
        (extract, ({"a": "x"}, {"b": "relu"}), "a", {"b": [0, 8]}, {"two"}),
        (make_input, ("double", "h"), "h", {"y": [3, 7], "z": [1, -4]}, {"three"}),
        (make_output, ("relu", "h"), "x", {"y": [3, 11], "z": [2, -8], "h": [0, 8]}, None),
        (delete_tail, ("relu",), "x", {"z": [2, -8], "relu": [0, 8]}, {"two"}),
    ],
)
def test_a_cut_is_a_valid_file_and_one_step(
    document, tmp_path, cut, arguments, given, expected, weights
):
    before = document.network.snapshot()
    cut(document, *arguments)
    document.save(path := tmp_path / "cut.onnx")
    found = plain_run(path, {given: X})
    assert {name: value[0].tolist() for name, value in found.items()} == expected
    assert {x.name for x in onnx.load(path).graph.initializer} == (weights or {"two", "three"})
    document.undo()
    assert document.network == before


@pytest.mark.parametrize(
    ("cut", "arguments", "message"),
    [
        (extract, ("x", []), "at least one output"),
        (extract, ("z", "y"), "No output depends on the input 'z'"),
        (extract, ({"a": "x", "b": "x"}, "y"), "listed twice"),
        (extract, ((), "nothing"), "no tensor named"),
        (make_input, ("x",), "an input already"),
        (make_input, ("relu", "x"), "Another input"),
        (make_output, ("y",), "an output already"),
        (make_output, ("relu", "y"), "Another input or output"),
        (delete_tail, ("y",), "Nothing follows"),
    ],
)
def test_refusals(document, cut, arguments, message):
    before = document.network.snapshot()
    with pytest.raises((EditError, LayerError), match=message):
        cut(document, *arguments)
    assert document.network == before


def test_an_input_that_does_not_fit_its_readers_is_refused(document):
    with pytest.raises(LayerError, match="Layer 'double'"):
        make_input(document, "two", shape=[7])


def test_an_input_that_the_cut_misses_stays(document):
    assert extract(document, "relu", ["y", "z"]).notes == ("The outputs also need 'x'.",)


def test_one_output_of_several_is_cut_alone(tmp_path):
    document = studio.new()
    with document.edit("Build") as edit:
        x = edit.add_layer("Input", "x", attributes={"shape": [2]})
        split = edit.add_layer("Split", "split", inputs=[x], attributes={"num_outputs": 2})
        edit.add_layer("Output", inputs=[edit.add_layer("Sub", "y", inputs=split.outputs)])
    make_input(document, "split.1")
    document.save(path := tmp_path / "cut.onnx")
    assert plain_run(path, {"x": X[0], "split.1": np.float32([10])})["y"].tolist() == [-11]


def test_unused_local_functions_go(corpus):
    document = studio.open(corpus("onnx/local_functions").model)
    extract(document, (), "x")
    assert "functions" not in document.network.properties


def halves(case, middle, suffix, tmp_path):
    """The files before and after a tensor."""
    paths = [tmp_path / f"{name}{suffix}" for name in ("head", "tail")]
    head, tail = studio.open(case.model), studio.open(case.model)
    delete_tail(head, middle)
    extract(tail, middle, [key for key in case.expected if not key.endswith(".lengths")])
    head.save(paths[0])
    tail.save(paths[1])
    return paths


def assert_expected(found, case):
    for name, value in case.expected.items():
        np.testing.assert_allclose(found[name], value, case.meta["rtol"], case.meta["atol"])


def test_onnx_halves_give_the_whole(corpus, tmp_path):
    case = corpus("onnx/real_mnist")
    head, tail = halves(case, "Pooling66_Output_0", ".onnx", tmp_path)
    assert_expected(plain_run(tail, plain_run(head, case.inputs)), case)


def test_legacy_halves_give_the_whole(corpus, old_engine, tmp_path):
    case = corpus("openvino/real-v2-samplenet")
    head, tail = halves(case, "pool2", ".xml", tmp_path)
    assert_expected(old_engine(tail, old_engine(head, case.inputs)), case)
    sizes = [path.with_suffix(".bin").stat().st_size for path in (head, tail, case.model)]
    assert sizes[0] + sizes[1] <= sizes[2]


def test_a_legacy_output_that_also_feeds_a_layer(corpus, old_engine, tmp_path):
    case = corpus("openvino/real-v2-samplenet")
    document = studio.open(case.model)
    make_output(document, "fc2")
    document.save(tmp_path / "both.xml")
    found = old_engine(tmp_path / "both.xml", case.inputs)
    assert_expected(found, case)
    assert found["fc2"].min() < 0  # the ReLU after it has not been applied


def test_modern_halves_give_the_whole(corpus, tmp_path):
    import openvino

    case = corpus("openvino/real-v11-vehicle-attributes-recognition-barrier-0039")
    network = studio.open(case.model).network
    middle = next(layer.name for layer in network if layer.op.name == "MaxPool")
    values = case.inputs
    for path in halves(case, middle, ".xml", tmp_path):
        model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        values = {name: x for port, x in model(values).items() for name in port.names}
        values = {middle: values[middle]} if middle in values else values
    assert_expected(values, case)


@pytest.mark.parametrize(
    ("name", "middle"),
    [("real_mnist_onehidden_bn_v1_18", "h1.z"), ("embedding_lstm_v2", None)],
)
def test_cntk_halves_give_the_whole(corpus, real_cntk, tmp_path, name, middle):
    case = corpus(f"cntk/{name}")
    document = studio.open(case.model)
    if middle is None:  # the embedding, which is a sequence
        (given,) = document.analysis.layers_of(studio.ops.Kind.INPUT)
        middle = document.network[document.network.successors(given.id)[0]].name
    lengths = {f"{middle}.lengths": x for key, x in case.inputs.items() if key.endswith(".lengths")}
    between = document.run(case.inputs, [middle]) | lengths
    _, tail = halves(case, middle, ".model", tmp_path)
    wanted = [key for key in case.expected if not key.endswith(".lengths")]
    assert_expected(real_cntk(tail, between, wanted), case)


def test_state_is_kept_or_dropped_in_pairs(corpus):
    def memories(cut, *arguments):
        document = studio.open(corpus("openvino/gen-v6-memory-third-step").model)
        cut(document, *arguments)
        return [layer.name for layer in document.network if layer.op.name == "Memory"]

    assert memories(delete_tail, "concat2") == ["memory1", "memory5"]
    assert memories(extract, (), "concat2") == ["memory1", "memory5"]
    assert memories(make_input, "concat2") == []


def test_the_command(document, tmp_path, capsys):
    def status(*options):
        with pytest.raises(SystemExit) as ended:
            main(["extract", str(tmp_path / "all.onnx"), str(out), *options])
        return ended.value.code

    document.save(tmp_path / "all.onnx")
    out = tmp_path / "part.onnx"
    assert status("--input", "z", "--output", "y") == status() == 2
    assert "No output depends" in capsys.readouterr().err and not out.exists()
    assert status("--input", "double", "--output", "z") == 0
    assert plain_run(out, {"double": X})["z"].tolist() == [[1, -4]]
