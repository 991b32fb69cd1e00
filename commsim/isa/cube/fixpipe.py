"""Fixpipe, which moves a result from L0C to GM, and the registers that it reads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.current import issuing_core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.operand import Operand
from ...machine.operand_errors import field, not_a_pointer
from ...machine.pointer import Pointer
from ...machine.uninit import merged
from ...memory.pattern import Array, dense, strided
from ...pipes import Timeline
from ..addressing import pointer
from ..vector.element_types import saturated
from ..vector.state import State
from .quantize import Mode, find_mode, scaled
from .region import ONCE, Axis, Region
from .unit_flags import C_FRACTAL, taking_turns

__all__ = ["copy_matrix_cc_to_gm", "set_fpc", "set_nd_para", "set_quant_pre"]

_NAME = "copy_matrix_cc_to_gm"
_FIX = int(Timeline.FIX)
_LINE = 64  # the bytes of one row of a fractal in L0C
_WORD = np.dtype(np.uint64)
_Store = Callable[[Step, Array, Array | None], None]
"""Takes values and tags in the shape (matrices, rows, columns)."""


class _Registers:
    """They keep their values for the launch, and a Fixpipe takes those that they have when it is issued."""

    def __init__(self) -> None:
        self.values: dict[str, int] = {}

    def read(self, setter: str) -> int:
        if setter not in self.values:
            raise Fault(
                "invalid",
                f"{_NAME} reads the register of {setter}, which this kernel has not set",
                f"call cce.{setter}({'1' if setter == 'set_nd_para' else '...'}) first",
            )
        return self.values[setter]


class _Stack(NamedTuple):
    """The matrices of one Fixpipe."""

    number: int = 1
    src_stride: int = 0
    dst_stride: int = 0


def _set(setter: str, config: int) -> None:
    issuing_core().unit(_Registers).values[setter] = field(setter, "config", config, (1 << 64) - 1)


def set_nd_para(config: int) -> None:
    """For NZ2ND: `matrices | their pitch in L0C, in 1024 bytes << 16 | their pitch in GM, in elements << 32`."""
    _set("set_nd_para", config)


def set_quant_pre(config: int) -> None:
    """The quantisation word of DEQF16, QF322B8_PRE and REQ8: `float32 scale | offset << 37 | is_signed << 46`."""
    _set("set_quant_pre", config)


def set_fpc(config: int) -> None:
    """Bits 8-15 say where in the Fixpipe buffer the V modes find each column's word, in units of 128 bytes."""
    _set("set_fpc", config)


