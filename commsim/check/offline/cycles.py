"""Hangs in which no wait has a cause of its own, so that the waits must be waiting for each other."""

from ...diagnostics.advice import place, ranges
from ...log.records import Wait
from ...log.tables import Log
from .stalls import Waiter, by_line, ranks_of

_MOST_SITES = 4


def describe_cycle(log: Log, waiters: list[Waiter], graph: dict[int, set[int]]) -> tuple[list[Waiter], list[Waiter]]:
    """The waiters in the cycle, and one to show for each of their lines. The first is given the diagnosis."""
    ranks = _far_end({waiter.rank for waiter in waiters}, graph)
    polling = {waiter.rank for waiter in waiters if waiter.stall.wait is Wait.POLL}
    inside = [w for w in waiters if w.rank in ranks and not (w.stall.wait is Wait.SYNC_ALL and w.rank in polling)]
    # The line with the fewest ranks comes first: a rank that waits where no other does is the odd one out.
    groups = sorted(by_line(inside), key=lambda group: (len(ranks_of(group)), group[0].stall.wait is not Wait.POLL))
    first = groups[0][0]
    own = [each for each in inside if each.rank == first.rank]
    if len(groups) == 1 and all(each.is_guess and each.evidence for each in inside):
        first.cause = f"{first.site.actor} waits for {first.wants}, and the signals that it has had do not end the wait"
        first.why += "; every core that could send another is waiting too, or has ended"
        first.fix = "compare the loop's condition with what is sent: the word, the value, and the number of signals"
    elif graph[first.rank] & ranks:
        _between_ranks(log, first, groups[:_MOST_SITES], ranks)
    elif len({each.stall.site for each in own}) > 1:
        is_one_core = len({each.stall.core for each in own}) == 1
        parts = f"pipes of {first.site.actor}" if is_one_core else f"cores of rank {first.rank}"
        first.cause = f"the {parts} wait for each other"
    else:
        first.cause = f"{first.site.actor} waits for {first.wants}, and no core that could write it is still running"
    return [waiter for group in groups for waiter in group], [group[0] for group in groups[:_MOST_SITES]]


def _far_end(ranks: set[int], graph: dict[int, set[int]]) -> set[int]:
    """Without those that only wait for the rest."""
    while (kept := {r for r in ranks if not graph[r] & ranks or any(r in graph[other] for other in ranks)}) != ranks:
        ranks = kept
    return ranks


def _between_ranks(log: Log, first: Waiter, groups: list[list[Waiter]], ranks: set[int]) -> None:
    first.cause = f"{ranges(ranks)} wait for each other"
    first.fix = "signal before waiting, so that no wait depends on a signal that comes after another wait"
    steps = [
        f"{ranges(ranks_of(group))} {'waits' if len(ranks_of(group)) == 1 else 'wait'} at {place(group[0].site)} for "
        f"{ranges(set().union(*(waiter.waits_for for waiter in group)))}"
        for group in groups
        if group[0].waits_for
    ]
    if len(groups) == 1:
        steps = [f"rank {w.rank} waits for {ranges(w.waits_for)}" for w in groups[0] if w.waits_for and not w.is_guess]
        steps = list(dict.fromkeys(steps))[:_MOST_SITES]
    first.why = "; ".join(filter(None, [*steps, first.why]))
    odd, rest = ranks_of(groups[0]), ranks - set(ranks_of(groups[0]))
    other = next((waiter for group in groups[1:] for waiter in group if waiter.rank in rest), None)
    if other is not None and len(odd) < len(rest) and _position(log, first) != _position(log, other):
        first.cause = (
            f"{ranges(odd)} {'is' if len(odd) == 1 else 'are'} out of step, waiting {_position(log, first)} while "
            f"{ranges(rest)} wait {_position(log, other)}"
        )
        first.fix = "let every rank make the same calls in the same order, even one with no work"


def _position(log: Log, waiter: Waiter) -> str:
    if waiter.site.core_kind == "host":
        return f"at {place(waiter.site)}"
    launches = log.launches[waiter.rank]
    return f"in `{launches[-1].kernel}` (launch {len(launches)})"
