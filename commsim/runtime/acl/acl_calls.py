"""ACL's calls and `<<<...>>>`, under the vendor's names.

A call that would return an error on an NPU is a finding, since programs seldom look at the error.

- As on an NPU, `aclrtMemcpy`, `aclrtMemset` and `aclrtFree` wait for no stream, and the default stream waits for no
  other. `aclrtDestroyStream` and `aclrtResetDevice` do wait.
- An `Async` copy is asynchronous if its host memory is from `aclrtMallocHost`. Host code that touches those bytes
  before it has waited has a `race`.
- `aclrtMalloc` rounds up to 32 bytes, and kernels may use that padding. Copies may not.
- A rank has one device, whatever number the program gives it. There is no clock: nothing times out, and elapsed time is
  a millisecond for each task.
"""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from ...errors import Fault, InputError
from ...frontends.cpp.host.requests import chip_figures
from ...frontends.cpp.module import ProgramKernel
from ...frontends.cpp.program.built_program import BuiltProgram
from ...frontends.cpp.program.host_thread import HostCall
from ...frontends.cpp.thread_calls import Launch
from ...frontends.cpp.wire import UNSIGNED
from ...machine.operand_errors import field
from ...pipes import CORES_OF_BLOCK
from ..host import MOST_BLOCKS, Rank
from ..host_streams import Event, Stream
from . import process_memory
from .acl_memory import AclMemory
from .aclshmem_calls import AclshmemCalls
from .captures import Captures
from .handles import Handles

_LEAST_DEVICES = 8  # as in one server, so that a program may choose any of them
_INVALID_PARAMETER = 100000  # for freeing a null pointer, which does no harm
_EVENT_FLAGS = 0b1011  # those that acl.h has


class LaunchShape(NamedTuple):
    """What stands between `<<<` and `>>>`."""

    site: int
    stream: int
    launch: Launch


