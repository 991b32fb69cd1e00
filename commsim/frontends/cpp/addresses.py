"""From the raw addresses of C++ back to pointers that know their allocation.

A GM address is the one that Python sees. A kernel's own pointer to local memory is an offset, as on an NPU. The
headers keep the number of a tensor's allocation above that offset, so that an overrun is held against the right buffer
even where it starts in the next one. A bare offset belongs to the tensor whose address the kernel has last taken
there, as with Miri's exposed provenance, or else to all of the memory.
"""

import re

import numpy as np

from ...errors import Fault
from ...isa.addressing import allocate
from ...log.stacks import NO_SITE
from ...machine.core import Core
from ...machine.local_memory import BLOCK, NEIGHBOURS_SPACE, SPACES, LocalBuffer
from ...machine.neighbours import Neighbours
from ...machine.pointer import Pointer
from ...memory.arena import FIRST_ADDRESS, align
from ...memory.buffer import Buffer
from . import scratch
from .wire import Where

LOCAL_SPACES = (*SPACES["vector"], *SPACES["cube"])
"""In the order of `commsim::Space`."""
_OFFSET_BITS = 32
_MOST_ALLOCATIONS = 1024
_BARE, _PLACED = 0, 1
"""In place of an allocation's number: a kernel's own pointer, and a tensor that it has placed by `address_`."""
ELEMENT_MARK = _MOST_ALLOCATIONS << _OFFSET_BITS
"""Added to the address of a tensor's element, if the access is to be synchronised automatically."""
_SCALAR_BLOCK = 96
_NULL_PAGE = 4096
_BYTE = np.dtype(np.uint8)
_NAMING = (
    re.compile(r"InitBuffer\s*\(\s*(?:this->)?([\w.]+)"),
    re.compile(r"(\w+)\s*=[^;=]*\b(?:GetBuffer|Alloc)\b"),
    re.compile(r"(\w+)\s*[({]\s*(?:AscendC::)?TPosition::"),
    re.compile(r"__ubuf__[^;=*(\[]*?(\w+)\s*[\[;]"),
)


