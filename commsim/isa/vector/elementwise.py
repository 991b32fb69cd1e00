"""Instructions that compute each lane from the same lane of their sources: the one path that they share."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from ...log.recorder import Step
from ...machine.core import Core
from ...machine.operand import Operand
from ...machine.pointer import Pointer
from ...machine.uninit import merged
from ...memory.pattern import Array
from . import bits
from .element_types import (
    BYTE,
    TYPES,
    Instruction,
    V,
    report,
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
from .lanes import Lanes, Layout, Mask, enabled, layout
from .overlap import Overlap, illegal, overlap
from .state import State

BINARY_STRIDES, UNARY_STRIDES = (255, 255), (65535, 4095)
_MOST_CALLS = 512
_identity = attrgetter("_buffer", "_address", "dtype")
_ACCUMULATING_TYPES = (TYPES["f16"], TYPES["f32"], TYPES["s32"])
_Part = tuple[Operand, list[tuple[Operand, np.dtype]]]
"""A target with its sources: for all repeats, or for one if they must run in order."""


class Elementwise(Instruction):
    """`function` takes the destination's old values if `reads_dst`, then the sources, then any scalars."""

    operands: tuple[str, ...] = ("dst", "src")
    most_strides = UNARY_STRIDES

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        types: str,
        meaning: str,
        *,
        moves: bool = False,
        accumulates: bool = False,
        reads_dst: bool = False,
        widens: bool = False,
        is_logic: bool = False,
    ) -> None:
        """One that `moves` data does no arithmetic on it. One that `widens` also takes f16 sources with an f32 dst.

        To logic and to moves, only the size of a type matters.
        """
        super().__init__(name, meaning + " An f32 `dst` also takes f16 sources." * widens, types)
        self.function, self.moves, self.accumulates, self.reads_dst = function, moves, accumulates, reads_dst
        self.is_logic = is_logic
        self.source_types = {dtype: same_size(dtype) if moves or is_logic else [dtype] for dtype in self.types}
        """By the destination's type."""
        if widens:
            self.source_types[TYPES["f32"]].append(TYPES["f16"])

    def lanes_of(self, lanes: Lanes, name: str) -> Lanes:
        """An operand's elements are the instruction's lanes, unless it packs several into one."""
        return lanes

    def is_bitwise(self, *scalars: Any) -> bool:
        """Whether each bit of the result depends on at most one bit of each source."""
        return self.is_logic

    def run(
        self, core: Core, pointers: Sequence[Pointer], repeat: int, steps: tuple[int, ...], scalars: Sequence[Any] = ()
    ) -> None:
        """`steps` holds each operand's block stride, then each one's repeat stride."""
        state = core.unit(State)
        try:
            key = (self, state.mask, repeat, steps, *map(_identity, pointers))
        except AttributeError:
            key = None  # `_checked` says which operand is no pointer
        if (call := state.calls.get(key)) is None:
            reports = core.recorder.reports
            if (call := self._checked(core, pointers, repeat, steps)) is None:
                return
            if core.recorder.reports == reports and len(state.calls) < _MOST_CALLS:
                state.calls[key] = call
        saturates = state.saturates and not self.moves
        core.issue(V, call.reads, call.writes, partial(self._compute, core, call, scalars, saturates))

    def _compute(self, core: Core, call: "Call", scalars: Sequence[Any], saturates: bool, step: Step) -> None:
        target = call.writes[0]
        if call.clean_at == target.memory.spoilt and not saturates:
            target.put(self.function(*call.views, *scalars))
            return
        for target, sources in call.parts:
            result, tags = self.function(*[values_of(*source) for source in sources], *scalars), None
            for operand, _ in sources:
                if (found := tags_of(core, operand)) is not None:
                    tags = merged(tags, _resized(found, len(result)))
            if tags is not None and self.is_bitwise(*scalars):
                compute = partial(self._on_bytes, sources[0][1], scalars)
                bits.store_logic(core, target, [operand for operand, _ in sources], compute, tags, step)
                continue
            if tags is not None and not self.moves:
                tags = core.uninit.computed(tags, step)
            store(target, saturated(result) if saturates else result, tags)
            if tags is None and call.is_dense:
                call.clean_at = target.memory.spoilt

    def _on_bytes(self, dtype: np.dtype, scalars: Sequence[Any], *sources: Array) -> Array:
        return np.asarray(self.function(*(source.view(dtype) for source in sources), *scalars)).view(BYTE)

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
        name, names = self.name, self.operands
        types = [type_of(name, names[i], pointer) for i, pointer in enumerate(pointers)]
        layouts = _plan(self, core.unit(State).mask, repeat, *steps, *types)
        if not layouts:
            return [], (), False
        if not steps[0]:
            warn_of_zero_stride(core, name, layouts[0])
        operands = [core.operand(name, names[i], pointers[i], each.pattern) for i, each in enumerate(layouts)]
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
        """For a dense call: its memory's `spoilt` when it last found no junk in its sources."""


