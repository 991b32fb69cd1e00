"""Fixpipe, which moves a result out of L0C, and the registers that it reads."""

from typing import NamedTuple

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS
from ...machine.neighbours import Neighbours
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, strided
from ...memory.poison import merged
from ..addressing import pointer_at
from ..control import Control, Ctrl, has
from ..definition import FIX, instruction, require_chip, variant
from ..region import Axis
from ..scaling import scaled
from ..settings import Settings, fields, setter
from ..small_types import SMALL_TYPES, encoded, hifloat8_t
from ..vector.element_types import saturated, type_of
from .fixpipe_targets import LocalTarget, Piece, Target, in_groups, target_of
from .quantize import Mode, find_mode
from .unit_flags import C_FRACTAL, issue_with_unit_flag

_LINE = 64  # the bytes of one row of a fractal in L0C
_WORD = np.dtype(np.uint64)
_WHOLE, _HALF_THE_ROWS, _HALF_THE_COLUMNS = range(3)


class _Conversion(NamedTuple):
    source: np.dtype
    target: np.dtype
    has_relu: bool
    is_scaled: bool
    word: Array
    saturates: bool
    keeps_nan: bool


class _Share(NamedTuple):
    """The rows and the columns that go to one core, or to GM."""

    rows: slice = slice(None)
    columns: slice = slice(None)
    owner: Core | None = None


class _Stack(NamedTuple):
    """The matrices of one Fixpipe."""

    number: int = 1
    src_pitch: int = 0
    dst_stride: int = 0


class _Request(NamedTuple):
    """The operands that all destinations have."""

    n_size: int
    m_size: int
    dst_stride: int
    src_stride: int
    unit_flag: int
    quant_pre: int
    relu_pre: int
    channel_split: bool
    nz2nd: bool
    nz2dn: bool


@instruction()
def set_nd_para(core: Core, config: int) -> None:
    """For NZ2ND: `matrices | their pitch in L0C, in 1024 bytes << 16 | their pitch in GM, in elements << 32`."""
    core.unit(Settings).pop("set_loop3_para", None)
    core.unit(Settings)["set_nd_para"] = field("config", config, (1 << 64) - 1)


set_loop3_para = setter("set_loop3_para", "As `set_nd_para`, with the pitch in L0C in 64 bytes.", chips="950")
set_channel_para = setter("set_channel_para", "For NZ2DN: the pitch of rows in L0C, in 64 bytes, `<< 48`.", chips="950")
set_quant_pre = setter(
    "set_quant_pre", "The quantisation word of the modes without V: `float32 scale | offset << 37 | is_signed << 46`."
)
set_fpc = setter(
    "set_fpc", "Bits 8-15 say where in the Fixpipe buffer the V modes find each column's word, in units of 128 bytes."
)


def _setting(core: Core, name: str) -> int:
    if name not in core.unit(Settings):
        raise Fault("fixpipe-register-unset", setter=name, argument="1" if name == "set_nd_para" else "...")
    return core.unit(Settings)[name]


def _to_own_memory(
    space: str, core: Core, dst: Pointer, src: Pointer, sid: int, n_size: int, m_size: int, dst_stride: int,
    src_stride: int, unit_flag: int, quant_pre: int, relu_pre: int, channel_split: bool, nz2nd: bool,
    nz2dn: bool = False,
) -> None:  # fmt: skip
    """Fixpipe: `m_size` rows of `n_size` columns, converted by `quant_pre`.

    Groups of 16 columns lie `src_stride` rows apart in L0C. With `nz2nd` the result is row-major, `dst_stride`
    elements a row, and `set_nd_para` says how many matrices there are. The 950's `nz2dn` makes it column-major. With
    neither the groups stay, `dst_stride` blocks apart; they are 8 columns wide with `channel_split`, and 32 for an
    8-bit result.
    """
    if nz2dn or (nz2nd and space == "l1"):
        require_chip(core.device.chip, "950")
    sizes = n_size, m_size, dst_stride, src_stride
    request = _Request(*sizes, unit_flag, quant_pre, relu_pre, channel_split, nz2nd, nz2dn)
    _fixpipe(core, dst, src, space, request, [_Share()])


copy_matrix_cc_to_gm = variant(
    _to_own_memory, "gm", FIX, "To GM, in the current atomic mode.", spaces={"dst": "gm", "src": "l0c"}
)
copy_matrix_cc_to_cbuf = variant(_to_own_memory, "l1", FIX, "To L1.", spaces={"dst": "l1", "src": "l0c"})


