"""Fixpipe, which moves a result from L0C to GM, and the registers that it reads."""

from typing import NamedTuple

import numpy as np

from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.op import Op
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, strided
from ...memory.poison import merged
from ..addressing import pointer_at
from ..control import Control
from ..definition import FIX, instruction
from ..vector.element_types import saturated, type_of
from .quantize import Mode, find_mode, scaled
from .region import ONCE, Axis, Region
from .unit_flags import C_FRACTAL, issue_with_unit_flag

_LINE = 64  # the bytes of one row of a fractal in L0C
_WORD = np.dtype(np.uint64)


class _Conversion(NamedTuple):
    source: np.dtype
    target: np.dtype
    has_relu: bool
    is_scaled: bool
    word: Array
    saturates: bool


class _Part(NamedTuple):
    """Where some of the result goes: all of it, or these groups of columns."""

    region: Region
    columns: Array | None = None

    def of(self, cells: Array) -> Array:
        """From the shape (matrices, rows, columns)."""
        return cells if self.columns is None else cells[0][:, self.columns].swapaxes(0, 1)


class _Registers:
    """They keep their values for the launch, and a Fixpipe takes those that they have when it is issued."""

    def __init__(self) -> None:
        self.values: dict[str, int] = {}

    def read(self, setter: str) -> int:
        if setter not in self.values:
            raise Fault("fixpipe-register-unset", setter=setter, argument="1" if setter == "set_nd_para" else "...")
        return self.values[setter]


class _Stack(NamedTuple):
    """The matrices of one Fixpipe."""

    number: int = 1
    src_stride: int = 0
    dst_stride: int = 0


def _set(core: Core, config: int) -> None:
    core.unit(_Registers).values[core.issuing.name] = field("config", config, (1 << 64) - 1)


@instruction()
def set_nd_para(core: Core, config: int) -> None:
    """For NZ2ND: `matrices | their pitch in L0C, in 1024 bytes << 16 | their pitch in GM, in elements << 32`."""
    _set(core, config)


@instruction()
def set_quant_pre(core: Core, config: int) -> None:
    """The quantisation word of DEQF16, QF322B8_PRE and REQ8: `float32 scale | offset << 37 | is_signed << 46`."""
    _set(core, config)


@instruction()
def set_fpc(core: Core, config: int) -> None:
    """Bits 8-15 say where in the Fixpipe buffer the V modes find each column's word, in units of 128 bytes."""
    _set(core, config)