def _resized(tags: Array, count: int) -> Array:
    """Between lanes and the bytes that pack two of them."""
    if len(tags) > count:
        tags = tags.reshape(count, -1).max(axis=1)
    return tags if len(tags) == count else tags.repeat(count // len(tags))


@lru_cache(maxsize=4096, typed=True)
def _plan(instruction: Elementwise, mask: Mask, repeat: int, *rest: Any) -> tuple[Layout, ...]:
    """Check the strides and types in `rest`, and lay out the operands; not at all if no lane is enabled."""
    name, names, number = instruction.name, instruction.operands, len(instruction.operands)
    types = rest[2 * number :]
    if types[0] not in instruction.source_types:
        raise wrong_type(name, "dst", types[0], instruction.source_types)
    for i in range(1, number):
        allowed = [each for each in instruction.source_types[types[0]] if i == 1 or each.itemsize == types[1].itemsize]
        if types[i] not in allowed:
            raise wrong_type(name, names[i], types[i], allowed)
    lanes = enabled(name, mask, repeat, max(dtype.itemsize for dtype in types))
    layouts = tuple(
        strides(name, each, instruction.lanes_of(lanes, each), dtype.itemsize, blk, rep, instruction.most_strides)
        for each, blk, rep, dtype in zip(names, rest, rest[number:], types, strict=False)
    )
    return layouts if lanes.count else ()


def _check_overlaps(
    core: Core, instruction: Elementwise, operands: Sequence[Operand], layouts: Sequence[Layout], dtype: np.dtype
) -> bool:
    """Report illegal overlaps. True if the repeats must run one after another."""
    target, written, is_serial = operands[0], layouts[0], False
    for i in range(0 if instruction.reads_dst else 1, len(operands)):
        source, read, distance = operands[i], layouts[i], operands[i].start - target.start
        if source.start >= target.end or target.start >= source.end:
            continue
        if read is written and not distance and written.pattern.index is None:
            continue
        found = overlap(written, read, distance)
        is_serial |= Overlap.ACROSS_REPEATS in found
        may_accumulate = instruction.accumulates and i == 2 and dtype in _ACCUMULATING_TYPES and not distance
        if may_accumulate and not (written.repeat_pitch and read.repeat_pitch):
            found &= ~Overlap.ACROSS_REPEATS
        if found:
            report(core, illegal(instruction.name, instruction.operands[i], target.label, found))
    return is_serial


def _by_repeat(operands: Sequence[Operand], layouts: Sequence[Layout]) -> list[Sequence[Operand]]:
    columns = [
        [
            Operand(
                operand.buffer,
                operand.start + repeat * whole.repeat_pitch,
                layout(lanes, whole.itemsize, whole.block_pitch).pattern,
            )
            for repeat, lanes in enumerate(whole.lanes.each_repeat())
        ]
        for operand, whole in zip(operands, layouts, strict=True)
    ]
    return list(zip(*columns, strict=True))
