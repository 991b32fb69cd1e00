"""Races in global memory as findings: one for each pair of source lines."""

from collections.abc import Iterator

from ...diagnostics.findings import Finding, Kind, Severity, Site
from ...log.records import Op
from ...log.stacks import frames
from ...log.tables import Log
from . import causes
from . import record_names as words
from .happens_before import HappensBefore
from .races import Race


def describe_races(order: HappensBefore, races: list[Race]) -> Iterator[Finding]:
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
        race = parts[0]._replace(high=parts[-1].high)
        yield from _describe(order, race, len(pairs), tuple(sorted({ranks[each] for pair in pairs for each in pair})))


def _describe(order: HappensBefore, race: Race, count: int, ranks: tuple[int, ...]) -> Iterator[Finding]:
    log = order.log
    race, cause, is_directed = _diagnose(order, race)
    sites = tuple(_site(log, record, race) for record in race[:2])
    message = _erasure(order, race) or _message(log, race, is_directed)
    yield Finding(Kind.RACE, message, sites, count=count, ranks=ranks, **cause.advice._asdict())
    if cause.left_over is not None:
        store, poll = cause.left_over
        yield Finding(
            Kind.EVENT,
            f"`{log.buffer(poll).name}` was left set when a launch ended, and misled a later launch",
            (log.site(store, "sets", words.subject(log, store)), log.site(poll, "waits", words.subject(log, poll))),
            Severity.WARNING,
            why="windows keep their contents from one launch to the next",
            fix=cause.advice.fix,
        )


def _site(log: Log, record: int, race: Race) -> Site:
    subject = words.subject(log, record, race.low, race.high)
    if log.records["op"][record] == Op.WRITE_BACK:
        subject += " as it was fetched, along with the rest of this store's cache line"
    return log.site(record, words.role(log, record), subject)


def _erasure(order: HappensBefore, race: Race) -> str:
    """The message for a store of zeros against a signal; otherwise empty."""
    log = order.log
    for clear, signal in (race[:2], race[1::-1]):
        is_clear = log.records["op"][clear] == Op.STORE and not any(log.values.get(clear, b"?"))
        if is_clear and causes.is_between_signals(order, race) and log.records["op"][signal] != Op.WRITE_BACK:
            name = log.buffer(clear).name
            return (
                f"{words.who(log, clear, signal)}'s clear of `{name}` can erase {words.who(log, signal, clear)}'s "
                "signal"
            )
    return ""


def _diagnose(order: HappensBefore, race: Race) -> tuple[Race, causes.Cause, bool]:
    """The race with the access that was meant to come first in front, if the log shows which that is."""
    if Op.WRITE_BACK in order.log.records["op"][list(race[:2])]:
        return race, causes.shared_cache_line(), False
    if race.is_missable:
        return race, causes.missing_local_edge(order, race) or causes.early_reset(order, race), True
    for find in causes.DIRECTED:
        for directed in (race, race._replace(first=race.second, second=race.first)):
            if (cause := find(order, directed)) is not None:
                return directed, cause, True
    return race, causes.no_signal(order, race), False


def _message(log: Log, race: Race, is_directed: bool) -> str:
    first, second = race[:2]
    one, other, name = words.who(log, first, second), words.who(log, second, first), f"`{log.buffer(second).name}`"
    first_op, second_op = (Op(log.records["op"][each]) for each in (first, second))
    if one == other:
        one = f"an earlier {one} instruction"
    if Op.WRITE_BACK in (first_op, second_op):
        cached, direct = (one, other) if first_op is Op.WRITE_BACK else (other, one)
        return f"a scalar store by {cached} can undo what {direct} writes to the same cache line of {name}"
    if race.is_missable:
        return f"{other} can take back the signal in {name} before {one} has seen it"
    if not is_directed:
        verbs = ["reads" if op is Op.LOAD else "writes" for op in (first_op, second_op)]
        return f"{one} {verbs[0]} {name} and {other} {verbs[1]} it, in no fixed order"
    if second_op is Op.LOAD:
        return f"{other} can read {name} before {one}'s write has arrived"
    if first_op is Op.LOAD:
        return f"{other} can overwrite {name} while {one} is still reading it"
    return f"{other} can write {name} before {one}'s write has arrived, and be overwritten by it"
