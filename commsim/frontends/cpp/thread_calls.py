"""What C++ asks of the engine around SIMT functions: to start one, and to place local memory's variables."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.simt.thread_context import dim3
from ...memory.arena import align
from ..simt.vf_call import LEAST_CACHE
from .addresses import LOCAL_SPACES, Addresses


class Launch(NamedTuple):
    """The sizes between `<<<` and `>>>`."""

    ub_bytes: int
    grid: tuple[int, ...]
    threads: tuple[int, ...]
    """Empty unless the whole kernel is SIMT."""


class Body(NamedTuple):
    """What each thread of a block runs."""

    kernel: int
    arguments: bytes
    function: int = 0
    """The address of one that takes the kernel's place."""


NO_LAUNCH = Launch(0, (), ())
StartThreads = Callable[[Any, Body, dim3], None]
"""It is given the core's `Services`."""


class ThreadCalls:
    def __init__(self, core: Core, addresses: Addresses, launch: Launch, start: StartThreads) -> None:
        self._core, self.addresses, self._launch, self._start = core, addresses, launch, start
        self._places: dict[int, int] = {}
        self._tops = dict.fromkeys(LOCAL_SPACES, 0)
        self._room = self._free = core.device.chip.ub - LEAST_CACHE * (core.device.chip.family == "950")

    def start_threads(self, function: int, closure: int, size: int, x: int, y: int, z: int) -> None:
        self._start(self, Body(0, ctypes.string_at(closure, size), function), dim3(x, y, z))

    def launch_bound(self, threads: int) -> None:
        """A block checks it, and it means nothing to scalar code."""

    def static_ub(self, key: int, size: int, name: int) -> int:
        """They lie at the end of the free part of UB, since a TPipe's buffers start at 0."""
        if key not in self._places:
            self._free = (self._free - size) // BLOCK * BLOCK
            self._check_room()
            self._places[key] = self._named(self.addresses.allocate("ub", self._free, size), name)
        return self._places[key]

    def static_on_cube(self, key: int, space: int, size: int, name: int) -> int:
        """They follow each other from the start of their memory."""
        if key not in self._places:
            memory = LOCAL_SPACES[space]
            start = align(self._tops[memory], ALIGNMENTS[memory])
            self._places[key] = self._named(self.addresses.allocate(memory, start, size, is_static=True), name)
            self._tops[memory] = start + size
        return self._places[key]

    def dynamic_ub(self) -> int:
        """A kernel that is not SIMT, and was given no size, gets all that is free."""
        self._check_room()
        launch = self._launch
        return self.addresses.allocate("ub", 0, launch.ub_bytes if launch.ub_bytes or launch.threads else self._free)

    def _named(self, address: int, name: int) -> int:
        """Its line does not tell which variable it is, as one line may declare several."""
        if buffer := self.addresses.allocations[self.addresses.number_of(address)]:
            buffer.name = ctypes.string_at(name).decode()
        return address

    def _check_room(self) -> None:
        if self._free < self._launch.ub_bytes:
            needed = self._room - self._free + self._launch.ub_bytes
            raise Fault("ub-variables-too-large", needed=needed, most=self._room)
