"""Instructions that compute each lane from the same lane of their sources: what they share.

engine/isa/vector.cpp takes each call through these steps. It remembers the plans, and computes the plain cases.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._engine import Elementwise as CompiledElementwise, Operand
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.modes import Mask
from ...machine.operand_errors import field
from ...memory.pattern import Array
from ...memory.poison import merged
from ..control import Control
from . import bits
from .element_types import (
    BYTE,
    TYPES,
    flushed,
    same_size,
    saturated,
    store,
    strides,
    tags_of,
    values_of,
    wrong_type,
)
from .lanes import MOST_REPEATS, Lanes, Layout, enabled, layout, whole
from .overlap import Overlap, illegal, overlap
from .state import State

BINARY_STRIDES, UNARY_STRIDES = (255, 255), (65535, 4095)
_ACCUMULATING_TYPES = (TYPES["f16"], TYPES["f32"], TYPES["s32"])


@dataclass(eq=False)
class Elementwise:
    """One such row. `function` takes the destination's old values if `reads_dst`, the sources, and scalars."""

    function: Callable[..., Any]
    operands: tuple[str, ...]
    types: tuple[np.dtype, ...]
    more_on_950: tuple[np.dtype, ...] = ()
    sources: tuple[np.dtype, ...] = ()
    """Their types, if those are not the destination's."""
    moves: bool = False
    """It does no arithmetic on its data. To such instructions and to logic, only the size of a type matters."""
    is_logic: bool = False
    shifts: bool = False
    accumulates: bool = False
    flushes: bool = False
    """The 950 takes its subnormal operands and results as zero, unless the call asks to keep them."""
    reads_dst: bool = False
    widens: bool = False
    """It also takes f16 sources with an f32 destination."""
    has_binary_strides: bool = False
    """Even with one source."""
    counts_each_repeat: bool = False
    """In count mode the count is that of one repeat, and `repeat` applies."""

    def source_types(self, dtype: np.dtype) -> list[np.dtype]:
        """For a destination of that type."""
        if self.sources:
            return list(self.sources)
        if self.moves or self.is_logic:
            return [*same_size(dtype)]
        return [dtype, TYPES["f16"]] if self.widens and dtype == TYPES["f32"] else [dtype]

    def settings(self, core: Core) -> Sequence[Any]:
        """What else `function` takes from the core, at issue."""
        return ()

    def lanes_of(self, lanes: Lanes, name: str) -> Lanes:
        """An operand's elements are the instruction's lanes, unless it packs several into one."""
        return lanes

    @cached_property
    def engine(self) -> CompiledElementwise:
        return CompiledElementwise(self, self.operands, self.reads_dst)

    def arithmetic(self, core: Core, dtype: np.dtype) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """The function that the core's settings call for, and its last arguments if the call has no scalars."""
        return self._under(core, dtype), tuple(self.settings(core))

    def _under(self, core: Core, dtype: np.dtype) -> Callable[..., Any]:
        """`function`, as the core's settings change it."""
        control, function = core.unit(Control), self.function
        if self.moves or self.is_logic or self.shifts:
            return function
        if dtype.kind in "iu":
            return (
                partial(_clipped, function, dtype)
                if control.saturates_integers and not (self.sources or self.flushes)
                else function
            )
        if self.flushes and core.device.chip.family == "950" and not core.unit(State).keeps_subnormals:
            function = partial(_flushed, function)
        return partial(_saturated, function) if control.saturates else function

    def plan(
        self, is_950: bool, mask: Mask, repeat: int, steps: Sequence[int], types: Sequence[np.dtype]
    ) -> tuple[Layout, ...]:
        """Check the strides and types, and lay out the operands; not at all if no lane is enabled."""
        names, number = self.operands, len(self.operands)
        if types[0] not in (taken := self.types + self.more_on_950 * is_950):
            raise wrong_type("dst", types[0], taken)
        for i in range(1, number):
            allowed = [each for each in self.source_types(types[0]) if i == 1 or each.itemsize == types[1].itemsize]
            if types[i] not in allowed:
                raise wrong_type(names[i], types[i], allowed)
        if mask.counts and self.counts_each_repeat:
            lanes = whole(mask.elements(field("repeat", repeat, MOST_REPEATS)), repeat)
        else:
            lanes = enabled(mask, repeat, max(dtype.itemsize for dtype in types))
        most = BINARY_STRIDES if number == 3 or self.has_binary_strides else UNARY_STRIDES
        layouts = tuple(
            strides(each, self.lanes_of(lanes, each), dtype.itemsize, blk, rep, most)
            for each, blk, rep, dtype in zip(names, steps, steps[number:], types, strict=False)
        )
        return layouts if lanes.count else ()

    def check_overlaps(
        self, core: Core, operands: Sequence[Operand], layouts: Sequence[Layout], dtype: np.dtype
    ) -> bool:
        """Report illegal overlaps. True if the repeats must run one after another."""
        target, written, is_serial = operands[0], layouts[0], False
        for i in range(0 if self.reads_dst else 1, len(operands)):
            source, read, distance = operands[i], layouts[i], operands[i].start - target.start
            if source.start >= target.end or target.start >= source.end or source.memory is not target.memory:
                continue
            if read is written and not distance and written.pattern.index is None:
                continue
            found = overlap(written, read, distance)
            is_serial |= Overlap.ACROSS_REPEATS in found
            may_accumulate = self.accumulates and i == 2 and dtype in _ACCUMULATING_TYPES and not distance
            if may_accumulate and not (written.repeat_pitch and read.repeat_pitch):
                found &= ~Overlap.ACROSS_REPEATS
            if found:
                core.report(illegal(self.operands[i], target.label, found))
        return is_serial

    def compute(
        self, core: Core, step: Step, function: Callable[..., Any], operands: Sequence[Operand],
        layouts: Sequence[Layout], types: Sequence[np.dtype], is_serial: bool, scalars: Sequence[Any],
    ) -> None:  # fmt: skip
        """With gaps in the operands, with uninitialised data, or repeat after repeat."""
        for part in _by_repeat(operands, layouts) if is_serial else [operands]:
            target, sources = part[0], [*zip(part, types, strict=True)][not self.reads_dst :]
            result, tags = function(*[values_of(*source) for source in sources], *scalars), None
            for operand, _ in sources:
                if (found := tags_of(core, operand)) is not None:
                    tags = merged(tags, _resized(found, len(result)))
            if tags is not None and (
                self.is_logic or (self.shifts and scalars and not scalars[1])
            ):  # a shift that rounds carries
                compute = partial(_on_bytes, self, sources[0][1], scalars)
                bits.store_logic(core, target, [operand for operand, _ in sources], compute, tags, step)
                continue
            if tags is not None and not self.moves:
                tags = core.uninit.computed(tags, step)
            store(target, result, tags)


