"""The statements that could go, or be narrowed, if the job stays right.

A statement qualifies if it calls a synchronising instruction, or a helper that does nothing else. A set goes only with
all its waits, and a wait with all its sets.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile

from ...check.online.sync_trace import Act
from ...diagnostics.findings import Edit, Frame
from ...diagnostics.needless import Call, Needless, Option
from ...diagnostics.sources import is_cpp
from ...log.records import StackEntry
from ...pipes import Timeline
from ..sources import source_of
from ..syntax.statements import Statement
from .census import Census, is_instruction

Line = tuple[str, int]
"""On which a statement starts."""
_NARROW = (Timeline.MTE3, Timeline.MTE2, Timeline.V, Timeline.FIX, Timeline.M, Timeline.MTE1)


@dataclass(frozen=True)
class Candidate:
    call: Call
    lines: tuple[Line, ...]
    sites: frozenset[int]
    narrowed_to: Timeline | None = None

    @property
    def options(self) -> set[Option]:
        return {Option.at(*line, "" if self.narrowed_to is None else self.narrowed_to.name) for line in self.lines}


class Candidates:
    def __init__(self, census: Census) -> None:
        self._census = census
        self._lines_of = {site: self._lines(site) for site in census.calls}
        """Each site's user lines, innermost first."""
        self._sites_of: defaultdict[Line, set[int]] = defaultdict(set)
        for site, lines in self._lines_of.items():
            for line in lines:
                self._sites_of[line].add(site)
        self._removable = self._find_removable()

    def removals(self) -> list[Candidate]:
        """The calls of helpers come before the lines within them, and then those that ran most."""
        found = [self._with_partners(site, end) for end in (-1, 0) for site in self._by_count()]
        return [*dict.fromkeys(filter(None, found))]

    def narrowings(self, removal: Candidate) -> Iterator[Candidate]:
        if all(self._census.calls[site] is Call.FULL_BARRIER for site in removal.sites):
            traces = (each for each in self._census.traces if not each.sites.isdisjoint(removal.sites))
            used = {event.timeline for each in traces for event in each.events if event.act <= Act.GM_ACCESS}
            yield from (Candidate(removal.call, removal.lines, removal.sites, each) for each in _NARROW if each in used)

    def ruled_out(self, chosen: list[Candidate]) -> set[Option]:
        """What no other job may do to the lines that this one still runs."""
        left = {site: each.narrowed_to for each in chosen for site in each.sites}
        return {
            Option.at(*line, "" if pipe is None else pipe.name)
            for site, lines in self._lines_of.items()
            for line in lines
            for pipe in (None, *_NARROW)
            if site not in left or (left[site] is not None and left[site] != pipe)
        }

    def examined(self) -> set[Line]:
        return {own[-1] for site in self._lines_of if (own := self._removable_lines(site))}

    def advice(self, candidate: Candidate) -> Needless:
        frames = tuple(Frame(file, line, source=_text(file, line)) for file, line in candidate.lines)
        pipe = "" if candidate.narrowed_to is None else f"PIPE_{candidate.narrowed_to.name}"
        return Needless(candidate.call, frames, self._runs(candidate.lines[0]), pipe, edits(candidate))

    def _by_count(self) -> list[int]:
        return sorted(self._lines_of, key=lambda site: (-self._census.counts[site], self._lines_of[site][::-1]))

    def _runs(self, line: Line) -> int:
        """A helper's call is counted by the instruction in it that ran most."""
        runs: Counter[tuple[object, ...]] = Counter()
        for site in self._sites_of[line]:
            within = takewhile(lambda each: _start(each) != line, self._census.stack(site))
            runs[tuple((each.file, each.line) for each in within)] += self._census.counts[site]
        return max(runs.values())

    def _with_partners(self, first: int, end: int) -> Candidate | None:
        lines, sites, pending = set[Line](), set[int](), [first]
        while pending:
            if (site := pending.pop()) not in sites:
                if not (own := self._removable_lines(site)):
                    return None
                lines.add(own[end])
                sites |= self._sites_of[own[end]]
                pending += [partner for each in self._sites_of[own[end]] for partner in self._census.partners[each]]
        call = min((self._census.calls[site] for site in sites), key=[*Call].index)
        return Candidate(call, tuple(sorted(lines)), frozenset(sites))

    def _removable_lines(self, site: int) -> list[Line]:
        return [*takewhile(self._removable.__contains__, self._lines_of[site])]

    def _find_removable(self) -> set[Line]:
        census = self._census
        excluded = {line for site in census.work_sites for line in self._lines(site)}
        excluded.update(line for site, lines in self._lines_of.items() if not census.is_own(site) for line in lines)
        excluded.update(self._macros())
        found = {lines[0] for lines in self._lines_of.values() if lines and _calls(lines[0])} - excluded
        while more := {
            outer
            for lines in self._lines_of.values()
            for inner, outer in pairwise(lines)
            if outer not in found and outer not in excluded and inner in found
            if _calls(outer) and _only_synchronises(inner, found)
        }:
            found |= more
        return found

    def _macros(self) -> Iterator[Line]:
        """A macro has no frame of its own, so the log cannot show what else it may do."""
        functions = {each.function for each in self._census.log.sites}
        for line in (line for line in self._sites_of if is_cpp(line[0])):
            if not all(each.callee in functions or is_instruction(each.callee) for each in _calls(line)):
                yield line

    def _lines(self, site: int) -> list[Line]:
        """A comprehension's line is given as 0, since the statement there does something else."""
        own = takewhile(
            lambda each: not each.in_library, dropwhile(lambda each: each.in_library, self._census.stack(site))
        )
        return [(each.file, 0) if each.function.startswith("<") else _start(each) for each in own]


