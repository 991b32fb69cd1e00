"""The wait-for graph of a hang, on a circle. Ranks that stand alike in it are one node."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ...diagnostics.findings import Finding, WaitEdge, wait_text
from ...diagnostics.text import ranges

_FEW_NODES, _MOST_NODES = 8, 20
_MOST_WAITS = 16  # that are listed for one node
_RADIUS = 23
_MARGIN = _RADIUS + 26


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Node:
    ranks: list[int]
    label: str
    state: str
    """`cause`, `waiting` or `returned`."""
    waits: list[str]
    at: Point
    waits_within: bool
    """Whether its ranks, or the cores of its one rank, wait for each other."""


class Arrow(NamedTuple):
    start: Point
    bend: Point
    end: Point


@dataclass(frozen=True)
class WaitGraph:
    width: float
    height: float
    nodes: list[Node]
    arrows: list[Arrow]
    radius: int = _RADIUS


def wait_graph(finding: Finding) -> WaitGraph | None:
    if not finding.waits:
        return None
    targets: defaultdict[int, set[int]] = defaultdict(set)
    edges: defaultdict[int, list[WaitEdge]] = defaultdict(list)
    for edge in finding.waits:
        targets[edge.rank].update(edge.waits_for)
        edges[edge.rank].append(edge)
    groups = _groups(dict(targets), set(finding.ranks))
    circle = 0.0 if len(groups) == 1 else max(75.0, 10.5 * len(groups))
    size = Point(2 * (circle + _MARGIN), 2 * ((circle if len(groups) > 2 else 0) + _MARGIN))
    nodes = []
    for number, ranks in enumerate(groups):
        angle = math.pi + 2 * math.pi * number / len(groups)
        at = Point(size.x / 2 + circle * math.cos(angle), size.y / 2 + circle * math.sin(angle))
        state = "returned" if ranks[0] not in targets else "cause" if ranks[0] in finding.ranks else "waiting"
        awaited = {target for rank in ranks for target in targets.get(rank, ())}
        waits = _waits([edge for rank in ranks for edge in edges[rank]], len(ranks))
        listed = ranges(ranks).partition(" ")[2]
        nodes.append(
            Node(
                ranks, listed if len(listed) <= 6 else f"{len(ranks)}x", state, waits, at, not awaited.isdisjoint(ranks)
            )
        )
    node_of = {rank: node.at for node in nodes for rank in node.ranks}
    pairs = dict.fromkeys((node_of[rank], node_of[target]) for rank in targets for target in sorted(targets[rank]))
    return WaitGraph(*size, nodes, [_arrow(start, end) for start, end in pairs if start != end])


def _waits(edges: list[WaitEdge], ranks: int) -> list[str]:
    """One line for each different wait of a node's ranks, with who waits unless all do."""
    alike: defaultdict[str, list[WaitEdge]] = defaultdict(list)
    for edge in edges:
        alike[wait_text(edge)].append(edge)
    lines = []
    for text, same in alike.items():
        who = ranges(edge.rank for edge in same) if ranks > 1 else ", ".join(same[0].cores[:4])
        who += ", ..." * (ranks == 1 and len(same[0].cores) > 4)
        lines.append(f"{who}: {text}" if who and len(alike) > 1 else text)
    return lines[:_MOST_WAITS] + [f"and {len(lines) - _MOST_WAITS} more waits"] * (len(lines) > _MOST_WAITS)


def _groups(targets: dict[int, set[int]], causes: set[int]) -> list[list[int]]:
    """If too many remain, the ranks that returned, the causes and the most awaited keep nodes of their own."""
    waiters: defaultdict[int, set[int]] = defaultdict(set)
    for rank, awaited in targets.items():
        for target in awaited:
            waiters[target].add(rank)
    everyone = sorted({*targets, *waiters})
    if len(everyone) <= _FEW_NODES:
        return [[rank] for rank in everyone]

    def standing(rank: int, *itself: int) -> object:
        """With `itself`, ranks that all wait for each other stand alike."""
        ties = (frozenset((*each.get(rank, ()), *itself)) for each in (targets, waiters))
        return rank in targets, rank in causes, *ties

    cliques, alike = Counter(standing(rank, rank) for rank in everyone), defaultdict(list)
    for rank in everyone:
        alike[standing(rank, rank) if cliques[standing(rank, rank)] > 1 else standing(rank)].append(rank)
    groups = list(alike.values())
    is_dense = sum(len(targets.get(ranks[0], ())) for ranks in groups) > 3 * len(groups)
    most = _FEW_NODES if is_dense else _MOST_NODES
    if len(groups) <= most:
        return groups
    groups.sort(key=lambda ranks: (ranks[0] in targets, ranks[0] not in causes, -len(waiters[ranks[0]])))
    return [*sorted(groups[: most - 1]), sorted(rank for ranks in groups[most - 1 :] for rank in ranks)]


def _arrow(start: Point, end: Point) -> Arrow:
    """Slightly bent, so that two ranks that wait for each other have two arrows."""
    bend = Point((start.x + end.x) / 2 + (end.y - start.y) / 7, (start.y + end.y) / 2 - (end.x - start.x) / 7)

    def rim(centre: Point) -> Point:
        share = (_RADIUS + 2) / math.dist(centre, bend)
        return Point(centre.x + (bend.x - centre.x) * share, centre.y + (bend.y - centre.y) * share)

    return Arrow(rim(start), bend, rim(end))
