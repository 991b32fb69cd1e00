"""Letting one core go on in a copy of its process, to see what it would do. The real run does not notice."""

import gc
import os
import resource
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypeVar

import msgspec

from ..machine.core import Core
from .isolation import close_outside, forbid_writing

T = TypeVar("T")
_MORE_BYTES = 256 << 20
_IDLE_SECONDS = 1  # of CPU time
_MOST_SECONDS = 60


class Fork:
    """It returns twice: in the copy, which must `reply`, and then in the real process, with that reply.

    The copy may be fed nonsense, such as a count of billions. If it dies of that, there is no reply.
    """

    is_awaited = False
    """Whether this process is only waiting for a copy."""

    def __init__(self, core: Core, instructions: int = 10_000) -> None:
        reader, self._writer = os.pipe()
        child = fork()
        self.is_copy = not child
        if self.is_copy:
            close_outside((self._writer, core.device.arena.descriptor))
            forbid_writing()
            vars(time)["sleep"] = lambda _: None  # a loop's pauses would only make the real process wait
            core.device.arena.detach()
            limit_memory()
            limit_time(lambda: core.instructions)
            core.device.outbox.detach()
            core.slice_ends = core.instructions + instructions
            return
        os.close(self._writer)
        Fork.is_awaited = True
        with open(reader, "rb") as pipe:
            self._reply = pipe.read()
        os.waitpid(child, 0)
        Fork.is_awaited = False

    def reply(self, answer: object) -> NoReturn:
        os.write(self._writer, msgspec.msgpack.encode(answer))
        os._exit(0)

    @staticmethod
    def give_up() -> NoReturn:
        os._exit(0)

    def replied(self, kind: type[T]) -> T | None:
        return msgspec.msgpack.decode(self._reply, type=kind) if self._reply else None


def fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # that there are threads
        return os.fork()


def limit_time(instructions: Callable[[], int]) -> None:
    """End this process if it computes for long without issuing an instruction. Only its own CPU time counts."""
    last = instructions()

    def allow_more() -> None:
        """Python cannot interrupt compiled code, but the kernel can."""
        with suppress(ValueError):  # there is a lower limit already
            soft = int(time.process_time()) + _MOST_SECONDS
            resource.setrlimit(resource.RLIMIT_CPU, (soft, resource.getrlimit(resource.RLIMIT_CPU)[1]))

    def tick(*_: object) -> None:
        nonlocal last
        if last == (last := instructions()):
            os._exit(1)
        allow_more()

    gc.freeze()  # a collection would copy every page of the parent's objects, which can take as long
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, tick)
    signal.setitimer(signal.ITIMER_PROF, _IDLE_SECONDS, _IDLE_SECONDS)
    allow_more()


def limit_memory(expected: int = 0) -> None:
    """To what the process has, the bytes that it is `expected` to need, and some more."""
    pages = int(Path("/proc/self/statm").read_text().split()[5])
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = pages * resource.getpagesize() + expected + _MORE_BYTES
    if soft == resource.RLIM_INFINITY or wanted < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))
