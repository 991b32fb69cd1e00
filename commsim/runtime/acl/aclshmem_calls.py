"""aclshmem's host side, in the place of `libshmem.so`. The heap is the world's data window, and a PE is a rank.

- As upstream, the host's copies go to a stream of the library's and return at once. `aclshmem_barrier` waits for that
  stream, and not for the program's.
- `aclshmem_malloc` and `aclshmem_free` are barriers. Allocations are 16 bytes apart, and freed memory is used again
  with its old contents. An access past one is `out-of-bounds`, and runs on if it stays in the heap.
- The heap has 8 GiB, unless `--window-bytes` says otherwise.
- Only the MTE transport is modelled. SDMA, RDMA, UDMA, a heap in the host's memory and a second instance are refused by
  name. Calls for logging, TLS and profiling have no effect.
"""

import ctypes
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from ... import cce
from ...errors import Fault, InputError
from ...log.records import Stall, Wait
from ...machine.core import Core, current_actor
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.address import Window
from ...memory.arena import align
from ...memory.buffer import Buffer
from .. import host_copies
from ..host import Rank
from ..host_streams import Stream
from ..stream_queues import meet
from . import process_memory
from .acl_memory import AclMemory, check_free

_BYTE = np.dtype(np.uint8)
_FIRST_KEY = 1 << 61  # beyond those of the hosts' barriers and of HCCL's
_COMPARISONS = (operator.eq, operator.ne, operator.gt, operator.ge, operator.lt, operator.le)


