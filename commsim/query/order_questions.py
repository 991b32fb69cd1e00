"""Why one record happens before another, or where the way from one to the other breaks."""

from functools import cached_property
from itertools import pairwise, product

from ..check.offline.analysis import happens_before
from ..check.offline.happens_before import HappensBefore
from ..check.offline.paths import intended_path
from .answers import Access, Link, Ordering, Record
from .index import Index


class Explainer:
    def __init__(self, index: Index) -> None:
        self._index = index

    @cached_property
    def _order(self) -> HappensBefore:
        return happens_before(self._index.files.log)

    def explain(self, one: int, other: int) -> Ordering:
        """In whichever direction the two are ordered; else in the one that lacks the fewest edges."""
        describe = self._index.describe
        for first, second in ((one, other), (other, one)):
            if chain := self._order.chain(first, second):
                links = [self._link(source, target, True) for source, target in pairwise(self._shortened(chain))]
                return Ordering(describe(first), describe(second), True, links)
        way = self._nearest_way(one, other)
        links = [self._link(a, b, bool(self._order.precedes(a, b))) for a, b in pairwise(way)]
        return Ordering(describe(way[0]), describe(way[-1]), False, links)

    def _shortened(self, chain: list[int]) -> list[int]:
        """Without the records in the middle of one core's stretch, where its two ends are ordered by themselves."""
        core = self._index.log.core_key[chain]
        return [
            each for at, each in enumerate(chain) if not 0 < at < len(chain) - 1 or len({*core[at - 1 : at + 2]}) > 1
        ]

    def _nearest_way(self, one: int, other: int) -> list[int]:
        """The way that the author seems to have meant, as a finding's advice has it; else straight across."""
        first, second = sorted((one, other))
        for siblings_too, (start, goal) in product((False, True), ((first, second), (second, first))):
            if hops := intended_path(self._order, start, goal, siblings_too):
                return list(dict.fromkeys(record for hop in hops for record in (hop.first, hop.second)))
        return [first, second]

    def _link(self, source: int, target: int, holds: bool) -> Link:
        a, b = self._index.describe(source), self._index.describe(target)
        if self._index.log.core_key[source] == self._index.log.core_key[target]:
            return Link(a, b, _within_core(a, b, holds), holds)
        if not holds:
            return Link(a, b, "no flag or barrier leads from the one core to the other", holds)
        if b.kind is Access.ACQUIRE:
            return Link(a, b, b.subject, holds)
        return Link(a, b, f"the poll saw this {a.kind}", holds)


def _within_core(a: Record, b: Record, holds: bool) -> str:
    if not holds:
        if a.pipe == b.pipe:
            return f"no barrier orders the two on {a.pipe}"
        return f"no flag leads from {a.pipe} to {b.pipe} between the two"
    if a.pipe == "S" and a.kind in (Access.LOAD, Access.POLL, Access.ACQUIRE, Access.RELEASE):
        return "program order: what the scalar unit waits for precedes all that it issues later"
    if b.kind is Access.RELEASE:
        return f"the {b.subject} waits for {a.pipe}"
    if a.pipe == b.pipe:
        return f"a barrier or flags order the two on {a.pipe}"
    return f"flags or a barrier lead from {a.pipe} to {b.pipe}"
