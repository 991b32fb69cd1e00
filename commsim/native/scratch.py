"""Private pages at the kernel's own addresses, where the compiled code makes its loads and stores."""

import ctypes
import mmap

from ..errors import InputError

_PAGE = mmap.PAGESIZE
_MAP_FIXED_NOREPLACE = 0x100000
_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.msync.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
_pages: dict[int, memoryview] = {}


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


def is_mapped(address: int) -> bool:
    return bool(_libc.msync(address - address % _PAGE, 1, 0) == 0)


def _map(start: int) -> memoryview:
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE
    if _libc.mmap(start, _PAGE, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0) != start:
        raise InputError(
            f"a C++ kernel needs address {start:#x} of its process, which cannot be mapped; run it with fewer "
            "ranks or smaller windows"
        )
    return _at(start, _PAGE)


def _at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")
