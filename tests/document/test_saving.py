from pathlib import Path

import pytest

import studio
from studio.document.saving import is_project, native_suffix, save_target
from studio.formats import format_of
from tests.formats.samples import weight_of, write_ir, write_scaling


@pytest.fixture
def document(tmp_path):
    return studio.open(write_scaling(tmp_path / "model.onnx"))


def test_the_target_is_absolute_and_must_be_known(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert save_target("a.onnx", Path("/b.onnx")) == tmp_path / "a.onnx"
    assert save_target(None, Path("/b.onnx")) == Path("/b.onnx")
    with pytest.raises(studio.StudioError, match="no file yet"):
        studio.new().save()


def test_native_suffixes():
    assert [native_suffix(name) for name in ("onnx", "ie")] == [".onnx", ".xml"]


@pytest.mark.parametrize(
    ("name", "written"),
    [("a.studio", "project"), ("a.STUDIO", "project"), ("a.ONNX", "onnx"), ("a.v2", "onnx")],
)
def test_the_suffix_chooses_between_project_and_own_format(document, tmp_path, name, written):
    document.save(tmp_path / name)
    assert format_of(tmp_path / name).name == written
    assert is_project(tmp_path / name) == (written == "project")
    assert document.path == tmp_path / name


@pytest.mark.parametrize("name", ["a.xml", "a.CNTK", "a.pt"])
def test_another_formats_suffix_points_to_export(document, tmp_path, name):
    with pytest.raises(studio.FormatError, match="export"):
        document.save(tmp_path / name)
    assert not (tmp_path / name).exists()


def test_a_file_with_a_misleading_name_is_saved_as_what_it_is(document, tmp_path):
    document.save(tmp_path / "a.studio")
    renamed = {
        "project": (tmp_path / "a.studio").rename(tmp_path / "a.zip"),
        "onnx": write_scaling(tmp_path / "b.onnx").rename(tmp_path / "b.xml"),
    }
    for kind, path in renamed.items():
        studio.open(path).save()
        assert format_of(path).name == kind


def test_a_model_comes_back_from_a_project_in_its_own_format(tmp_path):
    studio.open(write_ir(tmp_path / "a.xml", 5)).save(tmp_path / "a.studio")
    (tmp_path / "a.bin").unlink()
    project = studio.open(tmp_path / "a.studio")
    project.save()  # over the file that its weights are read from
    project.save(tmp_path / "b.xml")
    assert (project.format, weight_of(tmp_path / "b.xml")) == ("ir-v6", 5)
