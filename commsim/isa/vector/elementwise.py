"""Instructions that compute each lane from the same lane of their sources: the one path that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from ...log.recorder import Step
from ...machine.core import Core
from ...machine.modes import Mask
from ...machine.op import Op
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array
from ...memory.poison import merged
from ..control import Control
from ..definition import V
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
    type_of,
    values_of,
    warn_of_zero_stride,
    wrong_type,
)
from .lanes import MOST_REPEATS, Lanes, Layout, enabled, layout, whole
from .overlap import Overlap, illegal, overlap
from .state import State, mask_in_use

BINARY_STRIDES, UNARY_STRIDES = (255, 255), (65535, 4095)
_MOST_CALLS = 512
_identity = attrgetter("_buffer", "_address", "dtype")
_ACCUMULATING_TYPES = (TYPES["f16"], TYPES["f32"], TYPES["s32"])
_Part = tuple[Operand, list[tuple[Operand, np.dtype]]]
"""A target with its sources: for all repeats, or for one if they must run in order."""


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
            return same_size(dtype)
        return [dtype, TYPES["f16"]] if self.widens and dtype == TYPES["f32"] else [dtype]

    def settings(self, core: Core) -> Sequence[Any]:
        """What else `function` takes from the core, at issue."""
        return ()

    def lanes_of(self, lanes: Lanes, name: str) -> Lanes:
        """An operand's elements are the instruction's lanes, unless it packs several into one."""
        return lanes

    def op(
        self, core: Core, pointers: Sequence[Pointer], repeat: int, steps: tuple[int, ...], scalars: Sequence[Any] = ()
    ) -> Op | None:
        """`steps` holds each operand's block stride, then each one's repeat stride."""
        state = core.unit(State)
        try:
            key = (self, mask_in_use(core), repeat, steps, *map(_identity, pointers))
        except AttributeError:
            key = None  # `_checked` says which operand is no pointer
        if (call := state.calls.get(key)) is None:
            reports = core.recorder.reports
            if (call := self._checked(core, pointers, repeat, steps)) is None:
                return None
            if core.recorder.reports == reports and len(state.calls) < _MOST_CALLS:
                state.calls[key] = call
        control, function = core.unit(Control), self.function
        if control.saturates or control.saturates_integers or self.flushes:
            function = self._under(core, pointers[0].dtype)
        return Op(V, call.reads, call.writes, _compute, (self, function, call, scalars))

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

    def _checked(self, core: Core, pointers: Sequence[Pointer], repeat: int, steps: tuple[int, ...]) -> "Call | None":
        first = 0 if self.reads_dst else 1
        operands, layouts, is_serial = self.operands_of(core, pointers, repeat, steps)
        if not operands:
            return None
        parts = [
            (part[0], [(part[i], pointers[i].dtype) for i in range(first, len(part))])
            for part in (_by_repeat(operands, layouts) if is_serial else [operands])
        ]
        return Call(tuple(operands[first:]), (operands[0],), parts)

    def operands_of(
        self, core: Core, pointers: Sequence[Pointer], repeat: int, steps: tuple[int, ...]
    ) -> tuple[list[Operand], tuple[Layout, ...], bool]:
        """Check a call. Gives its operands and their layouts, and whether its repeats depend on one another."""
        types = list(map(type_of, self.operands, pointers))
        layouts = _plan(self, core.device.chip.family == "950", mask_in_use(core), repeat, *steps, *types)
        if not layouts:
            return [], (), False
        if not steps[0]:
            warn_of_zero_stride(core, layouts[0])
        operands = list(map(core.operand, self.operands, pointers, [each.pattern for each in layouts]))
        return operands, layouts, _check_overlaps(core, self, operands, layouts, types[0])


class Call:
    """One that has passed every check."""

    __slots__ = ("clean_at", "is_dense", "parts", "reads", "views", "writes")

    def __init__(self, reads: tuple[Operand, ...], writes: tuple[Operand], parts: list[_Part]) -> None:
        self.reads, self.writes, self.parts = reads, writes, parts
        memory = writes[0].memory
        self.is_dense = len(parts) == 1 and all(e.pattern.is_dense and e.memory is memory for e in reads + writes)
        self.views = [values_of(*source) for source in parts[0][1]] if self.is_dense else []
        """The sources' values, which stay true for the whole launch."""
        self.clean_at = -1
        """For a dense call: its memory's `spoilt` when it last found no uninitialised data in its sources."""


