"""A huge file in memory, shared by the processes of a job. Each maps only the parts that it uses.

Only touched pages cost memory, and only mapped parts count against `ulimit -v`.
"""

import ctypes
import errno
import mmap
import os
import resource
import weakref
from collections.abc import Iterator

from ..errors import InputError, ShortageError

_PART_BITS = 22
_MARGIN = 1 << 18  # mapped beyond a part's end, so that an access across that end seldom needs another mapping
_MOST_MAPPED = 64 << 30  # bounds the page tables, and keeps the number of mappings far below the kernel's limit
_SHARE_OF_LIMIT = 4  # most of `ulimit -v` is left to the job's own arrays
_PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE
_NO_RESERVE = 0x4000  # MAP_NORESERVE
_MAP_FAILED = ctypes.c_size_t(-1).value
_libc = ctypes.CDLL(None, use_errno=True)  # `mmap.mmap` would hold a descriptor for each mapping
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
_libc.fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_long, ctypes.c_long)


def address_limit() -> int | None:
    """This process's `ulimit -v` in bytes, if it has one."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def out_of_memory() -> ShortageError:
    """What to tell the user of a `MemoryError` that is not the job's fault."""
    if (limit := address_limit()) is None:
        return ShortageError("there is too little memory for this job; make it smaller, or see `ulimit -a`")
    return ShortageError(
        f"there is too little memory for this job: `ulimit -v` gives each process {limit >> 20} MiB; "
        "raise that limit, or make the job smaller"
    )


class SparseFile:
    """It starts as zeros. It has no name, so it ends with the last process that holds it."""

    def __init__(self, size: int) -> None:
        self.descriptor = os.memfd_create("commsim")
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        try:
            os.ftruncate(self.descriptor, size)
        except OSError as error:
            raise InputError(
                f"cannot make the sparse file of {size >> 30} GiB that holds the job's memory ({error.strerror}); "
                "only touched pages cost anything, so lift `ulimit -f`"
            ) from None
        self._parts: dict[int, tuple[memoryview, int, int]] = {}  # a mapping that holds each, with its start and end
        self._mapped = 0
        self.is_private = False
        """Whether what is mapped from now on is copied when it is written."""

    def span(self, start: int, end: int) -> memoryview:
        """The live bytes [start, end). They stay mapped while the result, or an array made from it, exists."""
        part = self._parts.get(start >> _PART_BITS)
        if part is None or end > part[2]:
            part = self._map(start, end)
        memory, base, _ = part
        return memory[start - base : end - base]

    def read(self, start: int, size: int) -> bytes:
        """By a system call, which maps and touches nothing."""
        data = os.pread(self.descriptor, size, start)
        return data if len(data) == size else self.span(start, start + size).tobytes()

    def write(self, start: int, data: bytes | memoryview) -> None:
        """By a system call, which maps nothing."""
        if self.is_private or os.pwrite(self.descriptor, data, start) < len(data):
            self.span(start, start + len(data))[:] = data

    def discard(self, start: int, end: int) -> None:
        """Make the bytes zeros again, and give their whole pages back to the system."""
        if start < end and not self.is_private and _libc.fallocate(self.descriptor, _PUNCH_HOLE, start, end - start):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def touched(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The ranges within [start, end) that may hold anything but zeros."""
        while start < end:
            try:
                low = os.lseek(self.descriptor, start, os.SEEK_DATA)
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return
            if low >= end:
                return
            start = min(os.lseek(self.descriptor, low, os.SEEK_HOLE), end)
            yield low, start

    def _map(self, start: int, end: int) -> tuple[memoryview, int, int]:
        parts = range(start >> _PART_BITS, (max(start, end - 1) >> _PART_BITS) + 1)
        base, size = parts.start << _PART_BITS, (len(parts) << _PART_BITS) + _MARGIN
        limit = address_limit()
        if self._mapped + size > (_MOST_MAPPED if limit is None else min(_MOST_MAPPED, limit // _SHARE_OF_LIMIT)):
            self.unmap_unused()
        try:
            memory = _mapping(self.descriptor, base, size, self.is_private)
        except MemoryError:
            self.unmap_unused()
            memory = _mapping(self.descriptor, base, size, self.is_private)
        self._mapped += size
        part = memory, base, base + size
        self._parts.update(dict.fromkeys(parts, part))
        return part

    def unmap_unused(self) -> None:
        self._parts.clear()
        self._mapped = 0


def _mapping(descriptor: int, offset: int, size: int, is_private: bool) -> memoryview:
    """It is unmapped when its last view is gone."""
    flags, (soft, hard) = mmap.MAP_SHARED, resource.getrlimit(resource.RLIMIT_DATA)
    if is_private:
        flags = mmap.MAP_PRIVATE | _NO_RESERVE
        if soft != resource.RLIM_INFINITY == hard:  # that limit counts such a mapping whole
            resource.setrlimit(resource.RLIMIT_DATA, (soft + size, hard))
    address = _libc.mmap(0, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset)
    if address == _MAP_FAILED:
        raise MemoryError(f"cannot map {size >> 20} MiB of GM: {os.strerror(ctypes.get_errno())}")
    owner = (ctypes.c_char * size).from_address(address)
    weakref.finalize(owner, _libc.munmap, address, size).atexit = False
    return memoryview(owner).cast("B")
