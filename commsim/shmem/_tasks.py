"""pypto's operations on symmetric tensors. Each is a task, which follows only its `pred` and its inputs."""

from collections.abc import Iterable, Sequence

from .. import cce
from ..cce import PIPE_MTE2, PIPE_MTE3, PIPE_S
from ..errors import Fault
from ..machine.pointer import Pointer
from . import _checks as checks, _moves as moves, _words as words
from ._moves import BLOCK, FLOAT32, HALVES, Rows
from ._tensors import SLOT_WORDS, ShmemTensor, Tensor, Token, region, symmetric
from ._words import Cmp, Op

__ordering_fix__ = "pass the call's result to a `pred`, or to shmem.complete(),"

Extent = Sequence[int] | None
Pred = Iterable[Token] | None


def complete(*results: Token) -> None:
    """Finish these calls before anything later starts: the `pred` of raw instructions."""
    pipes = {checks.instance("pred", each, Token, "a list of what earlier calls returned")._pipe for each in results}
    if PIPE_S in pipes:
        cce.dsb(cce.DSB_DDR)
    for pipe in (PIPE_MTE2, PIPE_MTE3):
        if pipe in pipes:
            with cce.subroutine():
                moves.follow(pipe, PIPE_S)
    for each in results:
        each._pipe = None


def shmem_put(
    src: Tensor, offsets: Sequence[int], dst: ShmemTensor, dst_pe: int, *, put_op: Op = Op.SET, pred: Pred = None
) -> Token:
    """Write or atomically add a tensor in GM, at `offsets` of `dst` on rank `dst_pe`.

    The types must match, except that a 16-bit float can be added to fp32.
    """
    target, is_add = _target(src, offsets, dst, dst_pe, put_op)
    _follow(pred, src)
    moves.move(target, Rows(src.pointer, src.pitch), *src.shape, add=is_add)
    return Token(PIPE_MTE3)


def shmem_store(
    src: Tensor, offsets: Sequence[int], dst: ShmemTensor, dst_pe: int, *, put_op: Op = Op.SET, pred: Pred = None
) -> Token:
    """`shmem_put` from UB. It reads `src` on MTE3, so raw instructions that write `src` need a flag to that pipe."""
    target, is_add = _target(src, offsets, dst, dst_pe, put_op)
    _follow(pred, src)
    moves.store(target, _in_ub(src), *src.shape, add=is_add)
    return Token(PIPE_MTE3)


def shmem_get(
    src: ShmemTensor,
    src_pe: int,
    shape: Extent = None,
    offsets: Extent = None,
    *,
    out: Tensor | Pointer,
    valid_shape: Extent = None,
    pred: Pred = None,
) -> Tensor:
    """Read `src` on rank `src_pe` into `out` in GM, narrowing fp32 if `out` is a 16-bit float. It awaits no signal.

    A later call that takes the result, as its source or in its `pred`, follows this one.
    """
    part = region(src, shape, offsets, valid_shape)
    result = _result(part, out)
    _follow(pred)
    moves.move(Rows(result.pointer, result.pitch), part._rows_on(src_pe), *part.valid_shape)
    result._pipe = PIPE_MTE3
    return result


def shmem_load(
    src: ShmemTensor,
    src_pe: int,
    shape: Extent = None,
    offsets: Extent = None,
    *,
    out: Tensor | Pointer,
    valid_shape: Extent = None,
    pred: Pred = None,
) -> Tensor:
    """`shmem_get` into UB. It writes `out` on MTE2, up to the end of each row's last 32-byte block."""
    part = region(src, shape, offsets, valid_shape)
    result = _result(part, out)
    _follow(pred)
    moves.load(_in_ub(result), part._rows_on(src_pe), *part.valid_shape)
    result._pipe = PIPE_MTE2
    return result


def shmem_signal(
    src: ShmemTensor,
    src_pe: int,
    signal: int,
    shape: Extent = None,
    offsets: Extent = None,
    *,
    target_pe: int,
    sig_op: Op = Op.SET,
    pred: Pred = None,
) -> Token:
    """Set or atomically add to each tile's slot in signal row `src_pe`, on rank `target_pe`; -1 is every rank."""
    part, is_add = region(src, shape, offsets), checks.choice("sig_op", sig_op, Op) == Op.ADD
    signal = checks.integer("signal", signal, -(1 << 31))
    _follow(pred)
    for pe in range(src.group.size) if target_pe == -1 else [target_pe]:
        for first, count in part._slots_on(pe, src_pe):
            if is_add:
                for slot in range(count):
                    words.add(first + slot * SLOT_WORDS, signal)
            else:
                _set_slots(first, count, signal)
    return Token(PIPE_S if is_add else PIPE_MTE3)


