import contextlib
import random

import pytest

import studio
from studio.errors import FormatError
from studio.formats import read_model
from studio.formats.cntk2.entries import MAX_NESTING
from studio.graph import ElementType, Tensor
from tests.formats.cntk2.files import block, dense, function, model, variable, written

X = variable("x")


def holding(shape, data):
    value = Tensor(ElementType.FLOAT32, shape, data)
    return model([variable("W", 2, value=value)], [function("Tanh", "F", "W")])


def nested(depth):
    functions = [function("Tanh", "B0", "P0")]
    functions += [block(f"B{n + 1}", f"B{n}", {f"P{n}": f"P{n + 1}"}) for n in range(depth)]
    placeholders = [variable(f"P{n}", 4) for n in range(depth)]
    return model([*placeholders, variable(f"P{depth}")], functions)


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        ({"Learners": {}}, ".ckp companion"),
        (model([X], [function("Tanh", "F", "y")]), "'F' reads 'y'"),
        (model([X], [function("Tanh", "F", "x")]) | {"root": "G"}, "root 'G'"),
        (model([X, variable("x", shape=(1,))], [function("Tanh", "F", "x")]), "two entries"),
        (model([X], [function("Tanh", "x", "x")]), "share the uid"),
        (model([X], [function("Tanh", "F", "x", attributes=1)]), "'F' has no valid 'attributes'"),
        (model([variable("x", 9)], [function("Tanh", "F", "x")]), "unknown kind 9"),
        (model([X], [function("Tanh", "F", "x"), function("Abs", "G", "F_Output_1")]), "reach"),
        (model([X], [function("Tanh", "F", "x"), block("B", "F", {"P": "x"})]), "arguments"),
        (model([X], [block("B", "B", {})]), "contain each other"),
        (holding((2**40, 2**20), b"1234"), "cut short"),
        (holding((2, 3), b"1234"), "needs 24 bytes, not 4"),
        (holding((-1, -1), b"1234"), "impossible shape"),
        (nested(MAX_NESTING + 1), f"more than {MAX_NESTING} deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, tree, cause):
    with pytest.raises(FormatError, match=cause):
        read_model(written(tmp_path / "model", tree))


def test_the_deepest_nesting_opens_and_saves(tmp_path):
    path = written(tmp_path / "model", nested(MAX_NESTING))
    studio.open(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("split", [False, True])
def test_a_file_that_is_cut_short_says_so(tmp_path, split):
    whole = (path := written(tmp_path / "model", dense(), split=split)).read_bytes()
    for size in range(12, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(FormatError, match=r"cut short|damaged"):
            read_model(path)


@pytest.mark.parametrize("split", [False, True])
def test_a_wrong_byte_gives_a_network_or_a_format_error(tmp_path, split):
    whole = (path := written(tmp_path / "model", dense(), split=split)).read_bytes()
    chance, opened = random.Random(0), 0
    for _ in range(400):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        path.write_bytes(changed)
        with contextlib.suppress(FormatError):
            read_model(path)
            opened += 1
    assert 0 < opened < 400