class AclCalls(Captures, AclshmemCalls):
    """A method for each call of include/acl/acl.h and commsim/launches.h. A pointer is a number here."""

    def __init__(self, rank: Rank, program: BuiltProgram, memory: AclMemory) -> None:
        AclshmemCalls.__init__(self, rank)
        Captures.__init__(self)
        self.memory = memory
        self._program = program
        self._device: int | None = None
        self._context = 0
        self._contexts = Handles[None]("context")
        self._streams = Handles[Stream]("stream")
        self._events = Handles[Event | None]("event")  # None until it is recorded
        self._shapes: list[LaunchShape] = []  # an argument of a launch may make another one
        self._kernels: dict[tuple[int, int], ProgramKernel] = {}
        self._texts: dict[str, ctypes.Array[ctypes.c_char]] = {}

    def answer(self, call: HostCall) -> int:
        with self._rank._steps.calling("<<<...>>>" if call.name in ("configure", "launch") else call.function):
            result = getattr(self, call.name)(*(each & UNSIGNED for each in call.words))
            self.memory.finish_transfers()
        return result or 0

    # Launches

    def configure(self, stream: int, ub_bytes: int, *sizes: int) -> None:
        self._shapes.append(LaunchShape(self._rank._host.locate(), stream, Launch(ub_bytes, sizes[:3], sizes[3:])))

    def launch(self, source: int, class_name: int, packed: int, size: int, has_null: int) -> None:
        """The call comes from the kernel's stub, which is no part of the launch's site."""
        host = self._rank._host
        site = self._shapes[-1].site if self._shapes else host.recorder.stacks.entries[host.locate()].caller
        host.locate = partial(int, site)
        if (source, class_name) not in self._kernels:
            names = (os.fsdecode(ctypes.string_at(each)) for each in (source, class_name))
            self._kernels[source, class_name] = self._program.kernel(*names)
        kernel = self._kernels[source, class_name]
        if not self._shapes:
            raise InputError(f"kernel `{kernel.__name__}` is called like a function; launch it with `<<<...>>>`")
        self._start(kernel, self._shapes.pop(), ctypes.string_at(packed, size), bool(has_null))

    def _start(self, kernel: ProgramKernel, shape: LaunchShape, packed: bytes, has_null: bool) -> None:
        if kernel.kind not in CORES_OF_BLOCK:
            raise InputError(f"commsim lacks launches of the kind of `{kernel.__name__}`, which is {kernel.kind}")
        blocks = field("blocks", prod(shape.launch.grid), MOST_BLOCKS, 1)
        launch = partial(self._rank.launch, kernel, packed, has_null, shape.launch, blocks=blocks, kind=kernel.kind)  # type: ignore[arg-type]
        self.submit(shape.stream, lambda stream: launch(stream=stream))

    # Devices and contexts. A rank has one device, whatever number the program gives it.

    def aclInit(self) -> None:
        pass

    def aclFinalize(self) -> None:
        self.aclrtSynchronizeDevice()

    def aclrtSetDevice(self, device: int) -> None:
        field("deviceId", ctypes.c_int32(device).value, self._device_count() - 1)
        if self._device not in (None, device):
            raise InputError(
                f"the program uses devices {self._device} and {device}, but a rank has one; run it once for each "
                "device, with -n and `{rank}` among its arguments"
            )
        self._device = device
        self._context = self._context or self._contexts.add(None)

    def aclrtResetDevice(self) -> None:
        self.aclrtSynchronizeDevice()

    aclrtResetDeviceForce = aclrtResetDevice

    def aclrtGetDevice(self, device: int) -> None:
        process_memory.write("deviceId", device, np.int32(self._require_device()))

    def aclrtGetDeviceCount(self, result: int) -> None:
        process_memory.write("count", result, np.uint32(self._device_count()))

    def aclrtGetDeviceInfo(self, attribute: int, value: int) -> None:
        chip = self._rank.chip
        known = {101: chip.cube_cores, 102: chip.cube_cores, 201: chip.vector_cores, 204: chip.ub, 301: chip.gm}
        if attribute not in known:
            raise InputError(f"commsim lacks attribute {attribute} of aclrtGetDeviceInfo")
        process_memory.write("value", value, np.int64(known[attribute]))

    def aclrtGetMemInfo(self, free: int, total: int) -> None:
        process_memory.write("free", free, np.uint64(self._rank._device.space.private_room))
        process_memory.write("total", total, np.uint64(self._rank._device.arena.private_bytes))

    def aclrtGetSocName(self) -> int:
        return self._lasting(f"Ascend{self._rank.chip.name}")

    def figure(self, row: int, column: int) -> int:
        """For PlatformAscendC."""
        rows = chip_figures(self._rank.chip, self._rank.world.window_bytes)
        return self._lasting(str(rows[row][column])) if row < len(rows) else 0

    def aclrtCreateContext(self, context: int, device: int) -> None:
        self.aclrtSetDevice(device)
        self._context = self._contexts.add(None)
        self.aclrtGetCurrentContext(context)

    def aclrtDestroyContext(self, context: int) -> None:
        self._contexts.take(context)

    def aclrtSetCurrentContext(self, context: int) -> None:
        _, self._context = self._contexts[context], context

    def aclrtGetCurrentContext(self, context: int) -> None:
        self._require_device()
        process_memory.write("context", context, np.uint64(self._context))

    # Memory

    def aclrtMalloc(self, devPtr: int, size: int) -> None:
        self._require_device()
        process_memory.write("devPtr", devPtr, np.uint64(self.memory.allocate(_size(size))))

    aclrtMallocAlign32 = aclrtMalloc

    def aclrtFree(self, devPtr: int) -> int:
        if devPtr:
            self.memory.free(devPtr)
        return 0 if devPtr else _INVALID_PARAMETER

    def aclrtMallocHost(self, hostPtr: int, size: int) -> None:
        process_memory.write("hostPtr", hostPtr, np.uint64(self.memory.allocate_pinned(_size(size))))

    def aclrtFreeHost(self, hostPtr: int) -> int:
        if hostPtr:
            self.memory.free_pinned(hostPtr)
        return 0 if hostPtr else _INVALID_PARAMETER

    def aclrtFreeWithDevSync(self, devPtr: int) -> int:
        self.aclrtSynchronizeDevice()
        return self.aclrtFree(devPtr)

    def aclrtMemcpy(self, dst: int, destMax: int, src: int, count: int, stream: int | None = None) -> None:
        if _fits("destMax", count, destMax):
            self._copy(dst, src, count, stream)

    def aclrtMemcpy2d(
        self, dst: int, dpitch: int, src: int, spitch: int, width: int, height: int, stream: int | None = None
    ) -> None:
        for row in range(height) if _fits("dpitch", width, dpitch) and _fits("spitch", width, spitch) else ():
            self._copy(dst + row * dpitch, src + row * spitch, width, stream)

    def aclrtMemset(self, devPtr: int, maxCount: int, value: int, count: int, stream: int | None = None) -> None:
        if _fits("maxCount", count, maxCount):
            self._transfer(partial(self.memory.fill, devPtr, value, count), stream)

    aclrtMemcpyAsync, aclrtMemcpy2dAsync, aclrtMemsetAsync = aclrtMemcpy, aclrtMemcpy2d, aclrtMemset

    # Streams and events. There is no clock, so no wait times out.

    def aclrtCreateStream(self, stream: int) -> None:
        self._require_device()
        process_memory.write("stream", stream, np.uint64(self._streams.add(self._rank.stream())))

    def aclrtDestroyStream(self, stream: int) -> None:
        self.check_wait(stream)
        self._rank._streams.destroy(self._streams.take(stream))

    def aclrtDestroyStreamForce(self, stream: int) -> None:
        if not self._rank._streams.is_known(self._streams[stream].record()):
            raise InputError("commsim lacks aclrtDestroyStreamForce of a stream with work left; synchronise it first")
        self.aclrtDestroyStream(stream)

    def aclrtSynchronizeStream(self, stream: int) -> None:
        self._awaited_stream(stream).synchronize()

    def aclrtSynchronizeDevice(self) -> None:
        self.check_wait()
        self._rank.synchronize()

    def aclrtStreamQuery(self, stream: int, status: int) -> None:
        process_memory.write("status", status, np.int32(not self._awaited_stream(stream).record().query()))

    def aclrtCreateEvent(self, event: int, flag: int = 0) -> None:
        self._require_device()
        if flag & ~_EVENT_FLAGS:
            raise InputError(f"commsim lacks events with flag {flag & ~_EVENT_FLAGS:#x}")
        process_memory.write("event", event, np.uint64(self._events.add(None)))

    def aclrtDestroyEvent(self, event: int) -> None:
        self._events.take(event)

    def aclrtRecordEvent(self, event: int, stream: int) -> None:
        _, recorded = self._events[event], self.stream(stream).record()
        self._events[event] = None if self.captures_record(event, stream) else recorded

    def aclrtResetEvent(self, event: int, stream: int) -> None:
        _, self._events[event] = (self._events[event], self.stream(stream)), None

    def aclrtStreamWaitEvent(self, stream: int, event: int) -> None:
        waiter = self.stream(stream)
        if not self.captures_wait(stream, event) and (recorded := self._events[event]):
            if self.is_capturing(stream):
                raise InputError("commsim lacks captured waits for an event that was recorded outside the capture")
            waiter.wait(recorded)

    def aclrtSynchronizeEvent(self, event: int) -> None:
        if recorded := self._awaited_event(event):
            recorded.synchronize()

    def aclrtQueryEventStatus(self, event: int, status: int) -> None:
        recorded = self._awaited_event(event)
        process_memory.write("status", status, np.int32(recorded is None or recorded.query()))

    def aclrtEventElapsedTime(self, ms: int, *events: int) -> None:
        """A millisecond for each task between the two, and at least a microsecond, so that a rate can be computed."""
        start, end = (self._events[each] for each in events)
        if start is None or end is None or not all(map(self._rank._streams.is_known, (start, end))):
            raise Fault("acl-event-incomplete")
        process_memory.write("ms", ms, np.float32(max((end._follows - start._follows).total(), 1e-3)))

    aclrtCreateStreamWithConfig, aclrtSynchronizeStreamWithTimeout = aclrtCreateStream, aclrtSynchronizeStream
    aclrtSynchronizeDeviceWithTimeout, aclrtSynchronizeEventWithTimeout = aclrtSynchronizeDevice, aclrtSynchronizeEvent
    aclrtCreateEventWithFlag = aclrtCreateEventExWithFlag = aclrtCreateEvent

    def stream(self, handle: int) -> Stream:
        self._require_device()
        return self._streams[handle] if handle else self._rank._streams.default

    def _copy(self, dst: int, src: int, size: int, stream: int | None) -> None:
        if self.is_capturing(stream) and any(map(self.memory.is_pageable, (dst, src))):
            raise Fault("acl-capture.pageable")
        self._transfer(partial(self.memory.copy, dst, src, size), stream)

    def _transfer(self, work: Callable[[Stream | None], None], stream: int | None) -> None:
        if stream is None:
            self.check_synchronous_copy()
            work(None)
        else:
            self.submit(stream, work)

    def _awaited_stream(self, handle: int) -> Stream:
        self.check_wait(handle)
        return self.stream(handle)

    def _awaited_event(self, handle: int) -> Event | None:
        self.check_wait(handle)
        return self._events[handle]

    def _require_device(self) -> int:
        if self._device is None:
            raise Fault("acl-no-device")
        return self._device

    def _device_count(self) -> int:
        return max(self._rank.world.size, _LEAST_DEVICES)

    def _lasting(self, text: str) -> int:
        return ctypes.addressof(self._texts.setdefault(text, ctypes.create_string_buffer(text.encode())))


def _size(size: int) -> int:
    return field("size", size, (1 << 62) - 1, 1)


def _fits(name: str, size: int, room: int) -> bool:
    """Whether there is anything to do."""
    if size > room:
        raise Fault("acl-count-too-large", name=name, size=size, room=room)
    return size > 0
