import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, assert_close, compute, noise, shaped, single
from tests.dialects.openvino.reference import agree, assert_refused

X = noise(2, 3, 4) * 2
HALVES = np.array([-2.5, -1.5, -0.5, 0, 0.49999997, 0.5, 1.5, 2.5, 2.6], np.float32)
ODD = np.array([-np.inf, -1, 0, np.nan, np.inf], np.float32)


@pytest.mark.parametrize(
    "op",
    [
        "Abs", "Negative", "Sign", "Floor", "Ceiling", "Erf", "Sin", "Cos", "Tan", "Atan", "Sinh",
        "Cosh", "opset4.Asinh", "opset4.HSwish", "opset5.HSigmoid", "opset4.Mish", "opset4.Swish",
        "opset4.SoftPlus", "opset9.SoftSign", "opset2.Gelu", "opset16.Identity",
    ],
)  # fmt: skip
def test_functions_of_any_number(op):
    agree(op, Fed(X))


def test_functions_of_a_limited_range():
    for op in ("Asin", "Acos", "opset4.Atanh"):
        agree(op, Fed(np.tanh(X / 4)))
    for op in ("Log", "opset4.Acosh"):
        agree(op, Fed(abs(X) + 1))


def test_attributes():
    agree("opset7.Gelu", Fed(X), approximation_mode="erf")
    agree("opset7.Gelu", Fed(X), approximation_mode="TANH")
    agree("opset5.LogSoftmax", Fed(X), axis=-2)
    agree("opset5.Round", Fed(HALVES), mode="half_to_even")
    away = compute("opset5.Round", Fed(HALVES), mode="half_away_from_zero")
    assert away.tolist() == [-3, -2, -1, 0, 0, 1, 2, 3, 3]


def test_numbers_as_inputs():
    alpha, beta = np.float32(0.3), np.float32(0.6)
    agree("HardSigmoid", Fed(X), alpha, beta)
    agree("Selu", Fed(X), alpha[None], beta[None])
    agree("opset4.Swish", Fed(X), beta)
    fed = Fed(X), Fed(alpha), Fed(beta)
    assert_close(compute("HardSigmoid", *fed), np.clip(alpha * X + beta, 0, 1))
    assert_close(compute("Selu", *fed), beta * np.where(X > 0, X, alpha * np.expm1(X)))
    assert single("Selu", Fed(X), noise(2), beta).problem == ("weight-size", 1)


def test_predicates():
    agree("opset10.IsNaN", Fed(ODD))
    agree("opset10.IsFinite", Fed(ODD))
    agree("opset10.IsInf", Fed(ODD), detect_negative=False, detect_positive=True)


def test_whole_numbers():
    whole = Fed(np.arange(-3, 4, dtype=np.int32))
    for op in ("Abs", "Negative", "Sign", "Floor", "Ceiling"):
        agree(op, whole)
    assert_refused(single("Exp", whole), "Convert to f32")


@pytest.mark.parametrize("element", [np.int32, np.uint8, bool])
def test_bits(element):
    a, b = np.array([[-77], [0], [2], [99]]).astype(element), np.array([0, 1, 5]).astype(element)
    ops = {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}
    shifts = {} if element is bool else {"LeftShift": np.left_shift, "RightShift": np.right_shift}
    for name, function in (ops | shifts).items():
        assert np.array_equal(compute(f"opset15.Bitwise{name}", Fed(a), Fed(b)), function(a, b))
    agree("opset13.BitwiseNot", Fed(a))
    assert single("opset13.BitwiseNot", shaped(2)).problem == ("wrong-type", 0)


def test_selection_and_conversion():
    mask = Fed(noise(3, 1) > 0)
    agree("Select", mask, Fed(X), noise(4), auto_broadcast="numpy")
    agree("Select", mask, Fed(X > 0), Fed(X < -1), auto_broadcast="numpy")
    agree("ConvertLike", Fed(X), np.int32(0))
    assert single("Select", Fed(X), Fed(X), Fed(X)).problem == ("wrong-type", 0)
    assert single("Select", mask, Fed(X), [1]).problem == ("type-mismatch", 2)


def test_pdpd_broadcasting():
    def pdpd(axis):
        return {"auto_broadcast": "pdpd", "auto_broadcast.auto_broadcast_axis": axis}

    data = Fed(noise(2, 3, 4, 5))
    for shape, axis in [((3, 4), 1), ((4, 5), -1), ((2, 1), 0)]:
        agree("Add", data, Fed(noise(*shape)), **pdpd(axis))
    assert single("Add", data, noise(4), **pdpd(1)).problem == ("broadcast-mismatch", 1)
