import onnx
import onnx.parser
import pytest

from studio.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[1,2,3] x) => (float[1,6] y)
        <int64[2] to = {1,6}> { y = Reshape(x, to) }"""
    onnx.save(onnx.parser.parse_model(text), "old.onnx")

    def run(*options):
        with pytest.raises(SystemExit) as stop:
            main(["reshape", "old.onnx", "new.onnx", *options])
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_the_file_records_the_new_shapes(command):
    status, said = command("--batch", "dynamic", "--input", "x=batch,2,5")
    assert status == 0 and "each row equals" in said
    batch, width = onnx.load("new.onnx").graph.output[0].type.tensor_type.shape.dim
    assert (batch.dim_param, width.dim_value) == ("batch", 10)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ((), "Give --batch or --input"),
        (("--batch", "many"), "neither a number"),
        (("--input", "1,2,3"), "NAME="),
        (("--input", "z=1,2,3"), "no input named 'z'"),
    ],
)
def test_a_failure_writes_nothing(command, tmp_path, options, reason):
    status, said = command(*options)
    assert status == 2 and reason in said and not (tmp_path / "new.onnx").exists()
