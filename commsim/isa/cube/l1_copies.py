"""Copies between GM and L1, and from L1 to the bias table and the Fixpipe buffer."""

from functools import lru_cache

import numpy as np
from ml_dtypes import bfloat16

from ..._engine import Operand, Source, block_bursts
from ...diagnostics import origins
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, Pattern, strided
from ...memory.poison import merged
from ..definition import FIX, MTE1, MTE2, MTE3, Issued, instruction, variant
from ..dma import BYTE
from ..looped_copies import load_bursts
from ..region import Axis, Region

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


@instruction(MTE2, spaces=_FROM_GM, chips="950")
def copy_gm_to_cbuf_align_v2(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, left_pad: int, right_pad: int,
    is_pad: bool, l2_mode: int, src_pitch: int, dst_pitch: int,
) -> None:  # fmt: skip
    """As `copy_gm_to_ubuf_align_v2`, to L1 and in no loops."""
    load_bursts(
        core, "l1", [(src.view(BYTE), dst)], (n_burst, len_burst, src_pitch, dst_pitch), (left_pad, right_pad), is_pad
    )


def load_rows(core: Core, step: Step, target: Operand, source: Region, direction: int) -> Source:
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
    form: tuple[int, bool], core: Core, dst: Pointer, src: Pointer, sid: int, nd_num: int, n_value: int, d_value: int,
    src_nd_matrix_stride: int, src_d_value: int, dst_nz_c0_stride: int, dst_nz_n_stride: int, dst_nz_matrix_stride: int,
) -> Issued:  # fmt: skip
    """ND2NZ: cut `nd_num` row-major matrices of `n_value` by `d_value` into 32-byte lines in L1.

    A row's lines lie `dst_nz_c0_stride` blocks apart, and rows `dst_nz_n_stride` blocks. The other strides
    count elements. Zeros fill a row's last line. A line that is written twice is left uninitialised.
    """
    size, is_transposed = form
    number, rows = field("nd_num", nd_num, 4095), field("n_value", n_value, 16384)
    most = (1 << 40) - 1 if core.device.chip.family == "950" else 65535
    length = size * field("d_value", d_value, most)
    if not (number and rows and length):
        return None
    src_pitch = dst_pitch = 0
    if number > 1:
        src_pitch = size * field("src_nd_matrix_stride", src_nd_matrix_stride, most)
        dst_pitch = size * field("dst_nz_matrix_stride", dst_nz_matrix_stride, most)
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
    pitch = size * field("src_d_value", src_d_value, most, 1)
    stored = (size * rows, Axis(length // size, pitch)) if is_transposed else (length, Axis(rows, pitch))
    source = Region(core, "src", src, *stored, Axis(number, src_pitch))
    return Op(MTE2, (), (target,), _load_lines, (target, source, core.issuing.name, size * is_transposed))


copy_gm_to_cbuf_multi_nd2nz_b8 = variant(_nd2nz, (1, False), MTE2, "8-bit elements.", spaces=_FROM_GM)
copy_gm_to_cbuf_multi_nd2nz_b16 = variant(_nd2nz, (2, False), MTE2, "16-bit elements.", spaces=_FROM_GM)
copy_gm_to_cbuf_multi_nd2nz_b32s = variant(_nd2nz, (4, False), MTE2, "32-bit elements.", spaces=_FROM_GM)
_BY_COLUMNS = "{}-bit elements. GM has each matrix column by column, `src_d_value` elements apart."
copy_gm_to_cbuf_multi_dn2nz_b8 = variant(_nd2nz, (1, True), MTE2, _BY_COLUMNS.format(8), spaces=_FROM_GM, chips="950")
copy_gm_to_cbuf_multi_dn2nz_b16 = variant(_nd2nz, (2, True), MTE2, _BY_COLUMNS.format(16), spaces=_FROM_GM, chips="950")
copy_gm_to_cbuf_multi_dn2nz_b32 = variant(_nd2nz, (4, True), MTE2, _BY_COLUMNS.format(32), spaces=_FROM_GM, chips="950")


def _transposed(cells: Array, size: int) -> Array:
    number, columns, length = cells.shape
    return cells.reshape(number, columns, -1, size).swapaxes(1, 2).reshape(number, length // size, -1)


def _load_lines(core: Core, step: Step, target: Operand, source: Region, name: str, transposes: int) -> Source:
    """`transposes` is 0, or the size of an element."""
    data, tags, loaded = source.load(core, step)
    if transposes:
        data, tags = _transposed(data, transposes), None if tags is None else _transposed(tags, transposes)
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
    """L1 to the bias table. With `conv_control`, float16 or the 950's bfloat16 is widened to float32 on the way.

    `src_gap` counts 32 bytes. `len_burst` and `dst_gap` count 64, and on the 950 they count 32.
    """
    narrow = (
        (src.dtype if src.dtype == bfloat16 else np.dtype(np.float16))
        if field("conv_control", conv_control, 1)
        else BYTE
    )
    unit = BLOCK if core.device.chip.family == "950" else ALIGNMENTS["bt"]
    return _copy_to_table(core, MTE1, "bt", dst, src, (n_burst, len_burst, src_gap, dst_gap), unit, narrow)


@instruction(FIX, spaces={"dst": "fb", "src": "l1"})
def copy_cbuf_to_fbuf(
    core: Core, dst: Pointer, src: Pointer, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """L1 to the Fixpipe buffer. `len_burst` and `dst_gap` count 128 bytes, or 64 on the 950. `src_gap` counts 32."""
    unit = ALIGNMENTS["fb"] // (2 if core.device.chip.family == "950" else 1)
    return _copy_to_table(core, FIX, "fb", dst, src, (n_burst, len_burst, src_gap, dst_gap), unit, BYTE)


def _copy_to_table(
    core: Core, pipe: int, space: str, dst: Pointer, src: Pointer, fields: tuple[int, ...], unit: int, narrow: np.dtype
) -> Issued:
    number, blocks, src_pitch, dst_pitch = block_bursts(*fields)
    length, dst_gap = blocks // BLOCK * unit, (dst_pitch - blocks) // BLOCK * unit
    if not number or not length:
        return None
    wide = BYTE if narrow == BYTE else np.dtype(np.float32)
    count = length // narrow.itemsize
    read = strided(narrow.itemsize, (number, length + src_pitch - blocks), (count, narrow.itemsize))
    written = strided(wide.itemsize, (number, count * wide.itemsize + dst_gap), (count, wide.itemsize))
    target = core.operand("dst", dst, written, space, ALIGNMENTS[space])
    source = core.operand("src", src, read, "l1")
    return Op(pipe, (source,), (target,), _widen, (target, source, narrow, wide))


def _widen(core: Core, step: Step, target: Operand, source: Operand, narrow: np.dtype, wide: np.dtype) -> None:
    target.put(source.get(narrow).astype(wide), core.uninit.of(source))
