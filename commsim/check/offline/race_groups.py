"""Races in global memory as findings: one for each pair of source lines."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...diagnostics import race_text
from ...diagnostics.findings import Finding
from ...diagnostics.race_text import Shape
from ...log.records import RecordKind
from ...log.stacks import frames
from . import causes
from .happens_before import HappensBefore
from .races import Race


def race_findings(order: HappensBefore, races: list[Race]) -> Iterator[Finding]:
    log = order.log
    lines = [(frame.file, frame.line) for site in range(len(log.sites)) for frame in frames(log.sites, site)[:1]]
    lines.append(("", 0))
    sites, ranks = log.records["site"].tolist(), log.rank.tolist()
    by_lines: dict[frozenset[tuple[str, int]], list[Race]] = {}
    for race in sorted(races, key=lambda race: (race.second, race.first, race.low)):
        by_lines.setdefault(frozenset((lines[sites[race.first]], lines[sites[race.second]])), []).append(race)
    for group in by_lines.values():
        pairs = {race[:2] for race in group}
        parts = [race for race in group if race[:2] == group[0][:2]]
        race, cause, shape = _diagnose(order, parts[0]._replace(high=parts[-1].high))
        first, second = (log.access(record, race.low, race.high) for record in race[:2])
        finding = race_text.race(first, second, _erasure(order, race) or shape, cause.advice)
        yield replace(finding, count=len(pairs), ranks=tuple(sorted({ranks[each] for pair in pairs for each in pair})))
        if cause.left_over is not None:
            store, poll = map(log.access, cause.left_over)
            yield race_text.left_over_flag(store, poll, cause.advice)


def _erasure(order: HappensBefore, race: Race) -> Shape | None:
    """Which of the two, if either, is a store of zeros against a signal."""
    op = order.log.records["op"]
    for shape, (clear, signal) in ((Shape.FIRST_CLEARS, race[:2]), (Shape.SECOND_CLEARS, race[1::-1])):
        is_clear = op[clear] == RecordKind.STORE and not any(order.log.values.get(clear, b"?"))
        if is_clear and causes.is_between_signals(order, race) and op[signal] != RecordKind.WRITE_BACK:
            return shape
    return None


def _diagnose(order: HappensBefore, race: Race) -> tuple[Race, causes.Cause, Shape]:
    """The race with the access that was meant to come first in front, if the log shows which that is."""
    if RecordKind.WRITE_BACK in order.log.records["op"][list(race[:2])]:
        return race, causes.Cause(race_text.SHARED_CACHE_LINE), Shape.UNDIRECTED
    if race.is_missable:
        reset = race_text.early_reset(*map(order.log.site, race[:2]))
        return race, causes.missing_local_edge(order, race) or causes.Cause(reset), Shape.MISSABLE
    for find in causes.DIRECTED:
        for directed in (race, race._replace(first=race.second, second=race.first)):
            if (cause := find(order, directed)) is not None:
                return directed, cause, Shape.DIRECTED
    return race, causes.no_signal(order, race), Shape.UNDIRECTED