def shmem_wait_until(
    src: ShmemTensor,
    src_pe: int,
    cmp_value: int = 0,
    shape: Extent = None,
    offsets: Extent = None,
    *,
    cmp: Cmp = Cmp.EQ,
    clear_signal: bool = False,
    pred: Pred = None,
) -> Token:
    """Hold the core until each tile's slot in row `src_pe` of this rank equals `cmp_value`.

    The clear is a plain store of 0 after the wait, so a signal that is not ordered after it can be lost.
    """
    part = region(src, shape, offsets)
    if checks.choice("cmp", cmp, Cmp) != Cmp.EQ:
        raise Fault("wait-not-for-equality")
    _follow(pred)
    for first, count in part._slots_on(src.group.rank_id, src_pe):
        for slot in range(count):
            words.wait(first + slot * SLOT_WORDS, Cmp.EQ, cmp_value)
            if clear_signal:
                _set_slots(first + slot * SLOT_WORDS, 1, 0)
    return Token(PIPE_MTE3 if clear_signal else None)


def shmem_barrier_all(src: ShmemTensor, pred: Pred = None) -> Token:
    """One core of each rank adds 1 to signal row 0 everywhere, waits for the group's size, and clears the row.

    Before `src` is used again, every rank must be known to have cleared it; two signals used in turn ensure that.
    """
    shmem_signal(src, 0, 1, target_pe=-1, sig_op=Op.ADD, pred=pred)
    return shmem_wait_until(src, 0, src.group.size, clear_signal=True)


def shmem_clear_data(src: ShmemTensor, shape: Extent = None, offsets: Extent = None, *, pred: Pred = None) -> Token:
    """Zero this rank's data in the view, and nothing else."""
    part = region(src, shape, offsets)
    _follow(pred)
    moves.zero(part._rows_on(src.group.rank_id), *part.valid_shape)
    return Token(PIPE_MTE3)


def shmem_clear_signal(src: ShmemTensor, *, pred: Pred = None) -> Token:
    """Zero this rank's slots of the view, in every signal row."""
    group = symmetric("src", src).group
    _follow(pred)
    for row in range(group.size):
        for first, count in src._slots_on(group.rank_id, row):
            moves.zero(Rows(first, SLOT_WORDS), count, 1)
    return Token(PIPE_MTE3)


def _follow(pred: Pred, *inputs: Tensor) -> None:
    listed = () if pred is None else checks.instance("pred", pred, Iterable, "a list of what earlier calls returned")
    complete(*listed, *inputs)


def _set_slots(first: Pointer, count: int, value: int) -> None:
    """By a copy: two slots share a cache line, so a scalar store would undo a change to its neighbour."""
    with cce.subroutine():
        word = cce.alloc_ub(SLOT_WORDS, first.dtype, name="signal")
        word[0] = value
        moves.follow(PIPE_S, PIPE_MTE3)
        for slot in range(count):
            cce.copy_ubuf_to_gm_align_b32(first + slot * SLOT_WORDS, word, 0, 1, 4, 0, 0, 0, 0)


def _target(src: Tensor, offsets: Sequence[int], dst: ShmemTensor, pe: int, put_op: Op) -> tuple[Rows, bool]:
    dtype = checks.instance("src", src, Tensor, "shmem.Tensor(pointer, (rows, columns))").pointer.dtype
    part, is_add = region(symmetric("dst", dst), src.shape, offsets), checks.choice("put_op", put_op, Op) == Op.ADD
    if dtype != dst.dtype and not (is_add and dtype in HALVES and dst.dtype == FLOAT32):
        raise Fault("put-types-differ", dtype=dtype.name, tensor=dst.name, wanted=dst.dtype.name)
    return part._rows_on(pe), is_add


def _result(part: ShmemTensor, out: Tensor | Pointer) -> Tensor:
    whole = out if isinstance(out, Tensor) else Tensor(checks.pointer("out", out), part.shape)
    result = whole.view(part.valid_shape, (0, 0))
    dtype = result.pointer.dtype
    if dtype != part.dtype and not (dtype in HALVES and part.dtype == FLOAT32):
        raise Fault("get-types-differ", tensor=part.name, dtype=part.dtype.name, out=dtype.name)
    return result


def _in_ub(tensor: Tensor) -> Rows:
    size = tensor.pointer.dtype.itemsize
    if tensor.shape[0] > 1 and tensor.pitch * size % BLOCK:
        raise Fault("ub-tensor-pitch", pitch=tensor.pitch * size, elements=BLOCK // size)
    return Rows(tensor.pointer, tensor.pitch)
