"""The arrays that a rank keeps for its replays. The first stay in memory, and the rest go to a file with no name.

Equal arrays are written once. One is mapped only while a step reads it, so none costs memory or addresses otherwise.
"""

import mmap
import os
import zlib
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

import numpy as np

from ..memory.arena import align
from ..memory.pattern import Array
from ..memory.shortage import no_room_for_uploads
from ..waits.isolation import keep_open
from . import large_buffers

Kept = Callable[[], Array]

_JOB_BYTES, _LEAST_RANK_BYTES = 256 << 20, 16 << 20  # in memory
_JOB_BYTES_WITHOUT_DISK = 1 << 30
_SAMPLES, _MOST_COMPARED = 4096, 4
_PIECE = 1 << 20
_ALIGNMENT = 64


class KeptArrays:
    def __init__(self, ranks: int) -> None:
        self.bytes_from_disk = 0
        """That a replay reads."""
        self._ranks = ranks
        self._in_memory = self._on_disk = 0
        self._file: int | None = None  # a bare descriptor, since a rank closes all file objects as it ends
        self._alike: defaultdict[tuple[int, int], deque[int]] = defaultdict(partial(deque, maxlen=_MOST_COMPARED))
        """Places in the file, by the size and by a checksum of some of the bytes."""

    def keep(self, data: Array, is_own: bool) -> Kept:
        """`is_own` says that the host's code cannot change that array."""
        if data.nbytes and not self._fits(data, _JOB_BYTES):
            try:
                place = self._write(np.ascontiguousarray(data).reshape(-1).view(np.uint8))
                self.bytes_from_disk += data.nbytes
                return partial(self._read, place, data.shape, data.dtype)
            except OSError as error:
                if not self._fits(data, _JOB_BYTES_WITHOUT_DISK):
                    raise no_room_for_uploads(large_buffers.folder(), error.strerror) from None
        self._in_memory += data.nbytes
        return partial(np.asarray, data if is_own else data.copy(order="K"))

    def _fits(self, data: Array, job_bytes: int) -> bool:
        return self._in_memory + data.nbytes <= max(job_bytes // self._ranks, _LEAST_RANK_BYTES)

    def _write(self, data: Array) -> int:
        alike = self._alike[data.size, zlib.crc32(data[:: data.size // _SAMPLES | 1].tobytes())]
        for place in alike:
            if _are_equal(data, self._read(place, data.shape, data.dtype)):
                return place
        large_buffers.check_room(data.size)
        if self._file is None:
            with large_buffers.unnamed_file() as file:
                self._file = os.dup(file.fileno())
            keep_open(self._file)
        place, done = self._on_disk, 0
        while done < data.size:
            done += os.pwrite(self._file, data[done:].data, place + done)
        self._on_disk = align(place + data.size, _ALIGNMENT)
        alike.appendleft(place)
        return place

    def _read(self, place: int, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        assert self._file is not None
        skipped, size = place % mmap.PAGESIZE, int(np.prod(shape)) * dtype.itemsize
        pages = mmap.mmap(self._file, skipped + size, prot=mmap.PROT_READ, offset=place - skipped)
        return np.ndarray(shape, dtype, pages, skipped)


def _are_equal(one: Array, other: Array) -> bool:
    return all(np.array_equal(one[at : at + _PIECE], other[at : at + _PIECE]) for at in range(0, one.size, _PIECE))
