"""Copies between GM and L1, and from L1 to the bias table and the Fixpipe buffer."""

from functools import lru_cache

import numpy as np

from ...diagnostics import origins
from ...errors import Fault
from ...log.recorder import Step
from ...machine import taint
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.op import Op
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, Pattern, strided
from ...memory.poison import merged
from ..definition import FIX, MTE1, MTE2, MTE3, Issued, instruction, variant
from ..dma import BYTE, block_bursts
from .region import Axis, Region

CONSTANTS = {"pad_t": "PAD_NONE"}
PAD_NONE = 0
_FROM_GM = {"dst": "l1", "src": "gm"}


@instruction(MTE2, spaces=_FROM_GM)
def copy_gm_to_cbuf(
    core: Core, dst: Pointer, src: Pointer, sid: int,
    n_burst: int, len_burst: int, src_gap: int, dst_gap: int, pad_mode: int = 0,
) -> Issued:  # fmt: skip
    """GM to L1. Lengths and gaps count 32-byte blocks; a gap runs from one burst's end to the next one."""
    if pad_mode != PAD_NONE:
        raise Fault("pad-mode", pad_mode=pad_mode)
    number, length, src_pitch, dst_pitch = block_bursts(n_burst, len_burst, src_gap, dst_gap)
    if not number or not length:
        return None
    target = core.operand("dst", dst, strided(1, (number, dst_pitch), (length, 1)), "l1")
    return Op(MTE2, (), (target,), load_rows, (target, Region(core, "src", src, length, Axis(number, src_pitch)), 1))


def load_rows(core: Core, step: Step, target: Operand, source: Region, direction: int) -> taint.Source:
    data, tags, loaded = source.load(core, step)
    target.put(data[0, ::direction], None if tags is None else tags[0, ::direction])
    return loaded


@instruction(MTE3, spaces={"dst": "gm", "src": "l1"}, chips="before 950")
def copy_cbuf_to_gm(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """L1 to GM, in the current atomic mode. The operands are those of `copy_gm_to_cbuf`."""
    number, length, src_pitch, dst_pitch = block_bursts(n_burst, len_burst, src_gap, dst_gap)
    if not number or not length:
        return None
    target = Region(core, "dst", dst, length, Axis(number, dst_pitch)).as_destination(core)
    source = core.operand("src", src, strided(1, (number, src_pitch), (length, 1)), "l1")
    return Op(MTE3, (source,), (), _store_rows, (target, source))


def _store_rows(core: Core, step: Step, target: Region, source: Operand) -> None:
    target.store(core, step, source.get(BYTE), core.uninit.of(source))


def _nd2nz(
    size: int, core: Core, dst: Pointer, src: Pointer, sid: int, nd_num: int, n_value: int, d_value: int,
    src_nd_matrix_stride: int, src_d_value: int, dst_nz_c0_stride: int, dst_nz_n_stride: int, dst_nz_matrix_stride: int,
) -> Issued:  # fmt: skip
    """ND2NZ: cut `nd_num` row-major matrices of `n_value` by `d_value` into 32-byte lines in L1.

    A row's lines lie `dst_nz_c0_stride` blocks apart, and rows `dst_nz_n_stride` blocks. The other strides
    count elements. Zeros fill a row's last line. A line that is written twice is left uninitialised.
    """
    number, rows = field("nd_num", nd_num, 4095), field("n_value", n_value, 16384)
    length = size * field("d_value", d_value, 65535)
    if not (number and rows and length):
        return None
    src_pitch = dst_pitch = 0
    if number > 1:
        src_pitch = size * field("src_nd_matrix_stride", src_nd_matrix_stride, 65535)
        dst_pitch = size * field("dst_nz_matrix_stride", dst_nz_matrix_stride, 65535)
    if dst_pitch % BLOCK:
        raise Fault("nz-matrix-stride", stride=dst_nz_matrix_stride, unit=BLOCK // size)
    lines = strided(
        1,
        (number, dst_pitch),
        (rows, BLOCK * field("dst_nz_n_stride", dst_nz_n_stride, 16384, 1)),
        (-(-length // BLOCK), BLOCK * field("dst_nz_c0_stride", dst_nz_c0_stride, 16384, 1)),
        (BLOCK, 1),
    )
    target = core.operand("dst", dst, lines, "l1")
    row_pitch = size * field("src_d_value", src_d_value, 65535, 1)
    source = Region(core, "src", src, length, Axis(rows, row_pitch), Axis(number, src_pitch))
    return Op(MTE2, (), (target,), _load_lines, (target, source, core.issuing.name))


copy_gm_to_cbuf_multi_nd2nz_b8 = variant(_nd2nz, 1, MTE2, "8-bit elements.", spaces=_FROM_GM)
copy_gm_to_cbuf_multi_nd2nz_b16 = variant(_nd2nz, 2, MTE2, "16-bit elements.", spaces=_FROM_GM)
copy_gm_to_cbuf_multi_nd2nz_b32s = variant(_nd2nz, 4, MTE2, "32-bit elements.", spaces=_FROM_GM)


def _load_lines(core: Core, step: Step, target: Operand, source: Region, name: str) -> taint.Source:
    data, tags, loaded = source.load(core, step)
    tags = None if tags is None else _in_lines(tags)
    if (contested := _contested(target.pattern)) is not None:
        tags = merged(tags, contested * np.uint32(core.uninit.source(origins.CONTESTED_LINE.format(name), step)))
    target.put(_in_lines(data), tags)
    return loaded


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


@instruction(MTE1, spaces={"dst": "bt", "src": "l1"})
def copy_cbuf_to_bt(
    core: Core, dst: Pointer, src: Pointer, conv_control: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """L1 to the bias table. With `conv_control`, float16 is widened to float32 on the way.

    `len_burst` counts 64 bytes of the source, `src_gap` 32 bytes, and `dst_gap` 64.
    """
    widens = bool(field("conv_control", conv_control, 1))
    return _copy_to_table(core, MTE1, "bt", dst, src, (n_burst, len_burst, src_gap, dst_gap), widens)


@instruction(FIX, spaces={"dst": "fb", "src": "l1"})
def copy_cbuf_to_fbuf(
    core: Core, dst: Pointer, src: Pointer, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """L1 to the Fixpipe buffer. `len_burst` and `dst_gap` count 128 bytes, and `src_gap` 32."""
    return _copy_to_table(core, FIX, "fb", dst, src, (n_burst, len_burst, src_gap, dst_gap), False)


def _copy_to_table(
    core: Core, pipe: int, space: str, dst: Pointer, src: Pointer, fields: tuple[int, int, int, int], widens: bool
) -> Issued:
    unit = ALIGNMENTS[space]
    number, blocks, src_pitch, dst_pitch = block_bursts(*fields)
    length, dst_gap = blocks // BLOCK * unit, (dst_pitch - blocks) // BLOCK * unit
    if not number or not length:
        return None
    narrow, wide = (np.dtype(np.float16), np.dtype(np.float32)) if widens else (BYTE, BYTE)
    count = length // narrow.itemsize
    read = strided(narrow.itemsize, (number, length + src_pitch - blocks), (count, narrow.itemsize))
    written = strided(wide.itemsize, (number, count * wide.itemsize + dst_gap), (count, wide.itemsize))
    target = core.operand("dst", dst, written, space, unit)
    source = core.operand("src", src, read, "l1")
    return Op(pipe, (source,), (target,), _widen, (target, source, narrow, wide))


def _widen(core: Core, step: Step, target: Operand, source: Operand, narrow: np.dtype, wide: np.dtype) -> None:
    target.put(source.get(narrow).astype(wide), core.uninit.of(source))
