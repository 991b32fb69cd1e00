"""Why two accesses of different cores are not ordered, and what would order them.

Each function knows one way in which a protocol falls short. It is given the access that was meant to come
first, and returns None if the log does not show that way. These rules are commsim's own.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...diagnostics import race_text
from ...diagnostics.advice import Advice, in_library_terms, local_edge
from ...log.records import AT_KERNEL_END, RecordKind
from ...log.stacks import into_library, library_fix
from ...log.tables import Log
from ...pipes import Timeline, core_identity
from . import short_waits, spans, stream_order
from .happens_before import HappensBefore
from .paths import Hop, intended_path
from .races import Race


class Cause(NamedTuple):
    advice: Advice
    left_over: tuple[int, int] | None = None
    """A store whose flag outlived its launch, and the poll that it misled."""


def missing_local_edge(order: HappensBefore, race: Race) -> Cause | None:
    path = intended_path(order, race.first, race.second)
    if path is None:
        return None
    gaps = [_gap(order, hop) for hop in path if not hop.is_ordered]
    return Cause(race_text.broken_path(_last_signal(order, path), gaps, tuple(map(order.log.site, race[:2]))))


def unchecked_block(order: HappensBefore, race: Race) -> Cause | None:
    """The reader has waited for another block of the write. Another core of its launch may check this one."""
    log, seen = order.log, order.flags.seen_by(race.first)
    polls = seen.poll[order.follows_poll(seen.poll, np.full(len(seen.poll), race.second))]
    if not len(polls):
        return None
    block = log.chip.delivery_block
    is_sibling = (log.rank[seen.poll] == log.rank[race.second]) & (log.core_key[seen.poll] != log.core_key[race.second])
    for poll in seen.poll[
        is_sibling & (log.records["launch"][seen.poll] == log.records["launch"][race.second])
    ].tolist():
        if log.footprint(poll).touches(race.low - race.low % block, race.high + -race.high % block):
            return Cause(race_text.unordered_cores(log.site(poll), log.site(race.second), is_sender=False))
    return Cause(race_text.unchecked_block(log.site(int(polls[0])), log.chip.name, block))


def short_wait(order: HappensBefore, race: Race) -> Cause | None:
    wait = None if is_between_signals(order, race) else short_waits.find_short_wait(order, race)
    if wait is None:
        return None
    other = short_waits.find_short_wait(order, race._replace(first=race.second, second=race.first))
    has_given_up = partial(short_waits.has_given_up, order)
    if other is not None and has_given_up(other, race.first) and not has_given_up(wait, race.second):
        return None  # the other core's wait is the cause
    if (early := short_waits.flag_before_data(order, wait, race.first)) is not None:
        poll = order.log.access(wait.poll, *order.flags.cell(wait.cell))
        accesses = order.log.access(race.first), order.log.site(race.second)
        return Cause(race_text.flag_before_data(poll, order.log.site(early), *accesses))
    is_load = order.log.records["op"][race.second] == RecordKind.LOAD
    if is_load and short_waits.heard_from_sender(order, wait) and _was_delivered(order, race.second, race):
        return None  # the load has what it waited for, and the write is the next round's
    left_over = short_waits.left_over_store(order, wait)
    advice = _with_sharing_kernels(order, race, short_waits.advise(order, wait, race))
    return Cause(advice, None if left_over is None else (left_over, wait.poll))


def unsynchronised_sibling(order: HappensBefore, race: Race) -> Cause | None:
    log, timelines = order.log, order.timelines
    if log.rank[race.first] == log.rank[race.second]:
        return None
    path = intended_path(order, race.first, race.second, siblings_too=True) or []
    hop = next((hop for hop in path if timelines.actor[hop.first] != timelines.actor[hop.second]), None)
    if hop is None:
        return None
    gap = race_text.unordered_cores(log.site(hop.first), log.site(hop.second), is_sender=hop.first == race.first)
    return Cause(race_text.broken_path(_last_signal(order, path), [gap], tuple(map(log.site, race[:2]))))


def unjoined_stream(order: HappensBefore, race: Race) -> Cause | None:
    advice = stream_order.missing_wait(order, race.first, race.second)
    return advice and Cause(advice)


DIRECTED: tuple[Callable[[HappensBefore, Race], Cause | None], ...] = (
    missing_local_edge,
    unchecked_block,
    short_wait,
    unsynchronised_sibling,
    unjoined_stream,
)


def no_signal(order: HappensBefore, race: Race) -> Cause:
    """For when nothing in the log leads from either access towards the other."""
    log = order.log
    for load, store in (race[:2], race[1::-1]):
        if log.records["op"][load] == RecordKind.LOAD and _was_delivered(order, load, race):
            advice = race_text.early_reuse(log.site(load), log.site(store))
            if (launches := _launches_with_other_flags(order, load, store)) is not None:
                advice = race_text.same_bytes_other_flags(advice, launches)
            break
    else:
        advice = race_text.no_signal(*map(log.access, race[:2]), are_signals=is_between_signals(order, race))
    return Cause(_with_sharing_kernels(order, race, advice))


def _launches_with_other_flags(order: HappensBefore, load: int, store: int) -> tuple[int, int] | None:
    """Their launches, if those are two of one kernel in which the reader's rank polls no word twice."""
    log, rank = order.log, order.log.rank[load]
    launches = int(log.records["launch"][load]), int(log.records["launch"][store])
    if launches[0] == launches[1] or _kernel(log, load) != _kernel(log, store):
        return None
    polls, cells, _ = order.flags.looks
    one, other = (set(cells[(log.rank[polls] == rank) & (log.records["launch"][polls] == n)]) for n in launches)
    return launches if one and other and one.isdisjoint(other) else None


