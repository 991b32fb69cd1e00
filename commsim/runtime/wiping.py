"""Emptying a job's GM after a run, on a thread. That takes about as long as the analysis of the run's log."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from ..memory.arena import Arena
from .settings import Settings

_MOST_KEPT_BYTES = 2 << 30


def keeps_pages(settings: Settings, arena: Arena) -> bool:
    """Whether GM's pages outlast a run, for the further orders to use."""
    return settings.orders > 0 and arena.resident_bytes < _MOST_KEPT_BYTES


class Wiper:
    """A context manager: when it is left, GM has no pages."""

    def __init__(self, settings: Settings, arena: Arena) -> None:
        self._settings, self._arena = settings, arena
        self._thread = ThreadPoolExecutor(1)
        self._wiping: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._thread:
            self._arena.clear()  # so the thread stops behind the pages that it has begun with
        self._arena.clear()

    def start(self) -> None:
        wipe = self._arena.zero if keeps_pages(self._settings, self._arena) else self._arena.clear
        try:
            self._wiping = self._thread.submit(wipe)
        except RuntimeError:  # there is no room for another thread
            wipe()

    def finish(self) -> None:
        if self._wiping is not None:
            self._wiping.result()
