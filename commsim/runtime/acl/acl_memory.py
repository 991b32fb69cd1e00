"""A program's raw addresses: which are the device's and which the host's, and the copies between them."""

from bisect import bisect_right, insort
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...errors import Fault
from ...machine.operand_errors import freed, out_of_bounds
from ...machine.pointer import Pointer
from ...memory.arena import FIRST_ADDRESS, align
from ...memory.buffer import Buffer
from ..host import Rank
from ..host_streams import Stream
from . import process_memory
from .buffer_names import BufferNames
from .pinned_memory import Pinned

_BYTE = np.dtype(np.uint8)
_PADDING = 32  # every chip rounds an allocation up to this, so a kernel may move whole blocks
_PIECE = 32 << 20  # so that a large copy needs no second buffer of its size


class AclMemory:
    def __init__(self, rank: Rank, block_at: Callable[[int], range | None]) -> None:
        """`block_at` finds the host's blocks from `malloc` and `new`."""
        self.device_addresses = range(FIRST_ADDRESS, rank._device.arena.end)
        """The process has nothing of its own there."""
        self.pinned_bytes = 0
        self.names = BufferNames(rank._host)
        self._rank, self._block_at = rank, block_at
        self._asked: dict[Buffer, int] = {}  # the sizes before padding
        self._pinned: list[Pinned] = []  # by address
        self._in_transfer: dict[Pinned, None] = {}

    def allocate(self, size: int) -> int:
        pointer = self._rank.empty(align(size, _PADDING), _BYTE, name=self.names.next("gm"))
        self.names.add(pointer._buffer, "gm")
        self._asked[pointer._buffer], pointer._buffer.starts_as_zeros = size, True
        return int(pointer)

    def free(self, address: int) -> None:
        if (pointer := self.on_device(address)) is None or pointer._buffer not in self._asked:
            raise Fault("acl-frees-other", allocator="aclrtMalloc")
        check_free(pointer._buffer, address)
        self._rank.free(pointer)

    def allocate_pinned(self, size: int) -> int:
        insort(self._pinned, pinned := Pinned(self._rank, self.names.next("host"), size, self.pinned_bytes), key=_start)
        self.names.add(pinned.buffer, "host")
        self.pinned_bytes += size
        return pinned.buffer.start

    def free_pinned(self, address: int) -> None:
        if (pinned := self._pinned_at(address)) is None:
            raise Fault("acl-frees-other", allocator="aclrtMallocHost")
        check_free(pinned.buffer, address)
        pinned.free()
        self.pinned_bytes -= pinned.buffer.end - pinned.buffer.start

    def copy(self, dst: int, src: int, size: int, stream: Stream | None = None) -> None:
        """As on an NPU, a copy with other memory of the host's is complete when the call returns."""
        target, source = self._checked("dst", dst, size), self._checked("src", src, size)
        pinned = self._pinned_at(dst if target is None else src) if stream else None
        if target is not None and source is not None:
            self._rank.copy(target, source, size, stream=stream)
        elif stream and pinned and target is not None:
            self._in_transfer[pinned] = None
            pinned.upload(target, src, src + size, stream)
        elif stream and pinned and source is not None:
            self._in_transfer[pinned] = None
            pinned.download(dst, dst + size, source, stream)
        else:
            self._wait_for(stream)
            self.touch(src, size, is_write=False)
            for done in range(0, size, _PIECE):
                part = min(_PIECE, size - done)
                if source is None:
                    self._put("dst", dst + done, process_memory.read("src", src + done, part))
                else:
                    self._put("dst", dst + done, self._rank.to_host(source + done, part))

    def fill(self, address: int, value: int, size: int, stream: Stream | None = None) -> None:
        target, data = self._checked("devPtr", address, size), np.broadcast_to(np.uint8(value & 0xFF), size)
        if stream and target is not None:
            self._rank.copy(target, data, stream=stream)
        else:
            self._wait_for(stream)
            self._put("devPtr", address, data)

    def on_device(self, address: int) -> Pointer | None:
        """None for an address of the host."""
        is_devices = address in self.device_addresses
        return Pointer(self._rank._device.space.find(address), address, _BYTE) if is_devices else None

    def is_pageable(self, address: int) -> bool:
        return address not in self.device_addresses and self._pinned_at(address) is None

    def touch(self, address: int, size: int, is_write: bool) -> bool:
        """The host accesses its memory. Returns whether that lies in an allocation which a stream is using."""
        pinned = self._pinned_at(address)
        if pinned is None or pinned not in self._in_transfer or address >= pinned.buffer.end:
            return False
        pinned.touch(address, address + size, is_write)
        return bool(pinned.transfers)

    def finish_transfers(self) -> None:
        for pinned in self._in_transfer:
            pinned.finish_transfers()
        self._in_transfer = {each: None for each in self._in_transfer if each.transfers}

    def guard(self) -> range:
        """Protect the pinned pages that streams are using. Returns addresses that include them all."""
        for pinned in self._in_transfer:
            pinned.guard()
        buffers = [each.buffer for each in self._in_transfer]
        return range(min(each.start for each in buffers), max(each.end for each in buffers)) if buffers else range(0)

    def forbidden_access(self, address: int) -> Fault | None:
        """Why the host's code may not touch that address, if commsim knows."""
        if pinned := self._pinned_at(address):
            return out_of_bounds("", pinned.buffer, address, address + 1, operand="host code")
        pointer = self.on_device(address)
        if pointer is None or pointer._buffer.id < 0 or address > align(pointer._buffer.end, _PADDING):
            return None
        return Fault("host-touches-device", label=pointer._buffer.label(address, address + 1))

    def _wait_for(self, stream: Stream | None) -> None:
        if stream:
            stream.synchronize()
            self.finish_transfers()

    def _put(self, name: str, address: int, data: np.ndarray) -> None:
        if (target := self.on_device(address)) is None:
            self.touch(address, data.size, is_write=True)
            process_memory.write(name, address, data)
        else:
            self._rank.copy(target, data)

    def _checked(self, name: str, address: int, size: int) -> Pointer | None:
        """As `on_device`, for bytes that must lie in their allocation."""
        pointer, pinned = self.on_device(address), self._pinned_at(address)
        if buffer := pinned.buffer if pinned else pointer._buffer if pointer is not None else None:
            end = buffer.start + self._asked.get(buffer, buffer.end - buffer.start)
            if address < buffer.start or address + size > end or buffer.freed_at is not None:
                raise out_of_bounds(name, replace(buffer, end=end), address, address + size)
        elif size and (block := self._block_at(address)) is not None and address + size > block.stop:
            low = address - block.start
            raise Fault("acl-past-block", name=name, low=low, high=low + size, size=len(block))
        return pointer

    def _pinned_at(self, address: int) -> Pinned | None:
        place = bisect_right(self._pinned, address, key=_start)
        return self._pinned[place - 1] if place and address < self._pinned[place - 1].end else None


def _start(pinned: Pinned) -> int:
    return pinned.buffer.start


def check_free(buffer: Buffer, address: int) -> None:
    if buffer.freed_at is not None:
        raise freed("freed-twice", buffer)
    if address != buffer.start:
        raise Fault("free-middle", offset=address - buffer.start, buffer=buffer.name)
