"""A block that runs C++. The threads whose requests come from the earliest place in the code are answered together."""

import ctypes
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...._engine import count_lanes
from ....diagnostics.findings import place as place_of
from ....errors import Fault
from ....log.stacks import NO_SITE
from ....machine.core import Core
from ....machine.simt.reach import reaches
from ....machine.simt.thread_context import dim3
from ....machine.simt.thread_values import Pointers
from ....memory.pattern import Array
from ....pipes import Timeline
from ....waits.simt.warp_waits import Held
from ....waits.spin import spin_of
from ...simt import fences, warps
from ...simt.block import Block
from ...simt.vf_call import DEFAULT_LAUNCH_BOUND, check_bound
from .. import scratch
from ..calls import calls
from ..library import Library, signal_watch
from ..services import Services
from ..thread_calls import Body
from ..wire import BITS, ELEMENTS, FRAME, UNSIGNED, Request, Trap, as_word
from .thread_table import ThreadTable

_FOR_THREADS = frozenset((
    "dynamic_ub", "expose", "get_block_idx", "get_block_num", "get_ctrl", "get_subblockdim", "get_subblockid",
    "is_950", "static_ub", "where",
))  # fmt: skip
"""The calls of the engine that a thread may make. They take and give plain numbers."""
_INSTRUCTIONS: dict[str, Callable[..., Any]] = vars(fences) | vars(warps)


class Kernel(NamedTuple):
    """The run of a kernel that starts a block."""

    library: Library
    services: Services
    sites: Mapping[int, int]
    frame: int
    grid: tuple[int, ...]


