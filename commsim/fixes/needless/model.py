"""The cores' traces, played under the rules of ordering with some of their flags and barriers changed.

It only chooses what is worth a replay. So it may know less than the machine does, and no advice rests on it alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ..._engine import Counts, Ordering, entry, join, pack
from ...check.online.sync_trace import ALL_PIPES, Act, Event
from ...pipes import GM_PIPES, TIMELINES, Timeline

Changes = Mapping[int, int | None]
"""By site: None takes the instruction away, and a timeline makes it a barrier of that one."""
_ALL_OF_GM = pack([2**31 - 1 if each in GM_PIPES else 0 for each in range(TIMELINES)])
_S, _SCALAR_STORE = int(Timeline.S), int(Timeline.SCALAR_STORE)


class Trace:
    def __init__(self, events: tuple[Event, ...], orders_vector_pipe: bool) -> None:
        self.events = events
        self.sites = {each.site for each in events}
        self.pairs = dict(_pairs(events))
        """The place of each wait's set."""
        self._orders_vector_pipe = orders_vector_pipe

    def holds(self, changes: Changes, new: Changes, in_gm_too: bool) -> bool:
        """A conflict that was not ordered before is the business of automatic synchronisation."""
        for (event, before), (_, clock) in zip(self._clocks(changes), self._clocks({**changes, **new}), strict=True):
            if clock != before:
                conflicts = join(event.detail, _ALL_OF_GM) if in_gm_too and event.act is Act.GM_ACCESS else event.detail
                if any(
                    entry(clock, each) < min(entry(before, each), entry(conflicts, each)) for each in range(TIMELINES)
                ):
                    return False
        return True

    def _clocks(self, changes: Changes) -> Iterator[tuple[Event, int]]:
        order, carried = Ordering(Counts(), self._orders_vector_pipe), dict[int, int]()
        for place, event in enumerate(self.events):
            act, timeline, _, site = event
            if act <= Act.GM_ACCESS:
                if timeline == _S:
                    yield event, order.scalar_load(site)[2] if act is Act.GM_ACCESS else order.scalar_clock()
                elif timeline == _SCALAR_STORE:
                    yield event, order.scalar_store(site)[2]
                else:
                    yield event, order.begin(timeline, order.at_issue, site)[2]
            elif (changed := changes.get(site, timeline)) is None:
                continue
            elif act is Act.SET:
                carried[place] = order.release(timeline, order.at_issue)
            elif act is Act.WAIT:
                order.acquire(timeline, carried.get(self.pairs.get(place, -1), 0))
            elif changed == ALL_PIPES:
                order.barrier_all()
            else:
                order.pipe_barrier(changed)


def all_hold(traces: Iterable[Trace], changes: Changes, new: Changes, in_gm_too: bool) -> bool:
    """Whether the accesses that conflict in local memory stay in order; and, if asked, all accesses to GM."""
    return all(each.sites.isdisjoint(new) or each.holds(changes, new, in_gm_too) for each in traces)


def _pairs(events: Iterable[Event]) -> Iterator[tuple[int, int]]:
    places: defaultdict[tuple[Act, int], list[int]] = defaultdict(list)
    for place, event in enumerate(events):
        if event.act in (Act.SET, Act.WAIT):
            places[event.act, event.detail].append(place)
    for (act, flag), waits in [*places.items()]:
        if act is Act.WAIT:
            yield from zip(waits, places[Act.SET, flag], strict=False)
