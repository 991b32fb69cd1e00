"""Host memory that would crowd the machine: a file on disk takes its place.

Each rank of a cluster has a host to itself, and here they all share one. The system keeps a file's pages in memory
for as long as it has room, so this costs little until memory is short. The file has no name, and ends with its mapping.
"""

import ctypes
import mmap
import os
import tempfile
from contextlib import suppress

import numpy as np

from ..memory.pattern import Array

_JOB_BYTES = 256 << 20
_LEAST_BYTES = 16 << 20
_MAP_FIXED = 0x10

_libc = ctypes.CDLL(None)
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)


def is_large(size: int, held: int, ranks: int) -> bool:
    """Whether a new buffer belongs on disk, if each rank has `held` bytes of its kind already."""
    return size >= _LEAST_BYTES and (held + size) * ranks > _JOB_BYTES


def move_to_disk(start: int, size: int) -> None:
    """For whole pages that nothing has written. They stay where they are if the disk has no room."""
    from ..frontends.cpp.build_cache import cache_root  # which most jobs do not need

    with suppress(OSError):
        cache_root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_root()) as file:  # the temporary folder is often in memory itself
            os.posix_fallocate(file.fileno(), 0, size)  # or else a full disk would be a SIGBUS later
            _libc.mmap(start, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED, file.fileno(), 0)


def give_back(start: int, size: int) -> None:
    """Drop the pages, in memory or on disk. Their addresses stay taken, and may not be touched."""
    _libc.mmap(start, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED, -1, 0)


def copy_on_disk(data: Array) -> Array:
    copy = np.ndarray(data.shape, data.dtype, mmap.mmap(-1, data.nbytes, mmap.MAP_PRIVATE))
    move_to_disk(copy.ctypes.data, data.nbytes)
    copy[...] = data
    return copy
