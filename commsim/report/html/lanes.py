"""A finding's lane diagram: a lane for each pipe involved, and a row for each step, from the top down."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from ...log.findings import Finding, Kind, Site, actor_name
from ...log.lanes import core_identity
from ...query.answers import Record
from ...query.index import Index
from ...query.memory import moments
from ...query.order import Explainer
from ...query.surroundings import core_records, stores_to

_MOST_STEPS = 10
_EARLIER_STEPS = 3
_LANE, _CORE_GAP, _NARROWEST_CORE = 52, 10, 104


@dataclass(frozen=True)
class Edge:
    reason: str
    holds: bool


@dataclass(frozen=True)
class Step:
    actor: str
    pipe: str
    action: str
    place: str
    source: str
    number: int | None = None
    is_cited: bool = False
    """Whether it is one of the finding's own sites."""
    edge: Edge | None = None
    """From the step before."""


@dataclass(frozen=True)
class Column:
    """One core."""

    actor: str
    left: float
    width: float
    pipes: dict[str, float]
    """Where each of its lanes runs."""


@dataclass(frozen=True)
class Diagram:
    steps: list[Step]
    columns: list[Column]
    xs: list[float]
    """Where each step is."""


def lane_diagram(index: Index, explainer: Explainer, finding: Finding) -> Diagram | None:
    if not finding.sites:
        return None
    if finding.kind is Kind.RACE and len(finding.sites) == 2:
        steps = _race(explainer, finding)
    else:
        steps = _hang(index, explainer, finding) if finding.kind is Kind.DEADLOCK else _lead_up(index, finding)
    return _laid_out(_abridged(steps))


def watched_by(index: Index, site: Site) -> int | None:
    """The load that a site's core was repeating when the job stopped."""
    ending = index.log.endings.get(site.rank)
    stalls = [
        each for each in (ending.stalls if ending else ()) if core_identity(each.core) == (site.core, site.core_kind)
    ]
    return next((watched.record for stall in stalls for watched in stall.watched), None)


def _race(explainer: Explainer, finding: Finding) -> list[Step]:
    first, second = finding.sites
    if first.record is None or second.record is None or first.record == second.record:
        return [_of_site(first), replace(_of_site(second), edge=Edge(finding.why or "nothing orders the two", False))]
    ordering, cited = explainer.explain(first.record, second.record), (first.record, second.record)
    steps = [_of_record(ordering.first, True)]
    for link in ordering.links:
        steps.append(replace(_of_record(link.target, link.target.number in cited), edge=Edge(link.reason, link.holds)))
    return steps


def _hang(index: Index, explainer: Explainer, finding: Finding) -> list[Step]:
    """The last stores to the awaited word, or else what the awaited rank did last; then the wait."""
    waiter, *others = finding.sites
    watched, cited = watched_by(index, waiter), {site.record for site in others}
    near = np.zeros(0, np.int64) if watched is None else stores_to(index, watched)
    stores = near[np.argsort(moments(index, near), kind="stable")].tolist()
    stores = [each for each in stores if each in cited] or stores[-_EARLIER_STEPS:]
    steps = [_of_record(index.describe(each), each in cited) for each in stores]
    for at, (before, after) in enumerate(pairwise(stores), 1):
        if not explainer.explain(before, after).ordered and after in cited:
            steps[at] = replace(steps[at], edge=Edge("nothing orders the two", False))
    steps += [_of_site(site) for site in others if site.record not in stores]
    awaited = [rank for edge in finding.waits if edge.rank == waiter.rank for rank in edge.waits_for]
    if not steps and awaited and awaited[0] in range(index.log.ranks) and len(own := index.log.of_rank[awaited[0]]):
        last = _of_record(index.describe(int(own[-1])), False)
        steps.append(replace(last, action=f"{last.action} (the last that rank {awaited[0]} did)"))
    never = Edge("the signal that would end this wait", False)
    return [*steps, replace(_of_site(waiter), edge=never if steps else None)]


def _lead_up(index: Index, finding: Finding) -> list[Step]:
    """A fault stops its core, so the core's last records are what led to it."""
    has_stopped = finding.kind in (Kind.CRASH, Kind.INVALID, Kind.OUT_OF_BOUNDS, Kind.MISALIGNED)
    earlier = core_records(index, finding.sites[0])[-_EARLIER_STEPS:].tolist()
    shown = earlier if has_stopped and len(finding.sites) == 1 else []
    return [*(_of_record(index.describe(each), False) for each in shown), *map(_of_site, finding.sites)]


def _of_record(record: Record, is_cited: bool) -> Step:
    value = record.shown_value if len(record.value or ()) <= 8 else ""
    action = f"{record.kind} {record.target}" + (f": {value}" if value else "")
    action += f" ({record.note})" if record.note else ""
    actor, place = (
        actor_name(record.rank, record.core, record.core_kind),
        f"{os.path.basename(record.file)}:{record.line}",
    )
    return Step(actor, record.pipe, action, place, record.source, record.number, is_cited)


def _of_site(site: Site) -> Step:
    action, place = f"{site.role} {site.subject}".strip() or "here", f"{os.path.basename(site.file)}:{site.line}"
    return Step(site.actor, site.pipe, action, place, site.source, site.record, True)


def _abridged(steps: list[Step]) -> list[Step]:
    """A long way keeps its ends and its gaps, and counts the sound edges between them."""
    if len(steps) <= _MOST_STEPS:
        return steps
    gaps = [at for at, step in enumerate(steps) if step.edge is not None and not step.edge.holds]
    kept = sorted({0, 1, len(steps) - 2, len(steps) - 1, *gaps, *(at - 1 for at in gaps)})
    skipping = [
        (b, Edge(f"{b - a} edges, through cores that are left out", True)) for a, b in pairwise(kept) if b > a + 1
    ]
    return [replace(steps[at], edge=dict(skipping).get(at, steps[at].edge)) for at in kept]


def _laid_out(steps: list[Step]) -> Diagram:
    columns = list(_columns(steps))
    by_actor = {column.actor: column for column in columns}
    return Diagram(steps, columns, [by_actor[step.actor].pipes[step.pipe] for step in steps])


def _columns(steps: list[Step]) -> Iterator[Column]:
    order, left = list(dict.fromkeys(step.actor for step in steps)), 0.0
    for actor, own in groupby(sorted(steps, key=lambda step: order.index(step.actor)), lambda step: step.actor):
        pipes = list(dict.fromkeys(step.pipe for step in own))
        width = max(_LANE * len(pipes), _NARROWEST_CORE, 7 * len(actor))
        yield Column(actor, left, width, {pipe: left + width * (n + 0.5) / len(pipes) for n, pipe in enumerate(pipes)})
        left += width + _CORE_GAP
