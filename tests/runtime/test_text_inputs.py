import numpy as np
import pytest

from studio.errors import StudioError
from studio.graph import UNKNOWN, ElementType, TensorType
from studio.runtime.inputs import FileInput, InputTraits, TableOptions, TextInput, prepare_input
from studio.runtime.vocabulary import label_steps, read_words

N = UNKNOWN
TABLE = [[1.5, -2, 1234.5], [0.25, 5, 6]]


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8", name="data.CSV"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def prepare(source, *shape, element=ElementType.FLOAT32, traits=None):
    return prepare_input(source, "x", TensorType(element, shape), False, traits=traits)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,1234.5\n0.25,5,6",
        "BMI;Größe;c;;\r\n1,5;-2;1.234,5;;\r\n;;;;\r\n0,25;5;6;;\r\n",
        "Report, 2024\n\na\tb\tc\n1.5\t-2\t1,234.5\n25%\t5\t6\n",
        'sep=,\n"a, b",c,d\n"1,5","-2","1234,5"\n"0,25",5,6\n',
        "Run 7\r  1.5  -2 1.2345e3\r .25 5 6\r",
    ],
)
def test_a_table_is_the_same_however_it_was_saved(file, text, encoding):
    assert prepare(file(text, encoding), N, N).array.tolist() == TABLE


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a;b\n1;1,234\n", "row 2, column 2 holds '1,234', which may mean 1234 or 1.234"),
        ("1;1.234\n", "row 1, column 2 holds '1.234'"),
        ("x,2\n3,4\n", "row 1, column 1 holds 'x'"),
        ("#N/A,#N/A\n3,4\n", "row 1, column 1"),
        ("1O\n3\n", "row 1, column 1"),
        ("1,2\n\n3\n", "row 3, column 2 is empty"),
        ("a,b,c\n1,,2\n", "row 2, column 2 is empty"),
        ("a,b\n", "no row of numbers"),
    ],
)
def test_a_doubtful_cell_is_named(file, text, complaint):
    with pytest.raises(StudioError, match=complaint):
        prepare(file(text), N, N)


def test_accounting_signs_and_wide_digits(file):
    assert prepare(file("(2),3-,\uff11\uff0e\uff15"), 3).array.tolist() == [-2, -3, 1.5]


def test_options_settle_what_is_doubtful(file):
    source = FileInput(file("2020;2021\n1;1,250\n"), table=TableOptions(",", 1))
    assert prepare(source, N, 2).array.tolist() == [[1, 1.25]]


def test_a_table_fills_the_shape_without_being_transposed(file):
    assert prepare(file("1,5\n2,25\n"), N, 1).array.tolist() == [[1.5], [2.25]]
    assert prepare(file("1,2,3,4\n5,6,7,8\n"), N, 2, 2).array[1].tolist() == [[5, 6], [7, 8]]
    assert prepare(file(f"{2**53 + 1}\n"), 1, element=ElementType.INT64).array[0] == 2**53 + 1
    with pytest.raises(StudioError, match="3×2 table does not fit"):
        prepare(file("1,2\n3,4\n5,6\n"), 2, 3)


def test_lines_of_words_make_a_padded_batch(file):
    words = file("to\r\n\r\n€\r\n[PAD]\r\n\r\n", name="words")
    assert read_words(words) == ["to", "", "€", "[PAD]"]
    hot = prepare(TextInput("€ to\nto", words), N, N, 4)
    assert hot.array.tolist() == [[[0, 0, 1, 0], [1, 0, 0, 0]], [[1, 0, 0, 0], [0, 0, 0, 0]]]
    assert hot.lengths.tolist() == [2, 1]
    indices = prepare(
        FileInput(file("€ to\nto"), vocabulary=words), N, 3, element=ElementType.INT64
    )
    assert indices.array.tolist() == [[2, 0, 3], [0, 3, 3]]
    with pytest.raises(StudioError, match=r"words lacks 'Rome' \(line 2\)"):
        prepare(TextInput("to\nto Rome", words), N, N, 4)


def test_indices_must_lie_in_the_input(file):
    sparse = InputTraits(2, True)
    assert prepare(file("2 0"), N, N, 3, traits=sparse).array.tolist() == [[[0, 0, 1], [1, 0, 0]]]
    with pytest.raises(StudioError, match="index is 3, but the input takes 0 to 2"):
        prepare(TextInput("3"), N, N, 3)


def test_padded_steps_get_no_label():
    scores = np.eye(3)[[[2, 0], [1, 0]]]
    assert label_steps(scores, "abc", np.array([2, 1])) == ["c a", "b"]
    with pytest.raises(StudioError, match="2 labels do not fit"):
        label_steps(scores, "ab")
