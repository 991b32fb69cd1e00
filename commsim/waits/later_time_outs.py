"""A core that has given up one wait may give up its next one too, if the sender is slow enough.

A pause outlasts only the waits for its own store. And the first run may not show that the next wait can fail, since the
first one ordered it. So an order in which a core has given up is followed by one for each later wait of that core which
has a time-out. That also pauses the store which ended this wait, and names the core as one that `GIVES_UP`.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..check.offline.analysis import Analysis
from ..check.offline.simt.thread_races import ThreadRace
from ..log.tables import Log
from ..log.thread_steps import Act
from . import pairs
from .pairs import Pair
from .pauses import GIVES_UP, STORE_TIMELINES, Point
from .simt.thread_reads import ThreadReads

Pauses = tuple[Point, ...]


class _Wait(NamedTuple):
    load: Point
    stack: Hashable


class LaterTimeOuts:
    def __init__(self, first: Analysis, may_give_up: set[Hashable]) -> None:
        """`may_give_up` has call stacks, and grows with each order."""
        self._first, self._may_give_up = first, may_give_up
        self._given_up: dict[Pauses, list[_Wait]] = {}  # by its own orders
        self._tried: set[frozenset[Hashable]] = set()
        self._untried = deque[Pauses]()

    def note(self, analysis: Analysis, pauses: Pauses, cause: Pair | ThreadRace | None) -> None:
        """Of an order in which a wait has timed out. The `cause` of its pauses is in the first run's log."""
        waits = self._given_up.get(pauses) or ([_wait_of(self._first, cause)] if cause else [])
        if not waits:
            return
        last, stacks = waits[-1].load, frozenset(each.stack for each in waits)
        for wait, store in chain(_scalar_waits(analysis, last), _waits_with_threads(analysis, last)):
            is_later = wait.load.timeline != last.timeline or wait.load.seq > last.seq
            if is_later and wait.stack in self._may_give_up - stacks and stacks | {wait.stack} not in self._tried:
                self._tried.add(stacks | {wait.stack})
                order = (*dict.fromkeys((store, *pauses, Point(last.rank, last.core, GIVES_UP, 0))),)
                self._given_up[order] = [*waits, wait]
                self._untried.append(order)

    def orders(self) -> Iterator[Pauses]:
        """Also those that are noted meanwhile."""
        while self._untried:
            yield self._untried.popleft()


def _wait_of(analysis: Analysis, cause: Pair | ThreadRace) -> _Wait:
    if isinstance(cause, Pair):
        return _scalar_wait(analysis.order.log, cause.load)
    elements = analysis.threads.elements
    assert elements is not None
    saw_write = elements.act[cause.first] >= Act.STORE and elements.changed[cause.first]
    reads, read = ThreadReads(elements), cause.second if saw_write else cause.first
    return _Wait(_point(reads, read), reads.log.stack(reads.site[read]))


def _scalar_wait(log: Log, load: int) -> _Wait:
    return _Wait(pairs.point(log, load), log.stack(log.records["site"][load]))


def _scalar_waits(analysis: Analysis, core: Point) -> Iterator[tuple[_Wait, Point]]:
    """Each with the store that has ended it."""
    log = analysis.order.log
    for pair in pairs.seen_stores(analysis.order):
        if pairs.point(log, pair.load)[:2] == core[:2] and log.records["lane"][pair.store] in STORE_TIMELINES:
            yield _scalar_wait(log, pair.load), pairs.point(log, pair.store)


def _waits_with_threads(analysis: Analysis, core: Point) -> Iterator[tuple[_Wait, Point]]:
    """As `_scalar_waits`, where a thread reads or writes."""
    if (elements := analysis.threads.elements) is None:
        return
    reads, acquires = ThreadReads(elements), elements.acquires
    log, records = reads.log, elements.steps.begin[elements.function[acquires]]
    own = analysis.threads.may_be_early(
        acquires[(log.rank[records] == core.rank) & (log.records["core"][records] == core.core)]
    )
    for read in own[np.unique(elements.step[own], return_index=True)[1]].tolist():
        store = _point(reads, write := int(elements.source[read]))
        if reads.is_of_thread(write) or store.timeline in STORE_TIMELINES:
            yield _Wait(_point(reads, read), log.stack(reads.site[read])), store


def _point(reads: ThreadReads, element: int) -> Point:
    step = int(reads.elements.step[element])
    if reads.steps.is_record(step):
        return pairs.point(reads.log, int(reads.steps.begin[reads.steps.function[step]]))
    return reads.point(step)
