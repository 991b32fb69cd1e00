"""What a job's `main` is given: its rank, and that rank's groups."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import iscoroutinefunction, isgeneratorfunction
from math import prod
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..diagnostics.findings import Finding, Kind
from ..errors import Fault, suggest
from ..log.records import GroupEntry, LaunchEntry, RecordKind, Stall, Sync, Wait
from ..machine.core import current_actor
from ..machine.operand_errors import field, freed, not_a_pointer, out_of_bounds, wrong_space
from ..machine.pipeline import Issuing
from ..machine.pointer import Pointer, as_dtype
from ..machine.queues import WaitCondition
from ..memory.address import MAX_GROUPS, Window, comm_context
from ..memory.buffer import GM, VIRTUAL, Buffer
from ..memory.pattern import Array
from ..memory.space import Windows
from ..pipes import Timeline
from . import host_copies
from .messages import GroupGrant, GroupRequest
from .recording import Recording
from .scheduler import KINDS, Scheduler

Shape = int | Sequence[int]
RequestGroup = Callable[[GroupRequest], GroupGrant]
T = TypeVar("T")
MOST_BLOCKS = 65535
_HOST_STEP = 100  # what a launch or a barrier counts for in the host's instruction limit
_ANY = (1 << 62) - 1


class Group:
    """Some ranks, with windows of their own."""

    def __init__(self, rank: "Rank", windows: Windows) -> None:
        self.owner = rank
        """The rank that holds this handle, for libraries that are given only a group."""
        self._windows = windows
        self.name = windows.name
        self.members = windows.members
        """The members' ids in the job, in the order of their ranks within the group."""
        self.size = len(windows.members)
        self.rank_id = windows.members.index(rank.id)
        self.index = windows.number
        """Its number among this rank's groups, as virtual addresses and `hccl_context` count them."""
        self.window_bytes = rank._device.arena.window_sizes[Window.DATA]

    def alloc(
        self,
        shape: Shape,
        dtype: DTypeLike,
        *,
        name: str | None = None,
        window: Literal["data", "status"] = "data",
    ) -> Pointer:
        """Zeroed window memory at the same offset on every member, kept across launches. It is no barrier.

        The result is a virtual address: `cce.map_virtual_addr` turns it into one on a chosen member.
        """
        which = _window(window, (Window.DATA, Window.STATUS))
        label, dimensions, site = self.owner._describe("group.alloc", name, shape, "window")
        space = self.owner._device.space
        buffer = space.allocate_window(self._windows, which, label, dimensions, as_dtype(dtype), site, name is not None)
        self.owner._recording.add(partial(space.restore, buffer))
        return _start_of(buffer)

    def read_window(
        self, window: Literal["data", "status", "debug"], dtype: DTypeLike, count: int, offset: int = 0
    ) -> Array:
        """`count` elements of this rank's own window, from byte `offset`."""
        buffer = self.owner._device.space.whole_window(self._windows, _window(window, tuple(Window)))
        start = buffer.start + field("offset", offset, _ANY, instruction="read_window")
        return self.owner.to_host(Pointer(buffer, start, as_dtype(dtype)), count)


