"""Instructions that compute each lane from the same lane of their sources: their signatures, and their one path."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ....log.recorder import Step
from ....memory.pattern import Array
from ...checks import field
from ...core import Core
from ...junk import merged
from ...operand import Operand
from ...pointer import Pointer
from .instruction import (
    TYPES,
    Instruction,
    V,
    report,
    saturated,
    scalar_of,
    store,
    strides,
    tags_of,
    type_of,
    values_of,
    vector_core,
    warn_of_zero_stride,
    wrong_type,
)
from .lanes import Lanes, Layout, Mask, enabled, layout
from .overlap import Overlap, illegal, overlap
from .state import State

BINARY_STRIDES, UNARY_STRIDES = (255, 255), (65535, 4095)
_ACCUMULATING_TYPES = (TYPES["f16"], TYPES["f32"], TYPES["s32"])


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
    ) -> None:
        """One that `moves` data does no arithmetic on it. One that `widens` also takes f16 sources with an f32 dst."""
        super().__init__(name, meaning + " An f32 `dst` also takes f16 sources." * widens, types)
        self.function, self.moves, self.accumulates, self.reads_dst = function, moves, accumulates, reads_dst
        self.source_types = {dtype: [dtype] for dtype in self.types}
        """By the destination's type."""
        if widens:
            self.source_types[TYPES["f32"]].append(TYPES["f16"])

    def lanes_of(self, lanes: Lanes, name: str) -> Lanes:
        """An operand's elements are the instruction's lanes, unless it packs several into one."""
        return lanes

    def run(
        self, core: Core, pointers: Sequence[Pointer], repeat: int, steps: tuple[int, ...], scalars: Sequence[Any] = ()
    ) -> None:
        """`steps` holds each operand's block stride, then each one's repeat stride."""
        name, state = self.name, core.unit(State)
        types = [type_of(name, operand, pointer) for operand, pointer in zip(self.operands, pointers, strict=True)]
        layouts = plan(self, state.mask, repeat, *steps, *types)
        if not layouts:
            return
        if not steps[0]:
            warn_of_zero_stride(core, name, layouts[0])
        operands = [core.operand(name, self.operands[i], pointers[i], each.pattern) for i, each in enumerate(layouts)]
        first = 0 if self.reads_dst else 1
        is_serial = check_overlaps(core, self, operands, layouts, types[0], first)
        saturates = state.saturates and not self.moves

        def effect(step: Step) -> None:
            for part in _by_repeat(operands, layouts) if is_serial else (operands,):
                tags, values = None, []
                for source, dtype in zip(part[first:], types[first:], strict=True):
                    values.append(values_of(source, dtype))
                    if (found := tags_of(core, source)) is not None:
                        tags = merged(tags, found)
                result = self.function(*values, *scalars)
                if tags is not None:
                    tags = _resized(tags, len(result))
                    tags = tags if self.moves else core.junk.computed(tags, step)
                store(part[0], saturated(result) if saturates else result, tags)

        core.issue(V, operands[first:], operands[:1], effect)


def _resized(tags: Array, count: int) -> Array:
    """Between lanes and the bytes that pack two of them."""
    if len(tags) > count:
        tags = tags.reshape(count, -1).max(axis=1)
    return tags if len(tags) == count else tags.repeat(count // len(tags))


@lru_cache(maxsize=4096, typed=True)
def plan(instruction: Elementwise, mask: Mask, repeat: int, *rest: Any) -> tuple[Layout, ...]:
    """Check the strides and types in `rest`, and lay out the operands; not at all if no lane is enabled."""
    name, names, number = instruction.name, instruction.operands, len(instruction.operands)
    types = rest[2 * number :]
    if types[0] not in instruction.source_types:
        raise wrong_type(name, "dst", types[0], instruction.source_types)
    for i in range(1, number):
        allowed = instruction.source_types[types[0]] if i == 1 else [types[1]]
        if types[i] not in allowed:
            raise wrong_type(name, names[i], types[i], allowed)
    lanes = enabled(name, mask, repeat, max(dtype.itemsize for dtype in types))
    layouts = tuple(
        strides(name, each, instruction.lanes_of(lanes, each), dtype.itemsize, blk, rep, instruction.most_strides)
        for each, blk, rep, dtype in zip(names, rest, rest[number:], types, strict=False)
    )
    return layouts if lanes.count else ()


def check_overlaps(
    core: Core,
    instruction: Elementwise,
    operands: Sequence[Operand],
    layouts: Sequence[Layout],
    dtype: np.dtype,
    first: int = 1,
) -> bool:
    """Report illegal overlaps with operands from `first` on. True if the repeats must run one after another."""
    target, written, is_serial = operands[0], layouts[0], False
    for i in range(first, len(operands)):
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


class Binary(Elementwise):
    operands = ("dst", "src0", "src1")
    most_strides = BINARY_STRIDES

    def __call__(
        self, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
        dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
    ) -> None:  # fmt: skip
        self.run(vector_core(), (dst, src0, src1), repeat, (dst_blk, src0_blk, src1_blk, dst_rep, src0_rep, src1_rep))


class Unary(Elementwise):
    def __call__(
        self, dst: Pointer, src: Pointer, repeat: int, dst_blk: int, src_blk: int, dst_rep: int, src_rep: int
    ) -> None:
        core = vector_core()
        self.run(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), self.settings(core))

    def settings(self, core: Core) -> Sequence[Any]:
        """What else `function` takes from the core, at issue."""
        return ()


class WithScalar(Elementwise):
    def __call__(
        self, dst: Pointer, src: Pointer, scalar: float, repeat: int,
        dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
    ) -> None:  # fmt: skip
        core = vector_core()
        value = scalar_of(self.name, scalar, type_of(self.name, "src", src))
        self.run(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), (value,))


class Shift(Elementwise):
    def __call__(
        self, dst: Pointer, src: Pointer, shift: int, repeat: int,
        dst_blk: int, src_blk: int, dst_rep: int, src_rep: int, round_en: bool = False,
    ) -> None:  # fmt: skip
        """`shift` is at most the type's width. `round_en` adds the last bit that a signed right shift drops."""
        core = vector_core()
        shift = field(self.name, "shift", shift, 8 * type_of(self.name, "src", src).itemsize)
        self.run(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep), (shift, bool(round_en)))


class Fill(Elementwise):
    operands = ("dst",)

    def __call__(
        self, dst: Pointer, scalar: float, repeat: int, dst_blk: int, src_blk: int, dst_rep: int, src_rep: int
    ) -> None:
        """The two source strides have no effect."""
        core = vector_core()
        value = scalar_of(self.name, scalar, type_of(self.name, "dst", dst))
        self.run(core, (dst,), repeat, (dst_blk, dst_rep), (value,))
