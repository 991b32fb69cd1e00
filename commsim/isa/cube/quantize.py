"""The conversions that Fixpipe applies on the way out of L0C."""

from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from ...errors import Fault
from ...memory.pattern import Array

CONSTANTS = {"QuantMode_t": r"NoQuant|F322\w+|V?(REQ8|DEQF16|QF322B8_PRE)"}
NoQuant, F322F16, VREQ8, REQ8, VDEQF16, DEQF16, F322BF16, VQF322B8_PRE, QF322B8_PRE = 0, 1, 8, 9, 10, 11, 16, 23, 24

_F32, _S32, _F16, _BF16, _S8, _U8 = map(np.dtype, (np.float32, np.int32, np.float16, bfloat16, np.int8, np.uint8))


class Mode(NamedTuple):
    name: str
    types: tuple[tuple[np.dtype, np.dtype], ...]
    """The pairs of source and destination that it takes."""
    is_scaled: bool = False
    is_by_column: bool = False


_MODES = {
    NoQuant: Mode("NoQuant", ((_F32, _F32), (_S32, _S32))),
    F322F16: Mode("F322F16", ((_F32, _F16),)),
    F322BF16: Mode("F322BF16", ((_F32, _BF16),)),
    DEQF16: Mode("DEQF16", ((_S32, _F16),), True),
    VDEQF16: Mode("VDEQF16", ((_S32, _F16),), True, True),
    QF322B8_PRE: Mode("QF322B8_PRE", ((_F32, _S8), (_F32, _U8)), True),
    VQF322B8_PRE: Mode("VQF322B8_PRE", ((_F32, _S8), (_F32, _U8)), True, True),
    REQ8: Mode("REQ8", ((_S32, _S8), (_S32, _U8)), True),
    VREQ8: Mode("VREQ8", ((_S32, _S8), (_S32, _U8)), True, True),
}


def find_mode(quant_pre: int, source: np.dtype, target: np.dtype) -> Mode:
    mode = _MODES.get(quant_pre)
    if mode is None or (source, target) not in mode.types:
        able = [each.name for each in _MODES.values() if (source, target) in each.types]
        raise Fault(
            "quantization-mode" if able else "quantization-mode.none",
            mode=quant_pre if mode is None else mode.name,
            source=source.name,
            target=target.name,
            able=" or ".join(able),
        )
    return mode


def scaled(values: Array, words: Array, target: np.dtype) -> Array:
    """Apply 64-bit quantisation words: one in all, or one a column. The result is still to be cast to `target`.

    Bits 13-31 are the top of a float32 scale, 37-45 a signed offset, and 46 asks for a signed 8-bit result.
    Bit 36 first shifts an int32 right and narrows it to int16. The amount is bits 32-35 plus one, as the vendor's
    manual has it; the vendor's sample adds nothing.
    """

    def bits(low: int, count: int) -> Array:
        return (words >> np.uint64(low) & np.uint64((1 << count) - 1)).astype(np.int32)

    if values.dtype == _S32:
        values = np.where(bits(36, 1), np.clip(values >> bits(32, 4) + 1, -32768, 32767), values)
    product: Array = values.astype(_F32) * (bits(13, 19) << 13).view(_F32)
    if target.itemsize > 1:
        return product
    offset, lowest = (bits(37, 9) ^ 256) - 256, -128 * bits(46, 1)
    rounded = np.rint(np.clip(np.nan_to_num(product), -256, 255)).astype(_S32)
    return np.asarray(np.clip(rounded + offset, lowest, lowest + 255))
