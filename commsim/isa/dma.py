"""Copies between GM and UB."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..errors import Fault
from ..log.recorder import Step
from ..machine.core import Core
from ..machine.current import issuing_core
from ..machine.local_memory import BLOCK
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
from ..pipes import Timeline
from .atomic_mode import storer

__all__ = [
    "copy_gm_to_ubuf",
    "copy_gm_to_ubuf_align_b8",
    "copy_gm_to_ubuf_align_b16",
    "copy_gm_to_ubuf_align_b32",
    "copy_ubuf_to_gm",
    "copy_ubuf_to_gm_align_b8",
    "copy_ubuf_to_gm_align_b16",
    "copy_ubuf_to_gm_align_b32",
    "copy_ubuf_to_ubuf",
    "set_mov_pad_val",
]

_V, _MTE2, _MTE3 = int(Timeline.V), int(Timeline.MTE2), int(Timeline.MTE3)
_BYTE = np.dtype(np.uint8)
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


def copy_gm_to_ubuf(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """On MTE2. Lengths and gaps count 32-byte blocks; a gap runs from one burst's end to the next one's start."""
    name, core = "copy_gm_to_ubuf", issuing_core()
    core.lane = _MTE2
    if (shape := _block_geometry(name, True, n_burst, len_burst, src_gap, dst_gap)) is not None:
        target = core.operand(name, "dst", dst, shape.touched)
        source = core.port.footprint(name, "src", src, shape.length, shape.number, shape.gm_pitch, _element_size(src))
        _copy_in(core, target, src._buffer, source, shape)


def copy_ubuf_to_gm(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """On MTE3, in the current atomic mode. The operands are those of `copy_gm_to_ubuf`."""
    name, core = "copy_ubuf_to_gm", issuing_core()
    core.lane = _MTE3
    if (shape := _block_geometry(name, False, n_burst, len_burst, src_gap, dst_gap)) is not None:
        target = core.port.footprint(name, "dst", dst, shape.length, shape.number, shape.gm_pitch, _element_size(dst))
        source = core.operand(name, "src", src, shape.touched)
        _copy_out(core, name, dst._buffer, target, source, source)


def copy_ubuf_to_ubuf(
    dst: Pointer, src: Pointer, sid: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> None:
    """On the vector pipe, ignoring the mask. The operands are those of `copy_gm_to_ubuf`."""
    name, core = "copy_ubuf_to_ubuf", issuing_core()
    core.lane = _V
    number, length, src_pitch, dst_pitch = block_bursts(name, n_burst, len_burst, src_gap, dst_gap)
    if number and length:
        target = core.operand(name, "dst", dst, strided(1, (number, dst_pitch), (length, 1)))
        source = core.operand(name, "src", src, strided(1, (number, src_pitch), (length, 1)))
        core.issue(_V, (source,), (target,), lambda _: target.put(source.get(_BYTE), core.uninit.of(source)))


def block_bursts(name: str, n_burst: int, len_burst: int, src_gap: int, dst_gap: int) -> tuple[int, int, int, int]:
    """The number of bursts, and in bytes their length and their pitch in the source and the destination."""
    length = BLOCK * field(name, "len_burst", len_burst, _MOST_BLOCKS)
    return (
        field(name, "n_burst", n_burst, _MOST_BURSTS),
        length,
        length + BLOCK * field(name, "src_gap", src_gap, _MOST_BLOCKS),
        length + BLOCK * field(name, "dst_gap", dst_gap, _MOST_BLOCKS),
    )


def _geometry(number: int, length: int, gm_pitch: int, ub_pitch: int, touched: int) -> _Geometry | None:
    """None for a copy of nothing."""
    if not number or not length:
        return None
    payload, whole = (strided(1, (number, ub_pitch), (size, 1)) for size in (length, touched))
    return _Geometry(number, length, gm_pitch, ub_pitch, payload, whole)


@lru_cache(maxsize=4096, typed=True)
def _block_geometry(name: str, is_load: bool, *operands: int) -> _Geometry | None:
    number, length, src_pitch, dst_pitch = block_bursts(name, *operands)
    return _geometry(number, length, *((src_pitch, dst_pitch) if is_load else (dst_pitch, src_pitch)), length)


def _copy_in(core: Core, target: Operand, buffer: Buffer, source: Bursts, shape: _Geometry) -> None:
    def effect(step: Step) -> Loaded:
        data, tags, loaded = core.port.load(buffer, source, step)
        rows = target.pattern.shape
        target.put(data if data.shape == rows else data.reshape(rows), None if tags is None else tags.reshape(rows))
        return loaded.placed(target.start, shape.length, shape.ub_pitch)

    core.issue(_MTE2, (), (target,), effect)


def _copy_out(core: Core, name: str, buffer: Buffer, target: Bursts, read: Operand, sent: Operand) -> None:
    store = storer(core, name, buffer, target)
    core.issue(_MTE3, (read,), (), lambda step: store(step, sent.get(_BYTE), core.uninit.of(sent)))


def _element_size(pointer: Pointer) -> int:
    return pointer.dtype.itemsize if type(pointer) is Pointer else 1


def _byte_bursts(name: str, size: int, n_burst: int, len_burst: int) -> tuple[int, int]:
    length = field(name, "len_burst", len_burst, _MOST_BYTES)
    if length % size:
        raise Fault(
            "invalid",
            f"`len_burst` of {name} is {length} bytes, which is no whole number of {size}-byte elements",
            "give the length in bytes, or use the _b8 form",
        )
    return field(name, "n_burst", n_burst, _MOST_BURSTS), length


@lru_cache(maxsize=4096, typed=True)
def _byte_geometry_in(
    name: str, size: int, n_burst: int, len_burst: int, left_pad: int, right_pad: int, src_gap: int, dst_gap: int
) -> _Geometry | None:
    number, length = _byte_bursts(name, size, n_burst, len_burst)
    pads = field(name, "left_pad", left_pad, BLOCK // size) + field(name, "right_pad", right_pad, BLOCK // size)
    filled = align(length + size * pads, BLOCK)
    gm_pitch = length + field(name, "src_gap", src_gap, _MOST_GAP)
    return _geometry(number, length, gm_pitch, filled + BLOCK * field(name, "dst_gap", dst_gap, _MOST_GAP), filled)


@lru_cache(maxsize=4096, typed=True)
def _byte_geometry_out(
    name: str, size: int, n_burst: int, len_burst: int, src_gap: int, dst_gap: int
) -> _Geometry | None:
    number, length = _byte_bursts(name, size, n_burst, len_burst)
    whole = align(length, BLOCK)
    gm_pitch = length + field(name, "dst_gap", dst_gap, _MOST_GAP)
    return _geometry(number, length, gm_pitch, whole + BLOCK * field(name, "src_gap", src_gap, _MOST_GAP), whole)


def _byte_copy_in(bits: int) -> Callable[[Pointer, Pointer, int, int, int, int, int, int, int], None]:
    name, size = f"copy_gm_to_ubuf_align_b{bits}", bits // 8

    def copy(
        dst: Pointer,
        src: Pointer,
        sid: int,
        n_burst: int,
        len_burst: int,
        left_pad: int,
        right_pad: int,
        src_gap: int,
        dst_gap: int,
    ) -> None:
        """On MTE2. `len_burst` and `src_gap` count bytes, `dst_gap` blocks, and the pads elements.

        Each burst is filled up to a whole block. With no pads the filler repeats the burst's first element;
        otherwise pads and filler take the value of `set_mov_pad_val`, or are uninitialised if there is none.
        """
        core = issuing_core()
        core.lane = _MTE2
        shape = _byte_geometry_in(name, size, n_burst, len_burst, left_pad, right_pad, src_gap, dst_gap)
        if shape is None:
            return
        number, length, src_pitch, dst_pitch, payload, touched = shape
        target = core.operand(name, "dst", dst, touched)
        source = core.port.footprint(name, "src", src, length, number, src_pitch)
        if touched is payload:
            _copy_in(core, target, src._buffer, source, shape)
            return
        left, right, filled = size * int(left_pad), size * int(right_pad), touched.shape[1]
        pad = _pad_bytes(core.unit(_Padding).value, dst.dtype, size) if left or right else None

        def effect(step: Step) -> Loaded:
            data, tags, loaded = core.port.load(src._buffer, source, step)
            data, tags = data.reshape(number, length), None if tags is None else tags.reshape(number, length)
            if not left and not right:
                filler, filler_tags = data[:, :size], None if tags is None else tags[:, :size]
            elif pad is not None:
                filler, filler_tags = pad, None
            else:
                junk = core.uninit.source(f"the padding of {name}", step[3], _MTE2)
                filler, filler_tags = (
                    np.full((1, size), POISON_BYTE, _BYTE),
                    np.full((1, size), junk, np.uint32),
                )
            if tags is not None or filler_tags is not None:
                zeros = np.zeros((number, length), np.uint32)
                tags = _padded(zeros if tags is None else tags, 0 if filler_tags is None else filler_tags, left, filled)
            target.put(_padded(data, filler, left, filled), tags)
            return loaded.placed(target.start + left, length, dst_pitch)

        core.issue(_MTE2, (), (target,), effect)

    copy.__name__ = copy.__qualname__ = name
    return copy


def _padded(rows: Array, filler: Array | int, left: int, filled: int) -> Array:
    number, length = rows.shape
    result = np.empty((number, filled), rows.dtype)
    if isinstance(filler, int):
        result[...] = filler
    else:
        result.reshape(number, -1, filler.shape[1])[...] = filler[:, None]
    result[:, left : left + length] = rows
    return result


def _pad_bytes(value: Any, dtype: np.dtype, size: int) -> Array | None:
    if value is None:
        return None
    is_bits = isinstance(value, int | np.integer) or dtype.itemsize != size
    return np.frombuffer(codec(np.dtype(f"u{size}") if is_bits else dtype).encode(value), _BYTE)[None]


def _byte_copy_out(bits: int) -> Callable[[Pointer, Pointer, int, int, int, int, int, int, int], None]:
    name, size = f"copy_ubuf_to_gm_align_b{bits}", bits // 8

    def copy(
        dst: Pointer,
        src: Pointer,
        sid: int,
        n_burst: int,
        len_burst: int,
        left_pad: int,
        right_pad: int,
        src_gap: int,
        dst_gap: int,
    ) -> None:
        """On MTE3, in the current atomic mode. `len_burst` and `dst_gap` count bytes, and `src_gap` blocks.

        Each burst starts on a block of UB, and exactly `len_burst` bytes of it are written. The pads are unused.
        """
        core = issuing_core()
        core.lane = _MTE3
        if (shape := _byte_geometry_out(name, size, n_burst, len_burst, src_gap, dst_gap)) is not None:
            target = core.port.footprint(name, "dst", dst, shape.length, shape.number, shape.gm_pitch)
            read = core.operand(name, "src", src, shape.touched)
            sent = read if shape.payload is shape.touched else Operand(read.buffer, read.start, shape.payload)
            _copy_out(core, name, dst._buffer, target, read, sent)

    copy.__name__ = copy.__qualname__ = name
    return copy


copy_gm_to_ubuf_align_b8 = _byte_copy_in(8)
copy_gm_to_ubuf_align_b16 = _byte_copy_in(16)
copy_gm_to_ubuf_align_b32 = _byte_copy_in(32)
copy_ubuf_to_gm_align_b8 = _byte_copy_out(8)
copy_ubuf_to_gm_align_b16 = _byte_copy_out(16)
copy_ubuf_to_gm_align_b32 = _byte_copy_out(32)


def set_mov_pad_val(value: float) -> None:
    """The value of later byte copies' pads. An integer is taken as bits, a float in the destination's type."""
    issuing_core().unit(_Padding).value = value
