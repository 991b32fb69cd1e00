"""A finding's timeline diagram: a timeline for each pipe involved, and a row for each step, from the top down."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from ...diagnostics.findings import Finding, Kind, Site, actor_name, place
from ...pipes import number_of
from ...query.answers import Record
from ...query.index import Index
from ...query.order_questions import Explainer
from ...query.surroundings import core_records, stores_to

_MOST_STEPS = 10
_EARLIER_STEPS = 3
_PIPE_WIDTH, _CORE_GAP, _NARROWEST_CORE = 52, 10, 104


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
    """Where each of its timelines runs."""


@dataclass(frozen=True)
class Diagram:
    steps: list[Step]
    columns: list[Column]
    xs: list[float]
    """Where each step is."""


def timeline_diagram(index: Index, explainer: Explainer, finding: Finding) -> Diagram | None:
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
    core = number_of(site.core, site.core_kind, site.stream)
    stalls = [each for each in (ending.stalls if ending else ()) if each.core == core]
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
    """What became of the awaited word; then where the awaited rank got to, and the wait that it never ends."""
    waiter, *others = finding.sites
    watched, cited = watched_by(index, waiter), {site.record for site in others}
    steps = [] if watched is None else _word(index, explainer, watched, cited)
    awaited = [rank for edge in finding.waits if edge.rank == waiter.rank for rank in edge.waits_for]
    unlogged = [site for site in others if site.record is None or site.record not in {step.number for step in steps}]
    senders = [_of_site(site) for site in sorted(unlogged, key=lambda site: site.rank in awaited)]
    heard = {site.rank for site in others}
    if silent := [r for r in awaited if r not in heard and r in range(index.log.ranks) and len(index.log.of_rank[r])]:
        last = _of_record(index.describe(int(index.log.of_rank[silent[0]][-1])), False)
        senders.append(replace(last, action=f"{last.action} (the last that rank {silent[0]} did)"))
    if senders:
        return [*steps, *senders, replace(_of_site(waiter), edge=Edge("the signal that would end this wait", False))]
    return [*steps[:-1], replace(_of_site(waiter), edge=steps[-1].edge if steps else None)]


def _word(index: Index, explainer: Explainer, poll: int, cited: set[int | None]) -> list[Step]:
    """The last stores to a polled word, and then the poll; nothing if there were none."""
    near = stores_to(index, poll)
    stores = near[np.argsort(index.moment[near], kind="stable")].tolist()
    shown = cited.union(stores[-_EARLIER_STEPS:])
    stores = sorted((each for each in stores if each in shown), key=lambda each: each in index.dropped)
    if not stores:
        return []
    steps = [_of_record(index.describe(each), each in cited) for each in stores]
    for at, (before, after) in enumerate(pairwise(stores), 1):
        if {before, after} <= cited:
            is_ordered = explainer.explain(before, after).ordered
            steps[at] = replace(
                steps[at], edge=Edge("in this order" if is_ordered else "nothing orders the two", is_ordered)
            )
    stored, loaded = index.moment[[stores[-1], poll]]
    is_seen = bool(stored < loaded) and stores[-1] not in index.dropped
    edge = Edge("the poll sees this" if is_seen else "this never reaches the poll", is_seen)
    return [*steps, replace(_of_record(index.describe(poll), False), edge=edge)]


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
    actor = actor_name(record.rank, record.core, record.core_kind, record.stream)
    return Step(actor, record.pipe, action, record.where, record.source, record.number, is_cited)


def _of_site(site: Site) -> Step:
    action = ": ".join(filter(None, [site.role, site.subject])) or "here"
    actor = site.actor if site.thread is not None else actor_name(site.rank, site.core, site.core_kind, site.stream)
    return Step(actor, site.pipe, action, place(site), site.source, site.record, True)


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
        width = max(_PIPE_WIDTH * len(pipes), _NARROWEST_CORE, 7 * len(actor))
        yield Column(actor, left, width, {pipe: left + width * (n + 0.5) / len(pipes) for n, pipe in enumerate(pipes)})
        left += width + _CORE_GAP