class AclshmemCalls(ABC):
    """A part of `AclCalls`."""

    memory: AclMemory

    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._heap_bytes = 0
        self._allocations: dict[int, Buffer] = {}  # the live ones, by offset
        self._published: dict[str, Pointer] = {}
        self._meetings: Counter[tuple[int, ...]] = Counter()
        self._own_stream: Stream | None = None

    @abstractmethod
    def stream(self, handle: int) -> Stream: ...

    @abstractmethod
    def is_capturing(self, stream: int | None) -> bool: ...

    def aclshmem_refuse(self, what: int) -> None:
        raise InputError(f"commsim lacks {ctypes.string_at(what).decode()}")

    def aclshmem_no_team(self) -> None:
        self._require_heap()
        raise Fault("acl-bad-handle", name="team")

    def aclshmem_start(self, pe: int, pes: int, heap_bytes: int) -> None:
        rank = self._rank
        self.stream(0)  # which needs a device
        if (pe, pes) != (rank.id, rank.world.size):
            raise InputError(
                f"rank {rank.id} of {rank.world.size} starts aclshmem as PE {_int(pe)} of {_int(pes)}; run it with "
                f"-n {_int(pes)}, and pass `{{rank}}` and `{{ranks}}` where its arguments give those numbers"
            )
        self._heap_bytes = heap_bytes

    def aclshmem_end(self) -> None:
        for buffer in list(self._allocations.values()):
            self._release(buffer)
        self._heap_bytes = 0

    def aclshmem_heap_base(self, pe: int) -> int:
        return self._rank._device.arena.window_base(pe, Window.DATA)

    def aclshmem_publish(self, name: int, number: int, data: int, size: int) -> int:
        label = ctypes.string_at(name).decode() + f"_{number}" * (_int(number) >= 0)
        if label not in self._published:
            self._published[label] = self._rank.empty(size, _BYTE, name=label)
        self._rank.copy(pointer := self._published[label], process_memory.read("", data, size))
        self._rank._device.contexts.add(pointer._buffer)
        return int(pointer)

    def aclshmem_map(self, address: int, state: int) -> None:
        """The library's device code has the state's address as a constant."""
        space = self._rank._device.space
        space.alias = range(address, address + space.find(state).end - state), state - address

    def aclshmem_zeros(self, name: int, size: int, is_symmetric: int) -> int:
        label = ctypes.string_at(name).decode()
        if not is_symmetric:
            return int(self._rank.zeros(size, _BYTE, name=label))
        address = self._place(label, size, 16)
        if self._meetings:  # or else the window is as new
            self.memory.fill(address, 0, size)
        return address

    def aclshmem_allocate(self, size: int, alignment: int, is_zeroed: int) -> int:
        self._require_heap()
        if address := self._place(self.memory.names.next("symmetric"), size, alignment):
            self.memory.names.add(self._rank._device.space.find(address), "symmetric")
            if is_zeroed:
                self.memory.fill(address, 0, size)
        self._rank.barrier()
        return address

    def aclshmem_free(self, address: int) -> None:
        self._require_heap()
        pointer = self.memory.on_device(address)
        if pointer is None or not pointer._buffer.in_window or pointer._buffer.owner != self._rank.id:
            raise Fault("acl-frees-other", allocator="aclshmem_malloc")
        check_free(pointer._buffer, address)
        self._rank.barrier()
        self._release(self._allocations[address - self.aclshmem_heap_base(self._rank.id)])

    def aclshmem_meet(self, team: int, start: int, stride: int, size: int, has_stream: int, stream: int) -> None:
        """Members know a barrier by its team, and by how many that team has had."""
        self._meetings[team, start, stride, size] += 1
        key = (((team << 10 | start) << 10 | stride % 1024) << 10 | size) << 20 | self._meetings[
            team, start, stride, size
        ]
        members, subject = tuple(range(start, start + size * stride, stride)), f"barrier of team {team}"

        def work(actor: Core) -> None:
            stall = Stall(Wait.COLLECTIVE, actor.locate(), actor.number, subject=subject, missing=members)
            meet(actor, -_FIRST_KEY - key, size, stall)

        if has_stream:
            self._rank._streams.submit(self._given(stream), work)
        else:
            self.aclshmem_synchronize()
            self._rank._steps.do_waiting(lambda: work(self._rank._host))

    def aclshmem_synchronize(self) -> None:
        if self._own_stream:
            self._own_stream.synchronize()

    def aclshmem_move(self, dst: int, src: int, size: int, pe: int, is_put: int, stream: int) -> None:
        target = self._on_pe("dst", dst, pe) if is_put else self._local("dst", dst)
        source = self._local("src", src) if is_put else self._on_pe("src", src, pe)
        self._rank.copy(target, source, size, stream=self._or_own(stream))

    def aclshmem_signal(self, flag: int, value: int, is_add: int, pe: int, stream: int) -> None:
        word = self._on_pe("sig_addr", flag, pe).view(np.int32)
        if is_add:
            self._launch("aclshmem_signal_add", partial(_add, word, _int(value)), stream)
        else:
            self._rank.copy(word, [_int(value)], stream=self._or_own(stream))

    def aclshmem_wait(self, flag: int, comparison: int, value: int, stream: int) -> None:
        compare = _COMPARISONS[field("cmp", _int(comparison), len(_COMPARISONS) - 1)]
        word = self._local("sig_addr", flag).view(np.int32)
        self._launch("aclshmem_signal_wait_until", partial(_wait, word, compare, _int(value)), stream)

    def _launch(self, name: str, body: Callable[[], None], stream: int) -> None:
        """A kernel of the library's, whose accesses have the line of the program's call."""
        locate = self._rank._host.locate

        def kernel() -> None:
            current_actor().locate = locate
            body()

        kernel.__name__ = name
        self._rank.launch(kernel, stream=self._or_own(stream))

    def _or_own(self, stream: int) -> Stream:
        if not stream:
            self._own_stream = self._own_stream or self._rank.stream()
            return self._own_stream
        return self._given(stream)

    def _given(self, stream: int) -> Stream:
        if self.is_capturing(stream):
            raise InputError("commsim lacks captures of aclshmem's host calls; call them in a kernel")
        return self.stream(stream)

    def _local(self, name: str, address: int) -> Pointer:
        self._require_heap()
        if (pointer := self.memory.on_device(address)) is None:
            raise Fault("aclshmem-address", name=name, wanted="the device's memory")
        return pointer

    def _on_pe(self, name: str, address: int, pe: int) -> Pointer:
        offset = address - self.aclshmem_heap_base(self._rank.id)
        if not 0 <= offset < self._require_heap():
            raise Fault("aclshmem-address", name=name, wanted="this PE's symmetric heap")
        return self._local(name, self.aclshmem_heap_base(field("pe", _int(pe), self._rank.world.size - 1)) + offset)

    def _place(self, name: str, size: int, alignment: int) -> int:
        """In the first gap that fits. Returns its address on this rank, or 0."""
        rank, offset = self._rank, 0
        for start, other in sorted(self._allocations.items()):
            if offset + size <= start:
                break
            offset = align(start + other.end - other.start, alignment)
        if offset + size > self._heap_bytes:
            return 0
        space = rank._device.space
        room = min(self._heap_bytes, rank.world.window_bytes) - offset - size
        buffer = space.allocate_window(
            space.groups[0], Window.DATA, name, (size,), _BYTE, rank._host.locate(), False, offset
        )
        buffer.padding, self._allocations[offset] = room, buffer
        rank._recording.add(partial(space.restore, buffer))
        return self.aclshmem_heap_base(rank.id) + offset

    def _release(self, buffer: Buffer) -> None:
        own = self._rank._device.space.on_member(buffer, self._rank.id)
        del self._allocations[own.start - self.aclshmem_heap_base(self._rank.id)]
        self._rank._streams.carry_out(None, partial(host_copies.free, buffer=own))

    def _require_heap(self) -> int:
        if not self._heap_bytes:
            raise Fault("aclshmem-not-started")
        return self._heap_bytes


def _int(word: int) -> int:
    return ctypes.c_int32(word).value


def _add(word: Pointer, value: int) -> None:
    block = cce.alloc_ub(8, np.int32)
    block[0] = value
    cce.set_atomic_s32()
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.copy_ubuf_to_gm_align_b32(word, block, 0, 1, 4, 0, 0, 0, 0)
    cce.set_atomic_none()


def _wait(word: Pointer, compare: Callable[[int, int], bool], value: int) -> None:
    with cce.polling():
        while not compare(int(word[0]), value):
            cce.dcci(word)
