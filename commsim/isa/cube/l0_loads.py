"""LoadData and LoadDataWithTranspose: whole fractals, on their way to L0A and L0B."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...errors import Fault
from ...log.recorder import Step
from ...machine import taint
from ...machine.core import Core
from ...machine.current import issuing_core
from ...machine.local_memory import ALIGNMENTS
from ...machine.operand_errors import before_950, field, not_a_pointer
from ...machine.pointer import Pointer
from ...memory.pattern import Array, strided
from ...pipes import Timeline
from .region import Axis, Region

__all__ = [
    "dec",
    "inc",
    "load_cbuf_to_ca",
    "load_cbuf_to_ca_transpose",
    "load_cbuf_to_cb",
    "load_cbuf_to_cb_transpose",
    "load_gm_to_ca",
    "load_gm_to_cb",
    "load_gm_to_cbuf",
]

inc, dec = 0, 1
FRACTAL = 512
"""The bytes of an input fractal, which are 16 lines of 32."""
_MTE1, _MTE2 = int(Timeline.MTE1), int(Timeline.MTE2)
_BYTE = np.dtype(np.uint8)
_FRACTALS_IN_SQUARE = {1: 2, 2: 1, 4: 2}  # by the size of an element


class _Repeats(NamedTuple):
    """Pitches and the start are in bytes."""

    number: int
    start: int
    src_pitch: int
    dst_pitch: int


def _repeats(name: str, start_index: int, repeat: int, src_stride: int, dst_gap: int, unit: int = FRACTAL) -> _Repeats:
    return _Repeats(
        field(name, "repeat", repeat, 255),
        unit * field(name, "start_index", start_index, 65535),
        unit * field(name, "src_stride", src_stride, 65535),
        FRACTAL * (1 + field(name, "dst_gap", dst_gap, 65535)),
    )


def _element_size(name: str, src: Pointer) -> int:
    if type(src) is not Pointer:
        raise not_a_pointer(name, "src", src)
    if src.dtype.itemsize not in _FRACTALS_IN_SQUARE:
        raise Fault("invalid", f"{name} cannot load {src.dtype.name}", "the cube takes elements of 1, 2 or 4 bytes")
    return src.dtype.itemsize


def _ascending(name: str, addr_mode: int) -> None:
    if field(name, "addr_mode", addr_mode, dec) == dec:
        raise Fault("invalid", f"`addr_mode` of {name} is `dec`, which only load_gm_to_cbuf takes", "pass `inc`")


def _copy(core: Core, name: str, space: str, dst: Pointer, src: Pointer, repeats: _Repeats) -> None:
    number, start, src_pitch, dst_pitch = repeats
    target = core.operand(name, "dst", dst, strided(1, (number, dst_pitch), (FRACTAL, 1)), space, FRACTAL)
    source = core.operand(name, "src", src.view(_BYTE) + start, strided(1, (number, src_pitch), (FRACTAL, 1)), "l1")
    core.issue(_MTE1, (source,), (target,), lambda _: target.put(source.get(_BYTE), core.uninit.of(source)))


def _transpose(
    core: Core, name: str, space: str, dst: Pointer, src: Pointer, repeats: _Repeats, fractal_pitch: int
) -> None:
    number, start, src_pitch, dst_pitch = repeats
    size = src.dtype.itemsize
    fractals, count, element = _FRACTALS_IN_SQUARE[size], FRACTAL // size, np.dtype(f"u{size}")
    if fractals > 1 and not fractal_pitch % dst_pitch and fractal_pitch // dst_pitch < number:
        raise Fault(
            "invalid",
            f"{name} writes repeat 0's second fractal where repeat {fractal_pitch // dst_pitch} writes its first",
            "raise `dst_gap` or `dst_frac_gap`, so that no two fractals collide",
        )
    written = strided(size, (number, dst_pitch), (fractals, fractal_pitch), (count, size))
    target = core.operand(name, "dst", dst, written, space, FRACTAL)
    read = strided(size, (number, src_pitch), (fractals * count, size))
    source = core.operand(name, "src", src.view(_BYTE) + start, read, "l1")

    def effect(_: Step) -> None:
        tags = core.uninit.of(source)
        target.put(_transposed(source.get(element), size), None if tags is None else _transposed(tags, size))

    core.issue(_MTE1, (source,), (target,), effect)


def _transposed(squares: Array, size: int) -> Array:
    """From one row a square to (squares, fractals, elements).

    The two fractals of a 32-bit square lie side by side, before and after; those of an 8-bit square are stacked.
    """
    if size == 4:
        turned = squares.reshape(-1, 2, 2, 8, 8).transpose(0, 2, 1, 4, 3)
    else:
        side = 32 // size
        turned = squares.reshape(-1, side, side).transpose(0, 2, 1)
    return turned.reshape(len(squares), -1, FRACTAL // size)


def _from_l1(name: str, space: str) -> Callable[[Pointer, Pointer, int, int, int, int, int, bool, int], None]:
    def load(
        dst: Pointer,
        src: Pointer,
        start_index: int,
        repeat: int,
        src_stride: int,
        dst_gap: int,
        sid: int,
        transpose: bool,
        addr_mode: int,
    ) -> None:
        """LoadData, on MTE1: fractal `start_index + i * src_stride` of L1 becomes fractal `i * (1 + dst_gap)`.

        `transpose` turns each fractal, and is for 16-bit types only.
        """
        core = issuing_core()
        core.lane = _MTE1
        repeats, size = _repeats(name, start_index, repeat, src_stride, dst_gap), _element_size(name, src)
        _ascending(name, addr_mode)
        if transpose and size != 2:
            raise Fault(
                "invalid", f"{name} transposes only 16-bit types, not {src.dtype.name}", f"use {name}_transpose"
            )
        if repeats.number and transpose:
            _transpose(core, name, space, dst, src, repeats, FRACTAL)
        elif repeats.number:
            _copy(core, name, space, dst, src, repeats)

    load.__name__ = load.__qualname__ = name
    return load


def _from_l1_transposed(name: str, space: str) -> Callable[[Pointer, Pointer, int, int, int, int, int, int], None]:
    def load(
        dst: Pointer,
        src: Pointer,
        start_index: int,
        repeat: int,
        src_stride: int,
        dst_gap: int,
        addr_mode: int,
        dst_frac_gap: int,
    ) -> None:
        """LoadDataWithTranspose, on MTE1. Repeat `i` turns square `start_index + i * src_stride` of L1.

        A square is 16 by 16 elements, or 32 by 32 of 8 bits: one fractal for 16-bit types, and otherwise two.
        The first goes to fractal `i * (1 + dst_gap)`, and the second `1 + dst_frac_gap` further on.
        """
        core = issuing_core()
        core.lane = _MTE1
        square = FRACTAL * _FRACTALS_IN_SQUARE[_element_size(name, src)]
        repeats = _repeats(name, start_index, repeat, src_stride, dst_gap, square)
        _ascending(name, addr_mode)
        fractal_pitch = FRACTAL * (1 + field(name, "dst_frac_gap", dst_frac_gap, 65535))
        if repeats.number:
            _transpose(core, name, space, dst, src, repeats, fractal_pitch)

    load.__name__ = load.__qualname__ = name
    return load


def _from_gm(name: str, space: str) -> Callable[[Pointer, Pointer, int, int, int, int, int, int], None]:
    def load(
        dst: Pointer,
        src: Pointer,
        start_index: int,
        repeat: int,
        src_stride: int,
        dst_gap: int,
        sid: int,
        addr_mode: int,
    ) -> None:
        """LoadData, on MTE2: fractal `start_index + i * src_stride` of GM becomes fractal `i * (1 + dst_gap)`.

        On the way to L1, `addr_mode` may be `dec`, which reads fractal `start_index - i * src_stride` instead.
        """
        core = issuing_core()
        core.lane = _MTE2
        if space != "l1":
            before_950(name, core.device.chip, "go through L1")
        number, start, src_pitch, dst_pitch = _repeats(name, start_index, repeat, src_stride, dst_gap)
        _element_size(name, src)
        if space != "l1":
            _ascending(name, addr_mode)
        direction = -1 if field(name, "addr_mode", addr_mode, dec) == dec else 1
        if not number:
            return
        written = strided(1, (number, dst_pitch), (FRACTAL, 1))
        target = core.operand(name, "dst", dst, written, space, ALIGNMENTS[space])
        lowest = src.view(_BYTE) + min(start, start + direction * (number - 1) * src_pitch)
        source = Region(core, name, "src", lowest, FRACTAL, Axis(number, src_pitch))

        def effect(step: Step) -> taint.Source:
            data, tags, loaded = source.load(step)
            target.put(data[0, ::direction], None if tags is None else tags[0, ::direction])
            return loaded

        core.issue(_MTE2, (), (target,), effect)

    load.__name__ = load.__qualname__ = name
    return load


load_cbuf_to_ca = _from_l1("load_cbuf_to_ca", "l0a")
load_cbuf_to_cb = _from_l1("load_cbuf_to_cb", "l0b")
load_cbuf_to_ca_transpose = _from_l1_transposed("load_cbuf_to_ca_transpose", "l0a")
load_cbuf_to_cb_transpose = _from_l1_transposed("load_cbuf_to_cb_transpose", "l0b")
load_gm_to_ca = _from_gm("load_gm_to_ca", "l0a")
load_gm_to_cb = _from_gm("load_gm_to_cb", "l0b")
load_gm_to_cbuf = _from_gm("load_gm_to_cbuf", "l1")
