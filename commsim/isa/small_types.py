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


def encoded(numbers: Array, dtype: np.dtype, mode: str, saturates: bool, keeps_nan: bool) -> Array:
    """Numbers as a small float type. `mode` is the suffix of a conversion: r, a, f, c or z."""
    codes, sizes, has_sign = _ladder(dtype)
    exact = np.abs(numbers.astype(np.float64)) if has_sign else np.maximum(numbers.astype(np.float64), 0)
    is_negative, last = np.signbit(numbers) & has_sign, len(sizes) - 1
    below = np.clip(sizes.searchsorted(exact, "right") - 1, 0, last - 1)
    down, up = exact - sizes[below], sizes[below + 1] - exact
    if mode in ("r", "a"):
        goes_up = (up < down) | ((up == down) & ((codes[below] & 1 == 1) | (mode == "a")))
    else:
        goes_up = (up <= 0) | ((down > 0) & (mode != "z") & (is_negative == (mode == "f")))
    is_bounded = saturates or dtype not in _BEYOND
    result = codes[np.minimum(below + goes_up, last - is_bounded)]
    if dtype == hifloat8_t:  # its code for -0 is NaN
        is_negative &= result != 0
    result = result | (is_negative << bits_of(dtype) - 1).astype(_BYTE)
    has_nan = dtype not in PAIRS and (keeps_nan or not saturates or dtype == fp8_e8m0_t)
    result[np.isnan(numbers)] = np.isnan(values_by_code(dtype)).argmax() * has_nan
    return (packed(result) if dtype in PAIRS else result).view(dtype)


_BEYOND = {fp8_e4m3fn_t: 0x7F, fp8_e5m2_t: 0x7C, hifloat8_t: 0x6F}
"""The code of a result that is too large, where there is one."""


@cache
def _ladder(dtype: np.dtype) -> tuple[Array, Array, bool]:
    """The codes without a sign and their values, in order. The last stands one step beyond the largest number."""
    values = values_by_code(dtype).astype(np.float64)
    codes = np.flatnonzero(np.isfinite(values) & ~np.signbit(values))
    codes = codes[values[codes].argsort()]
    beyond = 1.5 * 2**15 if dtype == hifloat8_t else 2 * values[codes[-1]] - values[codes[-2]]
    return np.append(codes, _BEYOND.get(dtype, 0)).astype(_BYTE), np.append(values[codes], beyond), dtype != fp8_e8m0_t
