"""The causes of a job that stopped before its end. Ranks that merely wait for a cause are only counted.

It builds the wait-for graph of classic deadlock detection, over ranks. A poll does not name its sender, so the edges
are inferred, by commsim's own rules in `stalls`, `polls` and `senders`. What no single wait explains goes to `cycles`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from ...diagnostics import hang_text
from ...diagnostics.findings import Finding, WaitEdge
from ...log.records import Stall, Wait
from ...log.tables import Log
from . import stalls, stream_order
from .cycles import diagnose_cycle
from .happens_before import HappensBefore
from .polls import StalledPolls
from .stalls import Graph, Waiter, by_line, ranks_of, wait_for_graph


def check(order: HappensBefore) -> Iterator[Finding]:
    """Nothing if a rank has failed: that is the finding, and it is no news that the others wait for it."""
    log = order.log
    if any(ending.failed for ending in log.endings.values()):
        return
    polls = StalledPolls(order)
    waiters = [_diagnose(log, polls, rank, stall) for rank, e in sorted(log.endings.items()) for stall in e.stalls]
    returned = {rank for rank, ending in log.endings.items() if not ending.stalls}
    for waiter in waiters:
        if waiter.stall.wait is not Wait.POLL:
            waiter.waits_for = waiter.waits_for & returned or waiter.waits_for
    graph = wait_for_graph(waiters, with_guesses=True)
    causes = by_line([waiter for waiter in waiters if waiter.text.cause]) or _abandoned(log, waiters, returned)
    explained = _waiting_for({waiter.rank for group in causes for waiter in group}, graph)
    causes += _abandoned(log, [waiter for waiter in waiters if waiter.rank not in explained], returned)
    explained = _waiting_for({waiter.rank for group in causes for waiter in group}, graph)
    for group in causes:
        yield _finding(group, group[:1], waiters)
        if group[0].stall.wait is Wait.PIPE_FLAG:
            event = hang_text.unanswered_wait(group[0].text, group[0].stall.subject)
            yield replace(event, count=len(group), ranks=ranks_of(group))
    if rest := [waiter for waiter in waiters if waiter.rank not in explained]:
        yield _finding(*diagnose_cycle(log, rest, graph), waiters)


def _diagnose(log: Log, polls: StalledPolls, rank: int, stall: Stall) -> Waiter:
    site = stalls.stall_site(log, rank, stall)
    found = polls.diagnose(stall, site) if stall.wait is Wait.POLL else stalls.diagnose(log, stall, site)
    if log.endings[rank].unstarted_blocks and not found.text.cause:
        found.text = stalls.holds_every_core(log, found)
    elif stall.wait is Wait.POLL and found.waits_for <= {rank} and not found.text.cause:
        found.text = stream_order.held_back_launch(log, stall, found.text)
    return found


def _edges(waiters: list[Waiter]) -> tuple[WaitEdge, ...]:
    """The cores of a rank that wait alike share one."""
    cores: dict[WaitEdge, list[str]] = {}
    for waiter in waiters:
        edge = waiter.text.edge(waiter.waits_for, waiter.is_guess)
        cores.setdefault(edge, []).append(hang_text.core_name(waiter.text.site))
    return tuple(replace(edge, cores=tuple(dict.fromkeys(names))) for edge, names in cores.items())


def _abandoned(log: Log, waiters: list[Waiter], returned: set[int]) -> list[list[Waiter]]:
    """Those that wait for a rank whose `main` has returned."""
    found = [waiter for waiter in waiters if waiter.waits_for & returned]
    for waiter in found:
        senders, is_guess = waiter.waits_for & returned, waiter.is_guess
        have_launched = any(log.launches[rank] for rank in senders) or not log.launches[waiter.rank]
        waiter.text = hang_text.senders_returned(waiter.text, senders, is_guess=is_guess, have_launched=have_launched)
    return by_line(sorted(found, key=lambda waiter: waiter.is_guess))


def _waiting_for(ranks: set[int], graph: Graph) -> set[int]:
    """Those ranks, and all that wait for them directly or through others."""
    reached = set(ranks)
    while more := {rank for rank, targets in graph.items() if rank not in reached and targets & reached}:
        reached |= more
    return reached


def _finding(group: list[Waiter], shown: list[Waiter], waiters: list[Waiter]) -> Finding:
    ranks = ranks_of(group)
    known, possible = (
        len(_waiting_for(set(ranks), wait_for_graph(waiters, with_guesses=each))) - len(ranks) for each in (False, True)
    )
    finding = hang_text.hang(group[0].text, [waiter.text.site for waiter in shown], ranks, known, possible - known)
    why = finding.why + hang_text.watchdog(group[0].stall.trap)
    return replace(finding, why=why, count=len(group), waits=_edges(waiters))
