"""The conversions that Fixpipe applies on the way out of L0C."""

from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from ...errors import Fault
from ..small_types import fp8_e4m3fn_t, hifloat8_t

CONSTANTS = {"QuantMode_t": r"NoQuant|F322\w+|V?(REQ8|DEQF16|Q[FS]322\w+_PRE)"}
NoQuant, F322F16, VREQ8, REQ8, VDEQF16, DEQF16, F322BF16, VQF322B8_PRE, QF322B8_PRE = 0, 1, 8, 9, 10, 11, 16, 23, 24
VQF322HIF8_PRE, QF322HIF8_PRE, VQF322FP8_PRE, QF322FP8_PRE, VQF322F32_PRE, QF322F32_PRE = 2, 3, 12, 13, 14, 15
VQF322F16_PRE, QF322F16_PRE, VQF322BF16_PRE, QF322BF16_PRE, VQS322BF16_PRE, QS322BF16_PRE = 31, 32, 33, 34, 35, 36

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
_MODES_OF_950 = _MODES | {
    number - is_by_column: Mode("V" * is_by_column + name, (types,), True, is_by_column)
    for number, name, types in (
        (QF322HIF8_PRE, "QF322HIF8_PRE", (_F32, hifloat8_t)),
        (QF322FP8_PRE, "QF322FP8_PRE", (_F32, fp8_e4m3fn_t)),
        (QF322F32_PRE, "QF322F32_PRE", (_F32, _F32)),
        (QF322F16_PRE, "QF322F16_PRE", (_F32, _F16)),
        (QF322BF16_PRE, "QF322BF16_PRE", (_F32, _BF16)),
        (QS322BF16_PRE, "QS322BF16_PRE", (_S32, _BF16)),
    )
    for is_by_column in (False, True)
}


def find_mode(quant_pre: int, source: np.dtype, target: np.dtype, is_950: bool) -> Mode:
    modes, mode = _MODES_OF_950 if is_950 else _MODES, _MODES_OF_950.get(quant_pre)
    if mode is None or quant_pre not in modes or (source, target) not in mode.types:
        able = [each.name for each in modes.values() if (source, target) in each.types]
        raise Fault(
            "quantization-mode" if able else "quantization-mode.none",
            mode=quant_pre if mode is None else mode.name,
            source=source.name,
            target=target.name,
            able=" or ".join(able),
        )
    return mode
