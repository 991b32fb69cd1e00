"""Steps of Ascend C's calls that no single instruction makes. Each is one `Op` on the vector pipe."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...diagnostics import origins
from ...isa.definition import V
from ...isa.vector.element_types import store
from ...isa.vector.lanes import REPEAT_BYTES
from ...isa.vector.reductions import MAX, MIN, SUM, Groups, Reduction
from ...isa.vector.state import Register, register
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.op import Op
from ...machine.operand import Operand
from ...machine.pipeline import NO_INSTRUCTION, Issuing
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense

_CALLS = (("ReduceSum", SUM), ("ReduceMax", MAX), ("ReduceMin", MIN))
"""In the order of `AscendC::ReduceType`."""


@contextmanager
def _issuing(core: Core, name: str) -> Iterator[None]:
    core.issuing = Issuing(name, V)
    yield
    core.issuing = NO_INSTRUCTION


def reduce_all(
    core: Core, kind: int, dst: Pointer, src: Pointer, repeat: int, src_rep: int, with_index: bool, work: Pointer,
    work_count: int,
) -> None:  # fmt: skip
    """One result for the enabled lanes of any number of repeats. It overwrites `work_count` elements of `work`."""
    name, fold = _CALLS[kind]
    with _issuing(core, name):
        groups = Groups(core, Reduction(fold, REPEAT_BYTES), src, repeat, 1, src_rep, has_any_repeats=True)
        if not groups.lanes.count:
            return
        size = groups.dtype.itemsize
        groups.source = core.operand("src", src, groups.read.pattern)
        writes = [core.operand("sharedTmpBuffer", work, dense(size, work_count))] if work_count else []
        writes.append(core.operand("dst", dst, dense(size, 1 + with_index), alignment=size))
        core.issue(Op(V, (groups.source,), tuple(writes), _reduce_all, (groups, with_index, *reversed(writes))))


def _reduce_all(
    core: Core, step: Step, groups: Groups, with_index: bool, target: Operand, work: Operand | None = None
) -> None:
    partial, tags, size = groups.folded(), groups.tags(core, step), groups.dtype.itemsize
    leaves = np.full((1, 1 << (len(partial) - 1).bit_length()), groups.fold.neutral, groups.dtype)
    leaves[0, : len(partial)] = partial
    result = groups.fold.tree(leaves, groups.saturates).view(f"u{size}")
    if with_index:
        values = groups.source.get(groups.dtype).reshape(-1)
        first = ((values == result.view(groups.dtype)[0]) | np.isnan(values)).argmax()
        result = np.append(result, (groups.read.offsets[first : first + 1] // size).astype(result.dtype))
    if work is not None:
        count = work.pattern.span // size
        store(work, np.resize(partial, count), None if tags is None else np.resize(tags, count))
    store(target, result, None if tags is None else np.full(len(result), tags.max()))


def use_select_scratch(core: Core, start: Pointer, size: int) -> None:
    """`Select` has used these bytes for itself, so whatever the kernel kept there is gone."""
    with _issuing(core, "Select"):
        target = core.operand("scratch", start, dense(1, size))
        core.issue(Op(V, (), (target,), _spoil, (target, origins.SELECT_SCRATCH)))


def _spoil(core: Core, step: Step, target: Operand, what: str) -> None:
    target.mark(np.full(target.pattern.span, core.uninit.source(what, step), np.uint32))


def fill_cmpmask(core: Core, word: int) -> None:
    """On the 950, `Select` has its scalar, or the address of its bits, in a register."""
    target = register(core, Register.CMPMASK, 4)
    core.issue(Op(V, (), (target,), _fill, (target, np.full(4, word, np.uint32))))


def _fill(core: Core, step: Step, target: Operand, words: Array) -> None:
    store(target, words, None)
