"""aclshmem's signals and waits. All but ADD run on the scalar unit, so they do not follow a copy in flight.

Words that different cores or PEs `SET` belong in different cache lines, or they race. `ADD` has no such limit.
"""

import numpy as np

from ..errors import Fault
from ..machine.pointer import Pointer
from . import _checks as checks, _moves as moves, _words as words
from ._heap import local, remote
from ._words import Cmp, Op

__ordering_fix__ = "call shmem.aclshmem_quiet()"

SIZE_MAX = (1 << 64) - 1


def aclshmemx_signal_op(sig_addr: Pointer, signal: int, sig_op: Op, pe: int) -> None:
    """SET starts to write back an int32's 64-byte cache line on `pe`. ADD drains every pipe, before and after."""
    word = remote("sig_addr", _signal_word(sig_addr), pe)
    (moves.add_word if checks.choice("sig_op", sig_op, Op) == Op.ADD else words.put)(word, signal)


def aclshmem_signal_wait_until(sig_addr: Pointer, cmp: Cmp, cmp_value: int) -> int:
    """`aclshmem_wait_until` on a signal. Returns the value that ended the wait."""
    return int(words.wait(local("sig_addr", _signal_word(sig_addr)), checks.choice("cmp", cmp, Cmp), cmp_value))


def aclshmem_wait_until(ivar: Pointer, cmp: Cmp, cmp_value: float) -> None:
    """Hold the core until an element on this PE compares as asked. It clears nothing."""
    words.wait(local("ivar", ivar), checks.choice("cmp", cmp, Cmp), cmp_value)


def aclshmem_test(ivar: Pointer, cmp: Cmp, cmp_value: float) -> bool:
    """One look of `aclshmem_wait_until`."""
    return bool(checks.choice("cmp", cmp, Cmp).holds(words.poll(local("ivar", ivar)), cmp_value))


def aclshmem_wait_until_all(ivars: Pointer, nelems: int, status: Pointer | None, cmp: Cmp, cmp_value: float) -> None:
    """Wait for each element whose entry in `status` is 0, or for each if `status` is None."""
    for index in _wait_set(nelems, status):
        aclshmem_wait_until(checks.pointer("ivars", ivars) + index, cmp, cmp_value)


def aclshmem_wait_until_any(ivars: Pointer, nelems: int, status: Pointer | None, cmp: Cmp, cmp_value: float) -> int:
    """Wait for one of those elements, and return its index; SIZE_MAX if `status` leaves none."""
    checks.pointer("ivars", ivars)
    waited = _wait_set(nelems, status)
    while waited:
        for index in waited:
            if aclshmem_test(ivars + index, cmp, cmp_value):
                return index
    return SIZE_MAX


def aclshmem_wait_until_some(
    ivars: Pointer, nelems: int, indices: Pointer, status: Pointer | None, cmp: Cmp, cmp_value: float
) -> int:
    """Wait for one or more of those elements. The scalar unit stores their `indices`; returns how many."""
    checks.pointer("ivars", ivars)
    waited, ready = _wait_set(nelems, status), list[int]()
    while waited and not ready:
        ready = [index for index in waited if aclshmem_test(ivars + index, cmp, cmp_value)]
    for place, index in enumerate(ready):
        local("indices", indices)[place] = index
    return len(ready)


def _signal_word(sig_addr: Pointer) -> Pointer:
    if checks.pointer("sig_addr", sig_addr).dtype != np.int32:
        raise Fault("signal-type", dtype=sig_addr.dtype.name)
    return sig_addr


def _wait_set(nelems: int, status: Pointer | None) -> list[int]:
    indices = range(checks.integer("nelems", nelems, 0))
    return [index for index in indices if status is None or not local("status", status)[index]]
