"""LoadData and LoadDataWithTranspose: whole fractals, on their way to L0A and L0B."""

from typing import NamedTuple

import numpy as np

from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS
from ...machine.op import Op
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, strided
from ..definition import MTE1, MTE2, Issued, variant
from ..dma import BYTE, local_copy
from ..vector.element_types import type_of
from .l1_copies import load_rows
from .region import Axis, Region

CONSTANTS = {"addr_cal_mode_t": "inc|dec"}
inc, dec = 0, 1
FRACTAL = 512
"""The bytes of an input fractal, which are 16 lines of 32."""
_FRACTALS_IN_SQUARE = {1: 2, 2: 1, 4: 2}  # by the size of an element


class _Repeats(NamedTuple):
    """Pitches and the start are in bytes."""

    number: int
    start: int
    src_pitch: int
    dst_pitch: int


def _repeats(start_index: int, repeat: int, src_stride: int, dst_gap: int, unit: int = FRACTAL) -> _Repeats:
    return _Repeats(
        field("repeat", repeat, 255),
        unit * field("start_index", start_index, 65535),
        unit * field("src_stride", src_stride, 65535),
        FRACTAL * (1 + field("dst_gap", dst_gap, 65535)),
    )


def _element_size(src: Pointer) -> int:
    if type_of("src", src).itemsize not in _FRACTALS_IN_SQUARE:
        raise Fault("cube-element-size", dtype=src.dtype.name)
    return src.dtype.itemsize


def _ascending(addr_mode: int) -> None:
    if field("addr_mode", addr_mode, dec) == dec:
        raise Fault("descending-load")


