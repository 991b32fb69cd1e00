"""Copies between GM and UB."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..diagnostics import origins
from ..errors import Fault
from ..log.recorder import Step
from ..machine.core import Core
from ..machine.gm_port import GmWrite
from ..machine.local_memory import BLOCK
from ..machine.op import Op
from ..machine.operand import Operand
from ..machine.operand_errors import field
from ..machine.pointer import Pointer
from ..machine.scalar import codec
from ..machine.taint import Loaded
from ..memory.arena import align
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array, Pattern, strided
from ..memory.poison import POISON_BYTE
from .definition import MTE2, MTE3, Issued, V, instruction, variant

BYTE = np.dtype(np.uint8)
_MOST_BURSTS, _MOST_BLOCKS, _MOST_BYTES, _MOST_GAP = 4095, 65535, (1 << 21) - 1, (1 << 32) - 1


class _Geometry(NamedTuple):
    """A copy's checked lengths, in bytes. Kernels use few, so each is worked out once."""

    number: int
    length: int
    gm_pitch: int
    ub_pitch: int
    payload: Pattern
    """The bytes in UB that come from GM, or go there."""
    touched: Pattern
    """With their pads and filler."""


class _Padding:
    value: Any = None


@instruction(MTE2, spaces={"src": "gm"})
def copy_gm_to_ubuf(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """Lengths and gaps count 32-byte blocks; a gap runs from one burst's end to the next one's start."""
    if (shape := _block_geometry(True, n_burst, len_burst, src_gap, dst_gap)) is None:
        return None
    target = core.operand("dst", dst, shape.touched)
    source = core.port.footprint("src", src, shape.length, shape.number, shape.gm_pitch, _element_size(src))
    return Op(MTE2, (), (target,), _load, (target, src._buffer, source, shape))


@instruction(MTE3, spaces={"dst": "gm"})
def copy_ubuf_to_gm(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> Issued:
    """In the current atomic mode. The operands are those of `copy_gm_to_ubuf`."""
    if (shape := _block_geometry(False, n_burst, len_burst, src_gap, dst_gap)) is None:
        return None
    target = core.port.footprint("dst", dst, shape.length, shape.number, shape.gm_pitch, _element_size(dst))
    source = core.operand("src", src, shape.touched)
    return Op(MTE3, (source,), (), _store, (core.port.destination(dst._buffer, target), source))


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


def byte_copy_in(
    form: tuple[int, str, bool], core: Core, dst: Pointer, src: Pointer, sid: int,
    n_burst: int, len_burst: int, left_pad: int, right_pad: int, src_gap: int, dst_gap: int,
) -> Issued:  # fmt: skip
    """`len_burst` and `src_gap` count bytes, `dst_gap` blocks, and the pads elements.

    Each burst is filled up to a whole block. With no pads the filler repeats the burst's first element;
    otherwise pads and filler take the value of `set_mov_pad_val`, or are uninitialised if there is none.
    """
    size, space, always_pads = form
    if (shape := _byte_geometry_in(size, n_burst, len_burst, left_pad, right_pad, src_gap, dst_gap)) is None:
        return None
    target = core.operand("dst", dst, shape.touched, space)
    source = core.port.footprint("src", src, shape.length, shape.number, shape.gm_pitch)
    if shape.touched is shape.payload:
        return Op(MTE2, (), (target,), _load, (target, src._buffer, source, shape))
    has_pads = bool(left_pad or right_pad or always_pads)
    pad = pad_bytes(core, dst.dtype, size) if has_pads else None
    filling = _Filling(core.issuing.name, size, size * int(left_pad), has_pads, pad)
    return Op(MTE2, (), (target,), _load_padded, (target, src._buffer, source, shape, filling))


def _byte_copy_out(
    size: int, core: Core, dst: Pointer, src: Pointer, sid: int,
    n_burst: int, len_burst: int, left_pad: int, right_pad: int, src_gap: int, dst_gap: int,
) -> Issued:  # fmt: skip
    """In the current atomic mode. `len_burst` and `dst_gap` count bytes, and `src_gap` blocks.

    Each burst starts on a block of UB, and exactly `len_burst` bytes of it are written. The pads are unused.
    """
    if (shape := _byte_geometry_out(size, n_burst, len_burst, src_gap, dst_gap)) is None:
        return None
    target = core.port.footprint("dst", dst, shape.length, shape.number, shape.gm_pitch)
    read = core.operand("src", src, shape.touched)
    sent = read if shape.payload is shape.touched else Operand(read.buffer, read.start, shape.payload)
    return Op(MTE3, (read,), (), _store, (core.port.destination(dst._buffer, target), sent))


copy_gm_to_ubuf_align_b8 = variant(byte_copy_in, (1, "ub", False), MTE2, "8-bit elements.", spaces={"src": "gm"})
copy_gm_to_ubuf_align_b16 = variant(byte_copy_in, (2, "ub", False), MTE2, "16-bit elements.", spaces={"src": "gm"})
copy_gm_to_ubuf_align_b32 = variant(byte_copy_in, (4, "ub", False), MTE2, "32-bit elements.", spaces={"src": "gm"})
copy_ubuf_to_gm_align_b8 = variant(_byte_copy_out, 1, MTE3, "8-bit elements.", spaces={"dst": "gm"})
copy_ubuf_to_gm_align_b16 = variant(_byte_copy_out, 2, MTE3, "16-bit elements.", spaces={"dst": "gm"})
copy_ubuf_to_gm_align_b32 = variant(_byte_copy_out, 4, MTE3, "32-bit elements.", spaces={"dst": "gm"})


@instruction()
def set_mov_pad_val(core: Core, value: float) -> None:
    """The value of later byte copies' pads. An integer is taken as bits, a float in the destination's type."""
    core.unit(_Padding).value = value


def local_copy(pipe: int, target: Operand, source: Operand) -> Op:
    """Of bytes, within a core."""
    return Op(pipe, (source,), (target,), _copy, (target, source))


def _copy(core: Core, step: Step, target: Operand, source: Operand) -> None:
    target.put(source.get(BYTE), core.uninit.of(source))


def _store(core: Core, step: Step, target: GmWrite, source: Operand) -> None:
    core.port.store(target, step, source.get(BYTE), core.uninit.of(source))


def _load(core: Core, step: Step, target: Operand, buffer: Buffer, source: Bursts, shape: _Geometry) -> Loaded:
    data, tags, loaded = core.port.load(buffer, source, step)
    rows = target.pattern.shape
    target.put(data if data.shape == rows else data.reshape(rows), None if tags is None else tags.reshape(rows))
    return loaded.placed(target.start, shape.length, shape.ub_pitch)


class _Filling(NamedTuple):
    instruction: str
    itemsize: int
    left: int
    """In bytes."""
    has_pads: bool
    pad: Array | None


def _load_padded(
    core: Core, step: Step, target: Operand, buffer: Buffer, source: Bursts, shape: _Geometry, filling: _Filling
) -> Loaded:
    data, tags, loaded = core.port.load(buffer, source, step)
    rows, size, left, filled = (shape.number, shape.length), filling.itemsize, filling.left, shape.touched.shape[1]
    data, tags = data.reshape(rows), None if tags is None else tags.reshape(rows)
    if not filling.has_pads:
        filler, filler_tags = data[:, :size], None if tags is None else tags[:, :size]
    elif filling.pad is not None:
        filler, filler_tags = filling.pad, None
    else:
        tag = core.uninit.source(origins.PADDING.format(filling.instruction), step)
        filler, filler_tags = np.full((1, size), POISON_BYTE, BYTE), np.full((1, size), tag, np.uint32)
    if tags is not None or filler_tags is not None:
        tags = np.zeros(rows, np.uint32) if tags is None else tags
        tags = _padded(tags, 0 if filler_tags is None else filler_tags, left, filled)
    target.put(_padded(data, filler, left, filled), tags)
    return loaded.placed(target.start + left, shape.length, shape.ub_pitch)


def _padded(rows: Array, filler: Array | int, left: int, filled: int) -> Array:
    number, length = rows.shape
    result = np.empty((number, filled), rows.dtype)
    if isinstance(filler, int):
        result[...] = filler
    else:
        result.reshape(number, -1, filler.shape[1])[...] = filler[:, None]
    result[:, left : left + length] = rows
    return result


def pad_bytes(core: Core, dtype: np.dtype, size: int) -> Array | None:
    if (value := core.unit(_Padding).value) is None:
        return None
    is_bits = isinstance(value, int | np.integer) or dtype.itemsize != size
    return np.frombuffer(codec(np.dtype(f"u{size}") if is_bits else dtype).encode(value), BYTE)[None]


def _element_size(pointer: Pointer) -> int:
    return pointer.dtype.itemsize if type(pointer) is Pointer else 1


def block_bursts(n_burst: int, len_burst: int, src_gap: int, dst_gap: int) -> tuple[int, int, int, int]:
    """The number of bursts, and in bytes their length and their pitch in the source and the destination."""
    length = BLOCK * field("len_burst", len_burst, _MOST_BLOCKS)
    return (
        field("n_burst", n_burst, _MOST_BURSTS),
        length,
        length + BLOCK * field("src_gap", src_gap, _MOST_BLOCKS),
        length + BLOCK * field("dst_gap", dst_gap, _MOST_BLOCKS),
    )


def _byte_bursts(size: int, n_burst: int, len_burst: int) -> tuple[int, int]:
    length = field("len_burst", len_burst, _MOST_BYTES)
    if length % size:
        raise Fault("burst-splits-element", length=length, size=size)
    return field("n_burst", n_burst, _MOST_BURSTS), length


def _geometry(number: int, length: int, gm_pitch: int, ub_pitch: int, touched: int) -> _Geometry | None:
    """None for a copy of nothing."""
    if not number or not length:
        return None
    payload, whole = (strided(1, (number, ub_pitch), (size, 1)) for size in (length, touched))
    return _Geometry(number, length, gm_pitch, ub_pitch, payload, whole)


@lru_cache(maxsize=4096, typed=True)
def _block_geometry(is_load: bool, *operands: int) -> _Geometry | None:
    number, length, src_pitch, dst_pitch = block_bursts(*operands)
    return _geometry(number, length, *((src_pitch, dst_pitch) if is_load else (dst_pitch, src_pitch)), length)


@lru_cache(maxsize=4096, typed=True)
def _byte_geometry_in(
    size: int, n_burst: int, len_burst: int, left_pad: int, right_pad: int, src_gap: int, dst_gap: int
) -> _Geometry | None:
    number, length = _byte_bursts(size, n_burst, len_burst)
    pads = field("left_pad", left_pad, BLOCK // size) + field("right_pad", right_pad, BLOCK // size)
    filled = align(length + size * pads, BLOCK)
    gm_pitch = length + field("src_gap", src_gap, _MOST_GAP)
    return _geometry(number, length, gm_pitch, filled + BLOCK * field("dst_gap", dst_gap, _MOST_GAP), filled)


@lru_cache(maxsize=4096, typed=True)
def _byte_geometry_out(size: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int) -> _Geometry | None:
    number, length = _byte_bursts(size, n_burst, len_burst)
    whole = align(length, BLOCK)
    gm_pitch = length + field("dst_gap", dst_gap, _MOST_GAP)
    return _geometry(number, length, gm_pitch, whole + BLOCK * field("src_gap", src_gap, _MOST_GAP), whole)
