"""Letting one core go on in a copy of its process, to see what it would do. The real run does not notice."""

import gc
import os
import resource
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

import msgspec

from ..machine.core import Core
from .isolation import close_outside, forbid_writing

T = TypeVar("T")
_MORE_BYTES = 256 << 20
_IDLE_SECONDS = 1  # of CPU time
_MOST_SECONDS = 60


class Fork:
    """It returns twice: in the copy, which must `reply`, and in the real process, which must wait for that before
    its core goes on.

    The copy may be fed nonsense, such as a count of billions. If it dies of that, there is no reply.
    """

    awaited = 0
    """For how many copies this process is only waiting."""

    def __init__(self, core: Core, instructions: int = 10_000) -> None:
        self._reader, self._writer = os.pipe()
        try:
            self._child = fork()
        except OSError:
            os.close(self._reader)
            os.close(self._writer)
            raise
        self.is_copy = not self._child
        Fork.awaited = 0 if self.is_copy else Fork.awaited + 1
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

    def reply(self, answer: object) -> NoReturn:
        os.write(self._writer, msgspec.msgpack.encode(answer))
        os.close(self._writer)  # its exit would do that only after it has given back its memory
        os._exit(0)

    @staticmethod
    def give_up() -> NoReturn:
        os._exit(0)

    def replied(self, kind: type[T]) -> T | None:
        reply = self.heard(kind)
        self.end()
        return reply

    def heard(self, kind: type[T]) -> T | None:
        """As `replied`, but the caller must `end` the copy."""
        with open(self._reader, "rb", closefd=False) as pipe:
            reply = pipe.read()
        return msgspec.msgpack.decode(reply, type=kind) if reply else None

    def cancel(self) -> None:
        os.kill(self._child, signal.SIGKILL)

    def end(self) -> None:
        os.close(self._reader)
        os.waitpid(self._child, 0)
        Fork.awaited -= 1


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
    pages = int(os.read(statm := os.open("/proc/self/statm", os.O_RDONLY), 200).split()[5])
    os.close(statm)
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = pages * resource.getpagesize() + expected + _MORE_BYTES
    if soft == resource.RLIM_INFINITY or wanted < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))
