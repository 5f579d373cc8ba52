import numpy as np
import pytest
import safetensors.numpy

import studio
from studio import surgery
from studio.cli.main import main
from studio.errors import EditError, FormatError
from studio.graph import ElementType, Tensor
from tests.surgery.test_weights import A, holding, values

SUFFIXES = [".npz", ".safetensors"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_other_programs_read_the_names_as_text(suffix, tmp_path):
    names = ["file", "../up/w", "/root", 'ü "<b>"\n', "w.npy"]
    arrays = {name: A + at for at, name in enumerate(names)} | {"scalar": np.array(2, np.float16)}
    surgery.export_weights(holding(**arrays), path := tmp_path / f"w{suffix}")
    assert list(tmp_path.iterdir()) == [path]
    read = dict(np.load(path)) if suffix == ".npz" else safetensors.numpy.load_file(path)
    empty = holding(**{name: np.zeros_like(array) for name, array in arrays.items()})
    surgery.import_weights(empty, path.rename(tmp_path / "no-suffix"), strict=True)
    for found in (read, values(empty)):
        assert found.keys() == arrays.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("element", ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2", "INT4", "UINT4"])
def test_narrow_types_come_back(suffix, element, tmp_path):
    source, target = (holding(w=Tensor.from_array(a, ElementType[element])) for a in (A, A * 0))
    surgery.export_weights(source, tmp_path / f"w{suffix}")
    surgery.import_weights(target, tmp_path / f"w{suffix}")
    assert values(target)["w"].astype(float).tolist() == A.tolist()
    assert target.network["w"].attributes["value"].element is ElementType[element]


def test_the_report(tmp_path):
    document = holding(same=A, wide=A, turned=A, absent=A)
    given = {"same": -A, "wide": np.asfortranarray(A + 1, ">f8"), "turned": A.T, "extra": A}
    np.savez_compressed(path := tmp_path / "w.npz", **given)
    with pytest.raises(EditError, match="Not every weight matches"):
        surgery.import_weights(document, path, strict=True)
    with pytest.raises(EditError, match="No weight matches"):
        surgery.import_weights(document, {"extra": A})
    first, turned, extra, absent, wide = surgery.import_weights(document, path).notes
    assert first == "Imported 2 of the model's 4 weights."
    assert turned.startswith("Wrong shape: 'turned'")
    assert (extra[:10], absent[:7]) == ("Unexpected", "Missing")
    assert wide == "Converted: 'wide' from float64 to float32."
    np.testing.assert_array_equal(list(values(document).values()), [-A, A + 1, A, A])


def test_bad_files_are_refused(tmp_path):
    document = holding(w=A)
    np.savez(tmp_path / "pickled.npz", w=np.array([{}], object))
    (tmp_path / "text.npz").write_text("no weights")
    for suffix in SUFFIXES:
        surgery.export_weights(document, path := tmp_path / f"cut{suffix}")
        path.write_bytes(path.read_bytes()[:-9])
    for path in [*tmp_path.iterdir(), tmp_path / "absent.npz", tmp_path]:
        with pytest.raises(FormatError, match=path.name):
            surgery.import_weights(document, path)


@pytest.mark.parametrize(
    ("name", "file"), [("a\0b", "w.npz"), ("__metadata__", "w.safetensors"), ("w", "w.pt")]
)
def test_a_refused_export_keeps_the_old_file(name, file, tmp_path):
    (path := tmp_path / file).write_text("old")
    with pytest.raises(FormatError):
        surgery.export_weights(holding(**{name: A}), path)
    assert [item.read_text() for item in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "case",
    [
        "onnx/real_mnist",
        "openvino/gen-v5-tensor-iterator-lstm",
        "openvino/gen-v10-tensor-iterator",
        "cntk/real_mnist_onehidden_bn_v1_18",
        "cntk/real_atis_v2",
    ],
)
def test_the_commands_restore_a_model(case, corpus, tmp_path, capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["weights", *map(str, arguments)])
        return stop.value.code

    model = corpus(case).model
    blank, out = (tmp_path / f"{stem}{model.suffix}" for stem in ("blank", "out"))
    document, file = studio.open(model), tmp_path / "w.safetensors"
    trained = values(document)
    surgery.import_weights(document, {name: np.ones_like(a) for name, a in trained.items()})
    document.save(blank)
    assert command("export", model, file) == 0
    assert command("import", blank, file, file) == 2
    assert command("import", blank, file, out, "--strict") == 0
    assert f"Imported {len(trained)} of" in capsys.readouterr().out
    assert trained
    np.testing.assert_equal(values(studio.open(out)), trained)
