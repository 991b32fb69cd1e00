"""The vendor's element types and formats, by their numbers, and what NumPy and C++ call them."""

from typing import NamedTuple

import ml_dtypes  # noqa: F401  (it teaches NumPy the names of the small floats)
import numpy as np


class TensorType(NamedTuple):
    name: str
    bits: int
    numpy: str = ""
    cpp: str = ""


UNDEFINED = 28
TYPES = {
    0: TensorType("DT_FLOAT", 32, "float32", "float"),
    1: TensorType("DT_FLOAT16", 16, "float16", "half"),
    2: TensorType("DT_INT8", 8, "int8", "int8_t"),
    3: TensorType("DT_INT32", 32, "int32", "int32_t"),
    4: TensorType("DT_UINT8", 8, "uint8", "uint8_t"),
    6: TensorType("DT_INT16", 16, "int16", "int16_t"),
    7: TensorType("DT_UINT16", 16, "uint16", "uint16_t"),
    8: TensorType("DT_UINT32", 32, "uint32", "uint32_t"),
    9: TensorType("DT_INT64", 64, "int64", "int64_t"),
    10: TensorType("DT_UINT64", 64, "uint64", "uint64_t"),
    11: TensorType("DT_DOUBLE", 64, "float64", "double"),
    12: TensorType("DT_BOOL", 8, "bool", "bool"),
    13: TensorType("DT_STRING", 0),
    14: TensorType("DT_DUAL_SUB_INT8", 8),
    15: TensorType("DT_DUAL_SUB_UINT8", 8),
    16: TensorType("DT_COMPLEX64", 64, "complex64"),
    17: TensorType("DT_COMPLEX128", 128, "complex128"),
    18: TensorType("DT_QINT8", 8),
    19: TensorType("DT_QINT16", 16),
    20: TensorType("DT_QINT32", 32),
    21: TensorType("DT_QUINT8", 8),
    22: TensorType("DT_QUINT16", 16),
    23: TensorType("DT_RESOURCE", 64),
    24: TensorType("DT_STRING_REF", 0),
    25: TensorType("DT_DUAL", 40),
    26: TensorType("DT_VARIANT", 64),
    27: TensorType("DT_BF16", 16, "bfloat16", "bfloat16_t"),
    UNDEFINED: TensorType("DT_UNDEFINED", 0),
    29: TensorType("DT_INT4", 4),
    30: TensorType("DT_UINT1", 1),
    31: TensorType("DT_INT2", 2),
    32: TensorType("DT_UINT2", 2),
    33: TensorType("DT_COMPLEX32", 32),
    34: TensorType("DT_HIFLOAT8", 8),
    35: TensorType("DT_FLOAT8_E5M2", 8, "float8_e5m2"),
    36: TensorType("DT_FLOAT8_E4M3FN", 8, "float8_e4m3fn"),
    37: TensorType("DT_FLOAT8_E8M0", 8, "float8_e8m0fnu"),
    38: TensorType("DT_FLOAT6_E3M2", 6),
    39: TensorType("DT_FLOAT6_E2M3", 6),
    40: TensorType("DT_FLOAT4_E2M1", 4),
    41: TensorType("DT_FLOAT4_E1M2", 4),
}
FORMATS = {
    "NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "NC1HWC0_C04": 12, "FRACTAL_Z_C04": 13, "CHWN": 14,
    "HWCN": 16, "NDHWC": 27, "FRACTAL_ZZ": 28, "FRACTAL_NZ": 29, "NCDHW": 30, "DHWCN": 31, "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33, "CN": 34, "NC": 35, "DHWNC": 36, "RESERVED": 40, "ALL": 41, "NULL": 42, "NCL": 47,
}  # fmt: skip
_NUMBERS = {each.numpy: number for number, each in TYPES.items() if each.numpy}


def type_number(dtype: np.dtype) -> int:
    return _NUMBERS.get(dtype.name, UNDEFINED)


def type_name(number: int) -> str:
    """NumPy's, where it has one."""
    return TYPES[number].numpy or TYPES[number].name


def host_header() -> str:
    """The host half has them as enumerations."""
    types = " ".join(f"X({each.name}, {number}, {each.bits})" for number, each in TYPES.items())
    formats = " ".join(f"X(FORMAT_{name}, {number})" for name, number in FORMATS.items())
    return f"#pragma once\n#define COMMSIM_DATA_TYPES(X) {types}\n#define COMMSIM_FORMATS(X) {formats}\n"


def kernel_macros() -> dict[str, object]:
    """A kernel tests them with `#if`."""
    return {each.name: number for number, each in TYPES.items()} | {f"FORMAT_{name}": n for name, n in FORMATS.items()}