def _transpose(core: Core, space: str, dst: Pointer, src: Pointer, repeats: _Repeats, fractal_pitch: int) -> Op:
    number, start, src_pitch, dst_pitch = repeats
    size = src.dtype.itemsize
    fractals, count, element = _FRACTALS_IN_SQUARE[size], FRACTAL // size, np.dtype(f"u{size}")
    if fractals > 1 and not fractal_pitch % dst_pitch and fractal_pitch // dst_pitch < number:
        raise Fault("fractals-collide", repeat=fractal_pitch // dst_pitch)
    written = strided(size, (number, dst_pitch), (fractals, fractal_pitch), (count, size))
    target = core.operand("dst", dst, written, space, FRACTAL)
    read = strided(size, (number, src_pitch), (fractals * count, size))
    source = core.operand("src", src.view(BYTE) + start, read, "l1")
    return Op(MTE1, (source,), (target,), _transpose_squares, (target, source, element))


def _transpose_squares(core: Core, step: Step, target: Operand, source: Operand, element: np.dtype) -> None:
    tags, size = core.uninit.of(source), element.itemsize
    target.put(_transposed(source.get(element), size), None if tags is None else _transposed(tags, size))


def _transposed(squares: Array, size: int) -> Array:
    """From one row a square to (squares, fractals, elements).

    The two fractals of a 32-bit square lie side by side, before and after; those of an 8-bit square are stacked.
    """
    if size == 4:
        transposed = squares.reshape(-1, 2, 2, 8, 8).transpose(0, 2, 1, 4, 3)
    else:
        side = 32 // size
        transposed = squares.reshape(-1, side, side).transpose(0, 2, 1)
    return transposed.reshape(len(squares), -1, FRACTAL // size)


def _from_l1(
    space: str, core: Core, dst: Pointer, src: Pointer,
    start_index: int, repeat: int, src_stride: int, dst_gap: int, sid: int, transpose: bool, addr_mode: int,
) -> Issued:  # fmt: skip
    """LoadData: fractal `start_index + i * src_stride` of L1 becomes fractal `i * (1 + dst_gap)`.

    `transpose` transposes each fractal, and is for 16-bit types only.
    """
    repeats, size = _repeats(start_index, repeat, src_stride, dst_gap), _element_size(src)
    number, start, src_pitch, dst_pitch = repeats
    _ascending(addr_mode)
    if transpose and size != 2:
        raise Fault("transpose-type", dtype=src.dtype.name)
    if not number:
        return None
    if transpose:
        return _transpose(core, space, dst, src, repeats, FRACTAL)
    target = core.operand("dst", dst, strided(1, (number, dst_pitch), (FRACTAL, 1)), space, FRACTAL)
    source = core.operand("src", src.view(BYTE) + start, strided(1, (number, src_pitch), (FRACTAL, 1)), "l1")
    return local_copy(MTE1, target, source)


def _from_l1_transposed(
    space: str, core: Core, dst: Pointer, src: Pointer,
    start_index: int, repeat: int, src_stride: int, dst_gap: int, addr_mode: int, dst_frac_gap: int,
) -> Issued:  # fmt: skip
    """LoadDataWithTranspose. Repeat `i` transposes square `start_index + i * src_stride` of L1.

    A square is 16 by 16 elements, or 32 by 32 of 8 bits: one fractal for 16-bit types, and otherwise two.
    The first goes to fractal `i * (1 + dst_gap)`, and the second `1 + dst_frac_gap` further on.
    """
    repeats = _repeats(start_index, repeat, src_stride, dst_gap, FRACTAL * _FRACTALS_IN_SQUARE[_element_size(src)])
    _ascending(addr_mode)
    fractal_pitch = FRACTAL * (1 + field("dst_frac_gap", dst_frac_gap, 65535))
    return _transpose(core, space, dst, src, repeats, fractal_pitch) if repeats.number else None


def _from_gm(
    space: str, core: Core, dst: Pointer, src: Pointer,
    start_index: int, repeat: int, src_stride: int, dst_gap: int, sid: int, addr_mode: int,
) -> Issued:  # fmt: skip
    """LoadData: fractal `start_index + i * src_stride` of GM becomes fractal `i * (1 + dst_gap)`.

    On the way to L1, `addr_mode` may be `dec`, which reads fractal `start_index - i * src_stride` instead.
    """
    number, start, src_pitch, dst_pitch = _repeats(start_index, repeat, src_stride, dst_gap)
    _element_size(src)
    if space != "l1":
        _ascending(addr_mode)
    direction = -1 if field("addr_mode", addr_mode, dec) == dec else 1
    if not number:
        return None
    target = core.operand("dst", dst, strided(1, (number, dst_pitch), (FRACTAL, 1)), space, ALIGNMENTS[space])
    lowest = src.view(BYTE) + min(start, start + direction * (number - 1) * src_pitch)
    source = Region(core, "src", lowest, FRACTAL, Axis(number, src_pitch))
    return Op(MTE2, (), (target,), load_rows, (target, source, direction))


load_cbuf_to_ca = variant(_from_l1, "l0a", MTE1, "To L0A.", spaces={"dst": "l0a", "src": "l1"})
load_cbuf_to_cb = variant(_from_l1, "l0b", MTE1, "To L0B.", spaces={"dst": "l0b", "src": "l1"})
load_cbuf_to_ca_transpose = variant(_from_l1_transposed, "l0a", MTE1, "To L0A.", spaces={"dst": "l0a", "src": "l1"})
load_cbuf_to_cb_transpose = variant(_from_l1_transposed, "l0b", MTE1, "To L0B.", spaces={"dst": "l0b", "src": "l1"})
load_gm_to_ca = variant(_from_gm, "l0a", MTE2, "To L0A.", spaces={"dst": "l0a", "src": "gm"}, chips="before 950")
load_gm_to_cb = variant(_from_gm, "l0b", MTE2, "To L0B.", spaces={"dst": "l0b", "src": "gm"}, chips="before 950")
load_gm_to_cbuf = variant(_from_gm, "l1", MTE2, "To L1.", spaces={"dst": "l1", "src": "gm"})
