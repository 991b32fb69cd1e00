"""Hangs in which no wait has a cause of its own, so that the waits may be waiting for each other.

It reduces the wait-for graph by dropping ranks that nobody waits for. Which line it then blames is commsim's own rule.
Guessed edges help to choose that line, but only known ones make a cycle.
"""

from collections.abc import Collection

from ...diagnostics import hang_text
from ...diagnostics.findings import Site
from ...log.records import Wait
from ...log.tables import Log
from .stalls import Graph, Waiter, by_line, ranks_of, wait_for_graph

_MOST_SITES = 4


def diagnose_cycle(log: Log, waiters: list[Waiter], graph: Graph) -> tuple[list[Waiter], list[Waiter]]:
    """The waiters in the cycle, and one to show for each of their lines. The first is given the diagnosis."""
    ranks = _far_end({waiter.rank for waiter in waiters}, graph)
    polling = {waiter.rank for waiter in waiters if waiter.stall.wait is Wait.POLL}
    inside = [w for w in waiters if w.rank in ranks and not (w.stall.wait is Wait.SYNC_ALL and w.rank in polling)]
    # The line with the fewest ranks comes first: a rank that waits where no other does is the odd one out.
    groups = sorted(by_line(inside), key=lambda group: (len(ranks_of(group)), group[0].stall.wait is not Wait.POLL))
    first = groups[0][0]
    own = [each for each in inside if each.rank == first.rank]
    if len(groups) == 1 and all(each.is_unmet for each in inside):
        first.text = hang_text.unmet_condition(first.text)
    elif graph[first.rank] & ranks:
        first.text = _between_ranks(log, groups[:_MOST_SITES], ranks, _wait_for_each_other(inside))
    elif len({each.stall.site for each in own}) > 1:
        first.text = hang_text.cycle_within_rank(first.text, is_one_core=len({each.stall.core for each in own}) == 1)
    else:
        first.text = hang_text.no_running_writer(first.text)
    return [waiter for group in groups for waiter in group], [group[0] for group in groups[:_MOST_SITES]]


def _far_end(ranks: set[int], graph: Graph) -> set[int]:
    """Without those that only wait for the rest."""
    while (kept := {r for r in ranks if not graph[r] & ranks or any(r in graph[other] for other in ranks)}) != ranks:
        ranks = kept
    return ranks


def _wait_for_each_other(waiters: list[Waiter]) -> bool:
    """Whether each of their ranks is known to wait for one of the others, and to be awaited by one."""
    known = wait_for_graph(waiters, with_guesses=False)
    return all(targets & known.keys() for targets in known.values()) and known.keys() <= set().union(*known.values())


def _between_ranks(log: Log, groups: list[list[Waiter]], ranks: set[int], is_cycle: bool) -> hang_text.Blocked:
    steps: list[tuple[tuple[int, ...], Site | None, frozenset[int]]] = [
        (ranks_of(group), group[0].text.site, whom)
        for group in groups
        if (whom := frozenset(rank for waiter in group if not waiter.is_guess for rank in waiter.waits_for))
    ]
    if len(groups) == 1:
        steps = [((w.rank,), None, frozenset(w.waits_for)) for w in groups[0] if w.waits_for and not w.is_guess]
        steps = list(dict.fromkeys(steps))[:_MOST_SITES]
    text = hang_text.all_waiting(groups[0][0].text, ranks, steps, is_cycle=is_cycle)
    odd, rest = ranks_of(groups[0]), ranks - set(ranks_of(groups[0]))
    other = next((waiter for group in groups[1:] for waiter in group if waiter.rank in rest), None)
    if other is None or len(odd) >= len(rest):
        return text
    kernels = ([launch.kernel for launch in log.begun_launches(each.rank)] for each in (groups[0][0], other))
    are_calls_unlike = any(one != another for one, another in zip(*kernels, strict=False))
    positions = _position(log, odd, groups[0][0]), _position(log, rest, other)
    return hang_text.out_of_step(text, *positions, is_known=is_cycle or are_calls_unlike)


def _position(log: Log, ranks: Collection[int], waiter: Waiter) -> hang_text.Position:
    launches = log.launches[waiter.rank][: waiter.stall.launch or None]
    return hang_text.Position(ranks, waiter.text.site, launches[-1].kernel if launches else "", len(launches))
