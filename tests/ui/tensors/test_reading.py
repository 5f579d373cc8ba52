import numpy as np
import pytest
from PySide6.QtCore import Qt

from studio.ui.tensors.contents import Content
from studio.ui.tensors.difference import difference
from studio.ui.tensors.lines_view import LinesView
from studio.ui.tensors.pictures import thumbnail
from studio.ui.tensors.top_view import TopView

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("old", "new", "change", "text"),
    [
        ([[1, 2, 3]], [[1, 5], [7, 7]], [[0, 3]], "compared over the first 1×2"),
        ([[1.0, 2]], [1.0, 4], [0, 2], "compared in order"),
        ([np.nan, np.inf], [np.nan, np.inf], [0, 0], "No change"),
        ([1.0, 1], [np.inf, 3], [np.inf, 2], "mean 2 · 1 changed to or from"),
        ([2**62 + 1], [2**62], [-1], "Largest change 1"),
        (1.0, 3.0, 2, "Largest change 2"),
        ([[1, 2]], [1, 2, 3], None, "Not comparable"),
    ],
)
def test_differences(old, new, change, text):
    found = difference(np.array(old), np.array(new))
    assert text in found.text
    assert change == (None if found.array is None else found.array.tolist())


def test_a_sequence_gets_a_label_for_each_step(qtbot):
    qtbot.addWidget(view := TopView())
    view.show()
    scores = np.array([[0, 9, 1], [5, np.nan, 7], [3, 3, 0]])
    view.present(Content(scores, sequence=0, labels={3: ("a", "b", "c")}), None)
    assert [view.steps.index(t).data() for t in range(3)] == ["b  [1]", "c  [2]", "a  [0]"]
    at = view.table.visualRect(view.steps.index(1)).center()
    qtbot.mouseClick(view.table.viewport(), Qt.MouseButton.LeftButton, pos=at)
    assert [row[:2] for row in view.bars.rows] == [("c  [2]", 7), ("a  [0]", 5)]


def test_lines_run_over_time_and_sliders_pick_further_axes(qtbot):
    qtbot.addWidget(view := LinesView())
    array = np.arange(120.0).reshape(4, 3, 10)
    view.present(Content(array, sequence=0), None)
    for name in ("axis 1", "lines page"):
        qtbot.keyClick(view.pickers.sliders[name], Qt.Key.Key_End)
    lines = [item.yData for item in view.chart.listDataItems()]
    np.testing.assert_array_equal(lines, array[:, 2, 8:].T)


@pytest.mark.parametrize("shape", [(2,), (1, 5000), (900, 3), (1, 64, 300, 300), (2, 2, 3, 4, 5)])
def test_a_thumbnail_stays_small_whatever_the_values(qapp, shape):
    for value in (0.0, np.nan, -1.7e308):
        for sequence in (None, 0):
            image = thumbnail(Content(np.broadcast_to(value, shape), sequence=sequence))
            assert 0 < image.width() * image.height() < 200 * 200
