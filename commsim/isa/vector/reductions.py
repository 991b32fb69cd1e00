"""Sums, maxima and minima over the lanes of a repeat, of a block or of a pair."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...log.recorder import Step
from ...machine.core import Core
from ...machine.current import issuing_core
from ...machine.local_memory import BLOCK
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array
from .element_types import (
    FLOATS,
    Instruction,
    V,
    check_repeats,
    saturated,
    store,
    strides,
    tags_of,
    type_of,
    values_of,
    vector_core,
)
from .lanes import REPEAT_BYTES, enabled, layout
from .state import Register, State, register

__all__ = [
    "INDEX_VALUE", "ONLY_INDEX", "ONLY_VALUE", "VALUE_INDEX",
    "get_acc_val", "vcadd", "vcgadd", "vcgmax", "vcgmin", "vcmax", "vcmin", "vcpadd",
]  # fmt: skip

VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX = range(4)
_MOST_STRIDE = 65535


class Fold(NamedTuple):
    combine: np.ufunc
    neutral: float

    def tree(self, rows: Array, saturates: bool) -> Array:
        """Each row's result, by a balanced tree over adjacent lanes that rounds at every node."""
        while rows.shape[1] > 1:
            rows = self.combine(rows[:, ::2], rows[:, 1::2])
            rows = saturated(rows) if saturates else rows
        return rows[:, 0]


_SUM, _MAX, _MIN = Fold(np.add, 0), Fold(np.maximum, -np.inf), Fold(np.minimum, np.inf)


class Groups:
    """One instruction's source, cut into groups of adjacent lanes. Those with no enabled lane give no result."""

    def __init__(self, core: Core, of: "Reduction", src: Pointer, repeat: int, src_blk: int, src_rep: int) -> None:
        state = core.unit(State)
        self.core, self.of, self.src, self.saturates = core, of, src, state.saturates
        self.dtype = type_of(of.name, "src", src, of.types)
        size = self.dtype.itemsize
        self.lanes = enabled(of.name, state.mask, repeat, size)
        self.read = strides(of.name, "src", self.lanes, size, src_blk, src_rep, (_MOST_STRIDE, _MOST_STRIDE))
        self.size = of.group(size)
        self.results = self.lanes.grouped(self.size)

    @cached_property
    def source(self) -> Operand:
        return self.core.operand(self.of.name, "src", self.src, self.read.pattern)

    def rows(self, values: Array, filler: float) -> Array:
        return self.lanes.spread(values, filler).reshape(-1, self.size)

    def folded(self) -> Array:
        rows = self.rows(values_of(self.source, self.dtype), self.of.fold.neutral)
        return self.results.pick(self.of.fold.tree(rows, self.saturates))

    def tags(self, step: Step) -> Array | None:
        tags = self.core.uninit.computed(tags_of(self.core, self.source), step)
        return None if tags is None else self.results.pick(self.rows(tags, 0).max(axis=1))

    def write(self, dst: Pointer, dst_rep: int, itemsize: int, results: Callable[[], Array]) -> None:
        """`dst_rep` counts the results of one repeat, each of `itemsize` bytes."""
        core, name = self.core, self.of.name
        type_of(name, "dst", dst, (self.dtype,))
        pitch = field(name, "dst_rep", dst_rep, _MOST_STRIDE) * self.results.width * itemsize
        if not self.lanes.count:
            return
        written = layout(self.results, itemsize, BLOCK, pitch)
        alignment = min(self.results.width * itemsize, BLOCK)
        target = core.operand(name, "dst", dst, written.pattern, alignment=alignment)
        check_repeats(core, name, "src", target, written, self.source, self.read)
        core.issue(V, (self.source,), (target,), lambda step: store(target, results(), self.tags(step)))


class Reduction(Instruction):
    def __init__(self, name: str, fold: Fold, group: Callable[[int], int], meaning: str) -> None:
        """`group` gives the lanes of a group from the element's size."""
        super().__init__(name, meaning, FLOATS)
        self.fold, self.group = fold, group