def _with_sharing_kernels(order: HappensBefore, race: Race, advice: Advice) -> Advice:
    """In a raw window nothing keeps two operators apart. One kernel that writes for another to read is no such pair."""
    log, records = order.log, order.log.records
    if not log.buffer(race.first).is_whole_window:
        return advice
    near = np.flatnonzero((records["buffer"] >= 0) & (records["start"] < race.high) & (spans.ends(records) > race.low))
    users: dict[bool, dict[str, None]] = {False: {}, True: {}}
    for record in near.tolist():
        if log.footprint(record).touches(race.low, race.high):
            users[records["op"][record] == RecordKind.LOAD][_kernel(log, record)] = None
    kernels = [kernel for kernel in users[False] if kernel and kernel in users[True]]
    return race_text.shared_by_kernels(advice, kernels) if len(kernels) > 1 else advice


def _kernel(log: Log, record: int) -> str:
    """Empty for a copy by the host or a stream."""
    row = log.records[record]
    is_copy = core_identity(int(row["core"]))[1] in ("host", "stream")
    return "" if is_copy else log.launches[log.rank[record]][row["launch"] - 1].kernel


def is_between_signals(order: HappensBefore, race: Race) -> bool:
    """Whether both accesses write bytes that some core polls."""
    flags = order.flags
    are_writes = RecordKind.LOAD not in order.log.records["op"][list(race[:2])]
    return are_writes and bool(np.isin(flags.looks.cell, flags.cells_in(race.low, race.high)).any())


def _was_delivered(order: HappensBefore, load: int, race: Race) -> bool:
    """Whether the load follows an earlier write of the same bytes, so that the racing one reuses them."""
    log, records = order.log, order.log.records[:load]
    near = (log.delivery_number[:load] >= 0) & (records["start"] < race.high) & (spans.ends(records) > race.low)
    return any(order.precedes(store, load) for store in np.flatnonzero(near)[-8:].tolist())


def _last_signal(order: HappensBefore, path: list[Hop]) -> race_text.Signal | None:
    if len(path) < 2:
        return None
    log, source, point = order.log, path[-2].second, path[-1].first
    flag = log.buffer(point).name if log.records["op"][point] == RecordKind.LOAD else ""
    return race_text.Signal(log.site(source), log.site(point), flag)


def _gap(order: HappensBefore, hop: Hop) -> Advice:
    log, timelines = order.log, order.timelines
    first, second = log.site(hop.first), log.site(hop.second)
    if timelines.timeline[hop.first] == Timeline.WRITE_BACK and log.records["detail"][hop.first] == AT_KERNEL_END:
        return race_text.cached_store(first, second)
    if timelines.is_cache_hit[hop.second]:
        return race_text.cached_load(first, second)
    advice = local_edge(
        first, int(timelines.timeline[hop.first]), second, int(timelines.timeline[hop.second]), in_gm=True
    )
    sites = log.records["site"][[hop.first, hop.second]].tolist()
    advice = in_library_terms(advice, library_fix(log.sites, sites[0]), first, second)
    return advice._replace(edits=into_library(advice.edits, log.sites, *sites))
