"""Copies between GM and L1, and from L1 to the bias table and the Fixpipe buffer."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...errors import Fault
from ...log.recorder import Step
from ...machine import taint
from ...machine.current import issuing_core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.operand_errors import before_950, field
from ...machine.pointer import Pointer
from ...machine.uninit import merged
from ...memory.pattern import Array, Pattern, strided
from ...pipes import Timeline
from ..dma import block_bursts
from .region import Axis, Region

__all__ = [
    "PAD_NONE",
    "copy_cbuf_to_bt",
    "copy_cbuf_to_fbuf",
    "copy_cbuf_to_gm",
    "copy_gm_to_cbuf",
    "copy_gm_to_cbuf_multi_nd2nz_b8",
    "copy_gm_to_cbuf_multi_nd2nz_b16",
    "copy_gm_to_cbuf_multi_nd2nz_b32s",
]

PAD_NONE = 0
_MTE1, _MTE2, _MTE3, _FIX = map(int, (Timeline.MTE1, Timeline.MTE2, Timeline.MTE3, Timeline.FIX))
_BYTE = np.dtype(np.uint8)


def copy_gm_to_cbuf(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int, pad_mode: int = 0
) -> None:
    """GM to L1, on MTE2. Lengths and gaps count 32-byte blocks; a gap runs from one burst's end to the next one."""
    name, core = "copy_gm_to_cbuf", issuing_core()
    core.lane = _MTE2
    if pad_mode != PAD_NONE:
        raise Fault("invalid", f"`pad_mode` of {name} is {pad_mode}, which commsim does not emulate", "pass PAD_NONE")
    number, length, src_pitch, dst_pitch = block_bursts(name, n_burst, len_burst, src_gap, dst_gap)
    if not number or not length:
        return
    target = core.operand(name, "dst", dst, strided(1, (1, 0), (number, dst_pitch), (length, 1)), "l1")
    source = Region(core, name, "src", src, length, Axis(number, src_pitch))

    def effect(step: Step) -> taint.Source:
        fetched = source.load(step)
        target.put(fetched.data, fetched.tags)
        return fetched.source

    core.issue(_MTE2, (), (target,), effect)


