"""Whether one access is ordered before another, where a thread makes either.

Within a thread, program order holds; within a block, barriers and `meetings`; between functions, the order of their
cores. Beyond that, a thread *follows* whatever came before a write that it has read past the cache, and an access is
published to it if it follows a fence behind that access: the same thread's, or that of one whom it has met since. This
is the fence-then-flag pattern of CUDA's `__threadfence`. The search backwards, in place of vector clocks, is commsim's
own.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache

import numpy as np

from ....log.thread_steps import MOST_THREADS, WARP_SIZE, Act
from ....memory.pattern import Array
from .. import spans
from ..happens_before import HappensBefore
from .elements import Elements, each_thread
from .meetings import Meetings, actors
from .steps import NEVER

_PLACE_BITS = 30
_CACHED = 4096


class EventIndex:
    """Events, sorted by whose they are and then by their steps' places in the log."""

    def __init__(self, owner: Array, issued: Array, event: Array) -> None:
        keys = owner << _PLACE_BITS | issued
        order = np.argsort(keys, kind="stable")
        self._keys, self._events = np.append(keys[order], NEVER), np.append(event[order], -1)
        self._key_list, self._event_list = self._keys.data, self._events.data  # for one at a time

    def last_before(self, owner: Array | int, issued: Array | int) -> Array:
        return self._of(owner, np.searchsorted(self._keys, owner << _PLACE_BITS | issued) - 1)

    def first_after(self, owner: Array | int, issued: Array | int) -> Array:
        return self._of(owner, np.searchsorted(self._keys, owner << _PLACE_BITS | issued, "right"))

    def between(self, owner: int, low: int, high: int) -> list[int]:
        """Those with low <= issued < high."""
        first = bisect_left(self._key_list, owner << _PLACE_BITS | low)
        return self._event_list[first : bisect_left(self._key_list, owner << _PLACE_BITS | high, first)].tolist()

    def _of(self, owner: Array | int, found: Array) -> Array:
        return np.where(self._keys[found] >> _PLACE_BITS == owner, self._events[found], -1)


