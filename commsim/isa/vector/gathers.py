"""Instructions that move elements to other lanes. Most learn their footprint from their data."""

from functools import lru_cache

import numpy as np

from ...log.recorder import Step
from ...machine import operand_errors, taint
from ...machine.core import Core, Work
from ...machine.current import issuing_core
from ...machine.local_memory import BLOCK
from ...machine.operand import Operand
from ...machine.pointer import Pointer
from ...machine.queues import WaitCondition
from ...machine.uninit import merged
from ...memory.pattern import Array, Pattern, dense, indexed
from ..addressing import pointer as pointer_at
from . import bits
from .element_types import (
    WORDS,
    V,
    check_repeats,
    dtypes,
    same_size,
    store,
    strides,
    tags_of,
    type_of,
    values_of,
    vector_core,
    warn_of_zero_stride,
)
from .lanes import MOST_REPEATS, REPEAT_BYTES, Lanes, Layout, enabled, layout, whole
from .state import Register, State, register

__all__ = ["get_rsvd_cnt", "vbrcb", "vgather", "vgatherb", "vreducev2"]

_WORDS, _OFFSETS = dtypes(WORDS), dtypes("u32 s32")
_MOST_STRIDES = (65535, 4095)
_BLOCKS = REPEAT_BYTES // BLOCK
_FIXED_PATTERNS = {1: (2, 0), 2: (2, 1), 3: (4, 0), 4: (4, 1), 5: (4, 2), 6: (4, 3), 7: (1, 0)}
"""One lane in how many is kept, and which."""


def vbrcb(dst: Pointer, src: Pointer, dst_blk: int, dst_rep: int, repeat: int) -> None:
    """Each repeat takes the next 8 elements of `src`, and fills one block with each. 16- and 32-bit types.

    The mask is ignored.
    """
    name, core = "vbrcb", vector_core()
    dtype = type_of(name, "src", src, same_size(type_of(name, "dst", dst, _WORDS)))
    written = _whole_blocks(core, name, dtype, dst_blk, dst_rep, repeat)
    if not written.lanes.count:
        return
    read, copies = layout(whole(_BLOCKS, written.lanes.repeats), dtype.itemsize), BLOCK // dtype.itemsize
    target, source = core.operand(name, "dst", dst, written.pattern), core.operand(name, "src", src, read.pattern)
    check_repeats(core, name, "src", target, written, source, read)

    def effect(_: Step) -> None:
        tags = tags_of(core, source)
        store(target, source.get(dtype).repeat(copies), None if tags is None else tags.repeat(copies))

    core.issue(V, (source,), (target,), effect)


def vgather(dst: Pointer, offsets: Pointer, base: int, dst_rep: int, repeat: int) -> None:
    """Lane k takes the element at UB address `base + offsets[k]`, under the mask. 16- and 32-bit types.

    `offsets` are u32, count bytes, and are consecutive across repeats. `base` is `int(pointer)`, or the pointer.
    """
    name, core = "vgather", vector_core()
    size = type_of(name, "dst", dst, _WORDS).itemsize
    lanes = enabled(name, core.unit(State).mask, repeat, size)
    _gather(core, name, dst, strides(name, "dst", lanes, size, 1, dst_rep, _MOST_STRIDES), offsets, lanes, base)


def vgatherb(dst: Pointer, offsets: Pointer, base: int, dst_rep: int, dst_blk: int, repeat: int) -> None:
    """Block k takes the block at UB address `base + offsets[k]`. 16- and 32-bit types.

    Each repeat uses 8 offsets, which are multiples of 32. The mask is ignored.
    """
    name, core = "vgatherb", vector_core()
    written = _whole_blocks(core, name, type_of(name, "dst", dst, _WORDS), dst_blk, dst_rep, repeat)
    _gather(core, name, dst, written, offsets, whole(_BLOCKS, written.lanes.repeats), base)


