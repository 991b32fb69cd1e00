"""Which threads' waits are tested each for itself. Forks ask about only one thread of a line, on each rank.

Following a thread takes Python's time at each of its accesses and tries, so there is a budget. It goes to the threads
at both ends first, since those differ most.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from ...check.offline import spans
from ...check.offline.simt.threads import Threads
from ...log.thread_steps import MOST_THREADS
from ..rule import Question
from .every_wait import Wait
from .spare_changes import SpareChanges
from .thread_reads import ThreadReads

_BUDGET, _WAIT, _VALUE = 200_000, 100, 4  # in accesses of one thread
_SAMPLE = 10_000  # reads, which may already show that there are too many
_SHORT_RUN = 10_000
"""In instructions. A longer one is not replayed just to test a part of its waits."""


class Chosen(NamedTuple):
    waits: list[Wait]
    ends: dict[int, Question]
    """By waiter."""
    is_complete: bool


def choose(threads: Threads, reads: ThreadReads, spares: SpareChanges, asked: list[int], instructions: int) -> Chosen:
    """`asked` has a read of each kind of wait. Forks have asked about its thread."""
    elements, steps = reads.elements, reads.steps
    if not asked:
        return Chosen([], {}, True)
    unrefused, is_long = spares.unrefused(asked), instructions > _SHORT_RUN
    if is_long and _WAIT * len(threads.may_be_early(unrefused[:_SAMPLE])) > _BUDGET:
        return Chosen([], {}, False)
    if not len(doubtful := threads.may_be_early(unrefused)):
        return Chosen([], {}, True)
    core_of = np.unique(steps.log.core_key[steps.begin], return_inverse=True)[1]  # by function
    accesses = np.bincount(core_of[steps.function])
    followed = spans.distinct(core_of[elements.function[doubtful]] * MOST_THREADS + elements.thread[doubtful])
    if _WAIT * len(doubtful) + accesses[followed // MOST_THREADS].sum() > _BUDGET and is_long:
        return Chosen([], {}, False)
    waiters = {(int(elements.actor[read]), reads.kind(read)): read for read in doubtful.tolist()}
    if waiters.keys() <= {(int(elements.actor[read]), reads.kind(read)) for read in asked}:
        return Chosen([], {}, True)
    listed = [waiters[each] for each in sorted(waiters)]
    waits, ends, paid, left = list[Wait](), dict[int, Question](), set[tuple[int, int]](), _BUDGET
    for read in dict.fromkeys(chain.from_iterable(zip(listed, listed[::-1], strict=True))):
        if left <= 0:
            return Chosen(waits, ends, False)
        if own := spares.swept_waits(read):
            core, thread = int(core_of[elements.function[read]]), int(elements.thread[read])
            values = {each.word: each.most for each in sorted(own, key=lambda each: each.most)}
            left -= _WAIT * len(own) + _VALUE * sum(values.values()) + accesses[core] * ((core, thread) not in paid)
            waits += own
            ends[own[0].waiter] = reads.question_of_last_mark(read)
            paid.add((core, thread))
    return Chosen(waits, ends, True)
