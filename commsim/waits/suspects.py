"""Racy loads that may be waits which passed at their first try. Only running the job again can tell."""

import numpy as np

from ..check.offline import spans
from ..check.offline.races import Race
from ..log.records import RecordKind
from ..log.tables import Log
from ..memory.footprint import Bursts
from .probes import Feed, Probe, Suspect


def find_suspects(log: Log, races: list[Race]) -> list[Suspect]:
    """One for each call stack, earliest first: a flag is loaded before the data that it guards."""
    op, site = log.records["op"], log.records["site"]
    is_candidate = np.zeros(len(op), np.bool_)
    is_candidate[log.uses["record"][log.uses["checked"] == 1]] = True
    is_candidate &= ~np.isin(site, list(log.poll_sites))
    pairs = sorted(
        (load, store, race.low, race.high)
        for race in races
        for load, store in (race[:2], race[1::-1])
        if is_candidate[load] and op[store] != RecordKind.LOAD
    )
    firsts: dict[int, tuple[int, int, int, int]] = {}
    for pair in pairs:
        firsts.setdefault(int(site[pair[0]]), pair)
    return [Suspect(stack, _probes(log, *pair)) for stack, pair in firsts.items()]


def _probes(log: Log, load: int, store: int, low: int, high: int) -> tuple[Probe, ...]:
    rank, checked = int(log.rank[load]), spans.checked_by(log, load)
    racing = [(max(start, low), min(end, high)) for start, end in checked if start < high and low < end]
    number = int(np.searchsorted(log.of_rank[rank], load))
    own = log.records[log.of_rank[rank][number:]]
    is_alike = np.logical_and.reduce(
        [own[name] == log.records[name][load] for name in ("core", "launch", "site", "start")]
    )
    footprint = log.footprint(load)
    shift = log.relocation.in_run(footprint.start) - footprint.start
    return tuple(
        Probe(
            rank,
            number,
            footprint._replace(start=footprint.start + shift),
            tuple(Bursts(start + shift, end - start) for start, end in racing or checked),
            int(own["repeats"][is_alike].sum()),
            int(log.rank[store]),
            int(log.records["ref"][store]),
            feed,
        )
        for feed in Feed
    )
