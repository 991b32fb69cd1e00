"""The pairs of accesses that conflict and are not ordered: data races under the order of `publication`.

Each access is compared with the nearest plain store on either side of it in time, and atomics and loads of data
with the nearest of each other.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ...._engine import Past
from ....log.thread_steps import MOST_THREADS, WARP_SIZE, Act, Purpose
from ....memory.pattern import Array
from .. import spans
from .elements import Elements
from .publication import Publication

_LINE_BITS = 7
_MOST_COUNTED = 1000  # races of one pair of call stacks on one rank; so many are enough to report it
_MOST_WORK = 2000  # acquires to visit for the sake of that count


class ThreadRace(NamedTuple):
    """Two elements, the one that took effect first in front; and how many such pairs were found."""

    first: int
    second: int
    times: int
    flag: int | None = None
    """A write that would have published the first, had a fence come before it."""
    cached_at: int | None = None
    """If the two are ordered, but the second can be answered by the cache: the step that fetched the line."""


class _Questions(NamedTuple):
    """Is `first` ordered before `step`, as run by `actor`? If not, it races with `second`."""

    first: Array
    second: Array
    step: Array
    actor: Array


def find_races(elements: Elements, publication: Publication) -> list[ThreadRace]:
    first, second = _conflicts(elements)
    races = list(_answer(publication, _Questions(first, second, elements.step[second], elements.actor[second])))
    return races + list(_answer(publication, _cache_questions(elements, first, second)))


def find_looks(elements: Elements, publication: Publication) -> list[ThreadRace]:
    """Only a trial can tell whether they are polls or races. Each kind has its first and last."""
    is_store, is_change = elements.act == Act.STORE, (elements.act == Act.ATOMIC) & elements.changed
    is_read = elements.is_used & (elements.act != Act.LOAD) & elements.steps.is_of_threads[elements.step]
    if not is_read.any():
        return []
    pairs = [
        each
        for writes, reads in ((is_store, is_read), (is_change, is_read & ~is_change))
        for each in (_pairs(elements.previous(writes), reads), _pairs(elements.following(writes), reads)[::-1])
    ]
    first, second = map(np.concatenate, zip(*pairs, strict=True))
    return list(_answer(publication, _Questions(first, second, elements.step[second], elements.actor[second]), 1))


def _conflicts(elements: Elements) -> tuple[Array, Array]:
    is_store, is_atomic, is_load = (elements.act == act for act in (Act.STORE, Act.ATOMIC, Act.LOAD))
    # A volatile load that decides nothing is a load of data, and depends on how many atomics came before it.
    is_data = (elements.steps.purpose[elements.step] <= Purpose.USED) & ~elements.is_dropped
    is_load |= (elements.act == Act.VOLATILE_LOAD) & is_data
    before = elements.previous(is_store)
    is_new = is_store & ((before < 0) | ~_store_the_same(elements, before, np.arange(len(before))))
    # Stores of one value need no order among themselves, so each must follow the store before them all.
    before_equals = np.where(is_store & ~is_new, before[elements.previous(is_new)], -1)
    pairs = [_pairs(before, None), _pairs(before_equals, None), _pairs(elements.following(is_store), ~is_store)[::-1]]
    if (is_repeat := is_store & ~is_new).any():  # and precede the store after them all, and follow the last read
        pairs += [_pairs(elements.following(is_new), is_store)[::-1], _pairs(elements.previous(is_load), is_repeat)]
    if is_atomic.any() and is_load.any():
        for one, other in ((is_atomic, is_load), (is_load, is_atomic)):
            pairs += [_pairs(elements.previous(one), other), _pairs(elements.following(one), other)[::-1]]
    both = spans.distinct(np.concatenate([first * len(before) + second for first, second in pairs]))
    first, second = np.divmod(both, max(len(before), 1))
    is_legal = _store_the_same(elements, first, second) | _is_flag(elements, first, second)
    is_legal |= _is_flag(elements, second, first) | elements.is_dropped[first] | elements.is_dropped[second]
    keep = ~is_legal & elements.steps.is_of_threads[elements.step[[first, second]]].any(axis=0)
    return first[keep], second[keep]


def _pairs(partner: Array, wanted: Array | None) -> tuple[Array, Array]:
    own = np.flatnonzero(partner >= 0 if wanted is None else wanted & (partner >= 0))
    return partner[own], own


def _store_the_same(elements: Elements, first: Array, second: Array) -> Array:
    known = elements.has_value[first] & elements.has_value[second]
    return np.asarray(known & (elements.value[first] == elements.value[second]))


def _is_flag(elements: Elements, store: Array, read: Array) -> Array:
    """A poll does not race with the store that it waits for, nor does a test of a flag set behind a fence."""
    steps, act = elements.steps, elements.act[read]
    purpose, only_reads = steps.purpose[elements.step[read]], (act != Act.ATOMIC) | ~elements.changed[read]
    is_published = (steps.publishes[elements.step[store]] == 1) & (only_reads | (store < read))
    is_poll = (purpose >= Purpose.POLLED) | (purpose == Purpose.UNKNOWN)
    is_awaited = (is_poll & only_reads) | ((purpose > Purpose.USED) & is_published)
    return np.asarray(((act == Act.VOLATILE_LOAD) | (act == Act.ATOMIC)) & is_awaited)


def _cache_questions(elements: Elements, first: Array, second: Array) -> _Questions:
    """A plain load is as old as its core's first of that line, except to the stores of that core's threads."""
    steps = elements.steps
    cores = steps.log.core_key[steps.begin]
    is_own = cores[elements.function[first]] == cores[elements.function[second]]
    is_own &= (elements.act[first] == Act.STORE) & (elements.step[first] < len(steps.entries))
    keep = (steps.cache[elements.step[second]] > 0) & ~is_own
    first, second = first[keep], second[keep]
    step, thread = _fetchers(elements, second) if len(second) else (second, second)
    keep = step < elements.step[second]
    return _Questions(first[keep], second[keep], step[keep], (steps.function[step] * MOST_THREADS + thread)[keep])


def _fetchers(elements: Elements, loads: Array) -> tuple[Array, Array]:
    """The step and the thread that brought each load's line into the cache."""
    steps, runs = elements.steps, elements.steps.runs
    caches = steps.cache * steps.log.ranks + steps.log.rank[steps.begin[steps.function]]
    candidates = np.flatnonzero(np.isin(caches, caches[elements.step[loads]])[runs.step])
    shift = steps.shift[runs.step[candidates]]
    low, high = steps.spans.low[candidates] - shift, steps.spans.high[candidates] - shift
    rows, line = spans.expand(low >> _LINE_BITS, (high - 1 >> _LINE_BITS) + 1)
    step = runs.step[candidates[rows]]
    into_run = np.maximum((line << _LINE_BITS) - low[rows], 0) // steps.size[step]
    wanted = elements.key[loads] - steps.shift[elements.step[loads]] >> _LINE_BITS
    lines = np.unique(np.append(line, wanted), return_inverse=True)[1]
    names = np.append(caches[step], caches[elements.step[loads]]) * len(lines) + lines
    _, firsts, which = np.unique(names, return_index=True, return_inverse=True)
    found = firsts[which[len(rows) :]]
    return step[found], runs.thread[candidates[rows[found]]] + into_run[found]


