"""Steps of Ascend C's calls that no single instruction makes. Each is one `Op` on the vector pipe."""

import numpy as np

from ..._engine import Operand
from ...diagnostics import origins
from ...errors import Fault
from ...isa.definition import V
from ...isa.vector.element_types import scalar_of, store
from ...isa.vector.lanes import REPEAT_BYTES
from ...isa.vector.reductions import MAX, MIN, SUM, Groups, Reduction
from ...isa.vector.state import Register, register
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.op import Op
from ...machine.pipeline import NO_INSTRUCTION, Issuing
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, strided

_CALLS = (("ReduceSum", SUM), ("ReduceMax", MAX), ("ReduceMin", MIN))
"""In the order of `AscendC::ReduceType`."""


class _Issuing:
    """Within it, findings give this name to what the core issues."""

    def __init__(self, core: Core, name: str) -> None:
        self._core, core.issuing = core, Issuing(name, V)

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._core.issuing = NO_INSTRUCTION


def reduce_all(
    core: Core, kind: int, dst: Pointer, src: Pointer, repeat: int, src_rep: int, with_index: bool, work: Pointer,
    work_count: int,
) -> None:  # fmt: skip
    """One result for the enabled lanes of any number of repeats. It overwrites `work_count` elements of `work`."""
    name, fold = _CALLS[kind]
    with _Issuing(core, name):
        groups = Groups(core, Reduction(fold, REPEAT_BYTES), src, repeat, 1, src_rep, has_any_repeats=True)
        if not groups.lanes.count:
            return
        size = groups.dtype.itemsize
        groups.source = core.operand("src", src, groups.read.pattern)
        writes = [core.operand("sharedTmpBuffer", work, dense(size, work_count))] if work_count else []
        writes.append(core.operand("dst", dst, dense(size, 1 + with_index), alignment=size))
        overall = register(core, Register.MAX_MIN_CNT, 4) if work_count and fold is not SUM else None
        core.issue(Op(V, (groups.source,), tuple(writes), _reduce_all, (groups, with_index, overall, *writes[::-1])))


def _reduce_all(
    core: Core, step: Step, groups: Groups, with_index: bool, overall: Operand | None,
    target: Operand, work: Operand | None = None,
) -> None:  # fmt: skip
    if overall is not None:
        groups.note_extreme(core, step, overall)
    partial, tags, size = groups.folded(), groups.tags(core, step), groups.dtype.itemsize
    result = groups.fold.tree(partial, groups.saturates).view(f"u{size}")
    if with_index:
        values = groups.source.get(groups.dtype).reshape(-1)
        first = ((values == result.view(groups.dtype)[0]) | np.isnan(values)).argmax()
        result = np.append(result, (groups.read.offsets[first : first + 1] // size).astype(result.dtype))
    if work is not None:
        count = work.pattern.span // size
        store(work, _repeated(partial, count), None if tags is None else _repeated(tags, count))
    store(target, result, None if tags is None else np.full(len(result), tags.max()))


def _repeated(values: Array, count: int) -> Array:
    return values.repeat(count) if len(values) == 1 else np.resize(values, count)


def use_select_scratch(core: Core, start: Pointer, size: int) -> None:
    """`Select` has used these bytes for itself, so whatever the kernel kept there is gone."""
    with _Issuing(core, "Select"):
        target = core.operand("scratch", start, dense(1, size))
        core.issue(Op(V, (), (target,), _spoil, (target, origins.SELECT_SCRATCH)))


def _spoil(core: Core, step: Step, target: Operand, what: str) -> None:
    target.mark(np.full(target.pattern.span, core.uninit.source(what, step), np.uint32))


def fill_cmpmask(core: Core, word: int) -> None:
    """On the 950, `Select` has its scalar, or the address of its bits, in a register."""
    target = register(core, Register.CMPMASK, 8)
    core.issue(Op(V, (), (target,), _fill, (target, np.full(2, word, np.uint64))))


def _fill(core: Core, step: Step, target: Operand, words: Array) -> None:
    store(target, words, None)


def fill_block(core: Core, dst: Pointer, value: float | Pointer) -> None:
    """The 950's calls take a scalar, or one element of UB, on either side. Here it becomes a block of copies."""
    size = dst.dtype.itemsize
    target = core.operand("scalar", dst, dense(size, BLOCK // size))
    if isinstance(value, Pointer):
        with _Issuing(core, "a vector call"):
            source = core.operand("scalar", value, strided(size, (BLOCK // size, 0)), alignment=size)
            core.issue(Op(V, (source,), (target,), _move, (target, source, dst.dtype)))
    else:
        core.issue(Op(V, (), (target,), _fill, (target, np.full(BLOCK // size, scalar_of(value, dst.dtype)))))


def _move(core: Core, step: Step, target: Operand, source: Operand, dtype: np.dtype) -> None:
    target.put(source.get(dtype), core.uninit.of(source))


def transpose_images(
    core: Core, dst: Pointer, src: Pointer, images: int, rows: int, columns: int, work: Pointer, work_bytes: int
) -> None:
    """Transposes so many dense matrices, and leaves the work buffer uninitialised."""
    size = dst.dtype.itemsize
    each = (images, rows * columns * size)
    with _Issuing(core, "Transpose"):
        target = core.operand("dst", dst, strided(size, each, (rows, size), (columns, rows * size)))
        source = core.operand("src", src, strided(size, each, (rows, columns * size), (columns, size)))
        if target.overlaps(source):
            core.report(Fault("in-place", source="src", label=target.label))
        core.issue(Op(V, (source,), (target,), _move, (target, source, dst.dtype)))
        spoilt = core.operand("sharedTmpBuffer", work, dense(1, work_bytes))
        core.issue(Op(V, (), (spoilt,), _spoil, (spoilt, origins.TRANSPOSE_WORK)))
