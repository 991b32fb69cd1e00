"""aclshmem's puts and gets. Counts are in elements of the pointers' type, and in bytes for the `mem` forms.

C's spellings, such as `aclshmem_float_put` and `aclshmem_get32_nbi`, work too. All puts and gets of a core pass through
16 KiB of its UB, which the first of them allocates.
"""

from typing import Any

import numpy as np

from .. import cce
from ..errors import Fault
from ..machine.pointer import Pointer
from . import _checks as checks, _moves as moves, _words as words
from ._heap import aclshmem_fence, aclshmem_quiet, has_open_copies, local, remote
from ._moves import Rows
from ._signals import aclshmemx_signal_op
from ._words import Op

__ordering_fix__ = "call shmem.aclshmem_quiet()"


def aclshmem_put(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """Copy from this PE's GM to a symmetric address on `pe`, and then quiet."""
    aclshmem_put_nbi(dst, src, count, pe)
    aclshmem_quiet()


def aclshmem_get(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """Copy from a symmetric address on `pe` to this PE's GM, and then quiet."""
    aclshmem_get_nbi(dst, src, count, pe)
    aclshmem_quiet()


def aclshmem_iput(dst: Pointer, src: Pointer, dst_stride: int, src_stride: int, count: int, pe: int) -> None:
    """A put of elements that start a stride apart. It is complete on return, but flushes no scalar store."""
    _start(remote("dst", dst, pe), local("src", src), count, dst_stride, src_stride)
    _finish()


def aclshmem_iget(dst: Pointer, src: Pointer, dst_stride: int, src_stride: int, count: int, pe: int) -> None:
    """A get of elements that start a stride apart. It is complete on return, but flushes no scalar store."""
    _start(local("dst", dst), remote("src", src, pe), count, dst_stride, src_stride)
    _finish()


def aclshmem_put_nbi(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """Only start a put. A quiet, a fence or a barrier must follow before the next put or get."""
    _start(remote("dst", dst, pe), local("src", src), count)
    has_open_copies.set(True)


def aclshmem_get_nbi(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """Only start a get. A quiet, a fence or a barrier must follow before the next put or get."""
    _start(local("dst", dst), remote("src", src, pe), count)
    has_open_copies.set(True)


def aclshmem_put_signal(
    dst: Pointer, src: Pointer, count: int, sig_addr: Pointer, signal: int, sig_op: Op, pe: int
) -> None:
    """A put, and then a signal that cannot overtake it. Both are complete on return."""
    aclshmem_put(dst, src, count, pe)
    aclshmemx_signal_op(sig_addr, signal, sig_op, pe)
    cce.dsb(cce.DSB_DDR)


def aclshmem_put_signal_nbi(
    dst: Pointer, src: Pointer, count: int, sig_addr: Pointer, signal: int, sig_op: Op, pe: int
) -> None:
    """A put, a fence, and a signal that is only started."""
    aclshmem_put_nbi(dst, src, count, pe)
    aclshmem_fence()
    aclshmemx_signal_op(sig_addr, signal, sig_op, pe)


def aclshmem_putmem(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """`aclshmem_put` of bytes."""
    aclshmem_put(*_as_bytes(dst, src), count, pe)


def aclshmem_getmem(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """`aclshmem_get` of bytes."""
    aclshmem_get(*_as_bytes(dst, src), count, pe)


def aclshmem_putmem_nbi(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """`aclshmem_put_nbi` of bytes."""
    aclshmem_put_nbi(*_as_bytes(dst, src), count, pe)


def aclshmem_getmem_nbi(dst: Pointer, src: Pointer, count: int, pe: int) -> None:
    """`aclshmem_get_nbi` of bytes."""
    aclshmem_get_nbi(*_as_bytes(dst, src), count, pe)


def aclshmem_putmem_signal(
    dst: Pointer, src: Pointer, count: int, sig_addr: Pointer, signal: int, sig_op: Op, pe: int
) -> None:
    """`aclshmem_put_signal` of bytes."""
    aclshmem_put_signal(*_as_bytes(dst, src), count, sig_addr, signal, sig_op, pe)


def aclshmem_putmem_signal_nbi(
    dst: Pointer, src: Pointer, count: int, sig_addr: Pointer, signal: int, sig_op: Op, pe: int
) -> None:
    """`aclshmem_put_signal_nbi` of bytes."""
    aclshmem_put_signal_nbi(*_as_bytes(dst, src), count, sig_addr, signal, sig_op, pe)


def aclshmem_p(dst: Pointer, value: float, pe: int) -> None:
    """Store one element from the scalar unit, and start writing back its whole 64-byte cache line."""
    words.put(remote("dst", dst, pe), value)


def aclshmem_g(src: Pointer, pe: int) -> Any:
    """Load one element on the scalar unit, past the data cache."""
    return words.fetch(remote("src", src, pe))


def _start(dst: Pointer, src: Pointer, count: int, dst_stride: int = 1, src_stride: int = 1) -> None:
    if dst.dtype != src.dtype:
        raise Fault("copy-types-differ", dst=dst.dtype.name, src=src.dtype.name)
    target = Rows(dst, checks.integer("dst_stride", dst_stride, 1))
    source = Rows(src, checks.integer("src_stride", src_stride, 1))
    moves.move_through_area(target, source, checks.integer("count", count, 0))


def _finish() -> None:
    with cce.subroutine():
        moves.follow(cce.PIPE_MTE3, cce.PIPE_S)
    has_open_copies.set(False)


def _as_bytes(dst: Pointer, src: Pointer) -> tuple[Pointer, Pointer]:
    return checks.pointer("dst", dst).view(np.uint8), checks.pointer("src", src).view(np.uint8)
