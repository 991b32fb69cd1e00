"""What a job's `main` is given: its rank, and that rank's groups."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from inspect import iscoroutinefunction, isgeneratorfunction
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..diagnostics.findings import Finding, Kind
from ..errors import Fault, suggest
from ..log.records import GroupEntry, LaunchEntry, Stall, Wait
from ..machine.core import Core
from ..machine.device import Device
from ..machine.operand_errors import field, freed, not_a_pointer, out_of_bounds, wrong_space
from ..machine.pointer import Pointer, as_dtype
from ..memory.address import MAX_GROUPS, Window, comm_context
from ..memory.buffer import GM, VIRTUAL, Buffer
from ..memory.pattern import Array
from ..memory.space import Windows
from ..pipes import CORES_OF_BLOCK, Timeline
from . import host_copies
from .host_steps import HostSteps
from .host_streams import Event, HostStreams, Stream
from .launches import Launch
from .messages import GroupRequest
from .stream_queues import meet

Shape = int | Sequence[int]
MOST_BLOCKS = 65535
_ANY = (1 << 62) - 1


class Group:
    """Some ranks, with windows of their own.

    It has its `size`, this rank's place in it as `rank_id`, the ids of its `members`, and its number on this rank as
    `index`. A rank has up to four, of which the world is number 0.
    """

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
        """Zeroed window memory at the same offset on every member, 512-aligned and kept across launches. It is no
        barrier.

        The result is a virtual address: `cce.map_virtual_addr` makes it one on a chosen member. The data and debug
        windows have `window_bytes` each, and the status window 1 MiB. A full window says how many bytes it needs.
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
    """One rank of a running job: its private memory, its groups, and its launches.

    It has its `id`, the group of all ranks as `world`, and its `chip`. Every allocator takes a `name` for findings;
    without it, the name is that of the variable assigned to.
    """

    def __init__(self, steps: HostSteps, ranks: int) -> None:
        """All that it asks of the device goes through `steps`, so that a replay can repeat it."""
        self._steps = steps
        self._recording = steps.recording
        self._streams = HostStreams(steps)
        self._requests: list[tuple[list[int], str]] = []
        self._barriers = self._launches = 0
        self._to_free: list[tuple[Pointer, Event | None]] = []
        self._contexts: list[Pointer] = []
        self._context_table: Pointer | None = None
        self._own_buffers: set[Buffer] = set()  # the contexts and their tables, which the job may not free
        self.id = self._device.rank
        self.chip = self._device.chip
        self.world = self._join("world", tuple(range(ranks)), 0)

    def group(self, members: Iterable[int], *, name: str | None = None) -> Group:
        """A further group. Each of its members calls this, and no other rank; none waits for the others."""
        self._steps.begin("rank.group")
        listed = tuple(field("members", each, self.world.size - 1) for each in members)
        if self.id not in listed or len(set(listed)) < len(listed):
            raise Fault("bad-group-members", id=self.id, listed=list(listed))
        count = len(self._device.space.groups)
        key = (sorted(listed), "" if name is None else str(name))
        request = GroupRequest(listed, key[1], self._requests.count(key))
        grant = self._steps.do_waiting(lambda: self._steps.request_group(request)) if count < MAX_GROUPS else None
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
        kept = self._recording.arrays.keep(data.astype(buffer.dtype, copy=False), is_own=False)
        self._steps.do(lambda: host_copies.write_new(self._host, buffer, kept()))
        return _start_of(buffer)

    def empty(self, shape: Shape, dtype: DTypeLike, *, name: str | None = None) -> Pointer:
        """Uninitialised private GM. Pages that nothing touches cost no memory."""
        return _start_of(self._allocate("rank.empty", name, shape, dtype))

    def zeros(self, shape: Shape, dtype: DTypeLike, *, name: str | None = None) -> Pointer:
        """Zeroed private GM."""
        buffer = self._allocate("rank.zeros", name, shape, dtype)
        self._steps.do(lambda: host_copies.write_new(self._host, buffer, None))
        return _start_of(buffer)

    def free(self, ptr: Pointer) -> None:
        """Give back what `to_device`, `empty` or `zeros` returned. Any later use of it is `out-of-bounds`."""
        self._steps.begin("rank.free")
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
        self._streams.carry_out(None, partial(host_copies.free, buffer=buffer))

    def to_host(self, ptr: Pointer, count: int | None = None) -> Array:
        """A copy of `count` elements, or of all from `ptr` on; of a whole allocation, in its shape.

        A virtual address reads this rank's own window. Bytes that nothing has written read as 0xFF.
        """
        self._steps.begin("rank.to_host")
        buffer, start, size = self._bytes_at("ptr", ptr, count)
        is_whole = count is None and start == buffer.start and ptr.dtype.itemsize == buffer.dtype.itemsize
        self._streams.give_way()
        read = partial(host_copies.read, buffer=buffer, start=start, size=size, is_alone=self._streams.are_joined)
        data = read(self._host)
        self._recording.add_download(lambda: read(self._host), data, self._host.locate())
        return data.view(ptr.dtype).reshape(buffer.shape if is_whole else -1)

    def copy(
        self, dst: Pointer, src: Pointer | ArrayLike, count: int | None = None, *, stream: Stream | None = None
    ) -> None:
        """Copy into GM: an array, in the type of `dst`, or the bytes of other GM. `count` limits the elements of `src`.

        With a `stream` it returns at once. An array is read now, and GM when the copy runs.
        """
        self._steps.count("rank.copy")
        if type(dst) is not Pointer:
            raise not_a_pointer("dst", dst)
        if type(src) is Pointer:
            source, start, size = self._bytes_at("src", src, count)
            work = partial(host_copies.move, source=source, source_start=start, size=size)
        else:
            given = np.asarray(src).reshape(-1)
            given = given if count is None else given[: field("count", count, given.size)]
            is_repeated = given.strides == (0,) and given.dtype == dst.dtype == np.uint8  # it then takes no room
            data = np.broadcast_to(given[:1].copy(), given.shape) if is_repeated else given.astype(dst.dtype)
            kept = data.view if is_repeated else self._recording.arrays.keep(data.view(np.uint8), is_own=True)
            work, size = partial(host_copies.write, kept=kept), data.nbytes
        buffer, start, _ = self._bytes_at("dst", dst.view(np.uint8), size)
        self._device.contexts.discard(buffer)
        self._streams.carry_out(stream, partial(work, buffer=buffer, start=start))

    def stream(self) -> Stream:
        """A new stream, for `launch` and `copy`."""
        self._steps.begin("rank.stream")
        return self._streams.create()

    def synchronize(self) -> None:
        """Wait for all work on this rank's streams."""
        self._streams.join_all("rank.synchronize")

    def launch(
        self,
        kernel: Callable[..., object],
        *args: Any,
        blocks: int = 1,
        kind: Literal["vector", "cube", "mix", "mix_1_1"] = "vector",
        stream: Stream | None = None,
    ) -> None:
        """Run `kernel(*args)` on every core of `blocks` blocks, until their pipes have drained.

        A block of a `mix` launch is one cube core and two vector cores. With a `stream` it returns at once.

        A block of `mix_1_1` has one of each. Blocks start in order, and those beyond the chip's cores wait for a free
        one.
        """
        self._steps.count("rank.launch")
        if not callable(kernel) or isgeneratorfunction(kernel) or iscoroutinefunction(kernel):
            raise Fault("not-a-kernel", type=type(kernel).__name__)
        if kind not in [*CORES_OF_BLOCK]:
            raise Fault("no-such-launch-kind", kind=kind, suggestion=suggest(str(kind), CORES_OF_BLOCK))
        launch = Launch(self._launches + 1, lambda: kernel(*args), field("blocks", blocks, MOST_BLOCKS, 1), kind)
        name, contexts = str(getattr(kernel, "__name__", type(kernel).__name__)), set(self._device.contexts)

        def announce() -> None:
            recorder, self._device.contexts = self._device.recorder, set(contexts)
            recorder.launch = launch.number
            recorder.chunk.launches.append(LaunchEntry(name, kind, launch.blocks, self._host.locate()))

        def run(launcher: Core) -> None:
            self._steps.scheduler.launches.run(launcher, launch)

        self._launches += 1
        self._recording.add_values(kernel, args)
        self._steps.do(announce)
        if stream is None:
            self._steps.do_waiting(lambda: run(self._host))
        else:
            self._streams.submit(stream, run, (kernel, args))

    def barrier(self) -> None:
        """Wait for all ranks of the job. Everything before it, on every rank, precedes everything after it.

        That is what the hosts have done or waited for: it does not wait for streams.
        """
        self._steps.count("rank.barrier")
        self._barriers += 1
        key, stall = -self._barriers, Stall(Wait.HOST_BARRIER, self._host.locate(), subject=str(self._barriers))
        self._steps.do_waiting(lambda: meet(self._host, key, self.world.size, stall))

    def mismatch(self, subject: str, message: str) -> None:
        """Report that the result called `subject` is wrong, as a finding of kind `mismatch`."""
        self._steps.begin("rank.mismatch")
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

    @property
    def _device(self) -> Device:
        return self._steps.device

    @property
    def _host(self) -> Core:
        return self._steps.host

    def _free_after(self, ptr: Pointer, stream: Stream | None) -> None:
        """For a library's buffer. On a stream it is freed by a later call, once the host has waited for that work."""
        self._to_free.append((ptr, stream.record() if stream else None))
        for each in [each for each in self._to_free if each[1] is None or self._streams.is_known(each[1])]:
            self.free(each[0])
        self._to_free = [each for each in self._to_free if each[0]._buffer.freed_at is None]

    def _join(self, name: str, members: tuple[int, ...], first_slot: int) -> Group:
        groups = self._device.space.groups
        groups.append(Windows(len(groups), name, members, first_slot))
        if self.id == min(members) or first_slot:
            self._steps.do(lambda: self._device.recorder.chunk.groups.append(GroupEntry(first_slot, name, members)))
        return Group(self, groups[-1])

    def _zeros_with(self, size: int, pieces: Sequence[tuple[int, bytes]], name: str) -> Pointer:
        """As `to_device`, for bytes that are zero apart from a few pieces, each with its offset."""
        pointer = self.zeros(size, np.uint8, name=name)

        def write() -> None:
            for offset, data in pieces:
                start = int(pointer) + offset
                self._device.arena.span(start, start + len(data))[:] = data

        self._steps.do(write)
        return pointer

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
        self._steps.begin(call)
        site = self._host.locate()
        dimensions = tuple(field("shape", n, _ANY) for n in (shape if np.iterable(shape) else [shape]))
        field("shape", prod(dimensions), _ANY)
        stacks = self._device.recorder.stacks
        return stacks.name_assigned_at(site, otherwise) if name is None else str(name), dimensions, site


def _start_of(buffer: Buffer) -> Pointer:
    return Pointer(buffer, buffer.start, buffer.dtype)


def _window(name: str, allowed: tuple[Window, ...]) -> Window:
    by_name = {window.name.lower(): window for window in allowed}
    if name not in by_name:
        raise Fault("no-such-window", name=name, suggestion=suggest(str(name), by_name))
    return by_name[name]
