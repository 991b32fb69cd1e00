"""Where a core sits in its launch, and where its pointers come from."""

import numpy as np
from numpy.typing import DTypeLike

from ..errors import Fault, suggest
from ..machine.core import Core, issuing_core
from ..machine.local_memory import ALIGNMENTS, NEIGHBOURS_SPACE, SPACES
from ..machine.operand_errors import field, not_a_pointer
from ..machine.pointer import Pointer, as_dtype
from ..memory.address import VirtualAddress, Window, is_virtual
from ..memory.arena import FIRST_ADDRESS, align
from ..memory.buffer import VIRTUAL
from .definition import convenience, query

_ANY = (1 << 62) - 1


@query()
def get_block_idx(core: Core) -> int:
    """This core's block. In a `mix` launch, a cube core and its two vector cores have the same."""
    return core.placement.block


@query()
def get_block_num(core: Core) -> int:
    """The `blocks` of the launch."""
    return core.placement.blocks


@query()
def get_subblockid(core: Core) -> int:
    """Which of its block's two vector cores this is, in a `mix` launch; otherwise 0."""
    return core.placement.subblock


@query()
def get_subblockdim(core: Core) -> int:
    """How many cores of this kind a block has: 2 on a vector core of a `mix` launch, otherwise 1."""
    return core.placement.subblocks


@query()
def is_cube(core: Core) -> bool:
    """Whether this is a cube core."""
    return core.placement.kind == "cube"


@convenience
def is_950(core: Core) -> bool:
    """Whether the chip is a 950. C++ has `__NPU_ARCH__` for this."""
    return core.device.chip.family == "950"


@convenience
def alloc(
    core: Core, space: str, count: int, dtype: DTypeLike, *, at: int | None = None, name: str | None = None
) -> Pointer:
    """Core-local memory for the rest of the launch, aligned and uninitialised.

    `space` is `ub` on a vector core, and `l1`, `l0a`, `l0b`, `l0c`, `bt` or `fb` on a cube core. `at` is a
    byte address, or a pointer into that space; a buffer placed over another shares its bytes. In a `mix` launch on
    the 950, a cube core may also name `ub` and a vector core `l1`, as the destination of a copy to its neighbour.
    """
    return _alloc(space, count, dtype, at, name)


@convenience
def alloc_ub(core: Core, count: int, dtype: DTypeLike, *, at: int | None = None, name: str | None = None) -> Pointer:
    """`alloc` in the vector core's unified buffer."""
    return _alloc("ub", count, dtype, at, name)


def _alloc(space: str, count: int, dtype: DTypeLike, at: int | None, name: str | None) -> Pointer:
    core = issuing_core()
    space, own = str(space).lower(), SPACES[core.placement.kind]
    is_shared = core.placement.is_mixed and core.device.chip.family == "950"
    if space not in own and not (is_shared and space == NEIGHBOURS_SPACE[core.placement.kind]):
        raise Fault("no-such-memory", kind=core.placement.kind, space=space, suggestion=suggest(space, own))
    if at is not None:
        at = field("at", int(at) if isinstance(at, Pointer) else at, _ANY)
    return allocate(core, space, field("count", count, _ANY), as_dtype(dtype), at, name)


def allocate(core: Core, space: str, count: int, dtype: np.dtype, at: int | None, name: str | None) -> Pointer:
    name = core.recorder.stacks.name_assigned_at(core.locate(), space) if name is None else str(name)
    start = align(core.memory(space).top, ALIGNMENTS[space]) if at is None else at
    return Pointer(core.allocate(space, name, start, count, dtype, False), start, dtype)


@convenience
def pointer(core: Core, address: int, dtype: DTypeLike, space: str | None = None) -> Pointer:
    """Turn `int(p)` back into a pointer. A cube core must name the `space` of a local address outside L1."""
    return pointer_at(core, field("address", address, (1 << 64) - 1), as_dtype(dtype), space)


def pointer_at(core: Core, address: int, dtype: np.dtype, space: str | None = None) -> Pointer:
    if address < FIRST_ADDRESS and core.placement.kind in SPACES:
        memory = core.memories.get(str(space or SPACES[core.placement.kind][0]).lower())
        holders = [buffer for buffer in memory.buffers if buffer.start <= address] if memory else []
        if holders:
            return Pointer(max(reversed(holders), key=lambda buffer: buffer.end), address, dtype)
    return Pointer(core.device.space.find(address), address, dtype)


@convenience
def map_virtual_addr(core: Core, ptr: Pointer, rank: int, *, mem_type: int | None = None) -> Pointer:
    """The address of a window pointer on one member of its group, by the rank within that group.

    The address names its window, unless `mem_type` does: 0 for data, 1 for status, 2 for debug.
    """
    if type(ptr) is not Pointer:
        raise not_a_pointer("ptr", ptr)
    buffer, address = ptr._buffer, ptr._address
    if buffer.space != VIRTUAL:
        raise Fault("not-virtual.mapped" if buffer.in_window else "not-virtual", buffer=buffer.name)
    space = core.device.space
    if mem_type is None and type(rank) is int and buffer.start <= address <= buffer.end:
        mapped = buffer.on_member.get(rank) or space.on_member(buffer, rank)
        return Pointer(mapped, mapped.start + address - buffer.start, ptr.dtype)
    if is_virtual(address) and (mem_type is not None or VirtualAddress.decode(address).max_tile_num):
        named = VirtualAddress.decode(address)
        window = named.mem_type if mem_type is None else _window(mem_type)
        address = VirtualAddress(named.offset, named.group, window).encode()
        buffer = buffer if window == named.mem_type else space.find(address)
    mapped = space.on_member(buffer, field("rank", rank, _ANY, -_ANY))
    return Pointer(mapped, mapped.start + address - buffer.start, ptr.dtype)


@convenience
def window(core: Core, group: int = 0, mem_type: int = Window.DATA) -> Pointer:
    """The virtual address of byte 0 of a window, as a uint8 pointer that is bounded only by the window."""
    space = core.device.space
    windows = space.groups[field("group", group, len(space.groups) - 1)]
    buffer = space.whole_window(windows, _window(mem_type))
    return Pointer(buffer, buffer.start, np.dtype(np.uint8))


@convenience
def get_rank_id(core: Core, group: int = 0) -> int:
    """This rank's place in one of its groups, as that group's CommContext gives it."""
    device = core.device
    groups = device.space.groups
    return groups[field("group", group, len(groups) - 1)].members.index(device.rank)


@convenience
def get_rank_num(core: Core, group: int = 0) -> int:
    """The size of one of this rank's groups."""
    groups = core.device.space.groups
    return len(groups[field("group", group, len(groups) - 1)].members)


def _window(mem_type: int | str) -> int:
    names = [each.name.lower() for each in Window]
    if mem_type in names:
        return names.index(str(mem_type))
    return field("mem_type", mem_type, Window.DEBUG)  # type: ignore[arg-type]
