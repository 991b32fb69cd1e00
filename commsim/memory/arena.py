"""One sparse shared mapping that holds all global memory of a job.

A physical address is an offset into it, so it is the same in every process and in every run. In order it
holds each rank's staging area, each rank's private GM, room for the windows, and the poison tags. Only
touched pages cost memory, and reading a page touches it: nothing may scan a whole window.
"""

import mmap
import os
import weakref

import numpy as np

from ..errors import InputError
from .address import MAX_GROUPS, Window
from .footprint import Bursts
from .pattern import Array
from .poison import Shadow

ALIGNMENT = 512
STATUS_BYTES = 1 << 20
STAGING_BYTES = 64 << 20
FIRST_ADDRESS = 1 << 32
"""Lower addresses are core-local ones."""
_ALL_PRIVATE_BYTES = 16 << 40  # keeps the largest job within a 47-bit address space
_BYTE = np.dtype(np.uint8)
_BULK = 8192  # from here on a system call costs less than the page faults of a first touch


def align(value: int, unit: int) -> int:
    return -(-value // unit) * unit


class Arena:
    """Made before the ranks are forked. It has no name, so it ends with the last process that maps it."""

    def __init__(self, ranks: int, gm_bytes: int, window_bytes: int) -> None:
        self.window_sizes = (window_bytes, STATUS_BYTES, window_bytes)
        self.private_bytes = min(gm_bytes, _ALL_PRIVATE_BYTES // ranks >> 30 << 30)
        self._private_from = FIRST_ADDRESS + ranks * STAGING_BYTES
        self.windows_from = self._private_from + ranks * self.private_bytes
        data_pitch = align(window_bytes, 1 << 20)
        self._window_offsets = (0, data_pitch, data_pitch + STATUS_BYTES)
        self._slot_bytes = 2 * data_pitch + STATUS_BYTES
        end = self.windows_from + MAX_GROUPS * ranks * self._slot_bytes
        self._descriptor = os.memfd_create("commsim")
        weakref.finalize(self, os.close, self._descriptor)
        self.mapping = _map(self._descriptor, end + Shadow.size_for(end))
        self.memory = memoryview(self.mapping)
        self.array = np.ndarray(end, np.uint8, self.mapping)
        self.shadow = Shadow(self.mapping, end, self.windows_from)

    def staging_base(self, rank: int) -> int:
        return FIRST_ADDRESS + rank * STAGING_BYTES

    def private_base(self, rank: int) -> int:
        return self._private_from + rank * self.private_bytes

    def window_base(self, slot: int, window: int) -> int:
        """A slot holds the three windows of one member of one group."""
        return self.windows_from + slot * self._slot_bytes + self._window_offsets[window]

    def locate_window(self, address: int) -> tuple[int, int, int] | None:
        """The (slot, window, offset) of a physical address, if it lies among the windows."""
        if not self.windows_from <= address < len(self.array):
            return None
        slot, rest = divmod(address - self.windows_from, self._slot_bytes)
        window = sum(rest >= offset for offset in self._window_offsets) - 1
        return slot, window, rest - self._window_offsets[window]

    def is_debug(self, address: int) -> bool:
        """Whether an address among the windows lies in a debug window."""
        return (address - self.windows_from) % self._slot_bytes >= self._window_offsets[Window.DEBUG]

    def view(self, footprint: Bursts) -> Array:
        """The live bytes, one row a burst."""
        start, length, number, pitch = footprint
        return np.ndarray((number, length), _BYTE, self.mapping, start, (pitch, 1))

    def read(self, footprint: Bursts) -> bytes:
        start, length, number, _ = footprint
        if number > 1:
            return self.view(footprint).tobytes()
        return os.pread(self._descriptor, length, start) if length >= _BULK else self.mapping[start : start + length]

    def write(self, footprint: Bursts, data: bytes | memoryview) -> None:
        start, length, number, _ = footprint
        if number > 1:
            self.view(footprint)[...] = np.ndarray((number, length), np.uint8, data)
        elif length < _BULK or os.pwrite(self._descriptor, data, start) < length:
            self.mapping[start : start + length] = data


def _map(descriptor: int, size: int) -> mmap.mmap:
    try:
        os.ftruncate(descriptor, size)
        return mmap.mmap(descriptor, size)
    except OSError as error:
        raise InputError(
            f"cannot reserve {size >> 30} GiB of address space for the job ({error.strerror}); only touched "
            "pages cost memory, so lift `ulimit -v` and `ulimit -f`"
        ) from None