def _answer(publication: Publication, questions: _Questions, most: int = _MOST_COUNTED) -> Iterator[ThreadRace]:
    elements, steps = publication.elements, publication.steps
    is_open = ~publication.plainly_ordered(questions.first, questions.step, questions.actor)
    questions = _Questions(*(column[is_open] for column in questions))
    sites = steps.site[elements.step[questions.first]] << 32 | steps.site[elements.step[questions.second]]
    # Threads that have acquired nothing since a barrier have the same past, and can share one search.
    by_actor = spans.sorting(questions.actor)  # searches for neighbours are faster
    asked = questions.actor[by_actor], steps.issued[questions.step[by_actor]]
    last, fence = np.empty((2, len(by_actor)), np.int64)
    last[by_actor] = publication.acquires.last_before(*asked)
    has_own = (last >= 0) & (steps.barriers[elements.step[last]] == steps.barriers[questions.step])
    past = np.where(has_own, questions.actor, -1)
    # So can the lanes that have acquired nothing since they ran a fence together.
    fence[by_actor] = publication.fences[1].last_before(*asked)
    has_met = (fence >= 0) & (steps.barriers[fence] == steps.barriers[questions.step])
    has_met &= ~has_own | (elements.step[last] < fence)
    past = np.where(has_met, -2 - (fence * MOST_THREADS + questions.actor % MOST_THREADS // WARP_SIZE), past)
    rank = steps.log.rank[steps.begin[steps.function[questions.step]]]
    order = spans.sorting(sites, rank, questions.step, past - past.min(initial=0))
    for rows in np.split(order, np.flatnonzero(np.diff(sites[order]) | np.diff(rank[order])) + 1):
        for each in (rows, rows[::-1]) if most == 1 else (rows,):
            if (race := _first_race(publication, questions, each, past, most)) is None:
                break
            yield race


def _first_race(
    publication: Publication, questions: _Questions, rows: Array, past: Array, most: int
) -> ThreadRace | None:
    elements, steps = publication.elements, publication.steps
    race, times, most_work = None, 0, 0
    for (step, _), group in groupby(rows.tolist(), lambda row: (int(questions.step[row]), past[row])):
        asked = list(group)
        firsts = questions.first[asked]
        since = elements.step[firsts][np.argmin(steps.issued[elements.step[firsts]])]
        known = Past(publication, int(questions.actor[asked[0]]), step, int(since))
        unordered = set(known.unordered(spans.distinct(firsts).tolist()))
        racing = [row for row in asked if questions.first[row] in unordered]
        if racing and race is None:
            first, second = int(questions.first[racing[0]]), int(questions.second[racing[0]])
            race = ThreadRace(
                first, second, 0, known.flag_after(first), None if step == elements.step[second] else step
            )
            most_work = publication.accesses.work + _MOST_WORK
        times += len(racing)
        if race and (times >= most or publication.accesses.work > most_work):
            break
    return race and race._replace(times=times)
