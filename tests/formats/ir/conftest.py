import itertools
from dataclasses import replace

import pytest

import studio
from studio.document.running import Runner
from tests.formats.ir.files import content


@pytest.fixture(scope="module")
def run():
    """run(document, **inputs), in one worker for the whole module."""
    runner, revisions = Runner(), itertools.count()

    def run_document(document, **inputs):
        # A runner serves one document, and tells its states apart by their revisions.
        snapshot = replace(document.snapshot(), revision=next(revisions))
        return runner.run_by_name(snapshot, inputs, None, 1)

    yield run_document
    runner.close()


@pytest.fixture
def saved(tmp_path):
    """saved(document) saves it in a folder of its own, and gives the path."""
    (folder := tmp_path / "saved").mkdir()

    def save(document, name="model.xml"):
        document.save(folder / name)
        return folder / name

    return save


@pytest.fixture
def assert_lossless(saved):
    def check(path):
        project = saved(studio.open(path), "project.studio")
        assert content(saved(studio.open(project))) == content(path)

    return check
