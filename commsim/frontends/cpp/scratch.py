"""Private pages at the kernel's own addresses, where the compiled code makes its loads and stores."""

import ctypes
import errno
import mmap
from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import InputError
from ...memory.pattern import Array
from ...memory.shortage import address_limit

_PAGE = mmap.PAGESIZE
_MAP_FIXED_NOREPLACE = 0x100000
_KEPT_PAGES = 1024
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.msync.argtypes = _libc.mprotect.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
_libc.munmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
_pages: dict[int, memoryview] = {}
_users = 0


@contextmanager
def in_use() -> Iterator[None]:
    """While a core is inside a kernel. Pages hold nothing in between, so they need not pile up over a long job."""
    global _users
    _users += 1
    try:
        yield
    finally:
        _users -= 1
        if not _users and len(_pages) > _KEPT_PAGES:
            _unmap_all()


@contextmanager
def hidden() -> Iterator[None]:
    """While a program's host code runs, which must fault if it touches the device's addresses."""
    if not _users:
        _unmap_all()
    for start in _pages:
        _libc.mprotect(start, _PAGE, 0)
    yield
    for start in _pages:
        _libc.mprotect(start, _PAGE, mmap.PROT_READ | mmap.PROT_WRITE)


def view(address: int, size: int) -> memoryview:
    """The bytes at `address` itself, in this process. All of a rank's cores share them."""
    offset = address % _PAGE
    page = _pages.get(address - offset)
    if page is not None and offset + size <= _PAGE:
        return page[offset : offset + size]
    for start in range(address - offset, address + size, _PAGE):
        if start not in _pages:
            _pages[start] = _map(start)
    return _at(address, size)


def cover(addresses: Array) -> None:
    """Make sure of the pages that hold these addresses."""
    starts = addresses & -_PAGE
    for start in (int(starts[0]), *starts[1:][starts[1:] != starts[:-1]].tolist()):
        if start not in _pages:
            _pages[start] = _map(start)


def is_mapped(address: int) -> bool:
    return bool(_libc.msync(address - address % _PAGE, 1, 0) == 0)


def _unmap_all() -> None:
    while _pages:
        _libc.munmap(_pages.popitem()[0], _PAGE)


def _map(start: int) -> memoryview:
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE
    if _libc.mmap(start, _PAGE, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0) != start:
        if ctypes.get_errno() == errno.ENOMEM and address_limit() is not None:
            raise MemoryError
        raise InputError(
            f"a C++ kernel needs address {start:#x} of its process, which cannot be mapped; run it with fewer "
            "ranks or smaller windows"
        )
    return _at(start, _PAGE)


def _at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")
