"""What HCCL's server does for each call of the `Hccl<>` client.

A collective goes through the output windows: each member writes into its own slot on every other, all meet, each copies
its slots out, and all meet again. Reductions add in the order of the ranks.

The server is a core of its own, which takes one task at a time, in the order of their commits. So a kernel that touches
a task's buffers between `Commit` and `Wait` races with it.

- `AllReduce`, `AllGather`, `ReduceScatter`, `AlltoAll` and `AlltoAllV` have room, for each pair of ranks, for a
  window's size over the group's size. Reductions are sum, maximum and minimum.
- `BatchWrite` writes its items in order. It is assumed that an item's last 32-byte block arrives after the rest, since
  kernels put a flag there. On A2, an item for the own rank is left out.
- `Query`, `Iterate`, `InterHcclGroupSync` and `AlltoAllvWrite` compile, and are `invalid` if they are reached.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import Fault
from ...isa import atomics
from ...isa.addressing import alloc_ub
from ...isa.dma import copy_gm_to_ubuf_align_b8, copy_ubuf_to_gm_align_b8
from ...isa.sync import pipe_barrier
from ...machine.core import current_actor
from ...machine.local_memory import BLOCK
from ...machine.pointer import Pointer
from ...machine.servers import Server
from ...memory.address import Window
from ...memory.arena import ALIGNMENT
from ...pipes import Pipe

ITEM_SIZES = (1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2)
"""By the number of an HcclDataType."""
_ATOMIC_TYPES = {
    0: atomics.set_atomic_s8, 1: atomics.set_atomic_s16, 2: atomics.set_atomic_s32, 3: atomics.set_atomic_f16,
    4: atomics.set_atomic_f32, 11: atomics.set_atomic_bf16,
}  # fmt: skip
_ATOMIC_OPERATIONS = {0: atomics.set_atomic_add, 2: atomics.set_atomic_max, 3: atomics.set_atomic_min}
_BYTE = np.dtype(np.uint8)
_TILE = 1 << 17


class Part(NamedTuple):
    """The bytes that go to one member, or come from it."""

    start: Pointer
    size: int


class _Staging:
    """The server's buffer. All its copies pass through it, one after another."""

    def __init__(self) -> None:
        self.bytes = alloc_ub(_TILE, _BYTE, name="hccl_staging")

    def fetch(self, source: Pointer, size: int) -> None:
        copy_gm_to_ubuf_align_b8(self.bytes, source.view(_BYTE), 0, 1, size, 0, 0, 0, 0)
        pipe_barrier(Pipe.ALL)

    def copy(self, target: Pointer, source: Pointer, size: int) -> None:
        for done in range(0, size, _TILE):
            length = min(_TILE, size - done)
            self.fetch(source.view(_BYTE) + done, length)
            copy_ubuf_to_gm_align_b8(target.view(_BYTE) + done, self.bytes, 0, 1, length, 0, 0, 0, 0)
            pipe_barrier(Pipe.ALL)


def item_size(data_type: int) -> int:
    if not 0 <= data_type < len(ITEM_SIZES):
        raise Fault("hccl-type", data_type=data_type)
    return ITEM_SIZES[data_type]


def reduction(data_type: int, operation: int) -> Callable[[], None]:
    """Switches the server's copies to that reduction."""
    if data_type not in _ATOMIC_TYPES or operation not in _ATOMIC_OPERATIONS:
        raise Fault("hccl-reduction", data_type=data_type, operation=operation)

    def switch_on() -> None:
        _ATOMIC_TYPES[data_type]()
        _ATOMIC_OPERATIONS[operation]()

    return switch_on


def batch_write(items: Pointer, count: int) -> None:
    """Kernels put a flag at the end of an item, so its last block arrives after the rest of it."""
    core = current_actor()
    staging, space, is_a2 = core.unit(_Staging), core.device.space, core.device.chip.family == "A2"
    for place in range(count):
        staging.fetch(items.view(_BYTE) + place * (32 if is_a2 else 64), 32 if is_a2 else 48)
        longs, words = staging.bytes.view(np.uint64), staging.bytes.view(np.uint32)
        if is_a2:
            source, target, size = int(longs[0]), int(longs[1]), int(longs[2]) * item_size(int(words[6]))
            if words[7] == core.device.space.groups[core.placement.serves].members.index(core.device.rank):
                continue  # A2 writes only to other ranks
        else:
            source, target, size = int(longs[4]), int(longs[5]), int(words[7])
        origin, goal = (Pointer(space.find(address), address, _BYTE) for address in (source, target))
        body = max(size - 1 - (target + size - 1) % BLOCK, 0)
        staging.copy(goal, origin, body)
        staging.copy(goal + body, origin + body, size - body)


def exchange(
    server: Server, task: str, sent: Sequence[Part], received: Sequence[Part], reduce: Callable[[], None] | None = None
) -> None:
    """Part m of `sent` goes to member m. With `reduce`, all that is received goes to one place."""
    core, group = current_actor(), server.group
    staging, space, own = core.unit(_Staging), core.device.space, group.members.index(core.device.rank)
    window = space.whole_window(group, Window.DEBUG)
    room = (window.end - window.start) // len(group.members) // ALIGNMENT * ALIGNMENT

    def slot(holder: int, sender: int) -> Pointer:
        buffer = space.on_member(window, holder)
        return Pointer(buffer, buffer.start + sender * room, _BYTE)

    if (size := max(part.size for part in (*sent, *received))) > room:
        raise Fault("hccl-too-large", task=task, size=size, room=room, needed=-(-size * len(sent) >> 20) + 1)
    for member, part in enumerate(sent):
        staging.copy(slot(member, own), part.start, part.size)
    server.meet(task)
    for member, part in enumerate(received):
        staging.copy(part.start, slot(own, member), part.size)
        if reduce:
            reduce()
    atomics.set_atomic_none()
    server.meet(task)
