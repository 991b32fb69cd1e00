"""aclshmem's atomics, on the scalar unit. A2 and A3 can only add; the others need the 950."""

from typing import Any

from .. import cce
from ..errors import Fault
from ..machine.pointer import Pointer
from . import _words as words
from ._heap import remote
from ._words import ADDABLE

__ordering_fix__ = "call shmem.aclshmem_quiet()"


def aclshmem_atomic_add(dst: Pointer, value: float, pe: int) -> None:
    """Start an atomic add on `pe`."""
    word = remote("dst", dst, pe)
    if word.dtype not in ADDABLE:
        raise Fault("no-atomic-add", dtype=word.dtype.name, choices=", ".join(each.name for each in ADDABLE))
    words.add(word, value)


def aclshmem_atomic_inc(dst: Pointer, pe: int) -> None:
    """`aclshmem_atomic_add` of 1."""
    aclshmem_atomic_add(dst, 1, pe)


def aclshmem_atomic_set(dst: Pointer, value: float, pe: int) -> None:
    """Replace an element on `pe`. Upstream only starts it; here it is a swap, and so complete on return."""
    aclshmem_atomic_swap(dst, value, pe)


def aclshmem_atomic_fetch_add(dst: Pointer, value: float, pe: int) -> Any:
    """Add to an element on `pe`, and return what it held."""
    return cce.atomicAdd(remote("dst", dst, pe), value)


def aclshmem_atomic_swap(dst: Pointer, value: float, pe: int) -> Any:
    """Replace an element on `pe`, and return what it held."""
    return cce.atomicExch(remote("dst", dst, pe), value)


def aclshmem_atomic_compare_swap(dst: Pointer, cond: float, value: float, pe: int) -> Any:
    """Replace an element on `pe` if it holds `cond`, and return what it held."""
    return cce.atomicCAS(remote("dst", dst, pe), cond, value)