class Publication:
    def __init__(self, elements: Elements, order: HappensBefore) -> None:
        self.elements = elements
        self.steps = steps = elements.steps
        self.work = 0
        """How many acquires the searches have visited."""
        self._order = order
        self.precedes, self.acquiring_before = cache(self._precedes), lru_cache(_CACHED)(self._acquiring_before)
        acquires = elements.acquires
        self.acquires = EventIndex(elements.actor[acquires], steps.issued[elements.step[acquires]], acquires)
        run, place = each_thread(steps.fences, np.arange(len(steps.fences.step)))
        step = steps.fences.step[run]
        actor, is_wide = (
            steps.function[step] * MOST_THREADS + steps.fences.thread[run] + place,
            steps.act[step] == Act.FENCE,
        )
        self.fences = [
            EventIndex(actor[keep], steps.issued[step[keep]], step[keep]) for keep in (is_wide, is_wide | True)
        ]
        """Those that publish to all, and those that publish within the block."""
        self._fence_threads = actor, step
        self.fenced_phases: dict[int, list[int]] = {}
        """For each function, the counts of barriers at which a thread has published to all."""
        for each in spans.distinct(step[is_wide]).tolist():
            self.fenced_phases.setdefault(int(steps.function[each]), []).append(int(steps.barriers[each]))

    @cached_property
    def meetings(self) -> Meetings:
        return Meetings(*self._fence_threads, self.steps.act)

    @cached_property
    def block_acquires(self) -> EventIndex:
        """By the count of barriers, in place of the place in the log."""
        elements, acquires = self.elements, self.elements.acquires
        return EventIndex(elements.function[acquires], self.steps.barriers[elements.step[acquires]], acquires)

    @cached_property
    def _writes(self) -> EventIndex:
        elements, writes = self.elements, self.elements.writes
        return EventIndex(elements.actor[writes], self.steps.issued[elements.step[writes]], writes)

    @cached_property
    def _acquiring(self) -> Array:
        """The functions with acquires, above their last records, in the order of those."""
        functions = spans.distinct(self.elements.function[self.elements.acquires])
        functions = functions[np.argsort(self.steps.end[functions])]
        return np.stack([functions, self.steps.end[functions]])

    def _acquiring_before(self, function: int, since: int) -> list[int]:
        """The functions with acquires that had ended before `function` began, and after record `since` was logged."""
        begin = self.steps.begin[function]
        others, ends = self._acquiring[:, slice(*np.searchsorted(self._acquiring[1], [since, begin]))]
        if not len(others):
            return []
        return list(others[self._order.follows_poll(ends, np.full(len(ends), begin))].tolist())

    def plainly_ordered(self, first: Array, second: Array, actor: Array) -> Array:
        """Whether elements precede steps, as run by `actor`, by one step of reasoning. False decides nothing."""
        elements, steps = self.elements, self.steps
        step, own, other = elements.step[first], elements.function[first], steps.function[second]
        ordered: Array = (own == other) & (
            ((elements.actor[first] == actor) & (step <= second)) | (steps.barriers[step] < steps.barriers[second])
        )
        apart = np.flatnonzero((own != other) & (steps.end[own] >= 0))
        pairs, which = np.unique(own[apart] * len(steps.end) + other[apart], return_inverse=True)
        earlier, later = np.divmod(pairs, len(steps.end))
        ordered[apart] = self._order.ordered(steps.end[earlier], steps.begin[later])[which]
        rest = np.flatnonzero(~ordered)
        rest = rest[np.argsort(actor[rest])]  # searches for neighbours take a third of the time
        asked = first[rest], second[rest], actor[rest]
        ordered[rest] = self._just_published(*asked) | self._lanes_met(*asked)
        return ordered

    def _lanes_met(self, first: Array, second: Array, actor: Array) -> Array:
        """Whether two lanes ran one fence together in between."""
        steps, other = self.steps, self.elements.actor[first]
        low, high = steps.issued[self.elements.step[first]], steps.issued[second]
        met = np.zeros(len(first), np.bool_)
        rows = np.flatnonzero(other // WARP_SIZE == actor // WARP_SIZE)
        while len(rows):
            fence = self.fences[1].first_after(other[rows], low[rows])
            low[rows] = steps.issued[fence]
            is_between = (fence >= 0) & (low[rows] < high[rows])
            met[rows] = is_between & (self.fences[1].last_before(actor[rows], low[rows] + 1) == fence)
            rows = rows[is_between & ~met[rows]]
        return met

    def _just_published(self, first: Array, second: Array, actor: Array) -> Array:
        """Whether the last flag that `actor` read showed the first access, or its thread's next fenced write."""
        elements, steps, writer = self.elements, self.steps, self.elements.actor[first]
        read = self.acquires.last_before(actor, steps.issued[second])
        fence = self.fences[0].first_after(writer, steps.issued[elements.step[first]])
        flag = np.where(fence >= 0, self._writes.first_after(writer, steps.issued[fence]), -1)
        source = elements.source[read]
        is_seen = [
            (each >= 0) & (each <= source) & (elements.chain[each] == elements.chain[source]) for each in (first, flag)
        ]
        return np.asarray((read >= 0) & (elements.chain[source] >= 0) & (is_seen[0] | is_seen[1]))

    def _precedes(self, first: int, second: int) -> bool:
        """For two functions."""
        end = int(self.steps.end[first])
        return first != second and end >= 0 and self._order.precedes(end, int(self.steps.begin[second]))


class Past:
    """What one thread follows at one step, found by searching back through its acquires as far as is needed."""

    def __init__(self, publication: Publication, actor: int, step: int, since: int) -> None:
        """Nothing from before the step `since` will be asked about."""
        self._publication = publication
        self._elements, self._steps = publication.elements, publication.steps
        self._function = actor // MOST_THREADS
        self._since = int(self._steps.issued[since])
        self._first_record = int(self._steps.begin[self._steps.function[since]])
        self._first_step = int(np.searchsorted(self._steps.issued[: len(self._steps.entries)], self._since))
        self._threads: dict[int, int] = {}  # the last step that it follows
        self._warps: dict[int, int] = {}  # the last of those, for any of its lanes
        self._phases: dict[int, int] = {}  # by function: it follows all that came before so many barriers
        self._fenced: dict[int, int] = {}  # by function: all that came before so many barriers is published
        self._flags: dict[int, int] = {}  # by thread: the write through which it was last reached
        self._seen: set[int] = set()
        self._pending: list[int] = []
        self._reach(actor, step)
        del self._threads[actor]  # so that the answers hold for every thread with the same acquires

    def unordered(self, firsts: list[int]) -> list[int]:
        """Those of the elements that are not ordered before the step."""
        for _ in self._search():
            firsts = [first for first in firsts if not self._covers(first)]
            if not firsts:
                break
        return firsts

    def flag_after(self, first: int) -> int | None:
        """A write through which it follows an element, and which a fence would have made publish that."""
        elements, steps = self._elements, self._steps
        step, actor = int(elements.step[first]), int(elements.actor[first])
        for other, flag in self._flags.items():
            is_later = (
                elements.step[flag] > step
                if other // WARP_SIZE == actor // WARP_SIZE
                else steps.barriers[elements.step[flag]] > steps.barriers[step]
            )
            if is_later and elements.function[flag] == elements.function[first]:
                return flag
        return None

    def _search(self) -> Iterator[None]:
        """Pauses ever more rarely, and at the end."""
        elements, pause = self._elements, 2
        while self._pending:
            write = int(elements.source[self._pending.pop()])
            if write < 0 or write in self._seen:
                continue
            self._seen.add(write)
            self._publication.work += 1
            step, actor = int(elements.step[write]), int(elements.actor[write])
            if int(elements.act[write]) == Act.ATOMIC and self._steps.answered[step] >= self._since:
                self._pending.append(write)
            if step > self._threads.get(actor, -1):
                self._flags[actor] = write
                self._reach(actor, step)
            if len(self._seen) >= pause:
                pause *= 4
                yield
        yield

    def _reach(self, actor: int, step: int) -> None:
        self._reach_alone(actor, step)
        for other, fence in self._publication.meetings.before(actor, step, self._first_step):
            if fence > self._threads.get(other, -1):
                self._reach_alone(other, fence)

    def _reach_alone(self, actor: int, step: int) -> None:
        publication, steps, function = self._publication, self._steps, actor // MOST_THREADS
        if function not in self._phases:
            self._phases[function] = 0
            for other in publication.acquiring_before(function, self._first_record):
                self._push(publication.block_acquires.between(other, 0, (1 << _PLACE_BITS) - 1))
        phase = int(steps.barriers[step])
        if phase > self._phases[function]:
            self._push(publication.block_acquires.between(function, self._phases[function], phase))
            self._phases[function] = phase
            phases = publication.fenced_phases.get(function, [])
            self._note_fence(function, phases[found - 1] if (found := bisect_left(phases, phase)) else 0)
        known, issued = self._threads.get(actor), int(steps.issued[step])
        self._push(publication.acquires.between(actor, 0 if known is None else int(steps.issued[known]), issued))
        self._threads[actor] = step
        self._warps[actor // WARP_SIZE] = max(step, self._warps.get(actor // WARP_SIZE, -1))
        if phase and (fence := publication.fences[0].last_before(actor, issued)) >= 0:
            self._note_fence(function, int(steps.barriers[fence]))

    def _push(self, reads: list[int]) -> None:
        answered, step = self._steps.answered, self._elements.step
        self._pending += [each for each in reads if answered[step[each]] >= self._since]

    def _note_fence(self, function: int, phase: int) -> None:
        self._fenced[function] = max(self._fenced.get(function, 0), phase)

    def _covers(self, first: int) -> bool:
        publication, steps = self._publication, self._steps
        step, actor = int(self._elements.step[first]), int(self._elements.actor[first])
        function = actor // MOST_THREADS
        if first in self._seen or steps.barriers[step] < self._fenced.get(function, 0):
            return True
        if function in self._phases and self._follows_a_fence_after(actor, step):
            return True
        return any(publication.precedes(function, other) for other in self._phases)

    def _follows_a_fence_after(self, actor: int, step: int) -> bool:
        function, warp, barriers = actor // MOST_THREADS, actor // WARP_SIZE, self._steps.barriers
        phase, last = self._phases[function], self._warps.get(warp, -1)
        for fence in self._publication.meetings.after(actor, step):
            if fence.step > last and barriers[fence.step] >= phase:
                break
            if (fence.is_wide or function == self._function) and (
                barriers[fence.step] < phase
                or any(self._threads.get(each, -1) >= fence.step for each in actors(warp, fence.lanes))
            ):
                return True
        return False
