"""The one store that a poll does race with: its own core's, when that takes back the value it waits for.

A core that clears a flag and then waits for it, with nothing between the two pipes, can see the old signal. The
engine never shows that, since a load waits for its own core's stores, so it is found in the cell's history.
"""

import numpy as np

from . import spans
from .order import HappensBefore
from .races import Race


def overtaken_clears(order: HappensBefore) -> list[Race]:
    flags, lanes = order.flags, order.lanes
    polls, cells, end = flags.looks
    if not len(polls):
        return []
    is_first = (np.diff(lanes.column[polls], prepend=-1) != 0) | (np.diff(cells, prepend=-1) != 0)
    begins = np.searchsorted(flags.history_cell, cells)
    look, entry = spans.expand(np.maximum(np.where(is_first, 0, np.roll(end, 1)), begins + 1), end)
    store, poll = flags.history[entry], polls[look]
    keep = (lanes.actor[store] == lanes.actor[poll]) & ~(lanes.is_scalar[store] & lanes.is_scalar[poll])
    keep[keep] = ~order.ordered(store[keep], poll[keep])
    group_ends = np.append(np.flatnonzero(is_first)[1:], len(polls))[np.cumsum(is_first) - 1]
    races = []
    for position, own in zip(look[keep].tolist(), entry[keep].tolist(), strict=True):
        clear, cell = int(flags.history[own]), int(cells[position])
        later = range(own + 1, flags.entries(cell).stop)
        next_own = next((e for e in later if lanes.actor[flags.history[e]] == lanes.actor[clear]), later.stop)
        ends = end[position : group_ends[position]]
        last_seen = int(ends[max(int(np.searchsorted(ends, next_own, "right")) - 1, 0)]) - 1
        replaced = flags.value(own - 1)
        if own < last_seen < next_own and replaced is not None and replaced == flags.value(last_seen):
            races.append(Race(clear, int(polls[position]), *flags.cell(cell)))
    return races
