"""Element types of 8 and 4 bits. Those of 4 bits lie two to a byte, low half first, and their pointers count bytes."""

from functools import cache

import ml_dtypes
import numpy as np

from ..memory.pattern import Array

EXPORTS = ["fp4x2_e1m2_t", "fp4x2_e2m1_t", "fp8_e4m3fn_t", "fp8_e5m2_t", "fp8_e8m0_t", "hifloat8_t", "int4x2_t"]
fp8_e4m3fn_t: np.dtype = np.dtype(ml_dtypes.float8_e4m3fn)
fp8_e5m2_t: np.dtype = np.dtype(ml_dtypes.float8_e5m2)
fp8_e8m0_t: np.dtype = np.dtype(ml_dtypes.float8_e8m0fnu)
# NumPy has no such numbers, so each is a byte under a name.
hifloat8_t, fp4x2_e2m1_t, fp4x2_e1m2_t, int4x2_t = (
    np.dtype([(name, np.uint8)]) for name in ("hifloat8", "fp4x2_e2m1", "fp4x2_e1m2", "int4x2")
)
PAIRS = (fp4x2_e2m1_t, fp4x2_e1m2_t, int4x2_t)
SMALL_TYPES = (fp8_e4m3fn_t, fp8_e5m2_t, fp8_e8m0_t, hifloat8_t, *PAIRS)
"""In the order of `commsim::Small` in C++."""
_BYTE = np.dtype(np.uint8)


def name_of(dtype: np.dtype) -> str:
    return dtype.names[0] if dtype.names else dtype.name


def bits_of(dtype: np.dtype) -> int:
    return 4 if dtype in PAIRS else 8 * dtype.itemsize


def unpacked(data: Array) -> Array:
    """Each byte of the last axis as its two halves."""
    data = data.view(_BYTE)
    return np.stack([data & 15, data >> 4], axis=-1).reshape(*data.shape[:-1], -1)


def packed(halves: Array) -> Array:
    return np.asarray(halves[..., ::2] & 15 | halves[..., 1::2] << 4, _BYTE)


@cache
def values_by_code(dtype: np.dtype) -> Array:
    codes = np.arange(1 << bits_of(dtype), dtype=_BYTE)
    if dtype == int4x2_t:
        return np.asarray((codes ^ 8) - 8.0, np.float32)
    if dtype == hifloat8_t:
        sizes = [_hifloat8(code) for code in range(128)]
        return np.array([*sizes, np.nan, *(-each for each in sizes[1:])], np.float32)
    if dtype == fp4x2_e1m2_t:
        return np.asarray((codes & 7) * np.where(codes & 8, -0.25, 0.25), np.float32)
    return codes.view(ml_dtypes.float4_e2m1fn if dtype == fp4x2_e2m1_t else dtype).astype(np.float32)


def decoded(data: Array) -> Array:
    """The numbers in an array of any type, as float32 if the type is one of these."""
    if data.dtype not in SMALL_TYPES:
        return data
    return np.asarray(values_by_code(data.dtype)[unpacked(data) if data.dtype in PAIRS else data.view(_BYTE)])


def _hifloat8(code: int) -> float:
    """A prefix says how many bits the exponent has. Its first is a sign, and its leading 1 is not stored."""
    if code < 8:
        return 2.0 ** (code - 23) * bool(code)
    if code == 0x6F:
        return np.inf
    width, digits = next(
        row[1:] for row in ((96, 4, 1), (64, 3, 2), (32, 2, 3), (16, 1, 3), (8, 0, 3)) if code >= row[0]
    )
    stored, top = code >> digits & (1 << width) - 1, 1 << width >> 1
    exponent = -stored if stored & top else stored | top
    return 2.0**exponent * (1 + (code & (1 << digits) - 1) / (1 << digits))
