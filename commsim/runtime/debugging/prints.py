"""What the ranks print, passed on in whole lines that start with the rank."""

import os
import selectors
from collections.abc import Callable, Collection
from contextlib import suppress
from threading import Thread

_CHUNK = 1 << 16


class Prints:
    """Each rank gets a pipe in the place of each of `descriptors`. That catches what C and other programs print too."""

    def __init__(self, ranks: int, descriptors: Collection[int], write: Callable[[int, bytes], None]) -> None:
        self._ranks, self.descriptors, self._write = ranks, descriptors, write
        self._pipes: dict[int, tuple[int, int]] = {}  # by reading end: the rank, and the descriptor
        self._ends: dict[int, int] = {}
        self._unfinished: dict[int, bytes] = {}
        self._thread: Thread | None = None

    def before_fork(self, rank: int) -> None:
        self._close_ends()
        for descriptor in self.descriptors:
            reading, self._ends[descriptor] = os.pipe()
            self._pipes[reading], self._unfinished[reading] = (rank, descriptor), b""

    def enter_rank(self) -> None:
        for descriptor, end in self._ends.items():
            os.dup2(end, descriptor)
        for each in (*self._ends.values(), *self._pipes):
            os.close(each)

    def start(self) -> None:
        """After the last fork."""
        self._close_ends()
        if self._pipes:
            ending, self._ends[0] = os.pipe()
            self._thread = Thread(target=self._pass_on, args=(ending,), daemon=True)
            self._thread.start()

    def end(self) -> None:
        """After the ranks have ended. A program that one has started may hold a pipe for ever, so none is awaited."""
        self._close_ends()
        if self._thread is not None:
            self._thread.join()
        for reading, rest in self._unfinished.items():
            self._emit(reading, [rest] * bool(rest))
            os.close(reading)

    def _pass_on(self, ending: int) -> None:
        with selectors.PollSelector() as selector, open(ending, "rb"):
            for each in (*self._pipes, ending):
                selector.register(each, selectors.EVENT_READ)
            while ready := [key.fd for key, _ in selector.select() if key.fd != ending]:
                for reading in ready:
                    if not (data := os.read(reading, _CHUNK)):
                        selector.unregister(reading)
                    *lines, self._unfinished[reading] = (self._unfinished[reading] + data).split(b"\n")
                    self._emit(reading, lines)

    def _emit(self, reading: int, lines: list[bytes]) -> None:
        rank, descriptor = self._pipes[reading]
        label = b"[rank %d] " % rank * (self._ranks > 1)
        if lines:
            with suppress(OSError):  # nobody reads it any more
                self._write(descriptor, b"".join(label + each + b"\n" for each in lines))

    def _close_ends(self) -> None:
        while self._ends:
            os.close(self._ends.popitem()[1])
