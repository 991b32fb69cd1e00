"""This process's own memory, at addresses that a program has given. A bad one is a finding, and no crash."""

import ctypes
import os
from collections.abc import Callable
from functools import cache

import numpy as np

from ...errors import Fault
from ...memory.pattern import Array

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)


def read(name: str, address: int, size: int) -> Array:
    """`name` is the operand that holds the address."""
    data = np.empty(size, np.uint8)
    _transfer(os.preadv, name, address, data)
    return data


def write(name: str, address: int, data: Array | np.generic) -> None:
    _transfer(os.pwritev, name, address, np.ascontiguousarray(data).reshape(-1).view(np.uint8))


def protect(start: int, end: int, access: int) -> None:
    """All the pages that hold these bytes."""
    start -= start % os.sysconf("SC_PAGESIZE")
    _libc.mprotect(start, end - start, access)


def _transfer(call: Callable[..., int], name: str, address: int, data: Array) -> None:
    done = 0
    try:
        while done < data.size:
            done += call(_descriptor(), [data[done:].data], address + done)
    except (OSError, OverflowError):
        code = "acl-bad-address.null" if not address else "acl-bad-address.late" if done else "acl-bad-address"
        raise Fault(code, name=name, size=data.size) from None


@cache
def _descriptor() -> int:
    return os.open("/proc/self/mem", os.O_RDWR)
