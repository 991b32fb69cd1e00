"""A rank's view of global memory: its private allocations, and the windows of its groups."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

import numpy as np

from ..errors import Fault
from .address import VirtualAddress, Window, is_virtual
from .arena import ALIGNMENT, Arena, align
from .buffer import GM, VIRTUAL, Buffer
from .heap import Heap

_BYTE = np.dtype(np.uint8)
_MIB = 1 << 20
_decoded = lru_cache(64)(VirtualAddress.decode)  # for a buffer that is placed on each of many members
_DISCARD_UNIT = 16 * _MIB  # a page of poison codes covers no more than this


@dataclass(eq=False)
class Windows:
    """The windows of one group, as one of its members knows them."""

    number: int
    """Among this rank's groups. Another member may know the group by another number."""
    name: str
    members: tuple[int, ...]
    first_slot: int
    """Member i has arena slot `first_slot + i`. This identifies the group throughout the job."""
    allocations: tuple[list[Buffer], ...] = field(default_factory=lambda: ([], [], []))
    whole: dict[int, Buffer] = field(default_factory=dict)
    meetings: int = 0
    """How often HCCL's servers have met in this group."""

    def base(self, window: int) -> int:
        return VirtualAddress(0, self.number, window).encode()


Register = Callable[[Buffer, Windows | None], int]


