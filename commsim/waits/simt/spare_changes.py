"""The waits that have seen more writes than they may need, as questions; and the answers, for the log.

Writes to UB and private GM take effect at once, so a wait for 2 often sees 5. The waiter is a SIMT thread, or scalar
code that waits for one.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, repeat

import numpy as np

from ...check.offline import spans
from ...log.records import Probed
from ...log.thread_steps import Act
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from .. import pairs
from ..rule import Feed, Question, Topic
from .every_wait import Wait
from .thread_reads import ThreadReads

_THOROUGH, _BRIEF = (12, 12), (2, 1)  # how many first and last waits
_MOST_LOGGED = 1024  # values in one question


class SpareChanges:
    def __init__(self, reads: ThreadReads) -> None:
        self._reads, self._elements, self._steps, self._log = reads, reads.elements, reads.steps, reads.log
        self._known_certain: dict[Hashable, list[int]] = {}
        self._values = defaultdict[int, dict[int, bytes]](dict)  # by word

    def kind(self, read: int) -> tuple[Hashable, Act, Hashable]:
        """Its call stack, how it reads, and its rank; or for scalar code, its core and launch. Forks ask about each."""
        (site, act), log, record = self._reads.kind(read), self._log, self._record(read)
        if self._reads.is_of_thread(read):
            return log.stack(site), act, int(log.rank[record])
        return log.stack(site), act, (int(log.core_key[record]), int(log.records["launch"][record]))

    def waits(self, read: int, is_thorough: bool) -> Iterator[Wait]:
        """Could its waiter do without the last writes, where it leaves a loop at that call stack?

        Such a question costs several copies of the process. So of many waits, those are asked that come first or last
        between the same two call stacks, and the others are left to `every_wait`.
        """
        by_neighbours = self._by_neighbours(read)
        first, last = _THOROUGH if is_thorough else _BRIEF
        is_long = any(len(each) > first + last for each in by_neighbours.values())
        for neighbours, each in by_neighbours.items():
            for number, (reads, spare) in enumerate(each):
                yield self._wait(reads, spare, neighbours, not first <= number < len(each) - last, is_long)

    def swept_waits(self, read: int) -> list[Wait]:
        """As `waits`, but none is for forks."""
        listed = self._by_neighbours(read).items()
        return [self._wait(*wait, neighbours, False, True) for neighbours, each in listed for wait in each]

    def unrefused(self, kinds: Iterable[int]) -> Array:
        """The reads like those, on their ranks, that see a write and have not just refused the value before it."""
        elements, own = self._elements, self._in_order[0]
        source, site, ranks = elements.source, self._reads.site, self._log.rank[self._steps.begin][elements.function]
        is_like = np.zeros(len(site), np.bool_)
        for read in kinds:
            is_like |= (site == site[read]) & (elements.act == elements.act[read]) & (ranks == ranks[read])
        places = np.flatnonzero((is_like & (source >= 0) & ~((elements.act == Act.ATOMIC) & elements.changed))[own])
        reads, before = own[places], own[places - 1]
        is_retry = np.logical_and.reduce([each[reads] == each[before] for each in (self._waiters, elements.key, site)])
        has_refused = (source[before] == source[reads]) | (source[before] == source[source[reads]])
        return np.asarray(reads[~(is_retry & has_refused & (places > 0))])

    def learnt(self, shared: Iterable[tuple[Wait, int]], own: Iterable[tuple[Wait, int]]) -> Probed:
        """From waits and their counts. Those that are `shared` hold for all threads that read the word together."""
        elements, found, spares = self._elements, Probed([]), defaultdict[tuple[int, int], int](int)
        for is_shared, (wait, spare) in chain(zip(repeat(True), shared), zip(repeat(False), own)):
            for read in wait.reads.tolist() if spare else ():
                if self._steps.is_record(step := int(elements.step[read])):
                    found.poll_spares.append((self._record(read), self._offset(read), spare))
                    continue
                for thread in elements.thread[self._lanes(read) if is_shared else [read]].tolist():
                    spares[step, thread] = max(spares[step, thread], spare)
        found.spares = [(*key, spare) for key, spare in spares.items()]
        return found

    def _by_neighbours(self, read: int) -> dict[Hashable, list[tuple[Array, int]]]:
        found = defaultdict[Hashable, list[tuple[Array, int]]](list)
        for neighbours, tries in self._waits(read):
            found[neighbours] += self._last_tries(tries)
        return found

    def _wait(self, reads: Array, spare: int, neighbours: Hashable, is_asked: bool, is_marked: bool) -> Wait:
        read, word = int(reads[0]), int(self._elements.key[reads[0]])
        seen = int(self._elements.writes.searchsorted(self._elements.source[read]))
        asked = self._question(reads, spare, Topic.SPARE) if is_asked else None
        mark = self._question(reads, spare, Topic.MARK) if is_marked else None
        kind = self._reads.kind(read), neighbours
        return Wait(reads, kind, int(self._waiters[read]), word, seen, spare, self._values[word], asked, mark)

    def _waits(self, read: int) -> Iterator[tuple[Hashable, Array]]:
        """Reads of one word with no other access between them, each with the call stacks before and after them."""
        elements, steps, site = self._elements, self._steps, self._reads.site
        in_order, waiters = self._in_order
        own = in_order[slice(*waiters.searchsorted((self._waiters[read], self._waiters[read] + 1)))]
        own_sites, issued = site[own], steps.issued[elements.step[own]].tolist()
        site_at = dict(zip(issued[::-1], own_sites[::-1].tolist(), strict=True))
        turn_at, sites = {at: n for n, at in enumerate(reversed(site_at))}, [*reversed(site_at.values()), -1]
        alike = own[(own_sites == site[read]) & (elements.act[own] == elements.act[read])]
        turns, keys = [turn_at[at] for at in steps.issued[elements.step[alike]].tolist()], elements.key[alike].tolist()
        made, tries = set(zip(turns, keys, strict=True)), defaultdict[int, list[int]](list)
        for each, number, key in zip(alike.tolist(), turns, keys, strict=True):
            tries[key].append(each)
            if (number + 1, key) not in made:
                yield (sites[number - len(tries[key])], sites[number + 1]), np.array(tries.pop(key))

    @cached_property
    def _waiters(self) -> Array:
        """For each element, its thread; or for all else that a core does in one launch, one negative number."""
        elements, log, begin = self._elements, self._log, self._steps.begin
        cores = np.unique(np.stack([log.core_key[begin], log.records["launch"][begin]]), axis=1, return_inverse=True)[1]
        return np.where(self._steps.is_of_threads[elements.step], elements.actor, -1 - cores.ravel()[elements.function])

    @cached_property
    def _in_order(self) -> tuple[Array, Array]:
        """The elements by their waiters and then as they were issued; and those waiters."""
        order = spans.sorting(self._waiters - self._waiters.min(), self._steps.issued[self._elements.step])
        return order, self._waiters[order]

    def _last_tries(self, tries: Array) -> list[tuple[Array, int]]:
        """Those that have seen the last write, and how many changes they might do without; or nothing, if none."""
        elements = self._elements
        refused = elements.source[tries[elements.source[tries] != elements.source[tries[-1]]]]
        reads = tries[len(refused) :]
        read, source = int(reads[0]), int(elements.source[reads[0]])
        if source < 0 or (elements.act[read] == Act.ATOMIC and elements.changed[reads].any()):
            return []
        first, last = self._writes_of_word(read).start, int(elements.writes.searchsorted(source))
        certain = self._certain(read, self._is_direct(source))
        least = certain[bisect_right(certain, last) - 1]
        if len(refused):
            least = max(least, int(elements.writes.searchsorted(refused[-1])) + 1 if refused[-1] >= 0 else first)
        least = least if self._is_direct(source) else max(least, first, last - _MOST_LOGGED)
        return [(reads, last - least)] if last > least else []

    def _question(self, reads: Array, spare: int, topic: Topic) -> Question:
        elements, steps, log = self._elements, self._steps, self._log
        read, step = int(reads[0]), int(elements.step[reads[0]])
        thread, count = int(elements.thread[read]) if steps.is_of_threads[step] else -1, len(reads)
        if steps.is_record(step):
            records = steps.begin[elements.function[reads]]
            address = log.relocation.in_run(int(log.records["start"][records[0]]) + self._offset(read))
            at, place = pairs.point(log, records[0]), Bursts(address, self._size(read))
            count = int(log.records["repeats"][records].sum())
        else:
            at, place = self._reads.point(step), self._reads.place(step, int(elements.key[read] - steps.shift[step]))
        site, nothing, logged = log.own_site(at.rank, int(steps.site[step])), Feed(place), list[Feed]()
        if not self._is_direct(source := int(elements.source[read])):
            last = int(np.searchsorted(elements.writes, source))
            values = self._values[int(elements.key[read])]
            for each in set(range(last - spare, last)).difference(values):
                values[each] = self._reads.value(int(elements.writes[each]), place).data
            if topic is Topic.MARK:
                spare = 0  # so the replay need keep no history
            logged = [Feed(place, values[each]) for each in range(last - spare, last)[::-1]]
        about = at, topic, site, place, (0, 0), nothing, nothing, tuple(logged)
        return Question(*about, frozenset(), thread, spare, count)

    def _certain(self, read: int, is_direct: bool) -> list[int]:
        """The places among `Elements.writes` behind which no trial goes. A waiter is sure to see its own.

        A replay keeps what direct writes replace. Of the others, the log has the values. The schedules show a waiter
        those of other ranks one at a time, but not those of its own, whose delivery the rank may wait for.
        """
        elements, size, waiter = self._elements, self._size(read), int(self._waiters[read])
        if (about := (waiter, int(elements.key[read]), size, is_direct)) not in self._known_certain:
            places = self._writes_of_word(read)
            writes, low = elements.writes[places], places.start
            sizes, writers = self._direct_sizes[elements.step[writes]], self._waiters[writes]
            if is_direct:
                is_spare = np.where(writers >= 0, sizes == size, sizes >= size)
            else:
                ranks = self._log.rank[self._steps.begin]
                is_spare = ranks[elements.function[writes]] == ranks[elements.function[read]]
            self._known_certain[about] = [low - 1, *(low + (~is_spare | (writers == waiter)).nonzero()[0]).tolist()]
        return self._known_certain[about]

    def _is_direct(self, write: int) -> bool:
        return bool(self._direct_sizes[self._elements.step[write]])

    @cached_property
    def _direct_sizes(self) -> Array:
        """For each step, the size of its accesses; 0 if they go through the hub."""
        steps = self._steps
        return np.append(np.where(steps.column("store"), 0, steps.size), np.zeros(len(steps.records), np.int64))

    def _writes_of_word(self, read: int) -> slice:
        """Among `Elements.writes`."""
        key, keys = self._elements.key[read], self._written_keys
        return slice(int(keys.searchsorted(key)), int(keys.searchsorted(key, "right")))

    @cached_property
    def _written_keys(self) -> Array:
        return np.asarray(self._elements.key[self._elements.writes])

    def _lanes(self, read: int) -> Array:
        """The elements of its instruction at its word that have seen the same write."""
        elements, (low, high) = self._elements, np.searchsorted(self._elements.key, self._elements.key[read] + [0, 1])
        word = low + np.arange(*np.searchsorted(self._times[low:high], self._times[read] + [0, 1]))
        is_alike = (elements.step[word] == elements.step[read]) & (elements.source[word] == elements.source[read])
        return np.asarray(word[is_alike & ~((elements.act[word] == Act.ATOMIC) & elements.changed[word])])

    @cached_property
    def _times(self) -> Array:
        return np.asarray(self._steps.time[self._elements.step])

    def _size(self, read: int) -> int:
        """Of its word. A record reads many, each as wide as threads access it."""
        step = self._elements.step[read]
        return int(self._elements.width[read]) if self._steps.is_record(step) else self._steps.entries[step].size

    def _record(self, read: int) -> int:
        return int(self._steps.begin[self._elements.function[read]])

    def _offset(self, read: int) -> int:
        elements, steps = self._elements, self._steps
        return int(elements.key[read] - steps.record_keys[elements.step[read] - len(steps.entries)])