class CompiledBlock(Block):
    def __init__(self, core: Core, shape: dim3, kernel: Kernel, body: Body, site: int) -> None:
        super().__init__(core, shape, site)
        self.variables = self._table = ThreadTable(self.context, self._waits)
        self._kernel, self._body, self._frame = kernel, body, kernel.frame
        self._cohorts = np.zeros(self.context.size, np.int64)  # for each thread, the last group that it ran in
        self._groups = 0
        self.context.has_other_effects = True  # such as the allocation of its `__ubuf__` variables
        placement = core.placement
        grid = kernel.grid or (placement.blocks, 1, 1)
        arguments = np.frombuffer(body.arguments, np.uint8).ctypes.data
        self._team = np.array([
            body.function, body.kernel, arguments, len(body.arguments), kernel.frame,
            kernel.services.addresses.local_base, placement.is_mixed, *shape,
            *np.unravel_index(placement.block, grid, order="F"), *grid,
        ], np.int64)  # fmt: skip

    def run(self) -> None:
        with scratch.in_use, signal_watch.in_kernel(self._kernel.library):
            if not self._groups:
                self._start()
            super().run()

    def _start(self) -> None:
        """A function that has a bound says so first. One thread tells that, before there are too many."""
        table, context = self._table, self.context
        self._resume(context.threads[:1])
        has_bound = table.requests[0] == Request.CALL and calls()[table.names[0]].name == "launch_bound"
        self._frame = int(table.frames[0]) if has_bound else self._frame
        site = self._site()
        name = "the kernel" if site == NO_SITE else context.core.site(site, Timeline.V).function
        check_bound(context.shape, name, int(table.operands[0][0]) if has_bound else DEFAULT_LAUNCH_BOUND)
        self._resume(context.threads[1:])

    def _has_threads(self) -> bool:
        return bool((self._table.requests != Request.END).any())

    def _site(self) -> int:
        return self._kernel.sites[self._frame]

    def _run_earliest(self, held: Array) -> bool:
        table = self._table
        alive = table.requests != Request.END
        if not (ready := alive & ~held).any():
            return False
        keys = table.frames << 24 | table.requests << 16 | table.types
        own = keys[ready]
        key = own[0] if (own == own[0]).all() else min(np.unique(own).tolist(), key=self._order)
        self.context.activate(mask := ready & (keys == key))
        threads = self.context.threads
        self._frame, request = int(key) >> 24, Request(table.requests[threads[0]])
        if request is not Request.PREPARE:
            if (self._cohorts[threads] != self._cohorts[threads[0]]).any():
                self.memory.masked_lanes.rejoined(mask)
            self._cohorts[threads] = self._groups = self._groups + 1
        if request is Request.BARRIER:
            self._stop_at_barrier()
            table.requests[threads] = Request.GO
            return True
        if request is Request.TURN:
            self._turn(are_together=len(threads) == count_lanes(alive))
        elif request is not Request.GO:
            self.memory.accesses.begin_operation(is_discarded=False)
            try:
                self._answer(request, threads)
            except Held:
                return True
        self._resume(threads)
        return True

    def _order(self, key: int) -> tuple[int, ...]:
        """The return addresses of a call stack. Unoptimised code lies in the order of its source."""
        frames, frame, request, path = self._kernel.library.frames, key >> 24, key >> 16 & 0xFF, []
        while frame != self._kernel.frame and frame:
            path.append(frames[frame].return_offset)
            frame = frames[frame].caller
        return (*path[::-1], sys.maxsize if request == Request.TURN else 0, key)

    def _answer(self, request: Request, threads: Array) -> None:
        table, first = self._table, threads[0]
        dtype, name = ELEMENTS.get(int(table.types[first]), np.dtype(np.uint8)), int(table.names[first])
        a, b, c = table.operands
        result: Any = None
        if request is Request.CALL:
            a[threads] = self._call(name, threads)
        elif request is Request.PLAIN:
            _instruction(name)()
        elif request is Request.OF_WARP:
            result = self._of_warp(_instruction(name), _typed(a, dtype), threads)
        elif request is Request.STORE:
            self.memory.store(self._pointers(dtype, request), 0, _typed(b, dtype))
        elif request is Request.ATOMIC:
            function = _instruction(name)
            values = (_typed(each, dtype) for each in ((b, c) if function is fences.asc_atomic_cas else (b,)))
            result = function(self._pointers(dtype, request), *values)
        else:
            result = self._fetch(self._pointers(dtype, request), request)
            scratch.cover(a[threads])
        if result is not None:
            result = np.broadcast_to(result, self.context.size)[threads]
            a[threads] = result.view(f"u{result.itemsize}").astype(np.int64)

    def _fetch(self, pointers: Pointers, request: Request) -> Any:
        if request is not Request.PREPARE:
            return self.memory.load(pointers, 0)
        held = np.zeros(self.context.size, pointers.dtype)
        for reach in reaches(self.context, "store", pointers, 0):
            held[reach.threads] = reach.held()
        return held

    def _of_warp(self, function: Callable[..., Any], values: Array, threads: Array) -> Any:
        """Only a shuffle has a width."""
        _, lanes, widths = self._table.operands
        if not function.__name__.startswith("asc_shfl"):
            return function(values)
        own = widths[threads]
        return function(values, lanes.copy(), int(own[0]) if (own == own[0]).all() else own)

    def _call(self, number: int, threads: Array) -> Array | int:
        call, services = calls()[number], self._kernel.services
        if call.name == "launch_bound":
            return 0
        if call.name == "instructions":
            return spin_of(self.context.core).cycles()
        if call.name not in _FOR_THREADS:
            raise Fault("nested-vf-call") if call.name == "start_threads" else Fault("not-for-threads", name=call.name)
        operands = np.stack([each[threads] for each in self._table.operands], 1)
        rows, which = (operands[:1], 0) if (operands == operands[0]).all() else np.unique(operands, False, True, axis=0)
        own = [services] * call.is_service
        results = [
            call.function(*own, *(each & UNSIGNED for each in row[: len(call.operands)])) for row in rows.tolist()
        ]
        return np.asarray(np.array([as_word(each or 0) for each in results])[which])

    def _pointers(self, dtype: np.dtype, request: Request) -> Pointers:
        """Each thread's address, with the allocation that it lies in."""
        raw, left = self._table.operands[0], self.context.threads
        addresses, which, buffers = np.zeros_like(raw), np.zeros_like(raw), list[Any]()
        is_load = request in (Request.LOAD, Request.VOLATILE_LOAD)
        while len(left):
            first = int(raw[left[0]])
            pointer = self._kernel.services.addresses.pointer(first & UNSIGNED, dtype, is_load=is_load)
            buffer, own = pointer._buffer, raw[left] + as_word(pointer._address - first)
            is_inside = (own >= buffer.start) & (own < buffer.end)
            is_inside[0] = True
            addresses[left[is_inside]], which[left[is_inside]] = own[is_inside], len(buffers)
            buffers.append(buffer)
            left = left[~is_inside]
        is_volatile = request is Request.VOLATILE_LOAD
        return Pointers(tuple(buffers), which if len(buffers) > 1 else None, addresses, dtype, is_volatile)

    def _resume(self, threads: Array) -> None:
        library = self._kernel.library
        if signal_watch.library is not library:
            signal_watch.hand_to(library)
        if library.resume_threads(self._team.ctypes.data, self._table.address, threads.ctypes.data, len(threads)):
            return
        self._frame, cause, detail = library.mailbox[FRAME], Trap(library.mailbox[BITS]), library.mailbox[BITS + 1]
        self._waits.end_loops()
        if cause is Trap.ABORT:
            spin_of(self.context.core).trapped(place_of(self.context.core.site(self._site(), Timeline.V)))
        self._kernel.services.trap(cause, detail)


def _instruction(name: int) -> Callable[..., Any]:
    return _INSTRUCTIONS[ctypes.string_at(name).decode()]


def _typed(bits: Array, dtype: np.dtype) -> Array:
    return bits.astype(f"u{dtype.itemsize}").view(dtype)
