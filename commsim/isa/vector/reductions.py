"""Sums, maxima and minima over the lanes of a repeat, of a block or of a pair."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._engine import Operand, fold_rows
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.modes import Mask
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array
from ..control import Control
from ..definition import Issued, V, instruction, query, variant
from .element_types import (
    FLOATS,
    check_repeats,
    dtypes,
    saturated,
    store,
    strides,
    tags_of,
    type_of,
    types_on,
    values_of,
)
from .lanes import REPEAT_BYTES, Lanes, Layout, enabled, layout
from .state import Register, register

CONSTANTS = {"Order_t": r"\w+_(VALUE|INDEX)"}
VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX = range(4)
_TYPES = dtypes(FLOATS)
_ON_950 = dtypes(f"{FLOATS} s16 u16 s32 u32 s64 u64")
_OPERANDS = {"dst": _TYPES, "src": _TYPES}
_MOST_STRIDE = 65535


class Fold(NamedTuple):
    combine: np.ufunc
    sign: int
    """Of the value that changes no result."""

    def tree(self, rows: Array, saturates: bool, width: int = 0) -> Array:
        """Each row's result, by a balanced tree over adjacent lanes that rounds at every node.

        Rows are padded to `width` with the neutral value.
        """
        filler = neutral(self, rows.dtype)
        return fold_rows(self.combine, rows, rows.shape[-1], width, filler, saturated if saturates else None)


@cache
def neutral(fold: Fold, dtype: np.dtype) -> Any:
    if dtype.kind not in "iu":
        return dtype.type(fold.sign and fold.sign * np.inf)
    return dtype.type((0, np.iinfo(dtype).max, np.iinfo(dtype).min)[fold.sign])


SUM, MAX, MIN = Fold(np.add, 0), Fold(np.maximum, -1), Fold(np.minimum, 1)


class Reduction(NamedTuple):
    fold: Fold
    group_bytes: int
    """Of the lanes that give one result; 0 for a pair."""


@lru_cache(maxsize=1024)
def _geometry(
    group_bytes: int, mask: Mask, itemsize: int, has_any_repeats: bool, repeat: int, src_blk: int, src_rep: int
) -> tuple[Lanes, Layout, int, Lanes]:
    """The enabled lanes, where they lie, how many make a group, and the groups."""
    if has_any_repeats and not mask.counts:
        one, repeat = enabled(mask, 1, itemsize), field("repeat", repeat, _MOST_STRIDE)
        lanes = Lanes(one.width, repeat, repeat * one.count, one.bits)
    else:
        lanes = enabled(mask, repeat, itemsize)
    size = group_bytes // itemsize or 2
    return lanes, strides("src", lanes, itemsize, src_blk, src_rep, (_MOST_STRIDE,) * 2), size, lanes.grouped(size)


class Groups:
    """One instruction's source, cut into groups of adjacent lanes. Those with no enabled lane give no result."""

    source: Operand

    def __init__(
        self,
        core: Core,
        of: Reduction,
        src: Pointer,
        repeat: int,
        src_blk: int,
        src_rep: int,
        has_any_repeats: bool = False,
    ) -> None:
        self.fold, self.src, self.saturates = of.fold, src, core.unit(Control).saturates
        self.dtype = type_of("src", src, types_on(core, _TYPES, _ON_950) if of.group_bytes == REPEAT_BYTES else _TYPES)
        operands = core.mask_in_use(), self.dtype.itemsize, has_any_repeats, repeat, src_blk, src_rep
        is_plain = type(repeat) is type(src_blk) is type(src_rep) is int  # anything else may have no hash
        geometry = _geometry if is_plain else _geometry.__wrapped__
        self.lanes, self.read, self.size, self.results = geometry(of.group_bytes, *operands)

    def rows(self, values: Array, filler: float) -> Array:
        return self.lanes.spread(values, filler).reshape(-1, self.size)

    def folded(self) -> Array:
        values, lanes = values_of(self.source, self.dtype), self.lanes
        if lanes.count <= self.size and lanes.is_prefix:
            return self.fold.tree(values, self.saturates, self.size)
        return self.results.pick(self.fold.tree(self.rows(values, neutral(self.fold, self.dtype)), self.saturates))

    def tags(self, core: Core, step: Step) -> Array | None:
        tags = core.uninit.computed(tags_of(core, self.source), step)
        return None if tags is None else self.results.pick(self.rows(tags, 0).max(axis=1))

    def op(self, core: Core, dst: Pointer, dst_rep: int, order: int = ONLY_VALUE) -> Issued:
        """`dst_rep` counts the results of one repeat."""
        type_of("dst", dst, (self.dtype,))
        itemsize = {ONLY_VALUE: self.dtype.itemsize, ONLY_INDEX: 4}.get(order, 2 * self.dtype.itemsize)
        pitch = field("dst_rep", dst_rep, _MOST_STRIDE) * self.results.width * itemsize
        if not self.lanes.count:
            return None
        written = layout(self.results, itemsize, BLOCK, pitch)
        target = core.operand("dst", dst, written.pattern, alignment=min(self.results.width * itemsize, BLOCK))
        self.source = core.operand("src", self.src, self.read.pattern)
        check_repeats(core, "src", target, written, self.source, self.read)
        if self.fold is SUM or self.size != self.lanes.width or self.dtype not in _TYPES:
            return Op(V, (self.source,), (target,), _reduce, (target, self, order))
        overall = register(core, Register.MAX_MIN_CNT, 4)
        return Op(V, (self.source,), (target, overall), _reduce_and_note, (target, self, order, overall))

    def note_extreme(self, core: Core, step: Step, overall: Operand) -> None:
        """The value of all repeats' extreme, and its place among all their lanes."""
        values, tags = values_of(self.source, self.dtype), self.tags(core, step)
        first = values.argmax() if self.fold is MAX else values.argmin()
        words = np.array([values.view(f"u{values.itemsize}")[first], self.lanes.positions[first]], np.uint32)
        store(overall, words, None if tags is None else np.full(2, tags.max()))