class Addresses:
    """One core's view."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.may_be_null = False
        """Whether the kernel was given a null pointer, and has not called `get_imm`."""
        self._aliased, self._to_buffer = core.device.space.alias
        self._exposed: dict[Buffer, None] = {}
        self.local_base = align(core.device.arena.end, 1 << _OFFSET_BITS) + (1 << _OFFSET_BITS)
        """The address that stands for a bare offset of 0."""
        self._allocations: list[Buffer | None] = [None, None]
        self._numbers: dict[tuple[str, int, int, str], int] = {}
        self._whole: dict[str, Buffer] = {}

    def pointer(self, address: int, dtype: np.dtype, space: str = "", is_load: bool = False) -> Pointer:
        """`space` is where an address points that names none, as a bare offset does not.

        g++ cannot tell a low offset from a null pointer to GM. It is null if the kernel was given one, or loads from
        it before it has used UB.
        """
        address = self._unmarked(address)
        number = self._number(address)
        if not 0 <= number < len(self._allocations):
            found = self._core.device.space.find(address)
            if found.id < 0 and scratch.is_mapped(address):
                raise Fault("host-address")  # such an address differs from run to run, so it is not shown
            return Pointer(found, address, dtype)
        offset, buffer = address - self.local_base - (number << _OFFSET_BITS), self._allocations[number]
        if number == _BARE:
            buffer = self._exposed_at(offset, space or "ub")
            may_be_null = self.may_be_null or (is_load and "ub" not in self._core.memories)
            if may_be_null and not buffer and not space and 0 <= offset < _NULL_PAGE:
                return Pointer(self._core.device.space.find(offset), offset, dtype)
        return Pointer(buffer or self._all_of(space), offset, dtype)

    def where(self, address: int) -> Where:
        address = self._unmarked(address)
        if address < FIRST_ADDRESS >> 1 or 0 <= self._number(address) < len(self._allocations):
            return Where.CUBE_CORE if self._core.placement.kind == "cube" else Where.VECTOR_CORE
        is_own = self._core.device.space.find(address).id < 0 and scratch.is_mapped(address)
        return Where.OWN if is_own else Where.GM

    def is_element(self, address: int) -> bool:
        return _MOST_ALLOCATIONS <= self._number(address) < 2 * _MOST_ALLOCATIONS and address not in self._aliased

    def expose(self, address: int) -> None:
        """The kernel takes the offset of a tensor."""
        if (number := self._number(address)) > _PLACED and (buffer := self._allocations[number]):
            self._exposed.pop(buffer, None)
            self._exposed[buffer] = None
        else:
            self.may_be_null = False
            self._core.memory(SPACES[self._core.placement.kind][0])

    def forget_exposed(self) -> None:
        self._exposed.clear()

    def operand(self, address: int, dtype: np.dtype, space: str) -> Pointer:
        """An instruction also takes a bare offset for a local operand, as the hardware does."""
        is_offset = address < FIRST_ADDRESS >> 1 and space != "gm"
        return self.pointer(address + self.local_base if is_offset else address, dtype, space)

    def allocate(self, space: str, start: int, size: int, is_static: bool = False) -> int:
        """The address of a buffer. A negative `start` counts from the end, and a negative `size` takes the rest."""
        core = self._core
        start += core.memory(space).size if start < 0 else 0
        size = max(core.memory(space).size - start, 0) if size < 0 else size
        key = (space, start, size, self._name(space))
        if key not in self._numbers:
            if len(self._allocations) >= _MOST_ALLOCATIONS:
                raise Fault("too-many-local-buffers", most=_MOST_ALLOCATIONS - 2)
            self._numbers[key] = len(self._allocations)
            self._allocations.append(allocate(core, space, size, _BYTE, start, key[3])._buffer)
            core.memory(space).buffers[-1].is_size_nominal = is_static and space not in ("ub", "l1")
        return self.local_base + (self._numbers[key] << _OFFSET_BITS) + start

    def scalar_block(self) -> int:
        """The address of a block that passes for UB, but lies among the core's registers."""
        core, key = self._core, ("registers", _SCALAR_BLOCK, BLOCK, "")
        if key not in self._numbers:
            self._numbers[key], end = len(self._allocations), _SCALAR_BLOCK + BLOCK
            place = "scalar", "ub", _SCALAR_BLOCK, end, _BYTE, (BLOCK,), NO_SITE, core.serial
            self._allocations.append(LocalBuffer(*place, memory=core.memory("registers"), limit=end))
            core.memory("registers").poison_up_to(end)
        return self.local_base + (self._numbers[key] << _OFFSET_BITS) + _SCALAR_BLOCK

    def _unmarked(self, address: int) -> int:
        return address + (self._to_buffer if address in self._aliased else -ELEMENT_MARK * self.is_element(address))

    def _number(self, address: int) -> int:
        return address - self.local_base + (1 << _OFFSET_BITS - 1) >> _OFFSET_BITS

    def _exposed_at(self, offset: int, space: str) -> Buffer | None:
        holders = (each for each in reversed(self._exposed) if each.start <= offset < each.end)
        return next((each for each in holders if each.space == space), None)

    def _all_of(self, space: str) -> Buffer:
        core = self._core
        own, is_shared = SPACES[core.placement.kind], core.unit(Neighbours).share_memory
        space = space if space in own or (is_shared and space == NEIGHBOURS_SPACE[core.placement.kind]) else own[0]
        if space not in self._whole:
            self._whole[space] = allocate(core, space, core.memory(space).size, _BYTE, 0, space.upper())._buffer
            self._whole[space].site = NO_SITE
        return self._whole[space]

    def _name(self, space: str) -> str:
        """The variable that the user's line sets up."""
        stacks, site = self._core.recorder.stacks, self._core.locate()
        while site != NO_SITE and stacks.entries[site].in_library:
            site = stacks.entries[site].caller
        line = stacks.entries[site].source if site != NO_SITE else ""
        names = [name for pattern in _NAMING for name in pattern.findall(line)]
        return names[0] if len(names) == 1 else stacks.name_assigned_at(site, space)
