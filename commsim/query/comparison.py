"""What a replay has in common with the run that it repeats."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from functools import cache
from operator import attrgetter

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from ..diagnostics.findings import Finding, Kind, Site
from ..log.saved.reader import RunFiles
from ..log.tables import Log


class Comparison(Struct, frozen=True):
    """Where the saved run has nothing to compare with, since it is unfinished or damaged, a field is None."""

    identical: bool
    same_findings: bool | None
    same_outputs: bool | None
    same_log: bool
    """As far as the saved log goes, if it is cut short."""
    changed: list[str]
    """The files of the program and its inputs that differ from those of the saved run."""
    other_changes: list[str]
    """To the settings, and to commsim's version."""
    went: list[Finding]
    """The findings that are gone."""
    came: list[Finding]
    """The new findings."""
    stayed: int
    """How many findings are still there."""
    differing_ranks: list[int]
    """Those whose outputs differ."""
    first_difference: int | None
    """The first record at which the logs part."""


def compare(old: RunFiles, new: RunFiles) -> Comparison:
    pairs = _match(old, new)
    went = [each for number, each in enumerate(old.findings) if number not in pairs]
    came = [each for number, each in enumerate(new.findings) if number not in pairs.values()]
    is_alike = all(_extent(old.findings[a]) == _extent(new.findings[b]) for a, b in pairs.items())
    same_findings = (is_alike and not went and not came) if old.is_finished else None
    outputs = list(zip(old.packed_outputs, new.packed_outputs, strict=False)) if old.has_outputs else []
    differing = [rank for rank, (before, after) in enumerate(outputs) if not _is_same(old, before, new, after)]
    same_outputs = (not differing and old.log.ranks == new.log.ranks) if old.has_outputs else None
    difference = _first_difference(old.log, new.log, old.is_whole)
    return Comparison(
        identical=bool(same_findings and same_outputs and difference is None and old.is_whole),
        same_findings=same_findings,
        same_outputs=same_outputs,
        same_log=difference is None,
        changed=_changed_files(old, new),
        other_changes=list(_other_changes(old, new)),
        went=went,
        came=came if old.is_finished else [],
        stayed=len(pairs),
        differing_ranks=differing,
        first_difference=difference,
    )


def _is_same(old: RunFiles, before: object, new: RunFiles, after: object) -> bool:
    """An output may hold paths in the working folder, as that of `check` does, and the folder may have moved."""

    def portable(run: RunFiles, output: object) -> str:
        return json.dumps(output).replace(json.dumps(os.path.join(run.manifest.recipe.cwd, ""))[:-1], '"./')

    return before == after or portable(old, before) == portable(new, after)


def _name(run: RunFiles, path: str) -> str:
    """What stays of a file's path when the run changes hands. The job's own file may even be renamed."""
    name = os.path.basename(path)
    return "" if name == os.path.basename(run.manifest.recipe.target) else name


def _match(old: RunFiles, new: RunFiles) -> dict[int, int]:
    """A fix moves lines. So findings match by where a diff takes their lines, and failing that by the lines' text."""
    before, after = old.conclusion.sources, new.conclusion.sources
    by_name = {_name(new, file): source for file, source in after.items()}

    @cache
    def moves(file: str) -> dict[int, int]:
        new_file = after.get(file) or by_name.get(_name(old, file))
        return _line_moves(before[file].marks, new_file.marks) if new_file and file in before else {}

    def moved(site: Site) -> Hashable:
        return moves(site.file).get(site.line, -1) if moves(site.file) else site.line

    def text(site: Site) -> Hashable:
        return site.function, site.source or site.line

    pairs: dict[int, int] = {}
    for old_place, new_place in ((moved, attrgetter("line")), (text, text)):
        free: defaultdict[Hashable, list[int]] = defaultdict(list)
        for number in sorted(set(range(len(new.findings))) - set(pairs.values())):
            free[_key(new, new.findings[number], new_place)].append(number)
        for number, finding in enumerate(old.findings):
            if number not in pairs and (matches := free[_key(old, finding, old_place)]):
                pairs[number] = matches.pop(0)
    return pairs


def _line_moves(before: list[int], after: list[int]) -> dict[int, int]:
    """The new number of each line that was kept, or changed in its place."""
    return {
        low + step + 1: to + step + 1
        for tag, low, high, to, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if tag in ("equal", "replace") and high - low == end - to
        for step in range(high - low)
    }


def _key(run: RunFiles, finding: Finding, place: Callable[[Site], Hashable]) -> Hashable:
    """A hang is known by where it waits; its other sites are evidence, which an edit may change."""
    sites = [site for site in finding.sites if site.role == "waits" and finding.kind is Kind.DEADLOCK] or finding.sites
    lines = frozenset((_name(run, site.file), place(site)) for site in sites)
    results = tuple(site.subject for site in finding.sites if finding.kind is Kind.MISMATCH)
    return finding.kind, lines or finding.message, results


def _extent(finding: Finding) -> object:
    return finding.severity, finding.count, finding.ranks, [(s.rank, s.core, s.pipe) for s in finding.sites]


def _first_difference(old: Log, new: Log, is_whole: bool) -> int | None:
    """Paths and line numbers are not compared, so a job that has only moved has the same log."""
    count = min(len(old.records), len(new.records))
    differs = old.records[:count] != new.records[:count]
    differs |= (old.rank[:count] != new.rank[:count]) | (old.round[:count] != new.round[:count])
    delivered = min(len(old.deliveries), len(new.deliveries))
    if old.deliveries[:delivered] != new.deliveries[:delivered]:
        place = next(n for n in range(delivered) if old.deliveries[n] != new.deliveries[n])
        differs |= (old.delivery_number[:count] == place) | (new.delivery_number[:count] == place)
    differs[[number for number, _ in old.values.items() - new.values.items() if number < count]] = True
    if differs.any():
        return int(np.argmax(differs))
    steps = zip(old.thread_steps, new.thread_steps, strict=False)
    if (position := next((before[1].position for before, after in steps if before != after), None)) is not None:
        return position
    is_rest_alike = (
        old.deliveries == new.deliveries and np.array_equal(old.uses, new.uses) and len(new.records) == count
    )
    is_rest_alike &= len(old.thread_steps) == len(new.thread_steps)
    return None if len(old.records) == count and (is_rest_alike or not is_whole) else count


def _changed_files(old: RunFiles, new: RunFiles) -> list[str]:
    """By name and contents, since the folders may have moved."""

    def unmatched(ours: RunFiles, theirs: RunFiles) -> dict[str, str]:
        known = {(_name(theirs, each.path), each.sha256) for each in theirs.conclusion.inputs}
        named = ((_name(ours, each.path), each) for each in ours.conclusion.inputs)
        return {each.path: name for name, each in named if (name, each.sha256) not in known}

    gone = set(unmatched(old, new).values())
    return [path for path, name in unmatched(new, old).items() if name in gone]


def _other_changes(old: RunFiles, new: RunFiles) -> Iterator[str]:
    before, after = ({**asdict(each.manifest.settings), "commsim": each.manifest.commsim} for each in (old, new))
    for name, value in before.items():
        if after[name] != value:
            yield f"{name} was {value} and is {after[name]}"
