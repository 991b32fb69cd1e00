"""What the host's order of submitting work says about a race or a hang. The rules are commsim's own."""

import numpy as np

from ...diagnostics import stream_text
from ...diagnostics.advice import Advice
from ...diagnostics.hang_text import Blocked
from ...log.records import RecordKind, Stall, Sync
from ...log.stacks import make_site
from ...log.tables import Log
from ...memory.pattern import Array
from ...pipes import HOST, Timeline, number_of, stream_of
from .happens_before import HappensBefore


def missing_wait(order: HappensBefore, first: int, second: int) -> Advice | None:
    """If the host submitted `first` to a stream, and went on to `second` as if it were complete."""
    log = order.log
    stream, other = map(stream_of, log.records["core"][[first, second]].tolist())
    if (submitted := _submission(order, first)) is None:
        return None
    if log.rank[first] != log.rank[second]:
        arrivals = _syncs(log, int(log.rank[first]), HOST, RecordKind.RELEASE, Sync.HOST_BARRIER)
        exits = _syncs(log, int(log.rank[second]), HOST, RecordKind.ACQUIRE, Sync.HOST_BARRIER)
        barrier = int(next(iter(arrivals[arrivals > submitted]), -1))
        if not any(barrier in order.sources[each] and order.precedes(each, second) for each in exits.tolist()):
            return None
        return stream_text.barrier_without_wait(stream, log.site(submitted), log.site(barrier))
    if (later := _submission(order, second)) is not None:
        if stream == other or later < submitted:
            return None
        return stream_text.missing_event(stream, log.site(submitted), other, log.site(later))
    own = log.of_rank[log.rank[second]]
    step = int(own[(log.records["core"][own] == HOST) & (own <= second)][-1])  # or the launch that it waits in
    return stream_text.missing_synchronize(stream, log.site(submitted), log.site(step)) if step > submitted else None


def held_back_launch(log: Log, stall: Stall, text: Blocked) -> Blocked:
    """With the first launch of another kernel that could not start, if there is one."""
    rank = text.site.rank
    rows, launches = log.records[log.of_rank[rank]], log.launches[rank]
    begun = set(rows["launch"][(rows["op"] == RecordKind.RELEASE) & (rows["detail"] == Sync.LAUNCH)].tolist())
    for number, launch in enumerate(launches, 1) if stall.core != HOST else ():
        if number not in begun and launch.kernel != launches[stall.launch - 1].kernel:
            return stream_text.held_back(text, launch.kernel, make_site(log.sites, launch.site, rank, HOST, Timeline.S))
    return text


def _submission(order: HappensBefore, record: int) -> int | None:
    """The host's record that gave a stream the task of `record`; None if the host did it, or waits for it."""
    log = order.log
    rank, core = int(log.rank[record]), int(log.records["core"][record])
    begun = _syncs(log, rank, number_of(0, "stream", stream_of(core)), RecordKind.ACQUIRE, Sync.STREAM)
    begun = begun[begun < record]
    return order.sources[int(begun[-1])][0] if len(begun) and core != HOST else None


def _syncs(log: Log, rank: int, core: int, op: RecordKind, what: Sync) -> Array:
    own = log.of_rank[rank]
    rows = log.records[own]
    return np.asarray(own[(rows["core"] == core) & (rows["op"] == op) & (rows["detail"] == what)])
