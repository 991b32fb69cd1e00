"""Instructions that move elements to other lanes. Most learn their footprint from their data."""

from functools import lru_cache

import numpy as np

from ..._engine import Derived, Operand, parts_of
from ...errors import Fault
from ...log.recorder import Step
from ...log.records import VECTOR_PIPE
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.op import IndirectOp, Op
from ...machine.operand_errors import field, misaligned
from ...machine.pointer import Pointer
from ...memory.pattern import Array, Pattern, dense, indexed
from ...memory.poison import merged
from ..addressing import pointer_at
from ..definition import Issued, V, instruction, query
from . import bits
from .element_types import (
    ALL_TYPES,
    WORDS,
    dtypes,
    same_size,
    scalar_of,
    store,
    strides,
    tags_of,
    type_of,
    types_on,
    values_of,
    warn_of_zero_stride,
)
from .lanes import MOST_REPEATS, REPEAT_BYTES, Lanes, Layout, enabled, layout, whole
from .overlap import Overlap, overlap
from .state import Register, read_interlocked, register

_WORDS, _OFFSETS = dtypes(WORDS), dtypes("u32 s32")
_COUNTED = dtypes("f16 f32 s16 s32")
_MOST_STRIDES = (65535, 4095)
_BLOCKS = REPEAT_BYTES // BLOCK
_FIXED_PATTERNS = {1: (2, 0), 2: (2, 1), 3: (4, 0), 4: (4, 1), 5: (4, 2), 6: (4, 3), 7: (1, 0)}
"""One lane in how many is kept, and which."""


@instruction(V, types={"dst": _WORDS, "src": _WORDS})
def vbrcb(core: Core, dst: Pointer, src: Pointer, dst_blk: int, dst_rep: int, repeat: int) -> Issued:
    """Each repeat takes the next 8 elements of `src`, and fills one block with each. Before the 950: 16 or 32 bits.

    The mask is ignored. The operands may not overlap.
    """
    dtype = type_of("src", src, same_size(_type_moved(core, dst)))
    written = _whole_blocks(core, dtype, dst_blk, dst_rep, repeat)
    if not written.lanes.count:
        return None
    read = layout(whole(_BLOCKS, written.lanes.repeats), dtype.itemsize)
    target, source = core.operand("dst", dst, written.pattern), core.operand("src", src, read.pattern)
    if target.overlaps(source):
        _report_in_place(
            core, "src", target, Overlap.ACROSS_REPEATS in overlap(written, read, source.start - target.start)
        )
    return Op(V, (source,), (target,), _broadcast, (target, source, dtype))


def _type_moved(core: Core, dst: Pointer) -> np.dtype:
    return type_of("dst", dst, types_on(core, _WORDS, ALL_TYPES))


def _broadcast(core: Core, step: Step, target: Operand, source: Operand, dtype: np.dtype) -> None:
    tags, copies = tags_of(core, source), BLOCK // dtype.itemsize
    store(target, source.get(dtype).repeat(copies), None if tags is None else tags.repeat(copies))


@instruction(V, types={"dst": _WORDS, "offsets": _OFFSETS})
def vgather(core: Core, dst: Pointer, offsets: Pointer, base: int, dst_rep: int, repeat: int) -> Issued:
    """Lane k takes the element at UB address `base + offsets[k]`, under the mask. 16- and 32-bit types; on the 950 all.

    `offsets` are u32, count bytes, and are consecutive across repeats. `base` is `int(pointer)`, or the pointer.
    """
    size = _type_moved(core, dst).itemsize
    lanes = enabled(core.mask_in_use(), repeat, size)
    return _gather(core, dst, strides("dst", lanes, size, 1, dst_rep, _MOST_STRIDES), offsets, lanes, base)


@instruction(V, types={"dst": _WORDS, "offsets": _OFFSETS})
def vgatherb(core: Core, dst: Pointer, offsets: Pointer, base: int, dst_rep: int, dst_blk: int, repeat: int) -> Issued:
    """Block k takes the block at UB address `base + offsets[k]`. 16- and 32-bit types; on the 950 all.

    Each repeat uses 8 offsets, which are multiples of 32. The mask is ignored.
    """
    written = _whole_blocks(core, _type_moved(core, dst), dst_blk, dst_rep, repeat)
    return _gather(core, dst, written, offsets, whole(_BLOCKS, written.lanes.repeats), base)


