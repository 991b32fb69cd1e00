"""A job that stopped before its end: the causes, with those that merely wait for them counted."""

from collections.abc import Iterator

from ...diagnostics.advice import ranges
from ...diagnostics.findings import Finding, Kind, WaitEdge
from ...log.records import Stall, Wait
from ...log.tables import Log
from . import stalls
from .cycles import describe_cycle
from .happens_before import HappensBefore
from .polls import StalledPolls
from .stalls import Waiter, by_line, ranks_of

_DIAGNOSES = {
    Wait.THREADS: stalls.in_threads,
    Wait.PIPE_FLAG: stalls.at_pipe_flag,
    Wait.UNIT_FLAG: stalls.at_unit_flag,
    Wait.CROSS_CORE_FLAG: stalls.at_signal,
    Wait.SYNC_ALL: stalls.at_signal,
    Wait.HOST_BARRIER: stalls.at_host_barrier,
    Wait.LIMIT: stalls.at_limit,
    Wait.ENDLESS: stalls.at_limit,
}


def describe_hangs(order: HappensBefore) -> Iterator[Finding]:
    """Nothing if a rank has failed: that is the finding, and it is no news that the others wait for it."""
    log = order.log
    if any(ending.failed for ending in log.endings.values()):
        return
    polls = StalledPolls(order)
    waiters = [_diagnose(log, polls, rank, stall) for rank, e in sorted(log.endings.items()) for stall in e.stalls]
    returned = {rank for rank, ending in log.endings.items() if not ending.stalls}
    graph: dict[int, set[int]] = {waiter.rank: set() for waiter in waiters}
    for waiter in waiters:
        waiter.waits_for = waiter.waits_for & returned or waiter.waits_for
        graph[waiter.rank] |= waiter.waits_for - {waiter.rank}
    edges = tuple(
        dict.fromkeys(WaitEdge(w.rank, tuple(sorted(w.waits_for)), w.wants.replace("`", "")) for w in waiters)
    )
    causes = _own_causes(waiters) or _abandoned(waiters, returned)
    explained = _waiting_for({waiter.rank for group in causes for waiter in group}, graph)
    causes += _abandoned([waiter for waiter in waiters if waiter.rank not in explained], returned)
    explained = _waiting_for({waiter.rank for group in causes for waiter in group}, graph)
    for group in causes:
        yield _finding(group, group[:1], graph, edges)
        if group[0].stall.wait is Wait.PIPE_FLAG:
            message = f"a wait for flag {group[0].stall.subject} has no set to answer it"
            yield Finding(
                Kind.EVENT, message, (group[0].site,), count=len(group), ranks=ranks_of(group), fix=group[0].fix
            )
    if rest := [waiter for waiter in waiters if waiter.rank not in explained]:
        yield _finding(*describe_cycle(log, rest, graph), graph, edges)


def _diagnose(log: Log, polls: StalledPolls, rank: int, stall: Stall) -> Waiter:
    found = polls.diagnose(rank, stall) if stall.wait is Wait.POLL else _DIAGNOSES[stall.wait](log, rank, stall)
    if log.endings[rank].unstarted_blocks and not found.cause:
        stalls.holds_every_core(log, found)
    return found


def _own_causes(waiters: list[Waiter]) -> list[list[Waiter]]:
    return by_line([waiter for waiter in waiters if waiter.cause])


def _abandoned(waiters: list[Waiter], returned: set[int]) -> list[list[Waiter]]:
    """Those that wait for a rank whose `main` has returned."""
    found = [waiter for waiter in waiters if waiter.waits_for & returned]
    for waiter in found:
        has = "has" if len(waiter.waits_for) == 1 else "have"
        waiter.cause = (
            f"rank {waiter.rank} waits for {waiter.wants}, but {ranges(waiter.waits_for)} {has} returned from `main`"
        )
    return by_line(found)


def _waiting_for(ranks: set[int], graph: dict[int, set[int]]) -> set[int]:
    """Those ranks, and all that wait for them directly or through others."""
    reached = set(ranks)
    while more := {rank for rank, targets in graph.items() if rank not in reached and targets & reached}:
        reached |= more
    return reached


def _finding(
    group: list[Waiter], shown: list[Waiter], graph: dict[int, set[int]], edges: tuple[WaitEdge, ...]
) -> Finding:
    first, ranks = group[0], ranks_of(group)
    message = first.cause
    if others := len(_waiting_for(set(ranks), graph)) - len(ranks):
        message += f"; {others} other {'rank waits' if others == 1 else 'ranks wait'} for {ranges(ranks)}"
    sites = (*(waiter.site for waiter in shown), *(first.evidence if len(shown) == 1 else ()))
    return Finding(
        Kind.DEADLOCK, message, sites, count=len(group), ranks=ranks, why=first.why, fix=first.fix, waits=edges
    )
