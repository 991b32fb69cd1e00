"""Whether one access is ordered before another, where a thread makes either.

Within a thread, program order holds; within a block, barriers, and fences that lanes of a warp run together; between
functions, the order of their cores. Beyond that, a thread *follows* whatever came before a write that it has read past
the cache, and an access is published to it if it follows a fence behind that access: the same thread's, or that of one
which it has met since. This is the fence-then-flag pattern of CUDA's `__threadfence`. The search backwards in
engine/simt/past.cpp, in place of vector clocks, is commsim's own.
"""

from functools import cache, cached_property, lru_cache

import numpy as np

from ...._engine import PublishedAccesses, places_in
from ....log.thread_steps import MOST_THREADS, WARP_SIZE, Act
from ....memory.pattern import Array
from .. import spans
from ..happens_before import HappensBefore
from .elements import Elements, each_thread
from .steps import NEVER

_PLACE_BITS = 30
_CACHED = 4096


class EventIndex:
    """Events, sorted by whose they are and then by their steps' places in the log."""

    def __init__(self, owner: Array, issued: Array, event: Array) -> None:
        keys = owner << _PLACE_BITS | issued
        order = spans.sorting(keys)
        self.keys, self.events = np.append(keys[order], NEVER), np.append(event[order], -1)

    def last_before(self, owner: Array, issued: Array) -> Array:
        return self._of(owner, places_in(self.keys, owner << _PLACE_BITS | issued) - 1)

    def first_after(self, owner: Array, issued: Array) -> Array:
        return self._of(owner, places_in(self.keys, (owner << _PLACE_BITS | issued) + 1))

    def _of(self, owner: Array, found: Array) -> Array:
        return np.where(self.keys[found] >> _PLACE_BITS == owner, self.events[found], -1)


class Publication:
    def __init__(self, elements: Elements, order: HappensBefore) -> None:
        self.elements = elements
        self.steps = steps = elements.steps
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
        every = EventIndex(actor, steps.issued[step], step)
        wide = every if is_wide.all() else EventIndex(actor[is_wide], steps.issued[step[is_wide]], step[is_wide])
        self.fences = [wide, every]
        """Those that publish to all, and those that publish within the block."""
        self._fence_threads = actor, step, is_wide

    @cached_property
    def accesses(self) -> PublishedAccesses:
        """For the searches of `Past`."""
        return PublishedAccesses(self, self.elements, self.steps, *self._fence_threads)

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
        pair = own[apart] * len(steps.end) + other[apart]
        earlier, later = np.divmod(pairs := spans.distinct(pair), len(steps.end))
        ordered[apart] = self._order.ordered(steps.end[earlier], steps.begin[later])[places_in(pairs, pair)]
        rest = np.flatnonzero(~ordered)
        rest = rest[spans.sorting(actor[rest])]  # searches for neighbours take a third of the time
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
        elements, steps = self.elements, self.steps
        read = self.acquires.last_before(actor, steps.issued[second])
        source = elements.source[read]
        chain = np.where(read >= 0, elements.chain[source], -1)
        is_seen: Array = (chain >= 0) & (first <= source) & (elements.chain[first] == chain)
        rest = np.flatnonzero((chain >= 0) & ~is_seen)
        rest = rest[spans.sorting(elements.actor[first[rest]])]
        writer = elements.actor[first[rest]]
        fence = self.fences[0].first_after(writer, steps.issued[elements.step[first[rest]]])
        flag = np.where(fence >= 0, self._writes.first_after(writer, steps.issued[fence]), -1)
        is_seen[rest] = (flag >= 0) & (flag <= source[rest]) & (elements.chain[flag] == chain[rest])
        return is_seen

    def _precedes(self, first: int, second: int) -> bool:
        """For two functions."""
        end = int(self.steps.end[first])
        return first != second and end >= 0 and self._order.precedes(end, int(self.steps.begin[second]))
