"""The orders that test a counting barrier in each of its turns, and for each of its threads.

Whoever arrives last has seen all the adds, however weak its wait is. So in two orders, two different warps arrive last
in every turn. A wait that ends too soon may still follow the adds that its data needs, by chance. So each warp with
which it shares data is then made to arrive last too. A sound barrier gets no such order.
"""

from collections.abc import Hashable, Iterator
from itertools import chain, islice, zip_longest

from ...check.offline.simt.threads import Threads
from ..pauses import Point
from .counters import Barrier, Counters, find_counters

Pauses = tuple[Point, ...]
_MOST_WAITS = 16  # of one run


class WeakBarriers:
    def __init__(self, first: Threads) -> None:
        self.further: list[Pauses] = []
        """Those beyond the two of each barrier, where it matters just who comes late."""
        self.words: set[int] = set()
        """Their keys in the first run. No other order need delay an add there."""
        self._untried: list[Pauses] = []
        self._suspected: set[Hashable] = set()
        if (counters := find_counters(first.elements)) is None:
            return
        self.words = counters.words()
        for group in _side_by_side(counters.barriers()):
            orders = [tuple(chain(*each)) for each in zip_longest(*map(_last_arrivals, group), fillvalue=())]
            self._untried += orders[:2]
            self.further += orders[2:]
        self._suspect(counters)

    def note(self, threads: Threads) -> None:
        """Of a further order."""
        if (counters := find_counters(threads.elements)) is not None:
            self._suspect(counters)

    def orders(self) -> Iterator[Pauses]:
        """Also those that are noted meanwhile."""
        tried: set[Pauses] = set()
        while self._untried:
            if (pauses := self._untried.pop(0)) not in tried:
                tried.add(pauses)
                yield pauses

    def _suspect(self, counters: Counters) -> None:
        """The likeliest orders go before all others."""
        waits = [*islice((each for each in counters.early_waits() if each.kind not in self._suspected), _MOST_WAITS)]
        self._suspected.update(each.kind for each in waits)
        orders = [each for each in chain(*zip_longest(*map(counters.sharing, waits), fillvalue=())) if each]
        self._untried = [*orders[:2], *self._untried, *orders[2:]]


def _last_arrivals(barrier: Barrier) -> list[Pauses]:
    """For each order, its slow warps. They go on one after the other.

    A test for the last ticket can be wrong only with the one before it, so each warp is made to draw that.
    """
    warps = barrier.warps
    if barrier.has_tickets and len(warps) > 2:
        return [(warps[n - 1], warp) for n, warp in enumerate(warps)]
    return [(warp,) for warp in ((warps[0], warps[-1]) if barrier.is_even else warps)]


def _side_by_side(barriers: list[Barrier]) -> list[list[Barrier]]:
    """Those that have no core in common share their orders."""
    groups: list[tuple[set[tuple[int, int]], list[Barrier]]] = []
    for barrier in barriers:
        cores = {warp[:2] for warp in barrier.warps}
        if (group := next((each for each in groups if each[0].isdisjoint(cores)), None)) is None:
            groups.append(group := (set(), []))
        group[0].update(cores)
        group[1].append(barrier)
    return [group for _, group in groups]
