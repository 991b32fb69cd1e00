"""From the raw addresses of C++ back to pointers that know their allocation.

A GM address is the one that Python sees. A local address has its offset in the low 32 bits, and the number of its
allocation above them, so that an overrun is held against the right buffer even where it starts in the next one.
"""

import re

import numpy as np

from ...errors import Fault
from ...isa.addressing import allocate
from ...log.stacks import NO_SITE
from ...machine.core import Core
from ...machine.local_memory import SPACES
from ...machine.pointer import Pointer
from ...memory.arena import FIRST_ADDRESS, align
from ...memory.buffer import Buffer
from . import scratch

LOCAL_SPACES = (*SPACES["vector"], *SPACES["cube"])
"""In the order of `commsim::Space`."""
_OFFSET_BITS = 32
_MOST_ALLOCATIONS = 1024
_BYTE = np.dtype(np.uint8)
_NAMING = (
    re.compile(r"InitBuffer\s*\(\s*(?:this->)?([\w.]+)"),
    re.compile(r"(\w+)\s*=[^;=]*\bGetBuffer\b"),
    re.compile(r"(\w+)\s*[({]\s*(?:AscendC::)?TPosition::"),
)


class Addresses:
    """One core's view."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.local_base = align(core.device.arena.end, 1 << _OFFSET_BITS) + (1 << _OFFSET_BITS)
        """Allocation 0, which is all of local memory, starts here."""
        self._allocations: list[Buffer | None] = [None]
        self._numbers: dict[tuple[str, int, int, str], int] = {}
        self._whole: dict[str, Buffer] = {}

    def pointer(self, address: int, dtype: np.dtype, space: str = "") -> Pointer:
        """`space` is where an address points that names none, as those from `get_imm` do not."""
        number = address - self.local_base + (1 << _OFFSET_BITS - 1) >> _OFFSET_BITS
        if not 0 <= number < len(self._allocations):
            found = self._core.device.space.find(address)
            if found.id < 0 and scratch.is_mapped(
                address
            ):  # such an address differs from run to run, so it is not shown
                raise Fault("host-address")
            return Pointer(found, address, dtype)
        buffer = self._allocations[number] or self._all_of(space)
        return Pointer(buffer, address - self.local_base - (number << _OFFSET_BITS), dtype)

    def operand(self, address: int, dtype: np.dtype, space: str) -> Pointer:
        """An instruction also takes a bare offset for a local operand, as the hardware does."""
        is_offset = address < FIRST_ADDRESS >> 1 and space != "gm"
        return self.pointer(address + self.local_base if is_offset else address, dtype, space)

    def allocate(self, space: str, start: int, size: int) -> int:
        """The address of a buffer. A negative `start` counts from the end, and a negative `size` takes the rest."""
        core = self._core
        start += core.memory(space).size if start < 0 else 0
        size = max(core.memory(space).size - start, 0) if size < 0 else size
        key = (space, start, size, self._name(space))
        if key not in self._numbers:
            if len(self._allocations) == _MOST_ALLOCATIONS:
                raise Fault("too-many-local-buffers", most_allocations=_MOST_ALLOCATIONS - 1)
            self._numbers[key] = len(self._allocations)
            self._allocations.append(allocate(core, space, size, _BYTE, start, key[3])._buffer)
        return self.local_base + (self._numbers[key] << _OFFSET_BITS) + start

    def _all_of(self, space: str) -> Buffer:
        core = self._core
        space = space if space in SPACES[core.placement.kind] else SPACES[core.placement.kind][0]
        if space not in self._whole:
            self._whole[space] = allocate(core, space, core.memory(space).size, _BYTE, 0, space.upper())._buffer
        return self._whole[space]

    def _name(self, space: str) -> str:
        """The variable that the user's line sets up."""
        stacks, site = self._core.recorder.stacks, self._core.locate()
        while site != NO_SITE and stacks.entries[site].in_library:
            site = stacks.entries[site].caller
        line = stacks.entries[site].source if site != NO_SITE else ""
        names = [name for pattern in _NAMING for name in pattern.findall(line)]
        return names[0] if len(names) == 1 else stacks.name_assigned_at(site, space)
