"""The records around a finding."""

import numpy as np

from ..diagnostics.findings import Finding, Kind, Site
from ..log.stacks import frames
from ..memory.pattern import Array
from ..pipes import number_of
from .index import Index
from .selection import overlap

_STOPS_THE_CORE = (Kind.CRASH, Kind.DEADLOCK, Kind.INVALID, Kind.OUT_OF_BOUNDS, Kind.MISALIGNED)


def surroundings(index: Index, finding: Finding, context: int) -> list[int]:
    """For each site, its core's records before and after it, and the nearest stores to the same bytes."""
    found: set[int] = set()
    for site in finding.sites:
        own = core_records(index, site)
        if len(own):
            found.update(_near(index, own, _anchor(index, finding, site, own), context))
        if site.record is not None and index.buffer[site.record] >= 0:
            found.update(_near(index, stores_to(index, site.record), site.record, context))
    for rank in () if finding.sites else finding.ranks:
        found.update(index.log.of_rank[rank][-context - 1 :].tolist() if 0 <= rank < index.log.ranks else ())
    return sorted(found, key=lambda number: index.place[number])


def core_records(index: Index, site: Site) -> Array:
    if site.rank not in range(index.log.ranks):
        return np.zeros(0, np.int64)
    core = number_of(site.core, site.core_kind, site.stream)
    return index.of_core(site.rank, core)


def stores_to(index: Index, record: int) -> Array:
    """The stores that overlap the span of a record."""
    footprint, rows = index.log.footprint(record), index.rows
    near = np.flatnonzero(index.is_store & (rows["owner"] == rows["owner"][record]) & (rows["start"] < footprint.end))
    return index.in_order(near[overlap(rows[near], footprint.start, footprint.end)])


def _near(index: Index, numbers: Array, anchor: int, context: int) -> list[int]:
    low, high = np.searchsorted(index.place[numbers], index.place[anchor] + np.arange(2))
    return list(map(int, numbers[max(low - context, 0) : high + context]))


def _anchor(index: Index, finding: Finding, site: Site, own: Array) -> int:
    """Accesses to a core's own memory are not logged, so such a site stands at the nearest line that is."""
    if site.record is not None:
        return site.record
    if finding.kind in _STOPS_THE_CORE:
        return int(own[-1])
    stacks, firsts = np.unique(index.rows["site"][own], return_index=True)
    lines = [frames(index.log.sites, stack)[0] for stack in stacks.tolist()]
    distances = [(each.file != site.file, abs(each.line - site.line)) for each in lines]
    return int(own[firsts[distances.index(min(distances))]])
