"""The stores that a poll does race with: those that take a signal back.

A poll sees every value in time only because the schedules are kind to it, so these are found in a cell's history.
Both rules are commsim's own.
"""

import numpy as np

from . import spans
from .happens_before import HappensBefore
from .races import Race


def overtaken_clears(order: HappensBefore) -> list[Race]:
    """A core clears a flag and waits for it, with nothing between the two pipes: it can see the old signal."""
    flags, timelines = order.flags, order.timelines
    polls, cells, end = flags.looks
    if not len(polls):
        return []
    is_first = (np.diff(timelines.column[polls], prepend=-1) != 0) | (np.diff(cells, prepend=-1) != 0)
    begins = np.searchsorted(flags.history_cell, cells)
    look, entry = spans.expand(np.maximum(np.where(is_first, 0, np.roll(end, 1)), begins + 1), end)
    store, poll = flags.history[entry], polls[look]
    keep = (timelines.actor[store] == timelines.actor[poll]) & ~(timelines.is_scalar[store] & timelines.is_scalar[poll])
    keep[keep] = ~order.ordered(store[keep], poll[keep])
    group_ends = np.append(np.flatnonzero(is_first)[1:], len(polls))[np.cumsum(is_first) - 1]
    races = []
    for position, own in zip(look[keep].tolist(), entry[keep].tolist(), strict=True):
        clear, cell = int(flags.history[own]), int(cells[position])
        later = range(own + 1, flags.entries(cell).stop)
        next_own = next((e for e in later if timelines.actor[flags.history[e]] == timelines.actor[clear]), later.stop)
        ends = end[position : group_ends[position]]
        last_seen = int(ends[max(int(np.searchsorted(ends, next_own, "right")) - 1, 0)]) - 1
        replaced = flags.value(own - 1)
        if own < last_seen < next_own and replaced is not None and replaced == flags.value(last_seen):
            races.append(Race(clear, int(polls[position]), *flags.cell(cell)))
    return races


def missable_signals(order: HappensBefore) -> list[Race]:
    """A wait ends on a signal, but nothing keeps another core from restoring the value that it spun on sooner."""
    flags = order.flags
    polls, cells, end = flags.looks
    firsts, lasts = flags.waits
    keep = (end[firsts] < end[lasts]) & (np.append(flags.history_cell, -1)[end[lasts]] == cells[lasts])
    firsts, lasts = firsts[keep], lasts[keep]
    keep = ~order.follows_poll(polls[lasts], flags.history[end[lasts]])
    races = []
    for first, last in zip(firsts[keep].tolist(), lasts[keep].tolist(), strict=True):
        poll, reset, cell = int(polls[last]), int(end[last]), flags.cell(cells[last])
        restored, signal = flags.value(reset), flags.value(reset - 1)
        rejected = (spans.payload(order.log, each, *cell) for each in polls[first:last].tolist())
        if restored is None or restored not in rejected:
            continue
        again = (
            int(flags.history[e]) for e in range(reset, flags.entries(cells[last]).stop) if flags.value(e) == signal
        )
        if all(order.completes_before(poll, store) for store in again):  # else a later signal would end the wait
            races.append(Race(poll, int(flags.history[reset]), *cell, is_missable=True))
    return races
