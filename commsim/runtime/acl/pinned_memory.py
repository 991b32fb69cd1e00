"""Host memory of `aclrtMallocHost`, which streams copy to and from while the host goes on.

Streams work on a mirror of it in GM, so the usual analysis finds their races. The host's own bytes are brought up to
date when it has waited for a copy. Until then their pages are protected, and a touch is logged on the mirror.
"""

import ctypes
import mmap
from dataclasses import dataclass

import numpy as np

from ...check.offline import spans
from ...errors import Fault
from ...machine.pointer import Pointer
from ...memory.arena import align
from ...memory.buffer import Buffer
from .. import host_copies, large_buffers
from ..host import Rank
from ..host_streams import Event, Stream
from . import process_memory

_BYTE = np.dtype(np.uint8)
_OPEN = mmap.PROT_READ | mmap.PROT_WRITE


@dataclass(eq=False)
class _Transfer:
    """A copy that the host has not waited for."""

    low: int
    high: int
    is_download: bool
    done: Event
    is_watched: bool = True


class Pinned:
    """One allocation. Its addresses are never given out again, so that a use after it is freed is caught."""

    def __init__(self, rank: Rank, name: str, size: int, held: int) -> None:
        """The rank has `held` bytes of such memory already."""
        try:
            self._pages = mmap.mmap(-1, align(size, mmap.PAGESIZE) + mmap.PAGESIZE, mmap.MAP_PRIVATE)
        except (OSError, OverflowError):
            raise Fault("host-memory-full", size=size) from None
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        self.buffer = Buffer(name, "host", start, start + size, _BYTE, (size,), rank._host.locate())
        self.end = start + len(self._pages)
        self.transfers: list[_Transfer] = []
        self._rank = rank
        self._mirror: Pointer | None = None
        if large_buffers.is_large(size, held, rank.world.size):
            large_buffers.move_to_disk(start, size)
        process_memory.protect(self.end - mmap.PAGESIZE, self.end, 0)

    def free(self) -> None:
        if self._mirror is not None:
            self._rank.free(self._mirror)
        self.buffer.freed_at, self.transfers = self._rank._host.locate(), []
        large_buffers.give_back(self.buffer.start, len(self._pages))

    def upload(self, dst: Pointer, low: int, high: int, stream: Stream) -> None:
        """Bytes that another copy is using are in the mirror already, or will be."""
        self.open()
        for start, end in spans.without([(low, high)], [(each.low, each.high) for each in self.transfers]):
            self._rank.copy(self._mirrored(start), process_memory.read("src", start, end - start))
        self._rank.copy(dst, self._mirrored(low), high - low, stream=stream)
        self.transfers.append(_Transfer(low, high, False, stream.record()))

    def download(self, low: int, high: int, src: Pointer, stream: Stream) -> None:
        self._rank.copy(self._mirrored(low), src, high - low, stream=stream)
        self.transfers.append(_Transfer(low, high, True, stream.record()))

    def finish_transfers(self) -> None:
        """Those that the host now knows to be complete."""
        done = [each for each in self.transfers if self._rank._streams.is_known(each.done)]
        self.transfers = [each for each in self.transfers if each not in done]
        if done:
            self.open()
        arrived, due = ([(t.low, t.high) for t in some if t.is_download] for some in (done, self.transfers))
        for low, high in spans.without(list(dict.fromkeys(arrived)), due):
            process_memory.write("dst", low, self._rank.to_host(self._mirrored(low), high - low))

    def touch(self, low: int, high: int, is_write: bool) -> None:
        """The host is about to access these bytes. The pages stay open until the next `guard`."""
        rank = self._rank
        self.open()
        watched = [each for each in self.transfers if each.is_watched and (is_write or each.is_download)]
        touched = [each for each in watched if max(low, each.low) < min(high, each.high)]
        # Once for all copies of the same bytes, since several reads from one line would look like a poll.
        for start, end in spans.union([(max(low, each.low), min(high, each.high)) for each in touched]):
            if is_write:
                rank.copy(self._mirrored(start), process_memory.read("", start, end - start))
            else:
                rank.to_host(self._mirrored(start), end - start)
        for each in touched:
            each.is_watched = False  # one finding is enough, and the program runs on at full speed
            if each.is_download:
                mirror = self._mirrored(each.low)
                data = host_copies.read(rank._host, mirror._buffer, int(mirror), each.high - each.low, is_alone=True)
                process_memory.write("", each.low, data)

    def guard(self) -> None:
        for each in sorted(self.transfers, key=lambda each: each.is_download):
            if each.is_watched:
                process_memory.protect(each.low, each.high, 0 if each.is_download else mmap.PROT_READ)

    def open(self) -> None:
        process_memory.protect(self.buffer.start, self.buffer.end, _OPEN)

    def _mirrored(self, address: int) -> Pointer:
        if self._mirror is None:
            self._mirror = self._rank.empty(self.buffer.shape, _BYTE, name=self.buffer.name)
        return self._mirror + (address - self.buffer.start)
