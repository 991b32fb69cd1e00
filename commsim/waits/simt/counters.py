"""The counters in a log at which SIMT warps meet, and the waits that have ended before all had arrived.

A counter is a word that several warps change by atomics. Either it is polled, or its old value is a ticket, and those
who draw one may poll another word. A thread's k-th add is its arrival in turn k. All this only chooses orders to try,
so a wrong guess costs a replay and reports nothing.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from ...check.offline import spans
from ...check.offline.simt.elements import Elements
from ...check.offline.simt.publication import EventIndex
from ...log.thread_steps import MOST_THREADS, WARP_SIZE, Act, Purpose
from ...memory.pattern import Array
from ..pauses import SLOW_WARP, Point

_NOT_YET, _NEVER = -1, -2  # in place of an arrival


class Barrier(NamedTuple):
    warps: tuple[Point, ...]
    has_tickets: bool
    is_even: bool
    """Whether all add the same. If each sets a bit, a wait can lack just one of them."""


class EarlyWait(NamedTuple):
    kind: Hashable
    """The call stack of its counter's adds, and its warp."""
    last_access: int
    add: int
    """One of its turn."""


class Counters:
    def __init__(self, elements: Elements, adds: Array, is_poll: Array) -> None:
        """`adds` are the elements that may count. `is_poll` is by step."""
        self._elements, self._is_poll, steps = elements, is_poll, elements.steps
        self._functions, cores = np.unique(steps.log.core_key[steps.begin], True, True)[1:]  # one of each core
        self._thread: Array = cores[elements.function] * MOST_THREADS + elements.thread  # in whichever launch
        is_change = (elements.act == Act.ATOMIC) & elements.changed
        self._polls = np.flatnonzero(is_poll[elements.step] & ~is_change)
        adds = adds[~np.isin(elements.key[adds], elements.key[adds[is_poll[elements.step[adds]]]])]  # those are locks
        adds = adds[spans.sorting(elements.key[adds], self._thread[adds])]
        keys, threads = elements.key[adds], self._thread[adds]
        word, firsts = np.cumsum(_changes(keys)) - 1, np.flatnonzero(_changes(keys, threads))
        counts = np.diff(firsts, append=len(adds))
        turn, draws = np.arange(len(adds)) - firsts.repeat(counts), counts.repeat(counts)
        is_no_ticket = (draws != draws[word.searchsorted(word)]) | ~elements.is_used[adds]
        is_no_ticket |= steps.publishes[elements.step[adds]] == 0
        is_polled = np.isin(keys, elements.key[self._polls])
        keep = is_polled | (np.bincount(word, is_no_ticket) == 0)[word]
        keep &= (np.bincount(word, _changes(keys, threads // WARP_SIZE)) > 1)[word]
        self._adds, self._word, self._turn, self._is_ticket = adds[keep], word[keep], turn[keep], ~is_polled[keep]
        self._polls = self._polls if keep.any() else self._polls[:0]
        self._arrivals = self._arrivals_before_polls()
        self._awaited = spans.distinct(self._word[self._arrivals[self._arrivals >= 0]])

    def barriers(self) -> list[Barrier]:
        """Counters whose warps wait after adding, or draw tickets. Of a line's between the same cores, the first."""
        elements, threads = self._elements, self._thread[self._adds]
        words = spans.distinct(np.append(self._awaited, self._word[self._is_ticket]))
        low, high = self._word.searchsorted(words), self._word.searchsorted(words, "right")
        sites = elements.steps.site[elements.step[self._adds[low]]]
        kinds = np.stack([sites, threads[low] // MOST_THREADS, threads[high - 1] // MOST_THREADS])
        chosen = (slice(low[n], high[n]) for n in np.sort(np.unique(kinds, True, axis=1)[1]))
        added = elements.steps.column("checksum")[elements.step[self._adds]]
        found = (
            Barrier(self._warps(threads[each]), bool(self._is_ticket[each.start]), not np.ptp(added[each]))
            for each in chosen
        )
        return [*dict.fromkeys(found)]

    def words(self) -> set[int]:
        """The keys of all barriers."""
        return set(self._elements.key[self._adds[self._word.searchsorted(self._awaited)]].tolist())

    def early_waits(self) -> Iterator[EarlyWait]:
        """Of each kind, the first that has counted fewer adds than its turn has.

        A counter whose waits end on more such values than it has turns is no barrier.
        """
        step, steps, word = self._elements.step, self._elements.steps, self._word
        ends, arrivals, seen = self._waits()
        _, firsts, turns, sizes = np.unique(word * len(word) + self._turn, True, True, True)
        complete = self._moment(np.sort(self._adds))[np.cumsum(sizes) - 1]
        early = np.flatnonzero(seen < complete[turns[arrivals]])
        words = word[arrivals[early]]
        values = np.bincount(np.unique(np.stack([words, seen[early]]), axis=1)[0])
        early = early[values[words] <= np.bincount(word[firsts])[words]]
        early = early[np.argsort(seen[early], kind="stable")]
        ends, adds = ends[early], self._adds[arrivals[early]]
        sites = steps.site[step[adds]]
        for n in np.sort(np.unique(np.stack([sites, self._thread[ends] // WARP_SIZE]), True, axis=1)[1]):
            yield EarlyWait((steps.log.stack(sites[n]), self._warps(self._thread[ends[[n]]])), ends[n], adds[n])

    def sharing(self, early: EarlyWait) -> list[tuple[Point, ...]]:
        """An order for each warp that shares data with the waiter's core. What follows the wait comes first."""
        _, wait, add = early
        key, thread, issued = self._elements.key, self._thread, self._elements.steps.issued[self._elements.step]
        data = np.flatnonzero(~np.isin(key, key[np.append(self._polls, self._adds)]))
        own = data[thread[data] // MOST_THREADS == thread[wait] // MOST_THREADS]
        distance = issued[own] - issued[wait]
        own = own[np.lexsort((thread[own] != thread[wait], abs(distance), distance < 0))]
        keys, places = np.unique(key[own], return_index=True)
        shared = data[np.isin(key[data], keys)]
        shared = shared[np.argsort(places[keys.searchsorted(key[shared])], kind="stable")]
        adding, others = thread[self._adds[key[self._adds] == key[add]]], thread[np.append(wait, shared)]
        signalling = np.full(len(others), -1)
        for size in (MOST_THREADS, WARP_SIZE):  # a warp that adds nothing leaves that to another of its block
            nearest = adding[np.minimum(adding.searchsorted(others // size * size), len(adding) - 1)]
            signalling = np.where(nearest // size == others // size, nearest, signalling)
        before = self._warps(signalling[:1]) if self._is_ticket[self._adds == add].any() else ()
        return [(*before, each) for each in self._warps(signalling[(signalling >= 0) & (signalling != signalling[0])])]

    def _warps(self, threads: Array) -> tuple[Point, ...]:
        log, records = self._elements.steps.log, self._elements.steps.begin[self._functions]
        places = (divmod(each, MOST_THREADS // WARP_SIZE) for each in dict.fromkeys((threads // WARP_SIZE).tolist()))
        return tuple(
            Point(int(log.rank[records[core]]), int(log.records["core"][records[core]]), SLOW_WARP, warp)
            for core, warp in places
        )

    def _arrivals_before_polls(self) -> Array:
        """For each poll: the last add to its word, or the last ticket if that is later."""
        key, issued = self._elements.key, self._elements.steps.issued[self._elements.step[self._adds]]
        issued, adds = np.append(issued, [-1, -1]), self._last_adds(key[self._adds], key[self._polls])
        tickets = self._last_adds(self._is_ticket, np.ones(len(self._polls), np.bool_))
        return np.where(issued[tickets] > issued[adds], tickets, adds)

    def _last_adds(self, of_adds: Array, of_polls: Array) -> Array:
        """For each poll, the last add with the same name: of its warp, or of its core if the warp has none."""
        both, count = np.append(self._adds, self._polls), len(self._adds)
        names = np.unique(np.append(of_adds, of_polls), return_inverse=True)[1]
        found, issued = np.full(len(of_polls), _NEVER), self._elements.steps.issued[self._elements.step[both]]
        for size in (MOST_THREADS, WARP_SIZE):
            owners = np.unique(self._thread[both] // size * len(both) + names, return_inverse=True)[1]
            last = EventIndex(owners[:count], issued[:count], np.arange(count)).last_before(owners, issued)[count:]
            found = np.where(np.isin(owners[count:], owners[:count]), last, found)
        return found

    def _waits(self) -> tuple[Array, Array, Array]:
        """For each: its last access, its arrival among the adds, and the moment of the last write that it relies on.

        Whoever draws a ticket has seen that much. One that never adds is taken to be in the turn that it has seen.
        """
        source, adds, tickets = self._elements.source, self._adds, np.flatnonzero(self._is_ticket)
        tickets = tickets[np.isin(self._word[tickets], self._awaited)]
        reads, seen = np.append(self._polls, adds[tickets]), np.append(source[self._polls], adds[tickets])
        arrivals, places = np.append(self._arrivals, tickets), np.full(len(source) + 1, _NOT_YET)
        places[adds] = np.arange(len(adds))
        waits = np.where(arrivals == _NEVER, self._work_before(reads), -1 - arrivals)
        arrivals = np.where(arrivals == _NEVER, places[seen], arrivals)
        reads, arrivals, waits, seen = (each[arrivals >= 0] for each in (reads, arrivals, waits, self._moment(seen)))
        names = self._word[arrivals], self._thread[np.where(self._is_ticket[arrivals], adds[arrivals], reads)], waits
        order = np.lexsort((seen, *names))
        last = order[np.roll(_changes(*(each[order] for each in names)), -1)]
        return reads[last], arrivals[last], seen[last]

    def _work_before(self, reads: Array) -> Array:
        """A number that is the same for a core's polls with nothing else between them."""
        steps = self._elements.steps
        order = spans.sorting(steps.log.core_key[steps.begin[steps.function]], steps.issued)
        counts = np.empty_like(order)
        counts[order] = np.cumsum(~self._is_poll[order])
        return np.asarray(counts[self._elements.step[reads]])

    def _moment(self, writes: Array) -> Array:
        """The lanes of one atomic come one after the other. A word's first value has -1."""
        elements = self._elements
        return np.where(writes < 0, -1, elements.steps.time[elements.step[writes]] * len(elements.key) + writes)


def find_counters(elements: Elements | None) -> Counters | None:
    if elements is None:
        return None
    steps, adds = elements.steps, elements.writes[elements.act[elements.writes] == Act.ATOMIC]
    adds = adds[steps.is_of_threads[elements.step[adds]]]
    is_first = _changes(elements.key[adds])
    if not len(adds := adds[~(is_first & np.roll(is_first, -1))]):
        return None
    purposes = np.append(steps.column("purpose"), steps.purpose[len(steps.entries) :])  # as trials have since found
    return Counters(elements, adds, purposes >= Purpose.POLLED)


def _changes(*columns: Array) -> Array:
    """Whether each row is the first, or differs from the one before it."""
    return np.asarray(np.any([np.diff(each, prepend=each[:1] - 1) != 0 for each in columns], axis=0))
