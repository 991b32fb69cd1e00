"""Quantisation words, as Fixpipe and the vector unit apply them."""

import numpy as np

from ..memory.pattern import Array

_F32, _S32, _S8, _U8 = map(np.dtype, (np.float32, np.int32, np.int8, np.uint8))


def scaled(values: Array, words: Array, target: np.dtype, can_shift: bool) -> Array:
    """Apply 64-bit quantisation words: one in all, or one a column. The result is still to be cast to `target`.

    Bits 13-31 are the top of a float32 scale, 37-45 a signed offset, and 46 asks for a signed 8-bit result.
    Before the 950, bit 36 first shifts an int32 right and narrows it to int16. The amount is bits 32-35 plus one, as
    the vendor's manual has it; the vendor's sample adds nothing.
    """

    def bits(low: int, count: int) -> Array:
        return (words >> np.uint64(low) & np.uint64((1 << count) - 1)).astype(np.int32)

    if values.dtype == _S32 and can_shift:
        values = np.where(bits(36, 1), np.clip(values >> bits(32, 4) + 1, -32768, 32767), values)
    product: Array = values.astype(_F32) * (bits(13, 19) << 13).view(_F32)
    if target not in (_S8, _U8):
        return product
    offset, lowest = (bits(37, 9) ^ 256) - 256, -128 * bits(46, 1)
    rounded = np.rint(np.clip(np.nan_to_num(product), -256, 255)).astype(_S32)
    return np.asarray(np.clip(rounded + offset, lowest, lowest + 255))
