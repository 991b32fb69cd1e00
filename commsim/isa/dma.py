"""Copies between GM and UB."""

from typing import Any

import numpy as np

from .._engine import Operand, block_bursts, block_copy_in, block_copy_out, byte_copy_in, byte_copy_out
from ..diagnostics import origins
from ..errors import Fault
from ..log.recorder import Step
from ..machine.core import Core
from ..machine.op import Op
from ..machine.pipeline import Issuing
from ..machine.pointer import Pointer
from ..machine.scalar import codec
from ..memory.pattern import Array, strided
from .definition import MTE2, MTE3, Issued, V, compiled, instruction

BYTE = np.dtype(np.uint8)


class _Padding:
    value: Any = None


@compiled(block_copy_in, MTE2, spaces={"src": "gm"})
def copy_gm_to_ubuf(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """Lengths and gaps count 32-byte blocks; a gap runs from one burst's end to the next one's start."""


@compiled(block_copy_out, MTE3, spaces={"dst": "gm"})
def copy_ubuf_to_gm(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """In the current atomic mode. The operands are those of `copy_gm_to_ubuf`."""


@instruction(V)
def copy_ubuf_to_ubuf(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """It ignores the mask. The operands are those of `copy_gm_to_ubuf`, and may not overlap in part."""
    number, length, src_pitch, dst_pitch = block_bursts(n_burst, len_burst, src_gap, dst_gap)
    if not number or not length:
        return None
    target = core.operand("dst", dst, strided(1, (number, dst_pitch), (length, 1)))
    source = core.operand("src", src, strided(1, (number, src_pitch), (length, 1)))
    coincide = target.start == source.start and (number == 1 or src_pitch == dst_pitch)
    if not coincide and target.overlaps(source):
        core.report(Fault("in-place", source="src", label=target.label))
    return local_copy(V, target, source)


def _byte_copy_in(
    dst: Pointer, src: Pointer, sid: int,
    n_burst: int, len_burst: int, left_pad: int, right_pad: int, src_gap: int, dst_gap: int,
) -> None:  # fmt: skip
    """`len_burst` and `src_gap` count bytes, `dst_gap` blocks, and the pads elements.

    Each burst is filled up to a whole block. With no pads the filler repeats the burst's first element;
    otherwise pads and filler take the value of `set_mov_pad_val`, or are uninitialised if there is none.
    """


def _byte_copy_out(
    dst: Pointer, src: Pointer, sid: int,
    n_burst: int, len_burst: int, left_pad: int, right_pad: int, src_gap: int, dst_gap: int,
) -> None:  # fmt: skip
    """In the current atomic mode. `len_burst` and `dst_gap` count bytes, and `src_gap` blocks.

    Each burst starts on a block of UB, and exactly `len_burst` bytes of it are written. The pads are unused.
    """


copy_gm_to_ubuf_align_b8, copy_gm_to_ubuf_align_b16, copy_gm_to_ubuf_align_b32 = (
    compiled(byte_copy_in(size, "ub", False), MTE2, f"{8 * size}-bit elements.", spaces={"src": "gm"})(_byte_copy_in)
    for size in (1, 2, 4)
)
copy_ubuf_to_gm_align_b8, copy_ubuf_to_gm_align_b16, copy_ubuf_to_gm_align_b32 = (
    compiled(byte_copy_out(size), MTE3, f"{8 * size}-bit elements.", spaces={"dst": "gm"})(_byte_copy_out)
    for size in (1, 2, 4)
)


@instruction()
def set_mov_pad_val(core: Core, value: float) -> None:
    """The value of later byte copies' pads. An integer is taken as bits, a float in the destination's type."""
    core.unit(_Padding).value = value


def local_copy(pipe: int, target: Operand, source: Operand) -> Op:
    """Of bytes, within a core."""
    return Op(pipe, (source,), (target,), _copy, (target, source))


def _copy(core: Core, step: Step, target: Operand, source: Operand) -> None:
    target.put(source.get(BYTE), core.uninit.of(source))


def pad_bytes(core: Core, dtype: np.dtype, size: int) -> Array | None:
    if (value := core.unit(_Padding).value) is None:
        return None
    is_bits = isinstance(value, int | np.integer) or dtype.itemsize != size
    return np.frombuffer(codec(np.dtype(f"u{size}") if is_bits else dtype).encode(value), BYTE)[None]


def pad_tag(core: Core, issuing: Issuing, step: Step) -> int:
    """That of pads which have no value."""
    return core.uninit.source(origins.PADDING.format(issuing.name), step)