class AddressSpace:
    """Allocates, frees private GM, and finds the allocation behind an address."""

    def __init__(self, arena: Arena, rank: int, register: Register) -> None:
        self.arena = arena
        self.rank = rank
        self.groups: list[Windows] = []
        self.alias = range(0), 0
        """Fixed addresses at which a library's device code expects a buffer, and the distance from them to it."""
        self._register = register
        self._heap = Heap(arena.private_base(rank), arena.private_base(rank + 1))

    @property
    def private_room(self) -> int:
        return self.arena.private_bytes - self._heap.used

    def rewind(self, register: Register) -> None:
        """For a replay, in which the same buffers are allocated again, by `restore`. They keep their numbers."""
        for group in self.groups:
            group.allocations, group.meetings = ([], [], []), 0
        self._register = register
        self._heap = Heap(self.arena.private_base(self.rank), self.arena.private_base(self.rank + 1))

    def restore(self, buffer: Buffer) -> None:
        if buffer.in_window:
            _mark_freed(buffer, None)
            _insert(self.group_of(buffer).allocations[VirtualAddress.decode(buffer.start)[2]], buffer)
        else:
            buffer.freed_at = None
            self._heap.take(buffer.end - buffer.start)
            self._heap.add(buffer)

    def allocate_private(self, name: str, shape: tuple[int, ...], dtype: np.dtype, site: int) -> Buffer:
        size, used, capacity = prod(shape) * dtype.itemsize, self._heap.used, self.arena.private_bytes
        if used + size > capacity or (start := self._heap.take(size)) is None:
            raise Fault(
                "gm-full" if used + size > capacity else "gm-full.fragmented",
                name=name,
                size=size,
                used=used,
                capacity=capacity,
            )
        buffer = Buffer(name, GM, start, start + size, dtype, shape, site, self.rank)
        buffer.id = self._register(buffer, None)
        self._heap.add(buffer)
        return buffer

    def free_private(self, buffer: Buffer, site: int) -> None:
        """No store to the buffer may be on its way. Free neighbours are discarded with it, since they share pages."""
        buffer.freed_at = site
        low, high = self._heap.remove(buffer)
        start, end = buffer.start - buffer.start % _DISCARD_UNIT, align(buffer.end, _DISCARD_UNIT)
        self.arena.discard(max(low, start), min(high, end))

    def free_window(self, copy: Buffer, site: int) -> None:
        """Given one member's copy. The bytes stay as they are."""
        groups = (buffer for group in self.groups for listed in group.allocations for buffer in listed)
        _mark_freed(next(each for each in groups if each.id == copy.id), site)

    def allocate_window(
        self,
        group: Windows,
        window: Window,
        name: str,
        shape: tuple[int, ...],
        dtype: np.dtype,
        site: int,
        is_named: bool,
        offset: int | None = None,
    ) -> Buffer:
        """After the others, unless an `offset` is given."""
        earlier, base = group.allocations[window], group.base(window)
        start = align(earlier[-1].end, ALIGNMENT) if earlier else base
        start = start if offset is None else base + offset
        end = start + prod(shape) * dtype.itemsize
        if end - base > self.arena.window_sizes[window]:
            raise _window_full(name, window, end - start, end - base, self.arena.window_sizes[window])
        buffer = self._virtual(group, Buffer(name, VIRTUAL, start, end, dtype, shape, site, is_named=is_named))
        _insert(earlier, buffer)
        return buffer

    def whole_window(self, group: Windows, window: int) -> Buffer:
        """A virtual buffer for a window that is used without allocations, as the debug window always is."""
        if window not in group.whole:
            start, size = group.base(window), self.arena.window_sizes[window]
            name = f"{Window(window).name.lower()}_window"
            group.whole[window] = self._virtual(group, Buffer(name, VIRTUAL, start, start + size, _BYTE, (size,), -1))
        return group.whole[window]

    def group_of(self, virtual: Buffer) -> Windows:
        return self.groups[VirtualAddress.decode(virtual.start).group]

    def on_member(self, virtual: Buffer, member: int) -> Buffer:
        """The copy of a virtual buffer in the window of one member of its group."""
        if member not in virtual.on_member:
            offset, number, window, _ = _decoded(virtual.start)
            group = self.groups[number]
            if not 0 <= member < len(group.members):
                raise Fault(
                    "no-such-member",
                    virtual=virtual.name,
                    member=member,
                    group=group.name,
                    last=len(group.members) - 1,
                )
            start = self.arena.window_base(group.first_slot + member, window) + offset
            virtual.on_member[member] = virtual.placed(start, group.members[member])
        return virtual.on_member[member]

    def find(self, address: int) -> Buffer:
        """The allocation that holds a virtual or physical address, or else an empty buffer."""
        if is_virtual(address):
            offset, number, window, _ = VirtualAddress.decode(address)
            if number < len(self.groups) and window <= Window.DEBUG:
                found = self._in_window(self.groups[number], window, offset)
                if found:
                    return found
        elif place := self.arena.locate_window(address):
            slot, window, offset = place
            for group in self.groups:
                member = slot - group.first_slot
                if 0 <= member < len(group.members) and (found := self._in_window(group, window, offset)):
                    return self.on_member(found, member)
        elif found := self._heap.find(address):
            return found
        return Buffer(f"{address:#x}", GM, address, address, _BYTE, (0,), -1)

    def _virtual(self, group: Windows, buffer: Buffer) -> Buffer:
        buffer.in_window = True
        buffer.id = self._register(buffer, group)
        return buffer

    def _in_window(self, group: Windows, window: int, offset: int) -> Buffer | None:
        if not group.allocations[window]:
            return self.whole_window(group, window)
        return _nearest(group.allocations[window], group.base(window) + offset)


def _insert(buffers: list[Buffer], new: Buffer) -> None:
    """By address, in the place of the freed ones that it overlaps."""
    place = bisect_right(buffers, new.start, key=lambda buffer: buffer.start)
    last = bisect_left(buffers, new.end, place, key=lambda buffer: buffer.start)
    buffers[place - (place > 0 and buffers[place - 1].end > new.start) : last] = [new]


def _mark_freed(virtual: Buffer, site: int | None) -> None:
    for each in (virtual, *virtual.on_member.values()):
        each.freed_at = site


def _nearest(buffers: list[Buffer], address: int) -> Buffer | None:
    """The last buffer that starts at or before `address`, so that an overrun is reported against it."""
    position = bisect_right(buffers, address, key=lambda buffer: buffer.start)
    return buffers[position - 1] if position else None


def _window_full(name: str, window: Window, size: int, needed: int, capacity: int) -> Fault:
    code, mebibytes = "window-full.status" if window is Window.STATUS else "window-full", -(-needed // _MIB)
    facts = {"name": name, "size": size, "needed": needed, "capacity": capacity, "mebibytes": mebibytes}
    return Fault(code, window=window.name.lower(), **facts)
