"""The order that the author seems to have meant: a path of signals that only lacks an edge within a core.

It is Dijkstra's shortest-path search, backwards from the later access. An edge costs 1 if it is missing, and else 0.
"""

from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from ...pipes import Timeline
from .happens_before import HappensBefore

_MOST_GAPS = 2
_MOST_STEPS = 200_000


class Hop(NamedTuple):
    """From one record to a later one of the same core."""

    first: int
    second: int
    is_ordered: bool


def intended_path(order: HappensBefore, start: int, goal: int, siblings_too: bool = False) -> list[Hop] | None:
    """The hops from `start` to `goal` with the fewest gaps. A signal leads from each hop's end to the next hop.

    With `siblings_too`, a gap may also lead from one core to another of the same launch.
    """
    timelines, log = order.timelines, order.log
    # The log has a path's records in order, except for a scalar store, which it has late, and for a leap between cores.
    earliest = -1 if siblings_too or timelines.timeline[start] == Timeline.WRITE_BACK else start
    tie, steps = count(), 0
    queue: list[tuple[int, int, int, list[Hop]]] = [(0, next(tie), goal, [])]
    reached: dict[int, int] = {}

    def hop(first: int, second: int) -> Hop | None:
        if timelines.actor[first] != timelines.actor[second]:
            same_launch = log.records["launch"][first] == log.records["launch"][second]
            are_cores = min(log.records["core"][first], log.records["core"][second]) >= 0
            is_sibling = siblings_too and are_cores and log.rank[first] == log.rank[second] and same_launch
            return Hop(first, second, False) if is_sibling else None
        if first == second or timelines.program_position(first) > timelines.program_position(second):
            return None
        return Hop(first, second, timelines.precedes_in_core(first, second))

    while queue and steps < _MOST_STEPS:
        gaps, _, here, path = heappop(queue)
        if here < 0:
            return path
        if (last := hop(start, here)) is not None and gaps + (not last.is_ordered) > 0:
            heappush(queue, (gaps + (not last.is_ordered), -1, -1, [last, *path]))
        for point in _points_near(order, here, siblings_too):
            steps += 1
            if point <= earliest:
                continue
            if reached.get(point, _MOST_GAPS + 1) <= gaps or (found := hop(point, here)) is None:
                continue
            cost = gaps + (not found.is_ordered)
            if cost < reached.get(point, _MOST_GAPS + 1):
                reached[point] = cost
                for source in order.sources[point]:
                    if source > earliest and source != start and order.is_sure(source, point):
                        heappush(queue, (cost, next(tie), source, [found, *path]))
    return None


def _points_near(order: HappensBefore, record: int, siblings_too: bool) -> list[int]:
    """Latest first, since the nearest wait is most likely the one that was meant."""
    actor = order.timelines.actor[record]
    if not siblings_too:
        return order.points_of[actor][::-1]
    rank = order.log.rank[record]
    own = [points for points in order.points_of.values() if points and order.log.rank[points[0]] == rank]
    return sorted((point for points in own for point in points), reverse=True)
