"""One sparse shared file that holds all global memory of a job.

A physical address is an offset into it, so it is the same in every process and in every run. In order it
holds each rank's staging area, each rank's private GM, room for the windows, and the poison tags. Only
touched pages cost memory, and reading a page touches it: nothing may scan a whole window.
"""

import ctypes

import numpy as np

from .address import MAX_GROUPS, Window
from .footprint import Bursts
from .pattern import Array
from .poison import Shadow
from .sparse import SparseFile

ALIGNMENT = 512
STATUS_BYTES = 1 << 20
STAGING_BYTES = 64 << 20
FIRST_ADDRESS = 1 << 32
"""Lower addresses are core-local ones."""
_ALL_PRIVATE_BYTES = 16 << 40  # C++ kernels use these addresses in their own process, which has 47 bits
_SANITIZER_BYTES = 17 << 40 if hasattr(ctypes.CDLL(None), "__asan_init") else 0  # the address sanitizer's own
_WINDOW_GAP = 1 << 32  # unused addresses after each window, so that an overrun does not reach the next one
_BYTE = np.dtype(np.uint8)
_BULK = 8192  # from here on a system call costs less than the page faults of a first touch


def align(value: int, unit: int) -> int:
    return -(-value // unit) * unit


class Arena:
    """Made before the ranks are forked."""

    def __init__(self, ranks: int, gm_bytes: int, window_bytes: int) -> None:
        self.window_sizes = (window_bytes, STATUS_BYTES, window_bytes)
        self.private_pitch = _ALL_PRIVATE_BYTES // ranks >> 30 << 30
        """A rank's private addresses. It mostly has far more than it may use at once, so that few are reused."""
        self.private_bytes = min(gm_bytes, self.private_pitch)
        self._private_from = max(FIRST_ADDRESS + ranks * STAGING_BYTES, _SANITIZER_BYTES)
        self.windows_from = self._private_from + ranks * self.private_pitch
        data_pitch, status_pitch = (align(size, 1 << 20) + _WINDOW_GAP for size in self.window_sizes[:2])
        self._window_offsets = (0, data_pitch, data_pitch + status_pitch)
        self._slot_bytes = 2 * data_pitch + status_pitch
        self.end = self.windows_from + MAX_GROUPS * ranks * self._slot_bytes
        self._size = self.end + Shadow.size_for(self.end, ranks)
        self._file = SparseFile(self._size)
        self.descriptor = self._file.descriptor
        self.is_detached = False
        self.forget()

    def clear(self) -> None:
        """Make all memory as it was at first. Any other process that goes on using it must `forget`."""
        self._file.discard(0, self._size)
        self.forget()

    def detach(self) -> None:
        """For a copy of a process: what it writes from now on stays its own."""
        self.is_detached = self._file.is_private = True
        self._file.unmap_unused()
        self.forget()

    def forget(self) -> None:
        self.shadow = Shadow(self._file, self.end, range(self._private_from, self.windows_from, self.private_pitch))

    def staging_base(self, rank: int) -> int:
        return FIRST_ADDRESS + rank * STAGING_BYTES

    def private_base(self, rank: int) -> int:
        return self._private_from + rank * self.private_pitch

    def window_base(self, slot: int, window: int) -> int:
        """A slot holds the three windows of one member of one group."""
        return self.windows_from + slot * self._slot_bytes + self._window_offsets[window]

    def locate_window(self, address: int) -> tuple[int, int, int] | None:
        """The (slot, window, offset) of a physical address, if it lies among the windows."""
        if not self.windows_from <= address < self.end:
            return None
        slot, rest = divmod(address - self.windows_from, self._slot_bytes)
        window = sum(rest >= offset for offset in self._window_offsets) - 1
        return slot, window, rest - self._window_offsets[window]

    def is_debug(self, address: int) -> bool:
        """Whether an address among the windows lies in a debug window."""
        return (address - self.windows_from) % self._slot_bytes >= self._window_offsets[Window.DEBUG]

    def span(self, start: int, end: int) -> memoryview:
        """The live bytes [start, end)."""
        return self._file.span(start, end)

    def view(self, footprint: Bursts) -> Array:
        """The live bytes, one row a burst."""
        start, length, number, pitch = footprint
        memory = self._file.span(start, start + (number - 1) * pitch + length)
        return np.ndarray((number, length), _BYTE, memory, 0, (pitch, 1))

    def read(self, footprint: Bursts) -> bytes:
        start, length, number, _ = footprint
        if number > 1:
            return self.view(footprint).tobytes()
        return self._file.read(start, length) if length >= _BULK else self._file.span(start, start + length).tobytes()

    def write(self, footprint: Bursts, data: bytes | memoryview) -> None:
        start, length, number, _ = footprint
        if number > 1:
            self.view(footprint)[...] = np.ndarray((number, length), np.uint8, data)
        elif length >= _BULK:
            self._file.write(start, data)
        else:
            self._file.span(start, start + length)[:] = data

    def discard(self, start: int, end: int) -> None:
        """Make aligned private memory as it was at first: uninitialised zeros that cost nothing."""
        self.shadow.discard(start, end)
        self._file.discard(start, end)
