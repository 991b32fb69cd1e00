"""From the raw addresses of C++ back to pointers that know their allocation.

A GM address is the one that Python sees. A kernel's own pointer to local memory is an offset, as on an NPU. The
headers keep the number of a tensor's allocation above that offset, so that an overrun is held against the right buffer
even where it starts in the next one. A bare offset belongs to the tensor whose address the kernel has last taken
there, as with Miri's exposed provenance, or else to all of the memory.
"""

import re
import sys
from functools import lru_cache, partial

import numpy as np

from ..._engine import Addresses as CompiledAddresses, LookedUp
from ...errors import Fault
from ...isa.addressing import allocate
from ...log.stacks import NO_SITE, Stacks
from ...machine.core import Core
from ...machine.local_memory import BLOCK, NEIGHBOURS_SPACE, SPACES, LocalBuffer
from ...machine.neighbours import Neighbours
from ...memory.arena import FIRST_ADDRESS, align
from ...memory.buffer import Buffer
from ...memory.shortage import too_few_addresses
from . import scratch
from .wire import Where

LOCAL_SPACES = (*SPACES["vector"], *SPACES["cube"])
"""In the order of `commsim::Space`."""
_OFFSET_BITS = 32
_MOST_ALLOCATIONS = 1024
_PLACED = 1
"""In place of an allocation's number: a tensor that the kernel has placed by `address_`. 0 is for its own pointers."""
ELEMENT_MARK = _MOST_ALLOCATIONS << _OFFSET_BITS
"""Added to the address of a tensor's element, if the access is to be synchronised automatically."""
_SCALAR_BLOCK = 96
_BYTE = np.dtype(np.uint8)
_NAMING = (
    re.compile(r"InitBuffer\s*\(\s*(?:this->)?([\w.]+)"),
    re.compile(r"(\w+)\s*=[^;=]*\b(?:GetBuffer|Alloc)\b"),
    re.compile(r"(\w+)\s*[({]\s*(?:AscendC::)?TPosition::"),
    re.compile(r"__(?:ubuf|cbuf|c[abc]|fbuf)__[^;=*(\[]*?(\w+)\s*[\[;]"),
)


class Addresses(CompiledAddresses):
    """One core's view. The engine asks it for each buffer that it has not met."""

    def __init__(self, core: Core, met: LookedUp) -> None:
        aliased, to_buffer = core.device.space.alias
        local_base = align(core.device.arena.end, 1 << _OFFSET_BITS) + (1 << _OFFSET_BITS)
        if core.device.arena.private_base(0) <= scratch.OWN_MEMORY < local_base + 2 * ELEMENT_MARK:
            raise too_few_addresses()
        name_at = partial(_name_at, core.recorder.stacks)
        super().__init__(core, met, name_at, local_base, (aliased.start, aliased.stop), to_buffer)
        self._core = core
        self._scalar_number = 0
        self._whole: dict[str, Buffer] = {}

    def in_gm(self, address: int) -> Buffer:
        found = self._core.device.space.find(address)
        if found.id < 0 and scratch.is_mapped(address):
            raise Fault("host-address")  # such an address differs from run to run, so it is not shown
        return found

    def null(self, offset: int, is_load: bool) -> Buffer | None:
        """g++ cannot tell a low offset from a null pointer to GM.

        It is null if the kernel was given one, or loads from it before it has used UB.
        """
        is_null = self.may_be_null or (is_load and "ub" not in self._core.memories)
        return self._core.device.space.find(offset) if is_null else None

    def where(self, address: int) -> Where:
        address = self.unmarked(address)
        if address < FIRST_ADDRESS >> 1 or 0 <= self.number_of(address) < len(self.allocations):
            return Where.CUBE_CORE if self._core.placement.kind == "cube" else Where.VECTOR_CORE
        is_own = self._core.device.space.find(address).id < 0 and scratch.is_mapped(address)
        return Where.OWN if is_own else Where.GM

    def expose(self, address: int) -> None:
        """The kernel takes the offset of a tensor."""
        if (number := self.number_of(address)) > _PLACED and (buffer := self.allocations[number]):
            self.expose_tensor(buffer)
        else:
            self.may_be_null = False
            self._core.memory(SPACES[self._core.placement.kind][0])

    def scalar_block(self) -> int:
        """The address of a block that passes for UB, but lies among the core's registers."""
        core = self._core
        if not self._scalar_number:
            self._scalar_number, end = len(self.allocations), _SCALAR_BLOCK + BLOCK
            place = "scalar", "ub", _SCALAR_BLOCK, end, _BYTE, (BLOCK,), NO_SITE, core.serial
            self.allocations.append(LocalBuffer(*place, memory=core.memory("registers"), limit=end))
        return self.local_base + (self._scalar_number << _OFFSET_BITS) + _SCALAR_BLOCK

    def all_of(self, space: str) -> Buffer:
        core = self._core
        own, is_shared = SPACES[core.placement.kind], core.unit(Neighbours).share_memory
        space = space if space in own or (is_shared and space == NEIGHBOURS_SPACE[core.placement.kind]) else own[0]
        if space not in self._whole:
            self._whole[space] = allocate(core, space, core.memory(space).usable, _BYTE, 0, space.upper())._buffer
            self._whole[space].site = NO_SITE
        return self._whole[space]


@lru_cache(maxsize=4096)
def _name_at(stacks: Stacks, site: int, space: str) -> str:
    """The variable that the user's line sets up."""
    while site != NO_SITE and stacks.entries[site].in_library:
        site = stacks.entries[site].caller
    line = stacks.entries[site].source if site != NO_SITE else ""
    names = [name for pattern in _NAMING for name in pattern.findall(line)]
    return sys.intern(names[0] if len(names) == 1 else stacks.name_assigned_at(site, space))
