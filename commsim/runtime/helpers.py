"""Copies of the hub that make replays ahead of their turn, on cores that would be idle.

A replay is a function of its change, so it does not matter who makes it. What a helper fails to make, the hub makes.
"""

import os
import pickle
import resource
import signal
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

from ..waits.changes import Change, Run
from ..waits.forks import fork

T = TypeVar("T")
_RANKS_PER_CORE = 8  # fewer leave it idle while the hub delivers and checks
_LEAST_INSTRUCTIONS = 3000  # a shorter replay is over before a helper has started
_RANK_BYTES, _RECORD_BYTES = 48 << 20, 1 << 10
_SHARE_OF_MEMORY = 4  # for those of the further orders, and as much for those of a question about one of them
_AMPLE_PROCESSES = 4096


def room_for_helpers(first: Run, gm_bytes: int) -> int:
    """By the first run's size. They must never take what the hub's own replays need."""
    cores, processes = len(os.sched_getaffinity(0)), resource.getrlimit(resource.RLIMIT_NPROC)[0]
    limits = [processes] * (processes != resource.RLIM_INFINITY) + container_limits("pids.max")
    if first.instructions < _LEAST_INSTRUCTIONS or any(each < _AMPLE_PROCESSES for each in limits):
        return 0
    memory = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *container_limits("memory.max")])
    ranks, records = first.log.ranks, len(first.log.records)
    by_memory = memory // _SHARE_OF_MEMORY // (2 * gm_bytes + ranks * _RANK_BYTES + records * _RECORD_BYTES)
    return max(min(cores, _RANKS_PER_CORE * cores // ranks, by_memory) - 1, 0)


def container_limits(name: str) -> list[int]:
    with suppress(OSError, ValueError):  # `max` is none
        return [int(Path("/sys/fs/cgroup", name).read_text())]
    return []


class Helpers(Generic[T]):
    """Each calls `make` for one of the `expected` changes, in a process of its own. There is `room` for so many."""

    def __init__(self, expected: Iterable[Change], room: int, make: Callable[[Change], T | None]) -> None:
        self._room, self._make = room, make
        self._expected = [*expected]
        self._running: dict[Change, tuple[int, int]] = {}  # the process, and the file for its result

    def close(self) -> None:
        while self._running:
            process, result = self._running.popitem()[1]
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)
            os.close(result)

    def start(self, besides: Change | None = None) -> None:
        """As many as there is room for."""
        while self._expected and len(self._running.keys() - {besides}) < self._room:
            self._start(self._expected.pop(0))

    def take(self, change: Change) -> T | None:
        """None unless a helper has made it. Helpers start on those that follow."""
        if change in self._expected:
            self._expected.remove(change)
        self.start(besides=change)
        if change not in self._running:
            return None
        process, result = self._running[change]
        has_failed = os.waitpid(process, 0)[1]
        del self._running[change]
        with open(result, "rb") as file:
            file.seek(0)
            return None if has_failed else pickle.load(file)

    def _start(self, change: Change) -> None:
        with suppress(OSError), ExitStack() as cleanup:
            cleanup.callback(os.close, result := os.memfd_create("replay"))
            self._running[change] = fork() or self._help(change, result), result
            cleanup.pop_all()

    def _help(self, change: Change, result: int) -> NoReturn:
        try:
            with open(result, "wb") as file:
                pickle.dump(self._make(change), file, pickle.HIGHEST_PROTOCOL)
            os._exit(0)
        finally:
            os._exit(1)