def _whole_blocks(core: Core, dtype: np.dtype, dst_blk: int, dst_rep: int, repeat: int) -> Layout:
    lanes = whole(REPEAT_BYTES // dtype.itemsize, field("repeat", repeat, MOST_REPEATS))
    written = strides("dst", lanes, dtype.itemsize, dst_blk, dst_rep, _MOST_STRIDES)
    if lanes.count and not dst_blk:
        warn_of_zero_stride(core, written)
    return written


def _gather(core: Core, dst: Pointer, written: Layout, offsets: Pointer, lanes: Lanes, base: int | Pointer) -> Issued:
    """`lanes` are those of the offsets, each of which fetches one element or one block."""
    type_of("offsets", offsets, _OFFSETS)
    address = field("base", int(base) if isinstance(base, Pointer) else base, (1 << 62) - 1)
    if not lanes.count:
        return None
    dtype, run = dst.dtype, written.lanes.count // lanes.count
    target = core.operand("dst", dst, written.pattern)
    table = core.operand("offsets", offsets, layout(lanes, 4).pattern)
    return IndirectOp(
        V, _plan_gather, (target, written, table, base if isinstance(base, Pointer) else address, dtype, run)
    )


def _plan_gather(
    core: Core, target: Operand, written: Layout, table: Operand, base: int | Pointer, dtype: np.dtype, run: int
) -> Op:
    starts, doubts, address = values_of(table, _OFFSETS[0]), tags_of(core, table), int(base)
    if doubts is not None:
        core.uninit.used(doubts, core.locate(), table.label, VECTOR_PIPE)
        starts, doubts = np.where(doubts, 0, starts), doubts.repeat(run)
    lowest, pattern, excess = placed(starts.tobytes(), dtype.itemsize, run)
    # An address alone names no allocation, and 0 is the base of offsets that are whole addresses.
    origin = base if isinstance(base, Pointer) else pointer_at(core, address or lowest, dtype)
    if excess is not None:
        raise misaligned("base + offsets", origin._buffer, address + excess, run * dtype.itemsize)
    first = Pointer(origin._buffer, address + lowest, dtype)
    table_end = origin._buffer.end
    if run == 1 and first._address + pattern.span > table_end:
        lane = int((address + starts.astype(np.int64) + dtype.itemsize > table_end).argmax())
        elements = max(table_end - address, 0) // dtype.itemsize
        index = int(starts[lane]) // dtype.itemsize
        fault = Fault("index-past-table", lane=lane, index=index, table=origin._buffer.name, elements=elements)
        if first._address + pattern.span > target.memory.size:
            raise fault
        core.report(fault)
        source = Operand(target.buffer, first._address, pattern)
    else:
        source = core.operand("base + offsets", first, pattern, alignment=run * dtype.itemsize)
    if doubts is None and target.overlaps(source):
        _report_in_place(core, "base + offsets", target, _reads_earlier_results(target, written, source))
    return Op(V, (table, source), (target,), _pick, (target, source, dtype, doubts))


def _reads_earlier_results(target: Operand, written: Layout, source: Operand) -> bool:
    assert source.pattern.index is not None
    read, repeats = source.start + written.itemsize * source.pattern.index, written.lanes.places[0]
    writers = dict(zip((target.start + written.offsets).tolist(), repeats.tolist(), strict=True))
    return any(writers.get(at, repeat) < repeat for at, repeat in zip(read.tolist(), repeats.tolist(), strict=True))


def _report_in_place(core: Core, source: str, target: Operand, is_across_repeats: bool) -> None:
    """The vendor forbids any overlap, but its own operators rely on one within a repeat. So that is a warning."""
    core.report(
        Fault("in-place.across-repeats" if is_across_repeats else "in-place", source=source, label=target.label)
    )


def _pick(core: Core, step: Step, target: Operand, source: Operand, dtype: np.dtype, doubts: Array | None) -> None:
    store(target, values_of(source, dtype), merged(core.uninit.computed(doubts, step), tags_of(core, source)))


@lru_cache(maxsize=128)
def placed(offsets: bytes, itemsize: int, run: int) -> tuple[int, Pattern, int | None]:
    """The lowest offset, the elements from there, and the first misaligned offset. Kernels reuse their tables."""
    starts = np.frombuffer(offsets, np.uint32).astype(np.intp)
    lowest, misaligned = int(starts.min()), starts[starts % (run * itemsize) != 0]
    elements = ((starts - lowest) // itemsize)[:, None] + np.arange(run)
    return lowest, indexed(itemsize, elements.reshape(-1)), int(misaligned[0]) if len(misaligned) else None


@instruction(V, types={"dst": _WORDS, "src0": _WORDS})
def vreducev2(
    core: Core, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    src0_blk: int, pattern_mode: int, src0_rep: int, src1_rep: int,
) -> Issued:  # fmt: skip
    """Pack the selected lanes of `src0` at `dst`, across repeats. 16- and 32-bit types; on the 950 all.

    `pattern_mode` 0 keeps the lanes whose bit at `src1` is set. 1 and 2 keep the even and the odd lanes,
    3 to 6 one lane in four, and 7 all; those do not read `src1`. In normal mode the mask is ignored. In
    count mode it is the number of lanes in each repeat, and `repeat` applies.
    """
    dtype, mask = type_of("src0", src0, same_size(_type_moved(core, dst))), core.mask_in_use(False)
    repeats = field("repeat", repeat, 65535)
    width = mask.elements(repeats) if mask.counts else REPEAT_BYTES // dtype.itemsize
    lanes = whole(width, repeats)
    mode = field("pattern_mode", pattern_mode, len(_FIXED_PATTERNS))
    read = strides("src0", lanes, dtype.itemsize, src0_blk, src0_rep, (255, 65535))
    string = strides("src1", whole(-(-width // 8), lanes.repeats), 1, 1, src1_rep, (1, 255))
    if not lanes.count:
        return None
    reads = [core.operand("src0", src0, read.pattern)]
    if not mode:
        reads.append(core.operand("src1", src1, string.pattern))
    return IndirectOp(V, _plan_compress, (dst, lanes, mode, tuple(reads)))


def _plan_compress(core: Core, dst: Pointer, lanes: Lanes, mode: int, reads: tuple[Operand, ...]) -> Op:
    count = register(core, Register.RSVD_CNT, 8)
    kept, doubts = _kept(core, lanes, mode, reads[-1])
    places = np.flatnonzero(kept)
    target = core.operand("dst", dst, dense(dst.dtype.itemsize, len(places))) if len(places) else count
    return Op(V, reads, (target,), _compress, (target, count, reads, dst.dtype, places, doubts))


def _compress(
    core: Core, step: Step, target: Operand, count: Operand, reads: tuple[Operand, ...],
    dtype: np.dtype, places: Array, doubts: Array | None,
) -> None:  # fmt: skip
    # One uninitialised bit puts the count in doubt, and the place of every element from its lane on.
    doubts = None if doubts is None else core.uninit.computed(np.maximum.accumulate(doubts), step)
    if len(places):
        tags = merged(doubts, tags_of(core, reads[0]))
        store(target, values_of(reads[0], dtype)[places], None if tags is None else tags[places])
    store(count, np.array([len(places)], np.uint64), None if doubts is None else doubts[-1:])
    count.set_source(Derived(parts_of(reads[1:])))


def _kept(core: Core, lanes: Lanes, mode: int, string: Operand) -> tuple[Array, Array | None]:
    """Whether each lane is kept, and the tags of the bits that say so."""
    if mode:
        period, lane = _FIXED_PATTERNS[mode]
        return lanes.places[1] % period == lane, None
    kept, uninit = bits.unpack(core, string)
    used = np.s_[:, : lanes.width]
    return (
        kept.reshape(lanes.repeats, -1)[used].reshape(-1),
        None if uninit is None else uninit.reshape(lanes.repeats, -1)[used].reshape(-1),
    )


@query()
def get_rsvd_cnt(core: Core) -> int:
    """How many elements the last `vreducev2` kept. It needs no flag, and it orders no access to UB."""
    return read_interlocked(core, Register.RSVD_CNT)


@instruction(V, types={"dst": _COUNTED})
def vci(core: Core, dst: Pointer, first: float, repeat: int, dst_blk: int, dst_rep: int) -> Issued:
    """Each enabled lane becomes `first` plus its place among all lanes of all repeats. Types: f16, f32, s16, s32."""
    dtype = type_of("dst", dst, _COUNTED)
    lanes = enabled(core.mask_in_use(), repeat, dtype.itemsize)
    if not lanes.count:
        return None
    target = core.operand("dst", dst, strides("dst", lanes, dtype.itemsize, dst_blk, dst_rep, _MOST_STRIDES).pattern)
    return Op(V, (), (target,), _count, (target, (scalar_of(first, dtype) + lanes.positions).astype(dtype)))


def _count(core: Core, step: Step, target: Operand, values: Array) -> None:
    store(target, values, None)
