"""Element types of tensors."""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np

from studio.errors import StudioError


class ElementType(Enum):
    """Each member has its number in ONNX's TensorProto and its width in bits."""

    FLOAT32 = 1, 32
    FLOAT16 = 10, 16
    FLOAT64 = 11, 64
    BFLOAT16 = 16, 16
    INT8 = 3, 8
    INT16 = 5, 16
    INT32 = 6, 32
    INT64 = 7, 64
    UINT8 = 2, 8
    UINT16 = 4, 16
    UINT32 = 12, 32
    UINT64 = 13, 64
    BOOL = 9, 8
    STRING = 8, 0
    COMPLEX64 = 14, 64
    COMPLEX128 = 15, 128
    FLOAT8E4M3FN = 17, 8
    FLOAT8E4M3FNUZ = 18, 8
    FLOAT8E5M2 = 19, 8
    FLOAT8E5M2FNUZ = 20, 8
    FLOAT8E8M0 = 24, 8
    FLOAT6E2M3 = 27, 6
    FLOAT6E3M2 = 28, 6
    FLOAT4E2M1 = 23, 4
    INT4 = 22, 4
    UINT4 = 21, 4
    INT2 = 26, 2
    UINT2 = 25, 2

    def __init__(self, code: int, bits: int) -> None:
        self.code = code
        self.bits = bits
        self.is_float = "FLOAT" in self.name
        self.is_integer = "INT" in self.name

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def is_native(self) -> bool:
        """Whether NumPy holds it without the help of ml_dtypes."""
        return self in _NATIVE_DTYPES

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.is_native:
            return _NATIVE_DTYPES[self]
        from onnx import helper  # slow to import, and most models never get here

        return np.dtype(helper.tensor_dtype_to_np_dtype(self.code))

    def byte_size(self, count: int) -> int:
        """The bytes that this many packed elements take."""
        return (count * self.bits + 7) // 8

    @staticmethod
    def from_code(code: int) -> ElementType | None:
        return _BY_CODE.get(code)

    @staticmethod
    def from_dtype(dtype: np.dtype[Any]) -> ElementType:
        if native := _BY_NATIVE_DTYPE.get(dtype):
            return native
        if dtype.kind in "OSUT":
            return ElementType.STRING
        name = dtype.name.upper().replace("_", "")
        # ml_dtypes adds a suffix to some of ONNX's names, as in float4_e2m1fn and float8_e8m0fnu.
        spellings = (name, name.removesuffix("FN"), name.removesuffix("FNU"))
        element = next(filter(None, map(ElementType.__members__.get, spellings)), None)
        if element is None:
            raise StudioError(f"Arrays of type {dtype} cannot be used as tensors.")
        return element


_BY_CODE = {element.code: element for element in ElementType}
_NATIVE_DTYPES: dict[ElementType, np.dtype[Any]] = {
    element: np.dtype(object if element is ElementType.STRING else str(element))
    for element in ElementType
    if element.code < ElementType.BFLOAT16.code
}
_BY_NATIVE_DTYPE = {dtype: element for element, dtype in _NATIVE_DTYPES.items()}
