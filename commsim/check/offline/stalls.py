"""What each stalled core waits for, and whether the log shows why that will never come.

There is one rule for each kind of wait, and they are commsim's own. Those for polls are in `polls`.
"""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from ...diagnostics import hang_text, stream_text
from ...diagnostics.findings import Site
from ...diagnostics.hang_text import Blocked
from ...log.records import RecordKind, Stall, Sync, Wait
from ...log.stacks import frames, make_site
from ...log.tables import Log
from ...pipes import HOST

Graph = dict[int, set[int]]
"""For each rank that waits, the others that it waits for."""


@dataclass
class Waiter:
    stall: Stall
    text: Blocked
    waits_for: set[int] = field(default_factory=set)
    """The ranks that the log points to. Its own rank stands for its other cores."""
    is_guess: bool = False
    """Whether `waits_for` is only who could send, since nothing shows whose signal is missing."""
    is_unmet: bool = False
    """Whether it has had signals, and nothing shows that another is due."""

    @property
    def rank(self) -> int:
        return self.text.site.rank


def stall_site(log: Log, rank: int, stall: Stall) -> Site:
    site = make_site(log.sites, stall.site, rank, stall.core, stall.lane)
    if site.has_pipes:  # which of the job's launches it is stuck in matters as much as the kernel's line
        site = replace(site, callers=(*site.callers, *frames(log.sites, log.launches[rank][stall.launch - 1].site)))
    return site


def by_line(waiters: list[Waiter]) -> list[list[Waiter]]:
    groups: dict[object, list[Waiter]] = {}
    for each in waiters:
        site = each.text.site
        groups.setdefault((site.file, site.line, site.callers, each.text.fix), []).append(each)
    return list(groups.values())


def ranks_of(waiters: list[Waiter]) -> tuple[int, ...]:
    return tuple(sorted({each.rank for each in waiters}))


def wait_for_graph(waiters: list[Waiter], *, with_guesses: bool) -> Graph:
    graph: Graph = {each.rank: set() for each in waiters}
    for each in waiters:
        if with_guesses or not each.is_guess:
            graph[each.rank] |= each.waits_for - {each.rank}
    return graph


def diagnose(log: Log, stall: Stall, site: Site) -> Waiter:
    match stall.wait:
        case Wait.PIPE_FLAG:  # with `missing`, its set has been issued, behind another wait
            text = hang_text.pipe_flag(site, stall.subject, is_set_issued=bool(stall.missing))
            return Waiter(stall, text, {site.rank} if stall.missing else set())
        case Wait.UNIT_FLAG:
            return Waiter(stall, hang_text.unit_flag(site, stall.subject))
        case Wait.CROSS_CORE_FLAG | Wait.SYNC_ALL:
            return _for_other_cores(log, stall, site)
        case Wait.HOST_BARRIER:
            arrived = {rank for rank, ending in log.endings.items() if any(s.wait is stall.wait for s in ending.stalls)}
            return Waiter(stall, hang_text.host_barrier(site), set(range(log.ranks)) - arrived)
        case Wait.HCCL:
            return Waiter(stall, hang_text.waiting(site, "an HCCL task"), {site.rank})
        case Wait.COLLECTIVE:
            arrived = {r for r, ending in log.endings.items() if any(s.subject == stall.subject for s in ending.stalls)}
            return Waiter(stall, hang_text.collective(site, stall.subject), set(stall.missing) - arrived)
        case Wait.THREADS if threads := stall.threads:
            site = replace(site, thread=threads.thread)
            text = hang_text.polling_thread(site, stall.subject, threads.saw, threads.awaited, stall.turns)
            text = text._replace(seen=threads.seen)
            if threads.masked_writer >= 0:
                text = hang_text.masked_writer(text, threads.masked_writer, threads.writes_at)
            return Waiter(stall, text, {threads.owner} - {site.rank})
        case Wait.ENDLESS:
            return Waiter(stall, hang_text.endless_loop(site))
        case Wait.LIMIT:
            return Waiter(stall, hang_text.instruction_limit(site, stall.turns))
    raise AssertionError(stall.wait)


def holds_every_core(log: Log, waiter: Waiter) -> Blocked:
    """Blocks beyond the chip's cores start only when another has ended."""
    ending, chip = log.endings[waiter.rank], log.chip
    launch, own = (log.launches[waiter.rank][number - 1] for number in (ending.unstarted_launch, waiter.stall.launch))
    if launch is not own and waiter.text.site.has_pipes:
        return stream_text.no_free_core(waiter.text, own.kernel, launch.kernel, chip.name)
    unstarted = range(launch.blocks - ending.unstarted_blocks, launch.blocks)
    limit = chip.vector_cores if launch.kind == "vector" else chip.cube_cores
    return hang_text.no_free_core(waiter.text, launch.kernel, launch.kind, unstarted, chip.name, limit)


def _for_other_cores(log: Log, stall: Stall, site: Site) -> Waiter:
    ending, is_barrier = log.endings[site.rank], stall.wait is Wait.SYNC_ALL
    text = hang_text.other_cores(site, None if is_barrier else stall.subject)
    siblings = [each for each in ending.stalls if each.launch == stall.launch and each.core != HOST]
    elsewhere = {each.core for each in siblings if (each.wait, each.subject) != (stall.wait, stall.subject)}
    if elsewhere & set(stall.missing) or (elsewhere and not stall.missing):
        return Waiter(stall, text, {site.rank})
    if not stall.missing:
        text = (not is_barrier and _sets_used_up(log, stall, text)) or hang_text.never_set(text)
    elif not ending.unstarted_blocks:
        are_waiting = set(stall.missing) <= {each.core for each in ending.stalls}
        text = hang_text.absent_cores(text, stall.missing, is_barrier=is_barrier, are_waiting=are_waiting)
    return Waiter(stall, text)


def _sets_used_up(log: Log, stall: Stall, text: Blocked) -> Blocked | None:
    """If the core's earlier waits for that cross-core flag were answered."""
    rank = text.site.rank
    own = log.of_rank[rank]
    rows = log.records[own]
    of_flags = (rows["launch"] == (stall.launch or len(log.launches[rank]))) & (rows["detail"] == Sync.CROSS_CORE_FLAG)
    is_wait = (rows["op"] == RecordKind.ACQUIRE) & (rows["core"] == stall.core) & (rows["offset"] == int(stall.subject))
    keys = rows["ref"][of_flags & is_wait]
    sets = own[of_flags & (rows["op"] == RecordKind.RELEASE) & np.isin(rows["ref"], keys)]
    setters = set(log.records["core"][sets].tolist())
    if not setters or len(sets) != len(keys) * len(setters):
        return None
    have_ended = setters.isdisjoint(each.core for each in log.endings[rank].stalls)
    return hang_text.sets_used_up(text, setters, log.site(int(sets[-1])), len(keys), have_ended=have_ended)