@instruction(FIX, spaces={"dst": "gm", "src": "l0c"})
def copy_matrix_cc_to_gm(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_size: int, m_size: int, dst_stride: int, src_stride: int,
    unit_flag: int, quant_pre: int, relu_pre: int, channel_split: bool, nz2nd: bool,
) -> None:  # fmt: skip
    """Fixpipe, in the current atomic mode: `m_size` rows of `n_size` columns, converted by `quant_pre`.

    Groups of 16 columns lie `src_stride` rows apart in L0C. With `nz2nd` the result is row-major, `dst_stride`
    elements a row, and `set_nd_para` says how many matrices there are. Without it the groups stay, `dst_stride`
    blocks apart; they are 8 columns wide with `channel_split`, and 32 for an 8-bit result.
    """
    mode = find_mode(quant_pre, target=type_of("dst", dst), source=type_of("src", src))
    relu = field("relu_pre", relu_pre, 1)
    n, m = field("n_size", n_size, 4095), field("m_size", m_size, 8192 if nz2nd else 65535)
    if channel_split and (nz2nd or dst.dtype != np.float32):
        raise Fault("channel-split")
    stack = _stack(core) if nz2nd and m and n else _Stack()
    if not (m and n and stack.number):
        return
    group_pitch = _LINE * field("src_stride", src_stride, 65535)
    lines = strided(4, (stack.number, C_FRACTAL * stack.src_stride), (-(-n // 16), group_pitch), (m, _LINE), (16, 4))
    source = core.operand("src", src, lines, "l0c", _LINE)
    stride = field("dst_stride", dst_stride, (1 << 32) - 1, 1)
    parts = _to_nd(core, dst, m, n, stride, stack) if nz2nd else _to_nz(core, dst, m, n, stride, channel_split)
    table, word = _words(core, mode, n)
    conversion = _Conversion(src.dtype, dst.dtype, bool(relu), mode.is_scaled, word, core.unit(Control).saturates)
    op = Op(FIX, (source,) if table is None else (source, table), (), _copy_out, (parts, source, n, table, conversion))
    issue_with_unit_flag(core, op, unit_flag, source)


def _copy_out(
    core: Core, step: Step, parts: list[_Part], source: Operand, n: int, table: Operand | None, how: _Conversion
) -> None:
    values, tags = _rows(source.get(how.source), n), core.uninit.of(source)
    tags = None if tags is None else _rows(tags, n)
    if how.has_relu:
        values = np.maximum(values, 0)
    if table is not None:
        tags = merged(tags, core.uninit.computed(core.uninit.of(table), step))
    if how.is_scaled:
        values = scaled(values, how.word if table is None else table.get(_WORD), how.target)
    values = saturated(values.astype(how.target)) if how.saturates else values.astype(how.target)
    tags = np.broadcast_to(tags, values.shape) if tags is not None and tags.any() else None
    for part in parts:
        part.region.store(core, step, part.of(values), None if tags is None else part.of(tags))


def _stack(core: Core) -> _Stack:
    config = core.unit(_Registers).read("set_nd_para")
    if config & 0xFFFF <= 1:
        return _Stack(config & 0xFFFF)
    return _Stack(
        config & 0xFFFF,
        field("src_nd_stride", config >> 16 & 0xFFFF, 512, 1, instruction="set_nd_para"),
        field("dst_nd_stride", config >> 32, 65535, 1, instruction="set_nd_para"),
    )


def _words(core: Core, mode: Mode, n: int) -> tuple[Operand | None, Array]:
    """The table with a quantisation word for each column, if the mode has one; and the word for all columns."""
    registers = core.unit(_Registers)
    if not mode.is_by_column:
        return None, np.array([registers.read("set_quant_pre") if mode.is_scaled else 0], _WORD)
    address = ALIGNMENTS["fb"] * (registers.read("set_fpc") >> 8 & 0xFF)
    table = pointer_at(core, address, _WORD, "fb")
    if table._buffer.space != "fb":
        raise Fault("fixpipe-table-missing", mode=mode.name, address=address)
    return core.operand("the table of set_fpc", table, dense(8, n), "fb"), np.zeros(1, _WORD)


def _rows(lines: Array, n: int) -> Array:
    number, _, m, _ = lines.shape
    return lines.swapaxes(1, 2).reshape(number, m, -1)[..., :n]


def _to_nd(core: Core, dst: Pointer, m: int, n: int, stride: int, stack: _Stack) -> list[_Part]:
    size = dst.dtype.itemsize
    matrices = Axis(stack.number, size * stack.dst_stride)
    return [_Part(Region(core, "dst", dst, size * n, Axis(m, size * stride), matrices).as_destination(core))]


def _to_nz(core: Core, dst: Pointer, m: int, n: int, stride: int, is_split: bool) -> list[_Part]:
    """Pairs of groups merge in an 8-bit result, and an odd one at the end stays 16 columns wide."""
    size, multiple = dst.dtype.itemsize, 8 if is_split else 16
    if n % multiple:
        raise Fault("fixpipe-n-size", n=n, multiple=multiple)
    width = BLOCK if size == 1 else multiple
    whole, rest = divmod(n, width)
    parts = [(0, width, Axis(whole, BLOCK * stride))] * (whole > 0) + [(whole, rest, ONCE)] * (rest > 0)
    return [
        _Part(
            Region(
                core, "dst", dst + first * stride * BLOCK // size, size * m * wide, groups, ONCE, BLOCK
            ).as_destination(core),
            first * width + np.arange(groups.number * wide).reshape(-1, wide),
        )
        for first, wide, groups in parts
    ]
