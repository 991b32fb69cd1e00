"""A program's raw addresses: which are the device's and which the host's, and the copies between them."""

import ctypes
import mmap
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...errors import Fault
from ...machine.operand_errors import freed, out_of_bounds
from ...machine.pointer import Pointer
from ...memory.arena import FIRST_ADDRESS, align
from ...memory.buffer import Buffer
from ...memory.pattern import Array
from ..host import Rank

_BYTE = np.dtype(np.uint8)
_PADDING = 32  # every chip rounds an allocation up to this, so a kernel may move whole blocks
_ALLOCATED = re.compile(r"&\s*\(?\s*([\w.>\[\]-]*\w\]?)|alloc\w*\(\s*(?:\([^()]*\)\s*)?(\w+)\s*,")


@dataclass(eq=False)
class Pinned:
    """Host memory of `aclrtMallocHost`. Its addresses are never given out again."""

    buffer: Buffer
    pages: mmap.mmap


class AclMemory:
    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._asked: dict[Buffer, int] = {}  # the sizes before padding
        self._pinned: list[Pinned] = []
        self._process = os.open("/proc/self/mem", os.O_RDWR)  # a bad address is then an error, and no crash

    def allocate(self, size: int) -> int:
        pointer = self._rank.empty(align(size, _PADDING), _BYTE, name=self.name_here("gm"))
        self._asked[pointer._buffer] = size
        return int(pointer)

    def free(self, address: int) -> None:
        if (pointer := self.on_device(address)) is None or pointer._buffer not in self._asked:
            raise Fault("acl-frees-other", allocator="aclrtMalloc")
        _check_free(pointer._buffer, address)
        self._rank.free(pointer)

    def allocate_pinned(self, size: int) -> int:
        try:
            pages = mmap.mmap(-1, align(size, mmap.PAGESIZE) + mmap.PAGESIZE, mmap.MAP_PRIVATE)
        except (OSError, OverflowError):
            raise Fault("host-memory-full", size=size) from None
        start, site = ctypes.addressof(ctypes.c_char.from_buffer(pages)), self._rank._host.locate()
        self._pinned.append(
            Pinned(Buffer(self.name_here("host"), "host", start, start + size, _BYTE, (size,), site), pages)
        )
        _protect(start + len(pages) - mmap.PAGESIZE, mmap.PAGESIZE, 0)
        return start

    def free_pinned(self, address: int) -> None:
        if (pinned := self._pinned_at(address)) is None:
            raise Fault("acl-frees-other", allocator="aclrtMallocHost")
        _check_free(pinned.buffer, address)
        pinned.buffer.freed_at = self._rank._host.locate()
        pinned.pages.madvise(mmap.MADV_DONTNEED)
        _protect(address, len(pinned.pages), 0)

    def copy(self, dst: int, src: int, size: int) -> None:
        target, source = self._checked("dst", dst, size), self._checked("src", src, size)
        if target is not None:
            self._rank.copy(target, self.read("src", src, size) if source is None else source, size)
        else:
            self.write("dst", dst, self.read("src", src, size) if source is None else self._rank.to_host(source, size))

    def fill(self, address: int, value: int, size: int) -> None:
        target, data = self._checked("devPtr", address, size), np.full(size, value & 0xFF, _BYTE)
        if target is None:
            self.write("devPtr", address, data)
        else:
            self._rank.copy(target, data)

    def on_device(self, address: int) -> Pointer | None:
        """None for an address of the host. The process has nothing among the device's."""
        device = self._rank._device
        return (
            Pointer(device.space.find(address), address, _BYTE) if FIRST_ADDRESS <= address < device.arena.end else None
        )

    def read(self, name: str, address: int, size: int) -> Array:
        data = np.empty(size, _BYTE)
        self._transfer(os.preadv, name, address, data)
        return data

    def write(self, name: str, address: int, data: Array) -> None:
        self._transfer(os.pwritev, name, address, np.ascontiguousarray(data).reshape(-1).view(_BYTE))

    def forbidden_access(self, address: int) -> Fault | None:
        """Why the host's code may not touch that address, if commsim knows."""
        pointer, pinned = self.on_device(address), self._pinned_at(address)
        buffer = pinned.buffer if pinned else pointer._buffer if pointer is not None else None
        if buffer is None or (pinned is None and (buffer.id < 0 or address > align(buffer.end, _PADDING))):
            return None
        label = buffer.label(address, address + 1)
        if pinned is None:
            return Fault("host-touches-device", label=label)
        if buffer.freed_at is not None:
            return freed("use-after-free", buffer, operand="host code", label=label)
        return out_of_bounds("", buffer, address, address + 1, operand="host code")

    def name_here(self, otherwise: str) -> str:
        """The variable that the program's line allocates."""
        stacks, site = self._rank._device.recorder.stacks, self._rank._host.locate()
        while site >= 0:
            found = _ALLOCATED.search(stacks.entries[site].source)
            if found and found[1]:
                return found[1]
            if found and stacks.entries[site].caller < 0:
                return found[2]
            site = stacks.entries[site].caller
        return otherwise

    def _checked(self, name: str, address: int, size: int) -> Pointer | None:
        """As `on_device`, for bytes that must lie in their allocation."""
        pointer, pinned = self.on_device(address), self._pinned_at(address)
        if buffer := pinned.buffer if pinned else pointer._buffer if pointer is not None else None:
            end = buffer.start + self._asked.get(buffer, buffer.end - buffer.start)
            if address < buffer.start or address + size > end or buffer.freed_at is not None:
                raise out_of_bounds(name, replace(buffer, end=end), address, address + size)
        return pointer

    def _pinned_at(self, address: int) -> Pinned | None:
        return next(
            (each for each in reversed(self._pinned) if 0 <= address - each.buffer.start < len(each.pages)), None
        )

    def _transfer(self, call: Callable[..., int], name: str, address: int, data: Array) -> None:
        done = 0
        try:
            while done < data.size:
                done += call(self._process, [data[done:].data], address + done)
        except (OSError, OverflowError):
            code = "acl-bad-address.null" if not address else "acl-bad-address.late" if done else "acl-bad-address"
            raise Fault(code, name=name, size=data.size) from None


def _check_free(buffer: Buffer, address: int) -> None:
    if buffer.freed_at is not None:
        raise freed("freed-twice", buffer)
    if address != buffer.start:
        raise Fault("free-middle", offset=address - buffer.start, buffer=buffer.name)


def _protect(start: int, size: int, access: int) -> None:
    ctypes.CDLL(None).mprotect(ctypes.c_size_t(start), ctypes.c_size_t(size), access)