def _whole_blocks(core: Core, name: str, dtype: np.dtype, dst_blk: int, dst_rep: int, repeat: int) -> Layout:
    lanes = whole(REPEAT_BYTES // dtype.itemsize, operand_errors.field(name, "repeat", repeat, MOST_REPEATS))
    written = strides(name, "dst", lanes, dtype.itemsize, dst_blk, dst_rep, _MOST_STRIDES)
    if lanes.count and not dst_blk:
        warn_of_zero_stride(core, name, written)
    return written


def _gather(
    core: Core, name: str, dst: Pointer, written: Layout, offsets: Pointer, lanes: Lanes, base: int | Pointer
) -> None:
    """`lanes` are those of the offsets, each of which fetches one element or one block."""
    type_of(name, "offsets", offsets, _OFFSETS)
    address = operand_errors.field(name, "base", int(base) if isinstance(base, Pointer) else base, (1 << 62) - 1)
    if not lanes.count:
        return
    dtype, run = dst.dtype, written.lanes.count // lanes.count
    target = core.operand(name, "dst", dst, written.pattern)
    table = core.operand(name, "offsets", offsets, layout(lanes, 4).pattern)

    def prepare() -> Work:
        starts, junk = values_of(table, _OFFSETS[0]), tags_of(core, table)
        if junk is not None:
            core.uninit.used(junk, core.locate(), table.label)
            starts = np.where(junk, 0, starts)
        lowest, pattern, excess = _gathered(starts.tobytes(), dtype.itemsize, run)
        # An address alone names no allocation, and 0 is the base of offsets that are whole addresses.
        origin = base if isinstance(base, Pointer) else pointer_at(address or lowest, dtype)
        if excess is not None:
            raise operand_errors.misaligned(
                name, "base + offsets", origin._buffer, address + excess, run * dtype.itemsize
            )
        first = Pointer(origin._buffer, address + lowest, dtype)
        source = core.operand(name, "base + offsets", first, pattern, alignment=run * dtype.itemsize)

        def effect(step: Step) -> None:
            tags = None if junk is None else core.uninit.computed(junk.repeat(run), step)
            store(target, values_of(source, dtype), merged(tags, tags_of(core, source)))

        return Work((table, source), (target,), effect)

    core.issue_indirect(V, prepare)


@lru_cache(maxsize=128)
def _gathered(offsets: bytes, itemsize: int, run: int) -> tuple[int, Pattern, int | None]:
    """The lowest offset, the elements from there, and the first misaligned offset. Kernels reuse their tables."""
    starts = np.frombuffer(offsets, np.uint32).astype(np.intp)
    lowest, misaligned = int(starts.min()), starts[starts % (run * itemsize) != 0]
    elements = ((starts - lowest) // itemsize)[:, None] + np.arange(run)
    return lowest, indexed(itemsize, elements.reshape(-1)), int(misaligned[0]) if len(misaligned) else None


def vreducev2(
    dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    src0_blk: int, pattern_mode: int, src0_rep: int, src1_rep: int,
) -> None:  # fmt: skip
    """Pack the selected lanes of `src0` at `dst`, across repeats. 16- and 32-bit types.

    `pattern_mode` 0 keeps the lanes whose bit at `src1` is set. 1 and 2 keep the even and the odd lanes,
    3 to 6 one lane in four, and 7 all; those do not read `src1`. In normal mode the mask is ignored. In
    count mode it is the number of lanes in each repeat, and `repeat` applies.
    """
    name, core = "vreducev2", vector_core()
    dtype, mask = type_of(name, "src0", src0, same_size(type_of(name, "dst", dst, _WORDS))), core.unit(State).mask
    repeats = operand_errors.field(name, "repeat", repeat, 65535)
    width = mask.elements(name, repeats) if mask.counts else REPEAT_BYTES // dtype.itemsize
    lanes = whole(width, repeats)
    mode = operand_errors.field(name, "pattern_mode", pattern_mode, len(_FIXED_PATTERNS))
    read = strides(name, "src0", lanes, dtype.itemsize, src0_blk, src0_rep, (255, 65535))
    string = strides(name, "src1", whole(-(-width // 8), lanes.repeats), 1, 1, src1_rep, (1, 255))
    if not lanes.count:
        return
    reads = [core.operand(name, "src0", src0, read.pattern)]
    if not mode:
        reads.append(core.operand(name, "src1", src1, string.pattern))
    core.issue_indirect(V, lambda: _compress(core, dst, lanes, mode, reads))


def _compress(core: Core, dst: Pointer, lanes: Lanes, mode: int, reads: list[Operand]) -> Work:
    source, count = reads[0], register(core, Register.RSVD_CNT, 8)
    kept, junk = _kept(core, lanes, mode, reads[-1])
    places = np.flatnonzero(kept)
    target = core.operand("vreducev2", "dst", dst, dense(dst.dtype.itemsize, len(places))) if len(places) else None

    def effect(step: Step) -> None:
        # One junk bit puts the count in doubt, and the place of every element from its lane on.
        doubt = None if junk is None else core.uninit.computed(np.maximum.accumulate(junk), step)
        if target is not None:
            tags = merged(doubt, tags_of(core, source))
            store(target, values_of(source, dst.dtype)[places], None if tags is None else tags[places])
        store(count, np.array([len(places)], np.uint64), None if doubt is None else doubt[-1:])
        taint.write(count, taint.Derived(taint.parts_of(reads[1:])))

    return Work(reads, (target or count,), effect)


def _kept(core: Core, lanes: Lanes, mode: int, string: Operand) -> tuple[Array, Array | None]:
    """Whether each lane is kept, and the tags of the bits that say so."""
    if mode:
        period, lane = _FIXED_PATTERNS[mode]
        return lanes.places[1] % period == lane, None
    kept, junk = bits.unpack(core, string)
    used = np.s_[:, : lanes.width]
    return (
        kept.reshape(lanes.repeats, -1)[used].reshape(-1),
        None if junk is None else junk.reshape(lanes.repeats, -1)[used].reshape(-1),
    )


def get_rsvd_cnt() -> int:
    """How many elements the last `vreducev2` kept. It needs no flag, and it orders no access to UB."""
    core = issuing_core()
    stalled = core.queues.stalled
    if V in stalled:
        core.block(WaitCondition(lambda: V not in stalled, lambda: core.queues.stalls()[0]))
    return int.from_bytes(core.scalar.read(register(core, Register.RSVD_CNT), is_interlocked=True), "little")
