"""The reads of SIMT threads in a log, as the questions and the points that a replay understands."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from ...check.offline.simt.elements import Elements
from ...check.offline.simt.own_warp import masked_write
from ...log.thread_steps import DROPPED, Act
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...pipes import Timeline
from ..changes import Garbled
from ..pairs import Pair, value_of
from ..pauses import Point
from ..rule import Feed, Loads, Question, Topic

ReadKind = tuple[int, Act]
"""A site, and how it reads."""
_MOST_VALUES = 4


class ThreadReads:
    """One analysis's elements, as questions and points."""

    def __init__(self, elements: Elements) -> None:
        self.elements, self.steps, self.log = elements, elements.steps, elements.steps.log
        self.site: Array = self.steps.site[elements.step]

    def kind(self, element: int) -> ReadKind:
        return int(self.site[element]), Act(int(self.elements.act[element]))

    def is_of_thread(self, element: int) -> bool:
        return bool(self.steps.is_of_threads[self.elements.step[element]])

    def point(self, step: int) -> Point:
        record = self.steps.begin[self.steps.function[step]]
        return Point(int(self.log.rank[record]), int(self.log.records["core"][record]), Timeline.V, self._numbers[step])

    def alike(self, read: int) -> Array:
        """Its thread's reads of the word from its call stack."""
        own = self._of_word(read)
        return np.asarray(
            own[(self.site[own] == self.site[read]) & (self.elements.act[own] == self.elements.act[read])]
        )

    def questions(self, read: int, write: int) -> Loads:
        alike = self.alike(read)
        return Loads(
            self._question(alike[0], Topic.FIRST_LOAD, write), self._question(alike[-1], Topic.LAST_LOAD, write)
        )

    def is_updated(self, read: int) -> bool:
        """Whether its thread also has an atomic on the word, as one does that retries a compare-and-swap."""
        return Act.ATOMIC in self.elements.act[self._of_word(read)]

    def is_rewritten(self, read: int) -> bool:
        return len(self._writes(read)) > 1

    def first_write_like(self, write: int) -> int:
        """Its thread's first change of that word."""
        writes = self._writes(write)
        return int(writes[self.elements.actor[writes] == self.elements.actor[write]][0])

    def question_of_end(self, step: int) -> Question:
        """For a read that has seen a masked lane's write."""
        entry, at = self.steps.entries[step], self.point(step)
        assert entry.masked_writer is not None
        place = self.place(step, entry.target.start + entry.masked_writer.offset)
        about = (
            at,
            Topic.END,
            self.log.own_site(at.rank, entry.site),
            place,
            self._store(masked_write(self.steps, step)),
        )
        return Question(*about, Feed(place), Feed(place), (), frozenset(), entry.masked_writer.reader)

    def question_of_last_mark(self, read: int) -> Question:
        step = int(self._last_accesses[self.elements.function[read]])
        entry, at = self.steps.entries[step], self.point(step)
        place = self.place(step, int(np.frombuffer(entry.addresses, np.int64)[0]))
        about = at, Topic.LAST_MARK, self.log.own_site(at.rank, entry.site), place, (0, 0)
        return Question(*about, Feed(place), Feed(place), (), frozenset(), int(self.elements.thread[read]))

    def are_read_again(self, reads: Array) -> Array:
        """Those whose threads read the word again from the same call stack."""
        elements = self.elements
        reads = reads[np.lexsort((reads, elements.actor[reads], elements.key[reads]))]
        is_followed = (np.diff(elements.key[reads]) == 0) & (np.diff(elements.actor[reads]) == 0)
        return np.asarray(reads[:-1][is_followed])

    def dropping(self, reads: Array) -> dict[int, bytes]:
        """The leeway of their steps, once those reads are dropped."""
        found = {}
        for step, threads in self.by_step(reads).items():
            entry = self.steps.entries[step]
            runs = zip(np.frombuffer(entry.threads, np.int16), np.frombuffer(entry.counts, np.int16), strict=True)
            lanes = np.isin(np.concatenate([first + np.arange(count) for first, count in runs]), threads)
            found[step] = (
                np.maximum(np.frombuffer(entry.leeway or b"\0", np.uint8), lanes * DROPPED).astype("u1").tobytes()
            )
        return found

    def garbled(self, reads: Array) -> tuple[Garbled, ...]:
        points = {step: self.point(step) for step in self.by_step(reads)}
        return tuple(
            Garbled(at, at.seq, self.log.own_site(at.rank, self.steps.entries[step].site), tuple(threads))
            for (step, at), threads in zip(points.items(), self.by_step(reads).values(), strict=True)
        )

    def by_step(self, reads: Array) -> dict[int, list[int]]:
        threads = defaultdict[int, list[int]](list)
        for step, thread in zip(self.elements.step[reads].tolist(), self.elements.thread[reads].tolist(), strict=True):
            threads[step].append(thread)
        return threads

    def _question(self, read: int, topic: Topic, write: int) -> Question:
        elements, steps, step = self.elements, self.steps, int(self.elements.step[read])
        own, at, writes = self._of_word(read), self.point(step), self._writes(read)
        later = set(self.site[own[own > self.alike(read)[-1]]].tolist()) - {int(self.site[read])}
        site, *later_sites = (self.log.own_site(at.rank, each) for each in (int(self.site[read]), *later))
        place = self.place(step, int(elements.key[read] - steps.shift[step]))
        near = writes[np.argsort(abs(writes - read), kind="stable")][:_MOST_VALUES]
        stored, loaded, *others = (self.value(each, place) for each in (write, elements.source[read], *near))
        about = at, topic, site, place, self._store(int(elements.step[write]))
        return Question(*about, stored, loaded, tuple(others), frozenset(later_sites), int(elements.thread[read]))

    def value(self, write: int, place: Bursts) -> Feed:
        elements, steps = self.elements, self.steps
        if write >= 0 and steps.is_record(elements.step[write]):
            record = int(steps.begin[elements.function[write]])
            shift = self.log.relocation.in_run(start := self.log.footprint(record).start) - start
            return value_of(self.log, record, Pair(record, record, place.start - shift, place.end - shift), shift)
        is_known = write >= 0 and elements.has_value[write] and elements.width[write] == place.length
        return Feed(place, int(elements.value[write]).to_bytes(8, "little")[8 - place.length :] if is_known else b"")

    def word(self, element: int) -> Array:
        return np.arange(*np.searchsorted(self.elements.key, self.elements.key[element] + np.arange(2)))

    def _writes(self, read: int) -> Array:
        word = self.word(read)
        return np.asarray(word[(self.elements.act[word] >= Act.STORE) & self.elements.changed[word]])

    @cached_property
    def _numbers(self) -> list[int]:
        """For each step, how many accesses the threads of its core have made before, and its scalar waits in UB."""
        steps, counts, numbers = self.steps, defaultdict[int, int](int), []
        is_last = np.diff(steps.function, append=-1) != 0  # a wait beside several functions has a step for each
        is_wait = (steps.act == Act.VOLATILE_LOAD) & is_last
        is_access = np.where(steps.is_of_threads, steps.act < Act.FENCE, is_wait)
        for core, count in zip(
            self.log.core_key[steps.begin[steps.function]].tolist(), is_access.tolist(), strict=True
        ):
            numbers.append(counts[core])
            counts[core] += count
        return numbers

    @cached_property
    def _last_accesses(self) -> Array:
        """The step of each function's."""
        steps, found = self.steps, np.zeros(len(self.steps.begin), np.int64)
        accesses = np.flatnonzero(steps.is_of_threads & (steps.act < Act.FENCE))
        np.maximum.at(found, steps.function[accesses], accesses)
        return found

    def _of_word(self, read: int) -> Array:
        elements = self.elements
        word = self.word(read)
        return np.asarray(word[(elements.actor[word] == elements.actor[read]) & (elements.act[word] != Act.STORE)])

    def place(self, step: int, address: int) -> Bursts:
        size = self.steps.entries[step].size
        return Bursts(self.log.relocation.in_run(address - address % size), size)

    def _store(self, step: int) -> tuple[int, int]:
        steps, record = self.steps, self.steps.begin[self.steps.function[step]]
        number = self.log.records["ref"][record] if steps.is_record(step) else steps.entries[step].store
        return int(self.log.rank[record]), int(number)
