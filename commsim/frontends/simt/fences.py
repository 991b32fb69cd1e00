"""What threads order their accesses with: fences, loads past the cache, and atomics."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...errors import Fault
from ...log.thread_steps import Act
from ...machine.simt.journal import ThreadCache
from ...machine.simt.reach import as_pointers
from ...machine.simt.thread_values import Pointers
from ...memory.scatter import Update
from .block import running_block

_UNSIGNED = ("uint32", "uint64")
_INTEGERS = ("int32", "int64", *_UNSIGNED)
_NUMBERS = (*_INTEGERS, "float32")
_WITH_16_BITS = (*_NUMBERS, "float16", "bfloat16")
_NAMES = {update: f"asc_atomic_{update}" for update in Update}


def asc_threadfence() -> None:
    """Make this thread's earlier accesses visible to all threads before its later writes. It waits for nobody."""
    running_block("asc_threadfence").memory.fence(Act.FENCE)


def asc_threadfence_block() -> None:
    """`asc_threadfence`, for the threads of this block alone. Lanes that run it together are ordered by it."""
    running_block("asc_threadfence_block").memory.fence(Act.BLOCK_FENCE)


def volatile(address: Any) -> Any:
    """The same pointer, but its loads go past the cache: `volatile(p)[i]` is C's `((volatile T*) p)[i]`."""
    given = as_pointers("volatile", address)
    return Pointers(given.buffers, given.which, given.address, given.dtype, is_volatile=True)


def asc_ldcg(address: Any) -> Any:
    """Load one element past the cache, as `volatile(address)[0]` does."""
    memory = running_block("asc_ldcg").memory
    return memory.load(address if type(address) is Pointers else volatile(address), 0, True)


def asc_dcci_entire(address: Any = None) -> None:
    """Drop all lines of this core's SIMT data cache."""
    running_block("asc_dcci_entire").context.core.unit(ThreadCache).epoch = 0


def asc_dcci_single(address: Any) -> None:
    """Drop one line of the cache. The checker takes it to drop them all, and so can miss another stale line."""
    as_pointers("asc_dcci_single", address)
    running_block("asc_dcci_single").context.core.unit(ThreadCache).epoch = 0


@cache
def _name_of(dtype: np.dtype) -> str:
    return dtype.name  # which NumPy spells anew each time


def _update(update: Update, types: tuple[str, ...], address: Any, value: Any, expected: Any = None) -> Any:
    name = _NAMES[update]
    memory, pointer = running_block(name).memory, address if type(address) is Pointers else as_pointers(name, address)
    if _name_of(pointer.dtype) not in types:
        raise Fault("type-not-taken", instruction=name, dtype=pointer.dtype.name, allowed=", ".join(types))
    return memory.atomic(name, update, pointer, value, expected)


def _atomic(update: Update, types: tuple[str, ...], meaning: str) -> Callable[[Any, Any], Any]:
    def atomic(address: Any, value: Any) -> Any:
        return _update(update, types, address, value)

    atomic.__name__ = atomic.__qualname__ = _NAMES[update]
    atomic.__doc__ = f"Set the element to {meaning}, and return its old value. Takes {', '.join(types)}."
    return atomic


asc_atomic_add = _atomic(Update.ADD, _WITH_16_BITS, "old + value")
asc_atomic_sub = _atomic(Update.SUB, _NUMBERS, "old - value")
asc_atomic_max = _atomic(Update.MAX, _WITH_16_BITS, "max(old, value)")
asc_atomic_min = _atomic(Update.MIN, _WITH_16_BITS, "min(old, value)")
asc_atomic_exch = _atomic(Update.EXCH, _NUMBERS, "`value`")
asc_atomic_and = _atomic(Update.AND, _INTEGERS, "old & value")
asc_atomic_or = _atomic(Update.OR, _INTEGERS, "old | value")
asc_atomic_xor = _atomic(Update.XOR, _INTEGERS, "old ^ value")
asc_atomic_inc = _atomic(Update.INC, _UNSIGNED, "0 if old >= value, or else old + 1")
asc_atomic_dec = _atomic(Update.DEC, _UNSIGNED, "`value` if old is 0 or above it, or else old - 1")


def asc_atomic_cas(address: Any, expected: Any, value: Any) -> Any:
    """Set the element to `value` if it has the bits of `expected`, and return its old value."""
    return _update(Update.CAS, _NUMBERS, address, value, expected)
