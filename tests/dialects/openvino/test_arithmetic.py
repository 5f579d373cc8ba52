import numpy as np
import pytest

from tests.dialects.openvino.building import (
    Fed,
    compute,
    noise,
    shaped,
    single,
)
from tests.dialects.openvino.reference import (
    agree,
)

NUMERIC = [
    "Add", "Subtract", "Multiply", "Divide", "Maximum", "Minimum", "SquaredDifference", "FloorMod",
    "Mod",
    "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual",
]  # fmt: skip


@pytest.mark.parametrize("op", NUMERIC)
@pytest.mark.parametrize("element", [np.float32, np.int32])
def test_binary(op, element):
    a, b = np.array([[-7], [0], [2], [9]], element), np.array([-4, 2, 5], element)
    agree(op, Fed(a), Fed(b), auto_broadcast="numpy")


def test_power_and_truncating_division():
    agree("Power", Fed(abs(noise(2, 3))), noise(3), auto_broadcast="numpy")
    assert compute("Divide", Fed([-7, 7]), [2, -2], m_pythondiv=False).tolist() == [-3, -3]


@pytest.mark.parametrize("op", ["LogicalAnd", "LogicalOr", "LogicalXor"])
def test_logic(op):
    agree(op, Fed([[True], [False]]), Fed([True, False]), auto_broadcast="numpy")


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Relu", {}), ("Sigmoid", {}), ("Tanh", {}), ("Exp", {}), ("Elu", {"alpha": 0.3}),
        ("Softmax", {"axis": 1}), ("opset8.Softmax", {"axis": -1}),
        ("Clamp", {"min": -0.5, "max": 0.25}), ("Convert", {"destination_type": "i32"}),
        ("Convert", {"destination_type": "boolean"}),
    ],
)  # fmt: skip
def test_unary(op, attributes):
    agree(op, Fed(noise(2, 3, 4) * 2), **attributes)


def test_unary_on_other_values():
    agree("Sqrt", Fed(abs(noise(5))))
    agree("LogicalNot", Fed([True, False]))
    agree("Clamp", Fed(np.arange(-4, 5, dtype=np.int32)), min=-1.5, max=2.5)


@pytest.mark.parametrize("slope", [(1,), (3,), (3, 1, 1), (1, 3, 3, 3)])
def test_prelu(slope):
    agree("PRelu", Fed(noise(2, 3, 3, 3)), noise(*slope))


@pytest.mark.parametrize(
    ("a", "b"), [((4, 4), (4, 4)), ((2, 1, 4, 4), (3, 4, 4)), ((4,), (4, 4)), ((2, 4, 4), (4,))]
)
@pytest.mark.parametrize(("first", "second"), [(False, False), (True, False), (False, True)])
def test_matmul(a, b, first, second):
    agree("MatMul", Fed(noise(*a)), noise(*b, seed=1), transpose_a=first, transpose_b=second)
    agree("MatMul", noise(*a), Fed(noise(*b, seed=1)), transpose_a=first, transpose_b=second)


def test_findings_and_refusals():
    data, whole = shaped(2, 3), shaped(2, 3, element=np.int32)
    assert single("Add", data, whole).problem == ("type-mismatch", 1)
    assert single("Add", data, shaped(4)).problem == ("broadcast-mismatch", 1)
    assert single("Add", data, shaped(3), auto_broadcast="none").problem == (
        "broadcast-mismatch",
        1,
    )
    assert single("PReLU", data, shaped(2, 2, 3)).problem == ("broadcast-mismatch", 1)
    assert single("Sigmoid", whole).problem == ("wrong-type", 0)
    assert single("LogicalNot", data).problem == ("wrong-type", 0)
    assert single("Clamp", data, min=7.0).problem == ("bad-attribute", "min")
    assert single("SoftMax", data, axis=2).problem == ("bad-axis", "axis")
    assert single("MatMul", data, shaped(4, 2)).problem[1] == 1
