"""Which signals are tested as the only late one of a load with many flags (`stragglers`).

Each takes one more try of its wait. If all ranks wait for all others, that grows with the cube of their number, so a
large job has a budget. It then tests the first waits of many cores, and many waits of a few.
"""

import numpy as np

from ..check.offline.happens_before import HappensBefore
from ..memory.pattern import Array
from ..memory.stores import FLAG_BYTES

_CELLS_PER_TRY = 128  # so many more double its cost
_ALWAYS_TESTED = 2  # two cores, since neither signals itself


def has_several_flags(order: HappensBefore) -> Array:
    """For each record, whether it is a poll of words that have signals and need not arrive together."""
    flags, actor, size = order.flags, order.timelines.actor, len(order.log.records)
    polls, cells, _ = flags.looks
    first = np.searchsorted(flags.history_cell, cells)
    has_signal = np.append(flags.history_cell, -1)[first] == cells
    polls, cells, senders = polls[has_signal], cells[has_signal], actor[flags.history[first[has_signal]]]
    is_joint = np.zeros(size, np.bool_)
    for column in (flags.cuts[cells] // FLAG_BYTES, senders):
        any_one = np.zeros(size, np.int64)
        any_one[polls] = column
        is_joint[polls[column != any_one[polls]]] = True
    return is_joint


def affordable(order: HappensBefore, polls: Array, cells: Array, budget: float) -> Array:
    """Which of those signals, each given by its poll and its cell. `budget` counts signals of short loads."""
    log, flags = order.log, order.flags
    costs = 1 + np.bincount(flags.looks.poll)[polls] / _CELLS_PER_TRY
    if costs.sum() <= budget:
        return np.ones(len(polls), np.bool_)
    sites, cores = log.records["site"][polls], log.core_key[polls]
    turns = _counts_before(np.stack([sites, cores, flags.cuts[cells] - log.records["start"][polls]]), polls)
    waiters, waiter = np.unique(np.stack([sites, cores]), axis=1, return_inverse=True)
    from_first, from_last = (_counts_before(waiters[:1], sign * waiters[1].astype(np.int64)) for sign in (1, -1))
    urgency = (turns + 1) * np.minimum(2 * from_first + 1, 2 * from_last + 2)[waiter.ravel()]
    spent = np.cumsum(np.bincount(urgency, costs))
    return np.asarray(urgency <= max(int(np.searchsorted(spent, budget, "right")) - 1, _ALWAYS_TESTED))


def _counts_before(keys: Array, times: Array) -> Array:
    """For each column of `keys`, how many equal ones have an earlier time."""
    by_key, counts = np.lexsort((times, *keys)), np.empty(len(times), np.int64)
    starts = np.diff(keys[:, by_key], prepend=-1).any(axis=0) * np.arange(len(times))
    counts[by_key] = np.arange(len(times)) - np.maximum.accumulate(starts)
    return counts