def edits(candidate: Candidate) -> tuple[Edit, ...]:
    if candidate.narrowed_to is None:
        lines = (*candidate.lines, *_unused_ids(candidate.lines))
        return tuple(Edit(file, line, (), remove=True) for file, line in lines)
    ((file, line),) = candidate.lines
    code, imports = source_of(file).spell([f"cce.pipe_barrier(cce.PIPE_{candidate.narrowed_to.name})"])
    return Edit(file, line, code, remove=True), *imports


def _unused_ids(lines: tuple[Line, ...]) -> Iterator[Line]:
    """The variables that hold a fetched event id for these statements alone. A compiler would warn of them."""
    removed = [(file, each) for file, line in lines for each in _calls((file, line))]
    for file, function in dict.fromkeys((file, each.function) for file, each in removed):
        source = source_of(file)
        for each in source.statements:
            if function and each.function is function and each.declared and b"FetchEventID" in source.text_of(each):
                name = re.compile(rb"\b%s\b" % re.escape(each.declared.encode()))
                gone = sum(len(name.findall(source.text_of(one))) for _, one in removed if one.function is function)
                line = source.line_of(each.start)
                if 1 < gone + 1 == len(name.findall(source.text_of(function))) and source.starting_on(line) == [each]:
                    yield file, line


def _start(frame: StackEntry) -> Line:
    source = source_of(frame.file)
    statement = source.at(frame.line)
    return frame.file, frame.line if statement is None else source.line_of(statement.start)


def _calls(line: Line) -> list[Statement]:
    """The log knows only lines. So there are none if one of them may not have run, or may do something else."""
    source = source_of(line[0])
    calls = [each for each in source.starting_on(line[1]) if each.callee]
    if any(each.block is not calls[0].block or b"lambda" in source.text_of(each) for each in calls):
        return []
    callees = {each.callee for each in calls}
    return calls if len(callees) == 1 or all(map(is_instruction, callees)) else []


def _only_synchronises(line: Line, removable: set[Line]) -> bool:
    """Of the function that holds the line."""
    source, function = source_of(line[0]), _calls(line)[0].function
    return function is not None and all(
        each.declared
        or "EventID" in each.callee
        or (each.callee and (line[0], source.line_of(each.start)) in removable)
        for each in function.children
    )


def _text(file: str, line: int) -> str:
    return " ".join(b" ".join(map(source_of(file).text_of, _calls((file, line)))).decode(errors="replace").split())
