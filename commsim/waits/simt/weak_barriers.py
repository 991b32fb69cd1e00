"""A counting barrier that lets a few of its cores through before all have arrived.

Such a core follows the adds that happened to come first, so its data may look protected. Each core with which it shares
data is therefore made to arrive last, in an order of its own. A sound barrier gets no such order.
"""

import numpy as np

from ...check.offline import spans
from ...check.offline.simt.threads import Threads
from ...log.thread_steps import Act, Purpose
from ...memory.pattern import Array
from ..pauses import Point
from .thread_reads import ThreadReads


def adds_to_delay(threads: Threads) -> dict[int, list[Point]]:
    """By the site of the wait."""
    if (elements := threads.elements) is None:
        return {}
    reads, found = ThreadReads(elements), dict[int, list[Point]]()
    polls = (each for look in threads.looks for each in look[:2] if _is_poll(reads, each))
    for poll in {int(elements.key[each]): each for each in polls}.values():
        if adds := _adds_to_delay(reads, reads.word(poll)):
            found.setdefault(int(reads.site[poll]), [reads.point(elements.step[each]) for each in adds])
    return found


def _adds_to_delay(reads: ThreadReads, word: Array) -> list[int]:
    elements = reads.elements
    word = word[reads.steps.is_of_threads[elements.step[word]]]
    cores, is_add = _cores(reads, word), (elements.act[word] == Act.ATOMIC) & elements.changed[word]
    adds_of = {core: word[is_add & (cores == core)] for core in spans.distinct(cores[is_add]).tolist()}
    is_poll, early = _is_poll(reads, word) & ~is_add, list[tuple[int, int]]()
    for core, own in adds_of.items():
        polls = word[is_poll & (cores == core)][::-1]
        arrivals = np.searchsorted(own, polls)
        if not arrivals.all():  # it waits before it adds, as for a lock
            return []
        last = np.unique(elements.actor[polls] * (len(own) + 1) + arrivals, return_index=True)[1]
        seen = np.searchsorted(word[is_add], elements.source[polls[last]], "right")
        is_early = seen < np.minimum(arrivals[last] * len(adds_of), is_add.sum())
        early += [(int(polls[each]), int(arrivals[each])) for each in last[is_early][:1]]
    if not 0 < 2 * len(early) <= len(adds_of):  # where most go on early, it is no barrier
        return []
    poll, count = early[0]
    is_own = elements.function == elements.function[poll]
    is_shared = np.isin(elements.key, elements.key[is_own]) & (elements.key != elements.key[poll])
    others = set(_cores(reads, np.flatnonzero(is_shared & ~is_own)).tolist())
    return [int(own[count - 1]) for core, own in adds_of.items() if core in others and len(own) >= count]


def _is_poll(reads: ThreadReads, elements: Array | int) -> Array:
    steps, step = reads.steps, reads.elements.step[elements]
    return np.asarray(steps.is_of_threads[step] & (steps.purpose[step] >= Purpose.POLLED))


def _cores(reads: ThreadReads, elements: Array) -> Array:
    return np.asarray(reads.log.core_key[reads.steps.begin[reads.elements.function[elements]]])
