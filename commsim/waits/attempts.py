"""The trials of one question. Each is a function of its feed, so those that are expected can run side by side."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec.structs import replace

from .forks import Fork
from .rule import Feed, Trial

_MOST_AT_ONCE = 4


class Attempts:
    def __init__(self, start: Callable[[Feed], Fork]) -> None:
        """`start` returns only in the real process."""
        self._start, self._room = start, min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)
        self._expected: list[Feed] = []
        self._running: dict[Feed, Fork] = {}
        self._made: dict[Feed, Trial] = {}
        self._last: Fork | None = None  # its process is taken apart while the next one runs

    def expect(self, feeds: Iterable[Feed]) -> None:
        self._expected += map(_shortest, feeds)

    def __call__(self, feed: Feed) -> Trial:
        if (feed := _shortest(feed)) in self._made:
            return self._made[feed]
        if feed not in self._running:
            self._running[feed] = self._start(feed)
        while self._expected and len(self._running) < self._room:
            if (later := self._expected.pop(0)) not in self._made and later not in self._running:
                with suppress(BlockingIOError):  # there is no room for another process
                    self._running[later] = self._start(later)
        if self._last is not None:
            self._last.end()
        self._last = self._running.pop(feed)
        self._made[feed] = self._last.heard(Trial) or Trial(has_failed=True)
        return self._made[feed]

    def close(self) -> None:
        for each in self._running.values():
            each.cancel()
        for each in filter(None, (self._last, *self._running.values())):
            each.end()


def _shortest(feed: Feed) -> Feed:
    """Its data is repeated anyway."""
    return replace(feed, data=feed.data[:1]) if len(set(feed.data)) == 1 else feed
