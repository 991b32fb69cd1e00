"""The 950's LoadData, which moves a rectangle of fractals; loads of scales and of indices; and Fill."""

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, strided
from ..definition import MTE1, MTE2, Issued, instruction, variant
from ..dma import BYTE, local_copy
from ..region import Axis, Region
from ..settings import fields
from ..vector.element_types import scalar_of, type_of
from .fractals import FRACTAL, SIDE, beside, element_bits, grid, rearrange
from .l1_copies import load_rows

_MOST = 65535
_INDEX_BYTES = 128  # for one fractal


def _first(m_start: int, k_start: int, src_stride: int) -> int:
    return field("k_start", k_start, _MOST) * field("src_stride", src_stride, _MOST) + field("m_start", m_start, _MOST)


def _from_l1(
    space: str, core: Core, dst: Pointer, src: Pointer,
    m_start: int, k_start: int, m_step: int, k_step: int, src_stride: int, dst_stride: int, transpose: bool,
) -> Issued:  # fmt: skip
    """LoadData: `m_step` by `k_step` fractals of a matrix in NZ, from fractal (`m_start`, `k_start`) on.

    Columns of fractals lie `src_stride` fractals apart, and then `dst_stride`. With `transpose` the rectangle is
    transposed as a matrix, so it must consist of whole squares.
    """
    bits, rows, columns = element_bits(src), field("m_step", m_step, 255), field("k_step", k_step, 255)
    if not rows or not columns:
        return None
    first = src.view(BYTE) + FRACTAL * _first(m_start, k_start, src_stride)
    source = core.operand("src", first, grid(bits, (rows, 1), (columns, src_stride)), "l1")
    if transpose:
        line = 8 * BLOCK // bits
        if rows * SIDE % line or columns * line % SIDE:
            name, multiple = ("k_step", SIDE // line) if line < SIDE else ("m_step", line // SIDE)
            raise Fault("transpose-squares", name=name, multiple=multiple, bits=bits)
        rows, columns = columns * line // SIDE, rows * SIDE // line
    written = grid(bits, (rows, 1), (columns, field("dst_stride", dst_stride, _MOST)))
    target = core.operand("dst", dst, written, space, FRACTAL)
    return Op(MTE1, (source,), (target,), rearrange, (target, source, bits, _as_matrix, bool(transpose)))


def _as_matrix(cells: Array, transpose: bool) -> Array:
    matrix = cells.reshape(len(cells) * SIDE, -1)
    return matrix.T if transpose else matrix


load_cbuf_to_ca_2dv2 = variant(_from_l1, "l0a", MTE1, "To L0A.", spaces={"dst": "l0a", "src": "l1"}, chips="950")
load_cbuf_to_cb_2dv2 = variant(_from_l1, "l0b", MTE1, "To L0B.", spaces={"dst": "l0b", "src": "l1"}, chips="950")


@instruction(MTE2, spaces={"dst": "l1", "src": "gm"}, chips="950")
def load_gm_to_cbuf_2dv2(
    core: Core, dst: Pointer, src: Pointer,
    m_start: int, k_start: int, m_step: int, k_step: int, src_stride: int, dst_stride: int,
) -> Issued:  # fmt: skip
    """As `load_cbuf_to_ca_2dv2`, from GM to L1."""
    length, columns = FRACTAL * field("m_step", m_step, 4095), field("k_step", k_step, 4095)
    if not length or not columns:
        return None
    written = strided(1, (columns, FRACTAL * field("dst_stride", dst_stride, _MOST)), (length, 1))
    target = core.operand("dst", dst, written, "l1")
    first = src.view(BYTE) + FRACTAL * (k_start * src_stride + m_start)
    source = Region(core, "src", first, length, Axis(columns, FRACTAL * field("src_stride", src_stride, (1 << 31) - 1)))
    return Op(MTE2, (), (target,), load_rows, (target, source, 1))


def _scales(
    space: str, core: Core, dst: Pointer, src: Pointer,
    x_start: int, y_start: int, x_step: int, y_step: int, src_stride: int, dst_stride: int,
) -> Issued:  # fmt: skip
    """The scales that `mad_mx` applies to the matrix at `dst`: `x_step` rows of `y_step` blocks.

    A block has two `fp8_e8m0_t` for each of 16 lines. Rows lie `src_stride` blocks apart, and then `dst_stride`.
    """
    rows, length = field("x_step", x_step, 255), BLOCK * field("y_step", y_step, 255)
    if not rows or not length:
        return None
    core.operand("dst", dst, dense(1, FRACTAL), space, FRACTAL)
    written = strided(1, (rows, BLOCK * field("dst_stride", dst_stride, _MOST)), (length, 1))
    target = core.operand("dst", beside(core, dst, f"{space}_mx"), written, f"{space}_mx")
    first = src.view(BYTE) + BLOCK * _first(y_start, x_start, src_stride)
    return local_copy(
        MTE1, target, core.operand("src", first, strided(1, (rows, BLOCK * src_stride), (length, 1)), "l1")
    )


load_cbuf_to_ca_mx = variant(_scales, "l0a", MTE1, "For L0A.", spaces={"dst": "l0a", "src": "l1"}, chips="950")
load_cbuf_to_cb_mx = variant(_scales, "l0b", MTE1, "For L0B.", spaces={"dst": "l0b", "src": "l1"}, chips="950")


@instruction(MTE1, spaces={"dst": "l0b", "src": "l1", "index": "l1"}, chips="before 950")
def load_cbuf_to_cb_sp(core: Core, dst: Pointer, src: Pointer, index: Pointer, start_index: int, repeat: int) -> Issued:
    """LoadDataWithSparse: `repeat` fractals from `start_index` on, each with 128 bytes of indices for `mad_sp`."""
    number, start = field("repeat", repeat, 255), field("start_index", start_index, _MOST)
    if not number:
        return None
    fractals, indices = dense(1, FRACTAL * number), dense(1, _INDEX_BYTES * number)
    writes = (
        core.operand("dst", dst, fractals, "l0b", FRACTAL),
        core.operand("dst", beside(core, dst, "l0b_index"), indices, "l0b_index"),
    )
    reads = (
        core.operand("src", src.view(BYTE) + FRACTAL * start, fractals, "l1"),
        core.operand("index", index.view(BYTE) + _INDEX_BYTES * start, indices, "l1"),
    )
    return Op(MTE1, reads, writes, _copy_each, (writes, reads))


def _copy_each(core: Core, step: Step, targets: tuple[Operand, ...], sources: tuple[Operand, ...]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.put(source.get(BYTE), core.uninit.of(source))


def _fill(space: str, core: Core, dst: Pointer, config: int, value: float) -> Issued:
    """Fill: `config` is `repeats | length << 16 | gap << 32`, in blocks of L1 or in fractals of L0."""
    number, length, gap = fields(field("config", config, (1 << 47) - 1), 16, 16, 15)
    unit, size = ALIGNMENTS[space], type_of("dst", dst).itemsize
    if not number or not length:
        return None
    written = strided(size, (number, unit * (length + gap)), (unit * length // size, size))
    target = core.operand("dst", dst, written, space, unit)
    return Op(MTE2 if space == "l1" else MTE1, (), (target,), _put, (target, np.array(scalar_of(value, dst.dtype))))


def _put(core: Core, step: Step, target: Operand, value: Array) -> None:
    target.put(value)


create_cbuf_matrix = variant(_fill, "l1", MTE2, "In L1.", spaces={"dst": "l1"})
create_ca_matrix = variant(_fill, "l0a", MTE1, "In L0A.", spaces={"dst": "l0a"}, chips="before 950")
create_cb_matrix = variant(_fill, "l0b", MTE1, "In L0B.", spaces={"dst": "l0b"}, chips="before 950")