class PartReduction(Reduction):
    def __call__(self, dst: Pointer, src: Pointer, repeat: int, dst_rep: int, src_blk: int, src_rep: int) -> None:
        """The results of a repeat are consecutive, and `dst_rep` counts their whole length.

        A result whose lanes are all disabled is not written.
        """
        groups = Groups(vector_core(), self, src, repeat, src_blk, src_rep)
        groups.write(dst, dst_rep, groups.dtype.itemsize, groups.folded)


class RepeatSum(Reduction):
    def __call__(
        self, dst: Pointer, src: Pointer, repeat: int, dst_rep: int, src_blk: int, src_rep: int, mode: bool = False
    ) -> None:
        """Adjacent lanes are added in a balanced tree, with disabled ones as 0.

        Mode 0 writes one element a repeat, in count mode too, and `dst_rep` counts elements. Mode 1 writes
        no memory and leaves the total for `get_acc_val`; the repeats' sums are assumed to be added in order.
        """
        core = vector_core()
        groups = Groups(core, self, src, repeat, src_blk, src_rep)
        if not field(self.name, "mode", bool(mode) if isinstance(mode, np.bool_) else mode, 1):
            groups.write(dst, dst_rep, groups.dtype.itemsize, groups.folded)
        elif groups.lanes.count:
            total = register(core, Register.ACC_VAL, 8)

            def effect(step: Step) -> None:
                value, tags = np.add.accumulate(groups.folded())[-1:], groups.tags(step)
                bits = (saturated(value) if groups.saturates else value).view(f"u{value.itemsize}")
                store(total, bits.astype(np.uint64), None if tags is None else tags.max(keepdims=True))

            core.issue(V, (groups.source,), (total,), effect)


class RepeatExtreme(Reduction):
    def __call__(
        self, dst: Pointer, src: Pointer, repeat: int, dst_rep: int, src_blk: int, src_rep: int,
        order: int = VALUE_INDEX,
    ) -> None:  # fmt: skip
        """`order` is VALUE_INDEX, INDEX_VALUE, ONLY_VALUE or ONLY_INDEX, and `dst_rep` counts such results.

        The index is the first lane that holds the value, as an unsigned integer of the value's width;
        alone, it has 32 bits.
        """
        groups = Groups(vector_core(), self, src, repeat, src_blk, src_rep)
        order, size = field(self.name, "order", order, ONLY_INDEX), groups.dtype.itemsize
        itemsize = {ONLY_VALUE: size, ONLY_INDEX: 4}.get(order, 2 * size)

        def results() -> Array:
            best = groups.folded()
            if order == ONLY_VALUE:
                return best
            values = values_of(groups.source, groups.dtype)
            lane = groups.rows((values == best[groups.lanes.places[0]]) | np.isnan(values), 0).argmax(axis=1)
            if order == ONLY_INDEX:
                return np.asarray(lane, np.uint32)
            pair = [best.view(f"u{size}"), lane.astype(f"u{size}")]
            return np.stack(pair if order == VALUE_INDEX else pair[::-1], axis=1).view(f"u{itemsize}")

        groups.write(dst, dst_rep, itemsize, results)


def _repeat(itemsize: int) -> int:
    return REPEAT_BYTES // itemsize


def _block(itemsize: int) -> int:
    return BLOCK // itemsize


vcadd = RepeatSum("vcadd", _SUM, _repeat, "The sum of each repeat.")
vcmax = RepeatExtreme("vcmax", _MAX, _repeat, "The maximum of each repeat, and its lane.")
vcmin = RepeatExtreme("vcmin", _MIN, _repeat, "The minimum of each repeat, and its lane.")
vcgadd = PartReduction("vcgadd", _SUM, _block, "The sum of each block, added as `vcadd` does.")
vcgmax = PartReduction("vcgmax", _MAX, _block, "The maximum of each block.")
vcgmin = PartReduction("vcgmin", _MIN, _block, "The minimum of each block.")
vcpadd = PartReduction("vcpadd", _SUM, lambda _: 2, "The sum of each pair of adjacent lanes.")


def get_acc_val() -> int:
    """The bits of the total that `vcadd` left in mode 1. Reading them takes a flag from PIPE_V to PIPE_S."""
    core = issuing_core()
    return int.from_bytes(core.scalar.read(register(core, Register.ACC_VAL)), "little", signed=True)