class Rank:
    """One rank of a running job: its private memory, its groups, and its launches."""

    def __init__(self, scheduler: Scheduler, ranks: int, request_group: RequestGroup, recording: Recording) -> None:
        """All that it asks of the device goes through `_do`, or into `recording`, so that a replay can repeat it."""
        self._attach(scheduler, request_group)
        self._recording = recording
        self._requests: list[tuple[list[int], str]] = []
        self._barriers = 0
        self._outer_call = ""
        self._contexts: list[Pointer] = []
        self._context_table: Pointer | None = None
        self._own_buffers: set[Buffer] = set()  # the contexts and their tables, which the job may not free
        self.id = self._device.rank
        self.chip = self._device.chip
        self.world = self._join("world", tuple(range(ranks)), 0)

    def group(self, members: Iterable[int], *, name: str | None = None) -> Group:
        """A further group. Each of its members calls this, and no other rank; none waits for the others."""
        self._on_host("rank.group")
        listed = tuple(field("members", each, self.world.size - 1) for each in members)
        if self.id not in listed or len(set(listed)) < len(listed):
            raise Fault("bad-group-members", id=self.id, listed=list(listed))
        count = len(self._device.space.groups)
        key = (sorted(listed), "" if name is None else str(name))
        request = GroupRequest(listed, key[1], self._requests.count(key))
        grant = self._do(lambda: self._request_group(request)) if count < MAX_GROUPS else None
        self._requests.append(key)
        if grant is None or grant.first_slot < 0:
            raise Fault("too-many-groups", max_groups=MAX_GROUPS)
        if grant.members != listed:
            raise Fault("group-order-differs", id=self.id, listed=list(listed), grant=list(grant.members))
        return self._join(key[1] or f"group{count}", listed, grant.first_slot)

    def to_device(self, array: ArrayLike, *, name: str | None = None) -> Pointer:
        """A copy of `array` in this rank's private GM."""
        data = np.asarray(array)
        buffer = self._allocate(
            "rank.to_device",
            name,
            data.shape,
            data.dtype.newbyteorder("=") if not data.dtype.isnative else data.dtype,
        )
        data = data.astype(buffer.dtype, copy=self._recording.has_room(data.nbytes))
        self._do(lambda: host_copies.write_new(self._host, buffer, data))
        return _start_of(buffer)

    def empty(self, shape: Shape, dtype: DTypeLike, *, name: str | None = None) -> Pointer:
        """Uninitialised private GM. Pages that nothing touches cost no memory."""
        return _start_of(self._allocate("rank.empty", name, shape, dtype))

    def zeros(self, shape: Shape, dtype: DTypeLike, *, name: str | None = None) -> Pointer:
        """Zeroed private GM."""
        buffer = self._allocate("rank.zeros", name, shape, dtype)
        self._do(lambda: host_copies.write_new(self._host, buffer, None))
        return _start_of(buffer)

    def free(self, ptr: Pointer) -> None:
        """Give back what `to_device`, `empty` or `zeros` returned. Any later use of it is `out-of-bounds`."""
        self._on_host("rank.free")
        if type(ptr) is not Pointer:
            raise not_a_pointer("ptr", ptr)
        buffer, offset = ptr._buffer, ptr._address - ptr._buffer.start
        if buffer.in_window or buffer in self._own_buffers:
            raise Fault("free-permanent" if buffer.in_window else "free-permanent.context", buffer=buffer.name)
        if buffer.space != GM:
            raise wrong_space("ptr", buffer, GM)
        if buffer.id < 0:
            raise out_of_bounds("ptr", buffer, ptr._address, ptr._address)
        if buffer.freed_at is not None:
            raise freed("freed-twice", buffer)
        if offset:
            raise Fault("free-middle", offset=offset, buffer=buffer.name)
        self._do(lambda: self._device.space.free_private(buffer, self._host.locate()))

    def to_host(self, ptr: Pointer, count: int | None = None) -> Array:
        """A copy of `count` elements, or of all from `ptr` on; of a whole allocation, in its shape.

        A virtual address reads this rank's own window. Bytes that nothing has written read as 0xFF.
        """
        self._on_host("rank.to_host")
        buffer, start, size = self._bytes_at("ptr", ptr, count)
        is_whole = count is None and start == buffer.start and ptr.dtype.itemsize == buffer.dtype.itemsize
        data = host_copies.read(self._host, buffer, start, size)
        self._recording.add_download(
            lambda: host_copies.read(self._host, buffer, start, size), data, self._host.locate()
        )
        return data.view(ptr.dtype).reshape(buffer.shape if is_whole else -1)

    def copy(self, dst: Pointer, src: Pointer | ArrayLike, count: int | None = None) -> None:
        """Copy into GM: an array, or `count` elements of other GM, by default all from `src` on."""
        self._on_host("rank.copy")
        if type(src) is Pointer:
            source, start, size = self._bytes_at("src", src, count)
            target, low, _ = self._bytes_at("dst", dst.view(np.uint8), size)
            self._do(
                lambda: host_copies.write(self._host, target, low, host_copies.read(self._host, source, start, size))
            )
            return
        data = np.array(src, order="C").reshape(-1)[:count].view(np.uint8)
        target, low, _ = self._bytes_at("dst", dst.view(np.uint8), data.size)
        self._recording.has_room(data.size)
        self._do(lambda: host_copies.write(self._host, target, low, data))

    def launch(
        self,
        kernel: Callable[..., object],
        *args: Any,
        blocks: int = 1,
        kind: Literal["vector", "cube", "mix", "mix_1_1"] = "vector",
    ) -> None:
        """Run `kernel(*args)` on every core of `blocks` blocks, until their pipes have drained.

        A block of a `mix` launch is one cube core and two vector cores.
        """
        self._take_step("rank.launch")
        if not callable(kernel) or isgeneratorfunction(kernel) or iscoroutinefunction(kernel):
            raise Fault("not-a-kernel", type=type(kernel).__name__)
        if kind not in KINDS:
            raise Fault("no-such-launch-kind", kind=kind, suggestion=suggest(str(kind), KINDS))
        blocks = field("blocks", blocks, MOST_BLOCKS, 1)
        name, contexts = str(getattr(kernel, "__name__", type(kernel).__name__)), set(self._device.contexts)

        def start() -> None:
            recorder, self._device.contexts = self._device.recorder, set(contexts)
            recorder.launch += 1
            recorder.chunk.launches.append(LaunchEntry(name, kind, blocks, self._host.locate()))
            self._scheduler.launch(lambda: kernel(*args), blocks, kind)

        self._recording.add_values(kernel, args)
        self._do(start)

    def barrier(self) -> None:
        """Wait for all ranks of the job. Everything before it, on every rank, precedes everything after it."""
        self._take_step("rank.barrier")
        self._barriers += 1
        self._do(partial(self._meet, -self._barriers))

    def _meet(self, key: int) -> None:
        host, recorder, released, site = self._host, self._device.recorder, [], self._host.locate()
        recorder.sync(RecordKind.RELEASE, Sync.HOST_BARRIER, host.number, host.order.scalar_load(site), key)
        self._device.arrive(key, self.world.size, lambda: released.append(key))
        host.block(WaitCondition(lambda: released, lambda: Stall(Wait.HOST_BARRIER, site, subject=str(-key))))
        recorder.sync(RecordKind.ACQUIRE, Sync.HOST_BARRIER, host.number, host.order.scalar_load(site), key)

    def mismatch(self, subject: str, message: str) -> None:
        """Report that the result called `subject` is wrong, as a finding of kind `mismatch`."""
        self._on_host("rank.mismatch")
        host, site = self._host, self._host.locate()
        host.recorder.report(
            (Kind.MISMATCH, site, subject),
            lambda: Finding(Kind.MISMATCH, str(message), (host.site(site, Timeline.S, "checks", str(subject)),)),
        )

    @property
    def hccl_context(self) -> Pointer:
        """Upstream's `hcclContext`: an int64 array with the address of this rank's CommContext for each group."""
        device = self._device
        if len(self._contexts) < len(device.space.groups) or self._context_table is None:
            for group in device.space.groups[len(self._contexts) :]:
                slots = range(group.first_slot, group.first_slot + len(group.members))
                bases = [[device.arena.window_base(slot, window) for slot in slots] for window in Window]
                words = comm_context(group.members.index(self.id), device.arena.window_sizes, bases)
                self._contexts.append(self.to_device(np.array(words, np.int64), name=f"{group.name}_context"))
            addresses = np.array([int(context) for context in self._contexts], np.int64)
            self._context_table = self.to_device(addresses, name="hccl_context")
            buffers = {each._buffer for each in (*self._contexts, self._context_table)}
            device.contexts |= buffers
            self._own_buffers |= buffers
        return self._context_table

    def _attach(self, scheduler: Scheduler, request_group: RequestGroup) -> None:
        """A replay attaches the rank to a new device."""
        self._scheduler, self._device, self._host = scheduler, scheduler.device, scheduler.host
        self._request_group = request_group

    def _do(self, step: Callable[[], T]) -> T:
        self._recording.add(step, self._host.locate())
        return step()

    def _join(self, name: str, members: tuple[int, ...], first_slot: int) -> Group:
        groups = self._device.space.groups
        groups.append(Windows(len(groups), name, members, first_slot))
        if self.id == min(members) or first_slot:
            self._do(lambda: self._device.recorder.chunk.groups.append(GroupEntry(first_slot, name, members)))
        return Group(self, groups[-1])

    def _allocate(self, call: str, name: str | None, shape: Shape, dtype: DTypeLike) -> Buffer:
        label, dimensions, site = self._describe(call, name, shape, "gm")
        buffer = self._device.space.allocate_private(label, dimensions, as_dtype(dtype), site)
        self._recording.add(partial(self._device.space.restore, buffer))
        return buffer

    def _bytes_at(self, name: str, ptr: Pointer, count: int | None) -> tuple[Buffer, int, int]:
        """The buffer, the address and the size of so many elements. A virtual address is this rank's own."""
        if type(ptr) is not Pointer:
            raise not_a_pointer(name, ptr)
        buffer, start, space = ptr._buffer, ptr._address, self._device.space
        if buffer.space == VIRTUAL:
            own = space.on_member(buffer, space.group_of(buffer).members.index(self.id))
            buffer, start = own, own.start + start - buffer.start
        if buffer.space != GM:
            raise wrong_space(name, buffer, GM)
        if count is None:
            count = max(buffer.end - start, 0) // ptr.dtype.itemsize
        size = field("count", count, _ANY) * ptr.dtype.itemsize
        if start < buffer.start or start + size > buffer.end or buffer.id < 0 or buffer.freed_at is not None:
            raise out_of_bounds(name, buffer, start, start + size)
        return buffer, start, size

    def _describe(self, call: str, name: str | None, shape: Shape, otherwise: str) -> tuple[str, tuple[int, ...], int]:
        """The name, the shape and the site of an allocation."""
        self._on_host(call)
        site = self._host.locate()
        dimensions = tuple(field("shape", n, _ANY) for n in (shape if np.iterable(shape) else [shape]))
        field("shape", prod(dimensions), _ANY)
        stacks = self._device.recorder.stacks
        return stacks.name_assigned_at(site, otherwise) if name is None else str(name), dimensions, site

    def _on_host(self, call: str) -> None:
        if current_actor() is not self._host:
            raise Fault("host-call-in-kernel.free" if call == "rank.free" else "host-call-in-kernel", call=call)
        self._host.issuing = Issuing(self._outer_call or call)

    @contextmanager
    def _calling(self, call: str) -> Iterator[None]:
        """Within it, findings name a call of a C++ program in place of the methods that carry it out."""
        self._outer_call = call
        self._on_host(call)
        try:
            yield
        finally:
            self._outer_call = ""

    def _take_step(self, call: str) -> None:
        self._on_host(call)
        self._do(self._count_step)

    def _count_step(self) -> None:
        self._host.waits.progressed()
        self._host.instructions += _HOST_STEP
        if self._host.instructions >= self._host.slice_ends:
            self._host.waits.end_slice()


def _start_of(buffer: Buffer) -> Pointer:
    return Pointer(buffer, buffer.start, buffer.dtype)


def _window(name: str, allowed: tuple[Window, ...]) -> Window:
    by_name = {window.name.lower(): window for window in allowed}
    if name not in by_name:
        raise Fault("no-such-window", name=name, suggestion=suggest(str(name), by_name))
    return by_name[name]