def _clipped(function: Callable[..., Array], dtype: np.dtype, *operands: Array) -> Array:
    limits, exact = np.iinfo(dtype), function(*(np.asarray(each).astype(object) for each in operands))
    return np.asarray(np.clip(exact, limits.min, limits.max), dtype)


def _flushed(function: Callable[..., Array], *operands: Array) -> Array:
    return flushed(function(*map(flushed, operands)))


def _saturated(function: Callable[..., Array], *operands: Any) -> Array:
    return saturated(function(*operands))


def _on_bytes(row: Elementwise, dtype: np.dtype, scalars: Sequence[Any], *sources: Array) -> Array:
    return np.asarray(row.function(*(source.view(dtype) for source in sources), *scalars)).view(BYTE)


def _resized(tags: Array, count: int) -> Array:
    """Between lanes and the bytes that pack two of them."""
    if len(tags) > count:
        tags = tags.reshape(count, -1).max(axis=1)
    return tags if len(tags) == count else tags.repeat(count // len(tags))


def _by_repeat(operands: Sequence[Operand], layouts: Sequence[Layout]) -> list[Sequence[Operand]]:
    columns = [
        [
            Operand(
                operand.buffer,
                operand.start + repeat * each.repeat_pitch,
                layout(lanes, each.itemsize, each.block_pitch).pattern,
            )
            for repeat, lanes in enumerate(each.lanes.each_repeat())
        ]
        for operand, each in zip(operands, layouts, strict=True)
    ]
    return list(zip(*columns, strict=True))
