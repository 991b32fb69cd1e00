"""Sorting, by descending score. A record has 8 bytes: its score in the first, and its index in the last four.

Of equal scores, the earlier comes first. The mask is ignored.
"""

import numpy as np

from ..._engine import Operand
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.op import IndirectOp, Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense
from ...memory.poison import merged
from ..definition import Issued, V, instruction, query
from .element_types import dtypes, store, tags_of, type_of, values_of
from .lanes import MOST_REPEATS
from .state import Register, read_interlocked, register

_SCORES, _INDICES = dtypes("f16 f32"), dtypes("u32 s32")
_RECORD = np.dtype(np.uint64)
_GROUP, _MOST_RECORDS, _WORD = 32, 4095, (1 << 64) - 1


@instruction(V, types={"dst": _SCORES, "src0": _SCORES, "src1": _INDICES})
def vbitsort(core: Core, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int) -> Issued:
    """Each repeat takes 32 scores from `src0` and their indices from `src1`, and writes 32 sorted records."""
    dtype = type_of("src0", src0, (type_of("dst", dst, _SCORES),))
    count = _GROUP * field("repeat", repeat, MOST_REPEATS)
    type_of("src1", src1, _INDICES)
    if not count:
        return None
    target = core.operand("dst", dst, dense(_RECORD.itemsize, count))
    reads = core.operand("src0", src0, dense(dtype.itemsize, count)), core.operand("src1", src1, dense(4, count))
    return Op(V, reads, (target,), _sort, (target, *reads, dtype))


def _sort(core: Core, step: Step, target: Operand, scores: Operand, indices: Operand, dtype: np.dtype) -> None:
    records = values_of(indices, _INDICES[0]).astype(_RECORD) << 32 | values_of(scores, np.dtype(f"u{dtype.itemsize}"))
    order = _order(records.reshape(-1, _GROUP), dtype)
    order = (order + np.arange(0, records.size, _GROUP)[:, None]).reshape(-1)
    doubts, carried = tags_of(core, scores), tags_of(core, indices)
    if doubts is not None:  # one uninitialised score puts the place of every record of its group in doubt
        doubts = core.uninit.computed(doubts.reshape(-1, _GROUP).max(axis=1).repeat(_GROUP), step)
    store(target, records[order], merged(doubts, None if carried is None else carried[order]))


@instruction(V, types={"dst": _SCORES})
def vmrgsort4(
    core: Core, dst: Pointer, src0: Pointer, src1: Pointer, src2: Pointer, src3: Pointer, lengths: int, config: int
) -> Issued:
    """Merge up to four sorted lists of records. In C++, the four sources may also be one array.

    `lengths` has 16 bits for each list. `config` has the repeats in bits 0 to 7, the lists that take part in bits 8 to
    11, and in bit 12 whether to stop when one of them runs out. A repeat starts the sum of the lengths after the last.
    """
    dtype = type_of("dst", dst, _SCORES)
    sizes, settings = field("lengths", lengths, _WORD), field("config", config, _WORD)
    counts = [field("lengths", sizes >> 16 * n & 0xFFFF, _MOST_RECORDS) * (settings >> 8 + n & 1) for n in range(4)]
    repeats, total = settings & MOST_REPEATS, sum(counts)
    if not repeats or not total:
        return None
    lists = [(f"src{n}", source, counts[n]) for n, source in enumerate((src0, src1, src2, src3)) if counts[n]]
    for name, source, _ in lists:
        type_of(name, source)
    reads = tuple(
        core.operand(name, source.view(_RECORD) + repeat * total, dense(_RECORD.itemsize, count), alignment=8)
        for repeat in range(repeats)
        for name, source, count in lists
    )
    return IndirectOp(V, _plan_merge, (dst, reads, tuple(counts), dtype, bool(settings >> 12 & 1)))


def _plan_merge(
    core: Core, dst: Pointer, reads: tuple[Operand, ...], counts: tuple[int, ...], dtype: np.dtype, stops: bool
) -> Op:
    records, total = np.concatenate([values_of(each, _RECORD) for each in reads]), sum(counts)
    order = _order(records.reshape(-1, total), dtype)
    if stops:
        order = order[:1, : 1 + np.flatnonzero(np.isin(order[0], np.cumsum(counts) - 1))[0]]
    taken = np.bincount(np.repeat(range(4), counts)[order[-1]], minlength=4).astype(np.uint16)
    order = (order + total * np.arange(len(order))[:, None]).reshape(-1)
    target, status = core.operand("dst", dst, dense(_RECORD.itemsize, len(order))), register(core, Register.VMS4_SR, 2)
    return Op(V, reads, (target,), _merge, (target, reads, records, order, status, taken))


def _merge(
    core: Core, step: Step, target: Operand, reads: tuple[Operand, ...], records: Array, order: Array,
    status: Operand, taken: Array,
) -> None:  # fmt: skip
    parts = [(tags_of(core, each), (each.end - each.start) // _RECORD.itemsize) for each in reads]
    tags = np.concatenate([np.zeros(count, np.uint32) if each is None else each for each, count in parts])
    store(target, records[order], tags[order] if tags.any() else None)
    store(status, taken, None)


def _order(records: Array, dtype: np.dtype) -> Array:
    """Of each row."""
    return np.argsort(-records.astype(f"u{dtype.itemsize}").view(dtype), axis=1, kind="stable")


@query()
def get_vms4_sr(core: Core) -> int:
    """How many records the last `vmrgsort4` took from each list, in 16 bits each. It needs no flag."""
    return read_interlocked(core, Register.VMS4_SR)
