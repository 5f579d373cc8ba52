"""What we do not compute, or do not understand, survives a save."""

import pytest

import studio
from studio.errors import LayerError
from tests.formats.ir.files import IMAGE, blobs, find, rewrite, values, write_dense, write_single

REMARKS = (
    '<!-- by hand --><meta_data><MO_version value="1.2"/></meta_data>'
    "<statistics><layer><name>y</name><min>-1, -2</min><max>1, 2</max></layer></statistics>"
)


@pytest.fixture
def custom(tmp_path):
    inner = (
        f'<data mode="a &amp; b" empty=""/><note>é</note><blobs>{blobs(table=values(5))}</blobs>'
    )
    return write_single(tmp_path, "Mystery", inner, after=(1, 9), arrays=[values(5)], extra=REMARKS)


def test_an_unknown_layer_is_kept_but_not_run(custom, run, assert_lossless):
    assert_lossless(custom)
    document = studio.open(custom)
    assert document.analysis.type(document.network["y"].outputs[0]).shape == (1, 9)
    with pytest.raises(LayerError, match=r"'y' \(Mystery\)"):
        run(document, x=values(*IMAGE))


def test_remarks_and_unknown_layers_survive_an_edit(custom, saved):
    document = studio.open(custom)
    with document.edit("Insert") as edit:
        edit.splice(edit.add_layer("ReLU"), edit.layer("x").outputs[0])
        edit.rename("y", "z")
    path = saved(document)
    assert find(path, ".//layer[@name='z']/data").attrib == {"mode": "a & b", "empty": ""}
    assert find(path, ".//note").text == "é"
    assert find(path, "meta_data/MO_version").get("value") == "1.2"
    assert find(path, "statistics/layer/name").text == "z"
    assert "<!-- by hand -->" in path.read_text("utf-8")
    assert path.with_suffix(".bin").read_bytes() == values(5).tobytes()


def test_dims_that_only_the_file_knew_are_not_guessed(custom, saved):
    document = studio.open(custom)
    with document.edit("Resize") as edit:
        edit.set_attribute("x", "shape", (1, 2, 9, 9))
    with pytest.raises(LayerError, match="'y' cannot be saved"):
        saved(document)
    assert studio.open(saved(document, "work.studio")).network["x"].attributes["shape"][2] == 9


def test_an_unknown_attribute_survives_an_edit_of_its_layer(tmp_path, saved):
    document = studio.open(write_single(tmp_path, "Clamp", '<data min="0.00" max="6" eta="1.0"/>'))
    with document.edit("Limit") as edit:
        edit.set_attribute("y", "max", 2.5)
    assert find(saved(document), ".//data").attrib == {"min": "0.00", "max": "2.5", "eta": "1.0"}


def test_an_undone_edit_leaves_the_same_bytes(tmp_path, saved):
    document = studio.open(path := write_dense(tmp_path))
    before = saved(document, "before.xml")
    with document.edit("Widen") as edit:
        edit.set_attribute("y", "out-size", 5)
        edit.initialise_weights("y")
    document.undo()
    after = saved(document, "after.xml")
    assert after.read_bytes() == before.read_bytes()
    assert after.with_suffix(".bin").read_bytes() == path.with_suffix(".bin").read_bytes()


def test_a_faulty_file_goes_back_as_it_came(tmp_path, assert_lossless):
    assert_lossless(rewrite(write_dense(tmp_path), 'out-size="2"', 'out-size="two"'))