def _reduce(core: Core, step: Step, target: Operand, groups: Groups, order: int) -> None:
    results, size = groups.folded(), groups.dtype.itemsize
    if order != ONLY_VALUE:
        values = values_of(groups.source, groups.dtype)
        lane = groups.rows((values == results[groups.lanes.places[0]]) | np.isnan(values), 0).argmax(axis=1)
        if order == ONLY_INDEX:
            results = lane.astype(np.uint32)
        else:
            pair = [results.view(f"u{size}"), lane.astype(f"u{size}")]
            results = np.stack(pair if order == VALUE_INDEX else pair[::-1], axis=1).view(f"V{2 * size}")
    store(target, results, groups.tags(core, step))


def _reduce_and_note(core: Core, step: Step, target: Operand, groups: Groups, order: int, overall: Operand) -> None:
    groups.note_extreme(core, step, overall)
    _reduce(core, step, target, groups, order)


def _accumulate(core: Core, step: Step, total: Operand, groups: Groups) -> None:
    value, tags = np.add.accumulate(groups.folded())[-1:], groups.tags(core, step)
    bits = (saturated(value) if groups.saturates else value).view(f"u{value.itemsize}")
    store(total, bits.astype(np.uint64), None if tags is None else tags.max(keepdims=True))


@instruction(V, types=_OPERANDS)
def vcadd(
    core: Core, dst: Pointer, src: Pointer, repeat: int, dst_rep: int, src_blk: int, src_rep: int, mode: bool = False
) -> Issued:
    """The sum of each repeat. Types: f16, f32; on the 950 also integers of 16 bits or more.

    Adjacent lanes are added in a balanced tree, with disabled ones as 0.

    Mode 0 writes one element a repeat, in count mode too, and `dst_rep` counts elements. Mode 1 writes
    no memory and leaves the total for `get_acc_val`; the repeats' sums are assumed to be added in order.
    """
    groups = Groups(core, Reduction(SUM, REPEAT_BYTES), src, repeat, src_blk, src_rep)
    if not field("mode", bool(mode) if isinstance(mode, np.bool_) else mode, 1):
        return groups.op(core, dst, dst_rep)
    if not groups.lanes.count:
        return None
    total, groups.source = register(core, Register.ACC_VAL, 8), core.operand("src", src, groups.read.pattern)
    return Op(V, (groups.source,), (total,), _accumulate, (total, groups))


def _extreme(
    fold: Fold, core: Core, dst: Pointer, src: Pointer, repeat: int, dst_rep: int, src_blk: int, src_rep: int,
    order: int = VALUE_INDEX,
) -> Issued:  # fmt: skip
    """Types as `vcadd`. `order` is VALUE_INDEX, INDEX_VALUE, ONLY_VALUE or ONLY_INDEX; `dst_rep` counts results.

    The index is the first lane that holds the value, as an unsigned integer of the value's width;
    alone, it has 32 bits.
    """
    groups = Groups(core, Reduction(fold, REPEAT_BYTES), src, repeat, src_blk, src_rep)
    return groups.op(core, dst, dst_rep, field("order", order, ONLY_INDEX))


def _of_parts(
    row: Reduction, core: Core, dst: Pointer, src: Pointer, repeat: int, dst_rep: int, src_blk: int, src_rep: int
) -> Issued:
    """Types: f16, f32. The results of a repeat are consecutive, and `dst_rep` counts their whole length.

    A result whose lanes are all disabled is not written.
    """
    return Groups(core, row, src, repeat, src_blk, src_rep).op(core, dst, dst_rep)


vcmax = variant(_extreme, MAX, V, "The maximum of each repeat, and its lane.", types=_OPERANDS)
vcmin = variant(_extreme, MIN, V, "The minimum of each repeat, and its lane.", types=_OPERANDS)
vcgadd = variant(_of_parts, Reduction(SUM, BLOCK), V, "The sum of each block, as `vcadd` adds.", types=_OPERANDS)
vcgmax = variant(_of_parts, Reduction(MAX, BLOCK), V, "The maximum of each block.", types=_OPERANDS)
vcgmin = variant(_of_parts, Reduction(MIN, BLOCK), V, "The minimum of each block.", types=_OPERANDS)
vcpadd = variant(_of_parts, Reduction(SUM, 0), V, "The sum of each pair of adjacent lanes.", types=_OPERANDS)


@query()
def get_acc_val(core: Core) -> int:
    """The bits of the total that `vcadd` left in mode 1. Reading them takes a flag from PIPE_V to PIPE_S."""
    return int.from_bytes(core.read_scalar(register(core, Register.ACC_VAL)), "little", signed=True)


@query()
def get_max_min_cnt(core: Core) -> int:
    """The bits of the extreme of all repeats of the last `vcmax` or `vcmin`, and from bit 32 its first index.

    Reading them takes a flag from PIPE_V to PIPE_S.
    """
    return int.from_bytes(core.read_scalar(register(core, Register.MAX_MIN_CNT)), "little", signed=True)
