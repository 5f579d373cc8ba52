import itertools
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image

import studio
from studio.ui.canvas.picture import _RoomyDiagram
from studio.ui.pictures import render
from studio.ui.theme import category_colour
from tests.ui.cntk_networks import looped_cell, show

LONG = "encoder/layer.11/attention/self/query/MatMul_output_0"


def network(*names, places=None):
    document = studio.new("onnx")
    with document.edit("Build") as edit:
        last = edit.add_layer("Input", "x", at=places and (0, 0))
        for name, at in zip(names, places or itertools.repeat(None), strict=False):
            last = edit.add_layer("Relu", name, inputs=[last], at=at)
    return document


def texts(path):
    return [item.text for item in ET.parse(path).iterfind(".//{*}text")]


def test_an_svg_holds_whole_names_as_literal_text(qapp, tmp_path):
    names = '<b>&"x', "]]><!--", "two  spaces", LONG, 9 * LONG
    render(network(*names, "bell\x07\n\ufffe").analysis, tmp_path / "a.SVG")
    assert {*names, r"bell\x07\n\ufffe", "Relu"} <= set(texts(tmp_path / "a.SVG"))


def test_placed_nodes_stay_put_and_grow_only_into_free_room(qapp, tmp_path):
    places = (0, 100), (200, 100), (0, 200)
    document = network(LONG + "a", LONG + "b", LONG + "c", places=places)
    boxes = _RoomyDiagram(document.analysis).nodes.boxes
    a, b, c = (boxes[document.network[LONG + end].id] for end in "abc")
    assert (a.centre, b.centre, c.centre) == places
    assert not a.overlaps(b) and c.width > a.width
    render(document.analysis, tmp_path / "a.svg")
    assert LONG + "a" in texts(tmp_path / "a.svg")


def test_a_png_shows_each_node_and_drawing_changes_nothing(qapp, tmp_path):
    document = network("a", "b", "c")
    assert render(document.analysis, tmp_path / "a.png") == []
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))
    rows = (pixels == category_colour("ACTIVATION").getRgb()[:3]).all(2).any(1)
    assert (np.diff(rows.astype(int)) == 1).sum() == 3
    assert not document.network.positions


def test_a_pdf_has_text_and_a_page_that_viewers_open(qapp, tmp_path):
    (note,) = render(network("a", places=[(0, 40_000)]).analysis, tmp_path / "a.pdf")
    data = (tmp_path / "a.pdf").read_bytes()
    assert "Scaled to 48%" in note and b"/ToUnicode" in data
    assert float(re.search(rb"/MediaBox \[0 0 \S+ ([\d.]+)", data)[1]) == 14_400


@pytest.mark.parametrize(
    ("name", "document", "reason"),
    [
        ("a.png", lambda: network("a", places=[(0, 60_000)]), r"too large for a PNG.*\.svg"),
        ("a.pdf", lambda: network("a", places=[(0, 500_000)]), r"too large for a PDF.*\.svg"),
        ("a.jpg", lambda: network("a"), r"\.svg, \.png or \.pdf"),
        ("a.svg", studio.new, "no layers"),
    ],
)
def test_a_refusal_leaves_the_old_file(qapp, tmp_path, name, document, reason):
    (tmp_path / name).write_text("old")
    with pytest.raises(studio.StudioError, match=reason):
        render(document().analysis, tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_command_needs_no_display(tmp_path):
    studio.from_template("mlp").save(tmp_path / "mlp.onnx")
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    command = [sys.executable, "-m", "studio", "render", "mlp.onnx", "mlp.svg"]
    subprocess.run(command, cwd=tmp_path, env=environment | {"QT_QPA_PLATFORM": "xcb"}, check=True)
    assert {"dense1", "784×128"} <= set(texts(tmp_path / "mlp.svg"))


def test_the_menu_exports_the_body_in_view(user, tmp_path):
    show(user, looped_cell()).enter(user.network["cell"].id)
    user.window.commands["export_picture"].trigger()
    user.choose_file(tmp_path / "cell.svg")
    assert "Exported cell.svg" in user.window.notice.text
    assert "squash" in texts(tmp_path / "cell.svg")
