"""Letting one core go on in a copy of its process, to see what it would do. The real run does not notice."""

import os
import resource
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ..machine.core import Core
from ..memory.stores import Outbox, Store
from .isolation import close_outside, forbid_writing

_MORE_BYTES = 256 << 20
_IDLE_SECONDS = 0.25  # of CPU time
_MOST_SECONDS = 60


class _Nowhere(Outbox):
    """Its stores count as delivered at once, and never leave the process."""

    def post(self, *_: object) -> int:
        return 0

    def send(self, core: int, store: Store) -> int:
        return 0


class Fork:
    """It returns twice: in the copy, which must `reply`, and then in the real process, with that reply.

    The copy may be fed nonsense, such as a count of billions. If it dies of that, the reply is empty.
    """

    def __init__(self, core: Core, instructions: int = 10_000) -> None:
        reader, self._writer = os.pipe()
        child = fork()
        self.is_copy = not child
        if self.is_copy:
            close_outside((self._writer, core.device.arena.descriptor))
            forbid_writing()
            limit_memory()
            limit_time(lambda: core.instructions)
            core.device.outbox = _Nowhere(core.device.arena, core.device.rank)
            core.slice_ends = core.instructions + instructions
            return
        os.close(self._writer)
        with open(reader, "rb") as pipe:
            self.replied = pipe.read()
        os.waitpid(child, 0)

    def reply(self, data: bytes) -> NoReturn:
        os.write(self._writer, data)
        os._exit(0)


def fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # that there are threads
        return os.fork()


def limit_time(instructions: Callable[[], int]) -> None:
    """End this process if it computes for long without issuing an instruction."""
    last = instructions()

    def tick(*_: object) -> None:
        nonlocal last
        if last == (last := instructions()):
            os._exit(1)

    signal.signal(signal.SIGPROF, tick)
    signal.setitimer(signal.ITIMER_PROF, _IDLE_SECONDS, _IDLE_SECONDS)
    with suppress(ValueError):  # there is a lower limit already
        resource.setrlimit(resource.RLIMIT_CPU, (_MOST_SECONDS, _MOST_SECONDS))


def limit_memory() -> None:
    pages = int(Path("/proc/self/statm").read_text().split()[5])
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = pages * resource.getpagesize() + _MORE_BYTES
    if soft == resource.RLIM_INFINITY or wanted < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))