@instruction(FIX, spaces={"src": "l0c"}, chips="950")
def copy_matrix_cc_to_ub(
    core: Core, dst: Pointer, src: Pointer, sid: int, n_size: int, m_size: int, dst_stride: int, src_stride: int,
    unit_flag: int, quant_pre: int, relu_pre: int, channel_split: bool, nz2nd: bool, nz2dn: bool,
    dual_dst: int, sub_block: int,
) -> None:  # fmt: skip
    """As `copy_matrix_cc_to_gm`, to the UB of the block's vector core `sub_block`.

    With `dual_dst` 1, each of the two vector cores gets half of the rows, and with 2 half of the columns.
    """
    neighbours = core.unit(Neighbours)
    if field("dual_dst", dual_dst, _HALF_THE_COLUMNS) == _WHOLE:
        shares = [_Share(owner=neighbours.other(core, field("sub_block", sub_block, 1)))]
    else:
        axis, size = ("rows", m_size) if dual_dst == _HALF_THE_ROWS else ("columns", n_size)
        if quant_pre or relu_pre or nz2dn or size % 2:
            raise Fault("fixpipe-halves", axis=axis)
        halves = [slice(i * size // 2, (i + 1) * size // 2) for i in range(2)]
        shares = [_Share(owner=neighbours.other(core, i), **{axis: half}) for i, half in enumerate(halves)]
    sizes = n_size, m_size, dst_stride, src_stride
    request = _Request(*sizes, unit_flag, quant_pre, relu_pre, channel_split, nz2nd, nz2dn)
    _fixpipe(core, dst, src, "ub", request, shares)


def _fixpipe(core: Core, dst: Pointer, src: Pointer, space: str, request: _Request, shares: list[_Share]) -> None:
    is_950, is_plain = core.device.chip.family == "950", request.nz2nd or request.nz2dn
    mode = find_mode(request.quant_pre, type_of("src", src), type_of("dst", dst), is_950)
    relu = field("relu_pre", request.relu_pre, 1)
    n, m = field("n_size", request.n_size, 4095), field("m_size", request.m_size, 8192 if request.nz2nd else 65535)
    if request.channel_split and (is_plain or dst.dtype != np.float32):
        raise Fault("channel-split")
    stack = _stack(core) if is_plain and m and n else _Stack()
    if not (m and n and stack.number):
        return
    groups = (-(-n // 16), _LINE * field("src_stride", request.src_stride, 65535))
    row_pitch = _LINE * (_setting(core, "set_channel_para") >> 48 if request.nz2dn else 1)
    lines = strided(4, (stack.number, stack.src_pitch), groups, (m, row_pitch), (16, 4))
    source = core.operand("src", src, lines, "l0c", _LINE)
    parts = [
        (share, piece, target_of(core, dst, piece, space, share.owner))
        for share in shares
        for piece in _pieces(
            request, dst.dtype.itemsize, len(range(m)[share.rows]), len(range(n)[share.columns]), stack
        )
    ]
    table, word = _words(core, mode, n)
    limits = core.unit(Control).saturates, has(core, Ctrl.KEEPS_FP8_NAN)
    conversion = _Conversion(src.dtype, dst.dtype, bool(relu), mode.is_scaled, word, *limits)
    reads = (source,) if table is None else (source, table)
    writes = tuple(each.operand for _, _, each in parts if isinstance(each, LocalTarget) and each.owner is None)
    op = Op(FIX, reads, writes, _copy_out, (parts, source, n, table, conversion))
    issue_with_unit_flag(core, op, request.unit_flag, source)


def _pieces(request: _Request, size: int, m: int, n: int, stack: _Stack) -> list[Piece]:
    stride = field("dst_stride", request.dst_stride, (1 << 32) - 1, 1)
    if not request.nz2nd and not request.nz2dn:
        return in_groups(size, m, n, stride, request.channel_split)
    rows, length = (n, m) if request.nz2dn else (m, n)
    matrices = Axis(stack.number, size * stack.dst_stride)
    return [Piece(0, size * length, Axis(rows, size * stride), matrices, is_transposed=request.nz2dn)]


def _copy_out(
    core: Core, step: Step, parts: list[tuple[_Share, Piece, Target]], source: Operand, n: int, table: Operand | None,
    how: _Conversion,
) -> None:  # fmt: skip
    values, tags = _rows(source.get(how.source), n), core.uninit.of(source)
    tags = None if tags is None else _rows(tags, n)
    if how.has_relu:
        values = np.maximum(values, 0)
    if table is not None:
        tags = merged(tags, core.uninit.computed(core.uninit.of(table), step))
    if how.is_scaled:
        can_shift = core.device.chip.family != "950"
        values = scaled(values, how.word if table is None else table.get(_WORD), how.target, can_shift)
    if how.target in SMALL_TYPES:
        values = encoded(values, how.target, "a" if how.target == hifloat8_t else "r", how.saturates, how.keeps_nan)
    else:
        values = saturated(values.astype(how.target)) if how.saturates else values.astype(how.target)
    tags = np.broadcast_to(tags, values.shape) if tags is not None and tags.any() else None
    for share, piece, target in parts:
        window = (slice(None), share.rows, share.columns)
        target.store(core, step, piece.of(values[window]), None if tags is None else piece.of(tags[window]))


def _stack(core: Core) -> _Stack:
    if (config := core.unit(Settings).get("set_loop3_para")) is not None:
        number, src_stride, dst_stride = fields(config, 16, 16, 32)
        return _Stack(number, _LINE * src_stride, dst_stride)
    number, src_stride, dst_stride = fields(_setting(core, "set_nd_para"), 16, 16, 32)
    if number <= 1:
        return _Stack(number)
    return _Stack(
        number,
        C_FRACTAL * field("src_nd_stride", src_stride, 512, 1, instruction="set_nd_para"),
        field("dst_nd_stride", dst_stride, 65535, 1, instruction="set_nd_para"),
    )


def _words(core: Core, mode: Mode, n: int) -> tuple[Operand | None, Array]:
    """The table with a quantisation word for each column, if the mode has one; and the word for all columns."""
    if not mode.is_by_column:
        return None, np.array([_setting(core, "set_quant_pre") if mode.is_scaled else 0], _WORD)
    address = ALIGNMENTS["fb"] * (_setting(core, "set_fpc") >> 8 & 0xFF)
    table = pointer_at(core, address, _WORD, "fb")
    if table._buffer.space != "fb":
        raise Fault("fixpipe-table-missing", mode=mode.name, address=address)
    return core.operand("the table of set_fpc", table, dense(8, n), "fb"), np.zeros(1, _WORD)


def _rows(lines: Array, n: int) -> Array:
    number, _, m, _ = lines.shape
    return lines.swapaxes(1, 2).reshape(number, m, -1)[..., :n]
