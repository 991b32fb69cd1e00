"""Waits whose word went past the awaited value while they were not looking.

A poll hides its condition, but the values on which it has ended hint at it. This rule is commsim's own.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from .happens_before import HappensBefore

_MOST_LOOKS = 100_000


class Missed(NamedTuple):
    """A value that the word held while the stalled wait was not looking, and on which that wait has ended."""

    value: bytes
    is_same_wait: bool
    """Whether it ended another core's wait of the same number, and not only an earlier one."""


class Overshoots:
    """Of the waits at one call stack."""

    def __init__(self, order: HappensBefore, site: int) -> None:
        self._order = order
        flags, sites, actor = order.flags, order.log.records["site"], order.timelines.actor
        by_actor = np.argsort(actor, kind="stable")
        here, after = by_actor[:-1], by_actor[1:]
        last_polls = here[(sites[here] == site) & (sites[after] != site) & (actor[here] == actor[after])]
        self._finished: Counter[int] = Counter()
        self._last_poll: dict[int, int] = {}
        number_of = {}
        for poll, core in zip(last_polls.tolist(), actor[last_polls].tolist(), strict=True):
            number_of[poll], self._last_poll[core] = self._finished[core], poll
            self._finished[core] += 1
        self._ended_on: defaultdict[bytes | None, set[int]] = defaultdict(set)
        looks = np.flatnonzero(np.isin(flags.looks.poll, last_polls))[:_MOST_LOOKS]
        for poll, cell, end in zip(*(column[looks].tolist() for column in flags.looks), strict=True):
            if end and flags.history_cell[end - 1] == cell:
                self._ended_on[flags.value(end - 1)].add(number_of[poll])

    def missed(self, poll: int, cell: int) -> Missed | None:
        flags, actor = self._order.flags, self._order.timelines.actor
        polls, cells, ends = flags.looks
        core, entries = int(actor[poll]), flags.entries(cell)
        own = (cells == cell) & (actor[polls] == core)
        current = own & (polls > self._last_poll.get(core, -1))
        first = max(int(ends[own & ~current].max(initial=0)) - 1, entries.start)
        seen = set((ends[current] - 1).tolist())
        found = [
            Missed(value, self._finished[core] in self._ended_on[value])
            for entry in range(first, entries.stop)
            if entry not in seen and (value := flags.value(entry)) is not None and value in self._ended_on
        ]
        if entries and flags.value(entries[-1]) in self._ended_on:  # the wait's value changes from one use to the next
            found = [each for each in found if each.is_same_wait]
        return max(found, key=lambda each: each.is_same_wait, default=None)