def _clipped(function: Callable[..., Array], dtype: np.dtype, *operands: Array) -> Array:
    limits, exact = np.iinfo(dtype), function(*(np.asarray(each).astype(object) for each in operands))
    return np.asarray(np.clip(exact, limits.min, limits.max), dtype)


def _flushed(function: Callable[..., Array], *operands: Array) -> Array:
    return flushed(function(*map(flushed, operands)))


def _saturated(function: Callable[..., Array], *operands: Any) -> Array:
    return saturated(function(*operands))


def _compute(
    core: Core, step: Step, row: Elementwise, function: Callable[..., Any], call: Call, scalars: Sequence[Any]
) -> None:
    target = call.writes[0]
    if call.clean_at == target.memory.spoilt:
        target.put(function(*call.views, *scalars))
        return
    for target, sources in call.parts:
        result, tags = function(*[values_of(*source) for source in sources], *scalars), None
        for operand, _ in sources:
            if (found := tags_of(core, operand)) is not None:
                tags = merged(tags, _resized(found, len(result)))
        if tags is not None and (
            row.is_logic or (row.shifts and scalars and not scalars[1])
        ):  # a shift that rounds carries
            compute = partial(_on_bytes, row, sources[0][1], scalars)
            bits.store_logic(core, target, [operand for operand, _ in sources], compute, tags, step)
            continue
        if tags is not None and not row.moves:
            tags = core.uninit.computed(tags, step)
        store(target, result, tags)
        if tags is None and call.is_dense:
            call.clean_at = target.memory.spoilt


def _on_bytes(row: Elementwise, dtype: np.dtype, scalars: Sequence[Any], *sources: Array) -> Array:
    return np.asarray(row.function(*(source.view(dtype) for source in sources), *scalars)).view(BYTE)


def _resized(tags: Array, count: int) -> Array:
    """Between lanes and the bytes that pack two of them."""
    if len(tags) > count:
        tags = tags.reshape(count, -1).max(axis=1)
    return tags if len(tags) == count else tags.repeat(count // len(tags))


@lru_cache(maxsize=4096, typed=True)
def _plan(row: Elementwise, is_950: bool, mask: Mask, repeat: int, *rest: Any) -> tuple[Layout, ...]:
    """Check the strides and types in `rest`, and lay out the operands; not at all if no lane is enabled."""
    names, number = row.operands, len(row.operands)
    types = rest[2 * number :]
    if types[0] not in (taken := row.types + row.more_on_950 * is_950):
        raise wrong_type("dst", types[0], taken)
    for i in range(1, number):
        allowed = [each for each in row.source_types(types[0]) if i == 1 or each.itemsize == types[1].itemsize]
        if types[i] not in allowed:
            raise wrong_type(names[i], types[i], allowed)
    if mask.counts and row.counts_each_repeat:
        lanes = whole(mask.elements(field("repeat", repeat, MOST_REPEATS)), repeat)
    else:
        lanes = enabled(mask, repeat, max(dtype.itemsize for dtype in types))
    most = BINARY_STRIDES if number == 3 or row.has_binary_strides else UNARY_STRIDES
    layouts = tuple(
        strides(each, row.lanes_of(lanes, each), dtype.itemsize, blk, rep, most)
        for each, blk, rep, dtype in zip(names, rest, rest[number:], types, strict=False)
    )
    return layouts if lanes.count else ()


def _check_overlaps(
    core: Core, row: Elementwise, operands: Sequence[Operand], layouts: Sequence[Layout], dtype: np.dtype
) -> bool:
    """Report illegal overlaps. True if the repeats must run one after another."""
    target, written, is_serial = operands[0], layouts[0], False
    for i in range(0 if row.reads_dst else 1, len(operands)):
        source, read, distance = operands[i], layouts[i], operands[i].start - target.start
        if source.start >= target.end or target.start >= source.end or source.memory is not target.memory:
            continue
        if read is written and not distance and written.pattern.index is None:
            continue
        found = overlap(written, read, distance)
        is_serial |= Overlap.ACROSS_REPEATS in found
        may_accumulate = row.accumulates and i == 2 and dtype in _ACCUMULATING_TYPES and not distance
        if may_accumulate and not (written.repeat_pitch and read.repeat_pitch):
            found &= ~Overlap.ACROSS_REPEATS
        if found:
            core.report(illegal(row.operands[i], target.label, found))
    return is_serial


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
