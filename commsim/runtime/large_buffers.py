"""Host memory that would crowd the machine: a file on disk takes its place.

Each rank of a cluster has a host to itself, and here they all share one. The system keeps a file's pages in memory
for as long as it has room, so this costs little until memory is short. The file has no name, and ends with its mapping.
"""

import ctypes
import errno
import mmap
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_JOB_BYTES = 256 << 20
_LEAST_BYTES = 16 << 20
_SPARE_DISK_BYTES = 1 << 30  # for builds, saved runs and the job's own files
_MAP_FIXED = 0x10
_OPEN = mmap.PROT_READ | mmap.PROT_WRITE

_libc = ctypes.CDLL(None)
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.mmap.restype = ctypes.c_size_t


def is_large(size: int, held: int, ranks: int) -> bool:
    """Whether a new buffer belongs on disk, if each rank has `held` bytes of its kind already."""
    return size >= _LEAST_BYTES and (held + size) * ranks > _JOB_BYTES


def folder() -> Path:
    """That of the builds, since the temporary folder is often in memory itself."""
    from ..frontends.cpp.build_cache import cache_root  # which most jobs do not need

    return cache_root()


def check_room(size: int) -> None:
    """Raises `OSError` unless so many bytes leave the disk some room."""
    folder().mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder()).free < size + _SPARE_DISK_BYTES:
        raise OSError(errno.ENOSPC, "they would leave less than 1 GiB free")


def unnamed_file() -> BinaryIO:
    return tempfile.TemporaryFile(dir=folder())


def move_to_disk(start: int, size: int) -> None:
    """For whole pages that nothing has written. They stay where they are if the disk has little room."""
    with suppress(OSError):
        check_room(size)
        with unnamed_file() as file:
            os.posix_fallocate(file.fileno(), 0, size)  # or else a full disk would be a SIGBUS later
            if _libc.mmap(start, size, _OPEN, mmap.MAP_SHARED | _MAP_FIXED, file.fileno(), 0) != start:
                _map_anew(start, size, _OPEN)  # a file system that refuses may have dropped the old pages


def give_back(start: int, size: int) -> None:
    """Drop the pages, in memory or on disk. Their addresses stay taken, and may not be touched."""
    _map_anew(start, size, 0)


def _map_anew(start: int, size: int, access: int) -> None:
    _libc.mmap(start, size, access, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED, -1, 0)
