"""How these kernels use the vector unit: in count mode, on contiguous operands."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_V

__tracebackhide__ = True  # findings show the line that asked for a conversion

# The trailing operands of an instruction: its repeat, which count mode ignores, then block and repeat strides.
UNARY = (1, 1, 1, 8, 8)
BINARY = (1, 1, 1, 1, 8, 8, 8)
WIDENING = (1, 1, 1, 8, 4)
NARROWING = (1, 1, 1, 4, 8)

Rounding = Literal["r", "a"]
"""To nearest, with ties to even (`r`) or away from zero (`a`)."""
_ALL_LANES = (1 << 64) - 1


@contextmanager
def count_mode() -> Iterator[None]:
    """Around a kernel. The mask outlives a kernel, so it is put back as the next one expects it."""
    cce.set_mask_count()
    yield
    cce.set_mask_norm()
    cce.set_vector_mask(_ALL_LANES, _ALL_LANES)


def lanes(count: int) -> None:
    """Later vector instructions work on `count` elements."""
    cce.set_vector_mask(0, count)


def widen(wide: Pointer, narrow: Pointer) -> None:
    convert = cce.vconv_f162f32 if narrow.dtype == np.float16 else cce.vconv_bf162f32
    convert(wide, narrow, *WIDENING)


def widen_int8(wide: Pointer, half: Pointer, small: Pointer) -> None:
    """By way of fp16 in `half`, since no instruction goes there directly."""
    cce.vconv_s82f16(half.view(np.float16), small.view(np.int8), *WIDENING)
    cce.pipe_barrier(PIPE_V)
    cce.vconv_f162f32(wide, half.view(np.float16), *WIDENING)


def narrow_down(narrow: Pointer, wide: Pointer, rounding: Rounding = "r") -> None:
    if narrow.dtype == np.float16:
        convert = cce.vconv_f322f16r if rounding == "r" else cce.vconv_f322f16a
    else:
        convert = cce.vconv_f322bf16r if rounding == "r" else cce.vconv_f322bf16a
    convert(narrow, wide, *NARROWING)


def round_to_int8(small: Pointer, half: Pointer, wide: Pointer) -> None:
    """To nearest-even. Only the first step rounds: going straight to fp16 would round twice."""
    cce.vconv_f322s16r(half.view(np.int16), wide, *NARROWING)
    cce.pipe_barrier(PIPE_V)
    cce.vconv_s162f16(half.view(np.float16), half.view(np.int16), *UNARY)
    cce.pipe_barrier(PIPE_V)
    cce.vconv_f162s8r(small.view(np.int8), half.view(np.float16), *NARROWING)