def copy_cbuf_to_gm(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """L1 to GM, on MTE3, in the current atomic mode. The operands are those of `copy_gm_to_cbuf`."""
    name, core = "copy_cbuf_to_gm", issuing_core()
    core.lane = _MTE3
    before_950(name, core.device.chip, "write GM from L0C or from UB")
    number, length, src_pitch, dst_pitch = block_bursts(name, n_burst, len_burst, src_gap, dst_gap)
    if number and length:
        store = Region(core, name, "dst", dst, length, Axis(number, dst_pitch)).storer()
        source = core.operand(name, "src", src, strided(1, (number, src_pitch), (length, 1)), "l1")
        core.issue(_MTE3, (source,), (), lambda step: store(step, source.get(_BYTE), core.uninit.of(source)))


def _nd2nz(suffix: str, size: int) -> Callable[[Pointer, Pointer, int, int, int, int, int, int, int, int, int], None]:
    name = f"copy_gm_to_cbuf_multi_nd2nz_{suffix}"

    def copy(
        dst: Pointer,
        src: Pointer,
        sid: int,
        nd_num: int,
        n_value: int,
        d_value: int,
        src_nd_matrix_stride: int,
        src_d_value: int,
        dst_nz_c0_stride: int,
        dst_nz_n_stride: int,
        dst_nz_matrix_stride: int,
    ) -> None:
        """ND2NZ, on MTE2: cut `nd_num` row-major matrices of `n_value` by `d_value` into 32-byte lines in L1.

        A row's lines lie `dst_nz_c0_stride` blocks apart, and rows `dst_nz_n_stride` blocks. The other strides
        count elements. Zeros fill a row's last line. A line that is written twice is left uninitialised.
        """
        core = issuing_core()
        core.lane = _MTE2
        number, rows = field(name, "nd_num", nd_num, 4095), field(name, "n_value", n_value, 16384)
        length = size * field(name, "d_value", d_value, 65535)
        if not (number and rows and length):
            return
        src_pitch = dst_pitch = 0
        if number > 1:
            src_pitch = size * field(name, "src_nd_matrix_stride", src_nd_matrix_stride, 65535)
            dst_pitch = size * field(name, "dst_nz_matrix_stride", dst_nz_matrix_stride, 65535)
        if dst_pitch % BLOCK:
            raise Fault(
                "misaligned",
                f"`dst_nz_matrix_stride` of {name} is {dst_nz_matrix_stride}, so a matrix starts within a block of L1",
                f"make it a multiple of {BLOCK // size}",
            )
        lines = strided(
            1,
            (number, dst_pitch),
            (rows, BLOCK * field(name, "dst_nz_n_stride", dst_nz_n_stride, 16384, 1)),
            (-(-length // BLOCK), BLOCK * field(name, "dst_nz_c0_stride", dst_nz_c0_stride, 16384, 1)),
            (BLOCK, 1),
        )
        target = core.operand(name, "dst", dst, lines, "l1")
        row_pitch = size * field(name, "src_d_value", src_d_value, 65535, 1)
        source = Region(core, name, "src", src, length, Axis(rows, row_pitch), Axis(number, src_pitch))

        def effect(step: Step) -> taint.Source:
            fetched = source.load(step)
            tags = None if fetched.tags is None else _in_lines(fetched.tags)
            if (contested := _contested(lines)) is not None:
                junk = core.uninit.source(f"a line that {name} writes twice", step[3], _MTE2)
                tags = merged(tags, contested * np.uint32(junk))
            target.put(_in_lines(fetched.data), tags)
            return fetched.source

        core.issue(_MTE2, (), (target,), effect)

    copy.__name__ = copy.__qualname__ = name
    return copy


copy_gm_to_cbuf_multi_nd2nz_b8 = _nd2nz("b8", 1)
copy_gm_to_cbuf_multi_nd2nz_b16 = _nd2nz("b16", 2)
copy_gm_to_cbuf_multi_nd2nz_b32s = _nd2nz("b32s", 4)


def _in_lines(cells: Array) -> Array:
    number, rows, length = cells.shape
    if length % BLOCK:
        cells = np.concatenate((cells, np.zeros((number, rows, -length % BLOCK), cells.dtype)), axis=2)
    return cells.reshape(number, rows, -1, BLOCK)


@lru_cache(maxsize=256)
def _contested(lines: Pattern) -> Array | None:
    """Which bytes share their place with another; the hardware names no winner."""
    starts = np.tensordot(lines.strides[:3], np.indices(lines.shape[:3]), 1) // BLOCK
    shared = np.bincount(starts.ravel())[starts] > 1
    return np.broadcast_to(shared[..., None], lines.shape) if shared.any() else None


def copy_cbuf_to_bt(
    dst: Pointer, src: Pointer, conv_control: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """L1 to the bias table, on MTE1. With `conv_control`, float16 is widened to float32 on the way.

    `len_burst` counts 64 bytes of the source, `src_gap` 32 bytes, and `dst_gap` 64.
    """
    widens = bool(field("copy_cbuf_to_bt", "conv_control", conv_control, 1))
    _copy_to_table("copy_cbuf_to_bt", _MTE1, "bt", dst, src, (n_burst, len_burst, src_gap, dst_gap), widens)


def copy_cbuf_to_fbuf(dst: Pointer, src: Pointer, n_burst: int, len_burst: int, src_gap: int, dst_gap: int) -> None:
    """L1 to the Fixpipe buffer, on FIX. `len_burst` and `dst_gap` count 128 bytes, and `src_gap` 32."""
    _copy_to_table("copy_cbuf_to_fbuf", _FIX, "fb", dst, src, (n_burst, len_burst, src_gap, dst_gap), False)


def _copy_to_table(
    name: str, lane: int, space: str, dst: Pointer, src: Pointer, fields: tuple[int, int, int, int], widens: bool
) -> None:
    core, unit = issuing_core(), ALIGNMENTS[space]
    core.lane = lane
    number, blocks, src_pitch, dst_pitch = block_bursts(name, *fields)
    length, dst_gap = blocks // BLOCK * unit, (dst_pitch - blocks) // BLOCK * unit
    if not number or not length:
        return
    narrow, wide = (np.dtype(np.float16), np.dtype(np.float32)) if widens else (_BYTE, _BYTE)
    count = length // narrow.itemsize
    read = strided(narrow.itemsize, (number, length + src_pitch - blocks), (count, narrow.itemsize))
    written = strided(wide.itemsize, (number, count * wide.itemsize + dst_gap), (count, wide.itemsize))
    target = core.operand(name, "dst", dst, written, space, unit)
    source = core.operand(name, "src", src, read, "l1")
    core.issue(
        lane, (source,), (target,), lambda _: target.put(source.get(narrow).astype(wide), core.uninit.of(source))
    )
