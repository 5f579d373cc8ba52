import numpy as np
import pytest

from studio.cli.outputs import save_outputs, summary
from studio.graph import ElementType


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float32(1.5), "float32 scalar  [1.5]"),
        (np.zeros((0, 3), np.int8), "int8 0×3  []"),
        (np.arange(8).reshape(2, 4), "int64 2×4  min 0, max 7, mean 3.5, argmax 7"),
        (np.full(8, 6e4, np.float16), "float16 8  min 60000, max 60000, mean 60000, argmax 0"),
        (
            np.array([1, 1, 3, 3, np.nan, np.nan, np.inf]),
            "float64 7  min 1, max 3, mean 2, 2 NaNs, 1 infinite value",
        ),
        (np.full(7, np.nan), "float64 7  7 NaNs"),
        (np.arange(8) > 5, "bool 8  2 true"),
        (np.array(list("abcdefg"), object), "string 7  ['a', 'b', 'c', 'd', 'e', 'f', ...]"),
        ([{"cat": 0.5}], "a sequence of 1; the first: a map of 1  ['cat': 0.5]"),
        (None, "no value"),
    ],
)
def test_summary(value, text):
    assert summary(value) == text


def test_any_name_and_value_loads_without_pickle(tmp_path):
    values = {
        "file": np.array([1]),
        "allow_pickle": np.array([2]),
        "/block/Relu:0": np.array(3.5),
        "labels": np.array(["é", ""], object),
        "half": np.array([1.5], ElementType.BFLOAT16.dtype),
        "list": [np.array([4]), {"cat": 0.5}],
        "empty": None,
    }
    notes = save_outputs(values, tmp_path / "out")
    assert {key: array.tolist() for key, array in np.load(tmp_path / "out").items()} == {
        "file": [1],
        "allow_pickle": [2],
        "/block/Relu:0": 3.5,
        "labels": ["é", ""],
        "half": [1.5],
        "list.0": [4],
        "list.1.keys": ["cat"],
        "list.1.values": [0.5],
    }
    assert [note.split()[0] for note in notes] == ["'half'", "'list'", "'empty'"]
