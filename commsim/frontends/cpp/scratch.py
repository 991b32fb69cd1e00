"""Private pages at the kernel's own addresses, where the compiled code makes its loads and stores."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import contextmanager

from ..._engine import Scratch
from ...errors import InputError
from ...memory.pattern import Array
from ...memory.shortage import address_limit

_PAGE = mmap.PAGESIZE
_KEPT_PAGES = 1024
_libc = ctypes.CDLL(None)
_libc.msync.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
_scratch = Scratch.of_process()
OWN_MEMORY = ctypes.cast(_libc.msync, ctypes.c_void_p).value or 0
"""Where the system maps this process's libraries and threads."""


class _InUse:
    """While a core is inside a kernel. Pages hold nothing in between, so they need not pile up over a long job."""

    users = 0

    def __enter__(self) -> None:
        self.users += 1

    def __exit__(self, *_: object) -> None:
        self.users -= 1
        if not self.users and _scratch.pages > _KEPT_PAGES:
            _scratch.unmap_all()


in_use = _InUse()


@contextmanager
def hidden() -> Iterator[None]:
    """While a program's host code runs, which must fault if it touches the device's addresses."""
    if not in_use.users:
        _scratch.unmap_all()
    _scratch.set_usable(False)
    yield
    _scratch.set_usable(True)


def view(address: int, size: int) -> memoryview:
    """The bytes at `address` itself, in this process. All of a rank's cores share them."""
    _scratch.cover(address, size)
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


def cover(addresses: Array) -> None:
    """Make sure of the pages that hold these addresses."""
    starts = addresses & -_PAGE
    for start in (int(starts[0]), *starts[1:][starts[1:] != starts[:-1]].tolist()):
        _scratch.cover(start, 1)


def is_mapped(address: int) -> bool:
    return bool(_libc.msync(address - address % _PAGE, 1, 0) == 0)


def cannot_map(start: int, is_short_of_memory: bool) -> Exception:
    if is_short_of_memory and address_limit() is not None:
        return MemoryError()
    return InputError(
        f"a C++ kernel needs address {start:#x} of its process, which cannot be mapped; run it with fewer "
        "ranks or smaller windows"
    )
