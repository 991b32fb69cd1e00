"""A core that has given up one wait may give up its next one too, if the sender is slow enough.

A pause outlasts only the waits for its own store. And the first run may not show that the next wait can fail, since the
first one ordered it. So an order in which a core has given up is followed by one for each line at which that core
later waits with a time-out. That also pauses the stores which it saw there, and names the core as one that `GIVES_UP`.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from ..check.offline.analysis import Analysis
from ..check.offline.simt.thread_races import ThreadRace
from ..log.tables import Log
from ..log.thread_steps import Act
from ..memory.pattern import Array
from . import pairs
from .pairs import Pair
from .pauses import GIVES_UP, STORE_TIMELINES, Point
from .simt.thread_reads import ThreadReads

Pauses = tuple[Point, ...]


class _Wait(NamedTuple):
    load: Point
    stack: Hashable
    address: int


class LaterTimeOuts:
    def __init__(self, first: Analysis, may_give_up: set[Hashable]) -> None:
        """`may_give_up` has call stacks, and grows with each order."""
        self._first, self._may_give_up = first, may_give_up
        self._given_up: dict[Pauses, list[_Wait]] = {}  # by its own orders
        self._tried: set[frozenset[Hashable]] = set()
        self._untried = deque[Pauses]()

    def note(self, analysis: Analysis, pauses: Pauses, cause: Pair | ThreadRace | None) -> None:
        """Of an order in which a wait has timed out. The `cause` of its pauses is in the first run's log."""
        if not (waits := self._given_up.get(pauses) or ([_wait_of(self._first, cause)] if cause else [])):
            return
        core, stacks = waits[-1].load, {each.stack for each in waits}
        for stack, later in self._waits_after(analysis, waits[-1]).items():
            if (kind := frozenset((*stacks, stack))) not in self._tried:
                self._tried.add(kind)
                firsts = {each[:3]: each for each in sorted((store for _, store in later), reverse=True)}
                order = tuple(dict.fromkeys((*firsts.values(), *pauses, Point(core.rank, core.core, GIVES_UP, 0))))
                self._given_up[order] = [*waits, later[0][0]]
                self._untried.append(order)

    def orders(self) -> Iterator[Pauses]:
        """Also those that are noted meanwhile."""
        while self._untried:
            yield self._untried.popleft()

    def _waits_after(self, analysis: Analysis, last: _Wait) -> dict[Hashable, list[tuple[_Wait, Point]]]:
        """Those of its core that may give up, by their call stacks. Each has the last store that it has seen."""
        found = defaultdict[Hashable, list[tuple[_Wait, Point]]](list)
        tries = chain(_scalar_waits(analysis, last.load), _waits_with_threads(analysis, last.load))
        for _, (*_, (wait, store)) in groupby(tries, lambda each: each[0][1:]):
            is_later = wait.load.timeline != last.load.timeline or wait.load.seq > last.load.seq
            if is_later and wait[1:] != last[1:] and wait.stack in self._may_give_up:
                found[wait.stack].append((wait, store))
        return found


def _wait_of(analysis: Analysis, cause: Pair | ThreadRace) -> _Wait:
    if isinstance(cause, Pair):
        return _scalar_wait(analysis.order.log, cause.load)
    elements = analysis.threads.elements
    assert elements is not None
    saw_write = elements.act[cause.first] >= Act.STORE and elements.changed[cause.first]
    return _wait_at(ThreadReads(elements), cause.second if saw_write else cause.first)


def _scalar_waits(analysis: Analysis, core: Point) -> Iterator[tuple[_Wait, Point]]:
    log, (stores, loads, *_) = analysis.order.log, analysis.order.flags.sightings
    is_wanted = _are_of(log, loads, core) & ~_are_of(log, stores, core)
    is_wanted &= np.isin(log.records["lane"][stores], STORE_TIMELINES)
    for load, store in sorted(zip(loads[is_wanted].tolist(), stores[is_wanted].tolist(), strict=True)):
        yield _scalar_wait(log, load), pairs.point(log, store)


def _waits_with_threads(analysis: Analysis, core: Point) -> Iterator[tuple[_Wait, Point]]:
    """Where a thread reads or writes."""
    if (elements := analysis.threads.elements) is None:
        return
    reads, steps, own = ThreadReads(elements), elements.steps, elements.acquires
    own = own[_are_of(reads.log, steps.begin[elements.function[own]], core)]
    for read in own[np.unique(elements.step[own], return_index=True)[1]].tolist():
        store = _point(reads, write := int(elements.source[read]))
        if reads.is_of_thread(write) or store.timeline in STORE_TIMELINES:
            yield _wait_at(reads, read), store


def _are_of(log: Log, records: Array, core: Point) -> Array:
    return np.asarray((log.rank[records] == core.rank) & (log.records["core"][records] == core.core))


def _scalar_wait(log: Log, load: int) -> _Wait:
    return _Wait(pairs.point(log, load), log.stack(log.records["site"][load]), int(log.records["start"][load]))


def _wait_at(reads: ThreadReads, read: int) -> _Wait:
    return _Wait(_point(reads, read), reads.log.stack(reads.site[read]), int(reads.elements.key[read]))


def _point(reads: ThreadReads, element: int) -> Point:
    step = int(reads.elements.step[element])
    if reads.steps.is_record(step):
        return pairs.point(reads.log, int(reads.steps.begin[reads.steps.function[step]]))
    return reads.point(step)