def copy_matrix_cc_to_gm(
    dst: Pointer,
    src: Pointer,
    sid: int,
    n_size: int,
    m_size: int,
    dst_stride: int,
    src_stride: int,
    unit_flag: int,
    quant_pre: int,
    relu_pre: int,
    channel_split: bool,
    nz2nd: bool,
) -> None:
    """Fixpipe, on FIX, in the current atomic mode: `m_size` rows of `n_size` columns, converted by `quant_pre`.

    Groups of 16 columns lie `src_stride` rows apart in L0C. With `nz2nd` the result is row-major, `dst_stride`
    elements a row, and `set_nd_para` says how many matrices there are. Without it the groups stay, `dst_stride`
    blocks apart; they are 8 columns wide with `channel_split`, and 32 for an 8-bit result.
    """
    core = issuing_core()
    core.lane = _FIX
    for name, each in (("dst", dst), ("src", src)):
        if type(each) is not Pointer:
            raise not_a_pointer(_NAME, name, each)
    mode, relu = find_mode(_NAME, quant_pre, src.dtype, dst.dtype), field(_NAME, "relu_pre", relu_pre, 1)
    n, m = field(_NAME, "n_size", n_size, 4095), field(_NAME, "m_size", m_size, 8192 if nz2nd else 65535)
    if channel_split and (nz2nd or dst.dtype != np.float32):
        raise Fault("invalid", f"`channel_split` of {_NAME} is only for float32, without `nz2nd`", "pass it as false")
    stack = _stack(core) if nz2nd and m and n else _Stack()
    if not (m and n and stack.number):
        return
    group_pitch = _LINE * field(_NAME, "src_stride", src_stride, 65535)
    lines = strided(4, (stack.number, C_FRACTAL * stack.src_stride), (-(-n // 16), group_pitch), (m, _LINE), (16, 4))
    source = core.operand(_NAME, "src", src, lines, "l0c", _LINE)
    stride = field(_NAME, "dst_stride", dst_stride, (1 << 32) - 1, 1)
    store = _to_nd(core, dst, m, n, stride, stack) if nz2nd else _to_nz(core, dst, m, n, stride, channel_split)
    table, word = _words(core, mode, n)
    saturates = core.unit(State).saturates

    def effect(step: Step) -> None:
        values, tags = _rows(source.get(src.dtype), n), core.uninit.of(source)
        tags = None if tags is None else _rows(tags, n)
        if relu:
            values = np.maximum(values, 0)
        if table is not None:
            tags = merged(tags, core.uninit.computed(core.uninit.of(table), step))
        if mode.is_scaled:
            values = scaled(values, word if table is None else table.get(_WORD), dst.dtype)
        values = saturated(values.astype(dst.dtype)) if saturates else values.astype(dst.dtype)
        store(step, values, np.broadcast_to(tags, values.shape) if tags is not None and tags.any() else None)

    with taking_turns(core, _NAME, unit_flag, _FIX, source):
        core.issue(_FIX, (source,) if table is None else (source, table), (), effect)


def _stack(core: Core) -> _Stack:
    config = core.unit(_Registers).read("set_nd_para")
    if config & 0xFFFF <= 1:
        return _Stack(config & 0xFFFF)
    return _Stack(
        config & 0xFFFF,
        field("set_nd_para", "src_nd_stride", config >> 16 & 0xFFFF, 512, 1),
        field("set_nd_para", "dst_nd_stride", config >> 32, 65535, 1),
    )


def _words(core: Core, mode: Mode, n: int) -> tuple[Operand | None, Array]:
    """The table with a quantisation word for each column, if the mode has one; and the word for all columns."""
    registers = core.unit(_Registers)
    if not mode.is_by_column:
        return None, np.array([registers.read("set_quant_pre") if mode.is_scaled else 0], _WORD)
    address = ALIGNMENTS["fb"] * (registers.read("set_fpc") >> 8 & 0xFF)
    table = pointer(address, _WORD, "fb")
    if table._buffer.space != "fb":
        raise Fault(
            "invalid",
            f"{mode.name} reads byte {address} of the Fixpipe buffer, where nothing is allocated",
            'fill cce.alloc("fb", ...) with copy_cbuf_to_fbuf, and name it with set_fpc',
        )
    return core.operand(_NAME, "the table of set_fpc", table, dense(8, n), "fb"), np.zeros(1, _WORD)


def _rows(lines: Array, n: int) -> Array:
    number, _, m, _ = lines.shape
    return lines.swapaxes(1, 2).reshape(number, m, -1)[..., :n]


def _in_bytes(region: Region) -> _Store:
    store = region.storer()

    def store_elements(step: Step, values: Array, tags: Array | None) -> None:
        data = np.ascontiguousarray(values).view(np.uint8)
        store(step, data, None if tags is None else tags.repeat(values.itemsize, axis=-1))

    return store_elements


def _to_nd(core: Core, dst: Pointer, m: int, n: int, stride: int, stack: _Stack) -> _Store:
    size = dst.dtype.itemsize
    matrices = Axis(stack.number, size * stack.dst_stride)
    return _in_bytes(Region(core, _NAME, "dst", dst, size * n, Axis(m, size * stride), matrices))


def _to_nz(core: Core, dst: Pointer, m: int, n: int, stride: int, is_split: bool) -> _Store:
    """Pairs of groups merge in an 8-bit result, and an odd one at the end stays 16 columns wide."""
    size, multiple = dst.dtype.itemsize, 8 if is_split else 16
    if n % multiple:
        raise Fault(
            "invalid",
            f"`n_size` of {_NAME} is {n}, but must be a multiple of {multiple} without `nz2nd`",
            "round it up, or pass `nz2nd` as true",
        )
    width = BLOCK if size == 1 else multiple
    whole, rest = divmod(n, width)
    parts = [(0, width, Axis(whole, BLOCK * stride))] * (whole > 0) + [(whole, rest, ONCE)] * (rest > 0)
    stores = [
        _in_bytes(
            Region(core, _NAME, "dst", dst + first * stride * BLOCK // size, size * m * wide, groups, ONCE, BLOCK)
        )
        for first, wide, groups in parts
    ]

    def store(step: Step, values: Array, tags: Array | None) -> None:
        for store_part, (first, wide, groups) in zip(stores, parts, strict=True):
            columns = first * width + np.arange(groups.number * wide).reshape(-1, wide)
            part_tags = None if tags is None else tags[0][:, columns].swapaxes(0, 1)
            store_part(step, values[0][:, columns].swapaxes(0, 1), part_tags)

    return store
