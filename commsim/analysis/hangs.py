"""A job that stopped before its end: the causes, with those that merely wait for them counted."""

from collections.abc import Iterator

from ..log.advice import ranges
from ..log.findings import Finding, Kind, WaitEdge
from ..log.records import Stall, Wait
from ..log.tables import Log
from . import stalls
from .order import HappensBefore
from .polls import StalledPolls
from .stalls import Waiter

_MOST_SITES = 4
_DIAGNOSES = {
    Wait.PIPE_FLAG: stalls.at_pipe_flag,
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
                Kind.EVENT, message, (group[0].site,), count=len(group), ranks=_ranks(group), fix=group[0].fix
            )
    if rest := [waiter for waiter in waiters if waiter.rank not in explained]:
        yield _cycle(rest, graph, edges, returned)


def _diagnose(log: Log, polls: StalledPolls, rank: int, stall: Stall) -> Waiter:
    found = polls.diagnose(rank, stall) if stall.wait is Wait.POLL else _DIAGNOSES[stall.wait](log, rank, stall)
    if log.endings[rank].unstarted_blocks and not found.cause:
        stalls.holds_every_core(log, found)
    return found


def _by_line(waiters: list[Waiter]) -> list[list[Waiter]]:
    groups: dict[object, list[Waiter]] = {}
    for waiter in waiters:
        groups.setdefault((waiter.site.file, waiter.site.line, waiter.fix), []).append(waiter)
    return list(groups.values())


def _own_causes(waiters: list[Waiter]) -> list[list[Waiter]]:
    return _by_line([waiter for waiter in waiters if waiter.cause])


def _abandoned(waiters: list[Waiter], returned: set[int]) -> list[list[Waiter]]:
    """Those that wait for a rank whose `main` has returned."""
    found = [waiter for waiter in waiters if waiter.waits_for & returned]
    for waiter in found:
        has = "has" if len(waiter.waits_for) == 1 else "have"
        waiter.cause = (
            f"rank {waiter.rank} waits for {waiter.wants}, but {ranges(waiter.waits_for)} {has} returned from `main`"
        )
    return _by_line(found)


def _waiting_for(ranks: set[int], graph: dict[int, set[int]]) -> set[int]:
    """Those ranks, and all that wait for them directly or through others."""
    reached = set(ranks)
    while more := {rank for rank, targets in graph.items() if rank not in reached and targets & reached}:
        reached |= more
    return reached


def _cycle(
    waiters: list[Waiter], graph: dict[int, set[int]], edges: tuple[WaitEdge, ...], returned: set[int]
) -> Finding:
    """No wait has a cause of its own, so the ranks at the far end of the wait-for graph wait for each other."""
    core = {waiter.rank for waiter in waiters}
    while (inner := {rank for rank in core if not graph[rank] & core or any(rank in graph[r] for r in core)}) != core:
        core = inner
    # Of one rank's cores, those that poll lead the others, which sit at a barrier.
    inside = sorted((w for w in waiters if w.rank in core), key=lambda w: w.stall.wait is not Wait.POLL)
    polling = {waiter.rank for waiter in inside if waiter.stall.wait is Wait.POLL}
    inside = [w for w in inside if w.stall.wait is Wait.POLL or w.rank not in polling or not _only_siblings(w)]
    first, shown = inside[0], [group[0] for group in _by_line(inside)][:_MOST_SITES]
    if graph[first.rank] & core:
        first.cause = f"{ranges(core)} wait for each other"
        steps = [
            f"rank {w.rank} waits for {w.wants} from {ranges(w.waits_for)}" for w in _one_a_rank(inside) if w.waits_for
        ]
        first.why = "; ".join([*steps[:_MOST_SITES], *filter(None, [first.why and f"of {first.wants}, {first.why}"])])
        first.fix = "signal before waiting, so that no wait depends on a signal that comes after another wait"
    elif len({each.stall.site for each in inside if each.rank == first.rank}) > 1:
        is_one_core = len({each.stall.core for each in inside if each.rank == first.rank}) == 1
        parts = f"pipes of {first.site.actor}" if is_one_core else f"cores of rank {first.rank}"
        first.cause = f"the {parts} wait for each other"
    else:
        first.cause = f"{first.site.actor} waits for {first.wants}, and no core that could write it is still running"
        if returned:
            first.why += f"; {ranges(returned)} returned from `main`"
    return _finding(inside, shown, graph, edges)


def _only_siblings(waiter: Waiter) -> bool:
    return waiter.stall.wait is Wait.SYNC_ALL and waiter.waits_for == {waiter.rank}


def _one_a_rank(waiters: list[Waiter]) -> list[Waiter]:
    return list({waiter.rank: waiter for waiter in reversed(waiters)}.values())[::-1]


def _ranks(waiters: list[Waiter]) -> tuple[int, ...]:
    return tuple(sorted({waiter.rank for waiter in waiters}))


def _finding(
    group: list[Waiter], shown: list[Waiter], graph: dict[int, set[int]], edges: tuple[WaitEdge, ...]
) -> Finding:
    first, ranks = group[0], _ranks(group)
    message = first.cause
    if others := len(_waiting_for(set(ranks), graph)) - len(ranks):
        message += f"; {others} other {'rank waits' if others == 1 else 'ranks wait'} for {ranges(ranks)}"
    sites = (*(waiter.site for waiter in shown), *(first.evidence if len(shown) == 1 else ()))
    return Finding(
        Kind.DEADLOCK, message, sites, count=len(group), ranks=ranks, why=first.why, fix=first.fix, waits=edges
    )
