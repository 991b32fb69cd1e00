"""LoadData and LoadDataWithTranspose: whole fractals, on their way to L0A and L0B."""

from typing import NamedTuple

from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, strided
from ..definition import MTE1, MTE2, Issued, instruction, variant
from ..dma import BYTE, local_copy
from ..region import Axis, Region
from .fractals import FRACTAL, element_bits, rearrange
from .l1_copies import load_rows

CONSTANTS = {"addr_cal_mode_t": "inc|dec"}
inc, dec = 0, 1
_FRACTALS_IN_SQUARE = {4: 4, 8: 2, 16: 1, 32: 2}  # by the bits of an element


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


def _ascending(addr_mode: int) -> None:
    if field("addr_mode", addr_mode, dec) == dec:
        raise Fault("descending-load")


def _transpose(
    core: Core,
    space: str,
    dst: Pointer,
    src: Pointer,
    repeats: _Repeats,
    dst_fractals: int,
    src_fractals: int = FRACTAL,
) -> Op:
    """The last two operands are the pitches of one square's fractals."""
    number, start, src_pitch, dst_pitch = repeats
    bits, size = element_bits(src), src.dtype.itemsize
    fractals, count = _FRACTALS_IN_SQUARE[bits], FRACTAL // size
    if fractals > 1 and not dst_fractals % dst_pitch and dst_fractals // dst_pitch < number:
        raise Fault("fractals-collide", repeat=dst_fractals // dst_pitch)
    written = strided(size, (number, dst_pitch), (fractals, dst_fractals), (count, size))
    target = core.operand("dst", dst, written, space, FRACTAL)
    read = strided(size, (number, src_pitch), (fractals, src_fractals), (count, size))
    source = core.operand("src", src.view(BYTE) + start, read, "l1")
    return Op(MTE1, (source,), (target,), rearrange, (target, source, bits, _transposed, bits))


def _transposed(squares: Array, bits: int) -> Array:
    """The two fractals of a 32-bit square lie side by side, before and after; those of other squares are stacked."""
    if bits == 32:
        return squares.reshape(-1, 2, 2, 8, 8).transpose(0, 2, 1, 4, 3)
    return squares.reshape(-1, 256 // bits, 256 // bits).transpose(0, 2, 1)


def _from_l1(
    space: str, core: Core, dst: Pointer, src: Pointer,
    start_index: int, repeat: int, src_stride: int, dst_gap: int, sid: int, transpose: bool, addr_mode: int,
) -> Issued:  # fmt: skip
    """LoadData: fractal `start_index + i * src_stride` of L1 becomes fractal `i * (1 + dst_gap)`.

    `transpose` transposes each fractal, and is for 16-bit types only.
    """
    repeats, bits = _repeats(start_index, repeat, src_stride, dst_gap), element_bits(src)
    number, start, src_pitch, dst_pitch = repeats
    _ascending(addr_mode)
    if transpose and bits != 16:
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

    A square is 16 by 16 elements, 32 by 32 of 8 bits, or 64 by 64 of 4: one, two or four fractals.
    The first goes to fractal `i * (1 + dst_gap)`, and each next one `1 + dst_frac_gap` further on.
    """
    repeats = _repeats(start_index, repeat, src_stride, dst_gap, FRACTAL * _FRACTALS_IN_SQUARE[element_bits(src)])
    _ascending(addr_mode)
    fractal_pitch = FRACTAL * (1 + field("dst_frac_gap", dst_frac_gap, 65535))
    return _transpose(core, space, dst, src, repeats, fractal_pitch) if repeats.number else None


@instruction(MTE1, spaces={"dst": "l0b", "src": "l1"}, chips="950")
def load_cbuf_to_cb_transpose_v2(
    core: Core, dst: Pointer, src: Pointer,
    start_index: int, repeat: int, src_stride: int, dst_gap: int, dst_frac_gap: int, src_frac_gap: int,
) -> Issued:  # fmt: skip
    """As `load_cbuf_to_cb_transpose`, but L1 is counted in fractals, and a square's lie `1 + src_frac_gap` apart."""
    repeats = _repeats(start_index, repeat, src_stride, dst_gap)
    gaps = field("dst_frac_gap", dst_frac_gap, 65535), field("src_frac_gap", src_frac_gap, 65535)
    return (
        _transpose(core, "l0b", dst, src, repeats, *(FRACTAL * (1 + gap) for gap in gaps)) if repeats.number else None
    )


def _from_gm(
    space: str, core: Core, dst: Pointer, src: Pointer,
    start_index: int, repeat: int, src_stride: int, dst_gap: int, sid: int, addr_mode: int,
) -> Issued:  # fmt: skip
    """LoadData: fractal `start_index + i * src_stride` of GM becomes fractal `i * (1 + dst_gap)`.

    On the way to L1, `addr_mode` may be `dec`, which reads fractal `start_index - i * src_stride` instead.
    """
    number, start, src_pitch, dst_pitch = _repeats(start_index, repeat, src_stride, dst_gap)
    element_bits(src)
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
