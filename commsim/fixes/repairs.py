"""Trying the fixes of a run's findings. One that leaves its finding, or brings a new one, is taken away.

Findings often share a cause. So the first finding's fix is tried alone, or beside those of unrelated kernels; then one
for each function and instruction, and only then all that are left. A finding that goes with another's fix is given
that fix.
"""

from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count, islice

from msgspec.structs import replace

from ..diagnostics import fix_text
from ..diagnostics.findings import Edit, Finding, Identity, Kind
from ..log.records import Chunk, Probed
from ..waits.changes import Change, Replay, Run
from ..waits.search import Checked
from .experiment import NoReplay, with_edits
from .placements import Placement, placements, shared_lines
from .rewriting import edited_files

_LEAST_TRIALS, _MOST_TRIALS = 5, 24
_WORK, _RANK_WORK = 400_000, 1000  # in instructions: of all trials, and of starting a rank
_MOST_PLACES = 5
_MOST_FURTHER = 3


@dataclass(eq=False)
class _Repair:
    finding: Finding
    choices: list[Placement]
    """The first is the one to try next."""
    further: dict[Hashable, Placement] = field(default_factory=dict)
    """With one edit in effect, other callers or other pipes may still race at the same lines. These are their edits."""
    removes: list["_Repair"] = field(default_factory=list)

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(dict.fromkeys(chain(self.choices[0], *self.further.values())))

    @property
    def is_collective(self) -> bool:
        """A barrier between cores orders all pipes too, so it may make other fixes needless."""
        return any(each.gap and each.gap.is_collective for each in self.finding.edits)

    @property
    def kind(self) -> object:
        first = self.finding.edits[0]
        return first.file, first.gap and first.gap.first and first.gap.first.function, first.insert

    @property
    def files(self) -> set[str] | None:
        """Those on the finding's call stacks, if it is a race within one core."""
        sites = self.finding.sites
        if self.finding.kind is not Kind.RACE or len({(each.rank, each.core, each.core_kind) for each in sites}) > 1:
            return None
        return {each.file for each in sites} | {caller.file for each in sites for caller in each.callers}

    def is_apart(self, other: "_Repair") -> bool:
        """Whether neither can have the other's cause."""
        return self.files is not None and other.files is not None and self.files.isdisjoint(other.files)


def try_fixes(replay: Replay, checked: Checked, wanted: Collection[Identity]) -> dict[Identity, Finding]:
    """Those of the `wanted` findings that it could try, each with a fix that has worked or with none."""
    trials = _Trials(replay, checked, wanted)
    with suppress(NoReplay):
        trials.run()
    return {each.identity: each for each in trials.outcomes()}


def likely_first_trial(replay: Replay, run: Run, findings: list[Finding], wanted: Collection[Identity]) -> list[Change]:
    """The replay with which `try_fixes` would begin if those were all of the run's findings."""
    repairs = _Trials(replay, Checked(run, findings, Probed([]), frozenset()), wanted).firsts()
    edits = [edit for each in repairs for edit in each.edits]
    return [Change(run.order, edited=edited_files(edits))] if edits else []


class _Trials:
    def __init__(self, replay: Replay, checked: Checked, wanted: Collection[Identity]) -> None:
        self._replay, self._run, self._waits = replay, checked.run, checked.waits
        self._known = {each.identity for each in checked.findings} | checked.excused
        self._shared = shared_lines(checked.run.log.sites)
        repairs = [_Repair(each, self._choices(each)) for each in checked.findings if each.identity in wanted]
        self._others = [each for each in repairs if not each.choices and each.finding.kind is Kind.RACE]
        """Races with no edit of their own, which may be the effects of another."""
        self._open = sorted((each for each in repairs if each.choices), key=lambda each: not each.is_collective)
        self._working: list[_Repair] = []
        self._failed: list[_Repair] = []
        work = checked.run.instructions + _RANK_WORK * checked.run.log.ranks
        least = _LEAST_TRIALS + len({each.kind for each in self._open})
        self._trials_left = min(max(_WORK // work, least), _MOST_TRIALS)

    def run(self) -> None:
        for turn in count():
            if not self._open:
                return
            of_each_kind = {each.kind: each for each in reversed(self._open)}.values()
            self._try(self.firsts() if turn == 0 else [*of_each_kind][::-1] if turn < 3 else [*self._open])

    def outcomes(self) -> Iterator[Finding]:
        yield from (fix_text.without_fix(each.finding) for each in self._failed)
        for repair in self._working:
            fix = fix_text.tried_fix(repair.finding, repair.edits, _is_as_told(repair))
            yield from (replace(each.finding, fix=fix, edits=repair.edits, tried=True) for each in repair.removes)

    def firsts(self) -> list[_Repair]:
        chosen = self._open[:1]
        for repair in () if self._others else self._open[1:]:
            chosen += [repair] * all(map(repair.is_apart, chosen))
        return chosen

    def _try(self, repairs: list[_Repair]) -> None:
        """Edits are kept only from a trial that had no others, apart from those that are kept already."""
        if not (repairs := [each for each in repairs if each in self._open]):
            return
        if not self._trials_left:
            raise NoReplay
        self._trials_left -= 1
        edits = chain(*(each.edits for each in self._working + repairs))
        search = with_edits(self._replay, self._run.order, edits, self._waits)
        left = {each.identity: each for each in search.first.findings} if search else {}
        if search is None or not self._known.issuperset({*left, *search.first.excused}):
            if len(repairs) == 1:
                self._give_up_place(repairs[0])
            else:
                self._try(repairs[: len(repairs) // 2])
                self._try(repairs[len(repairs) // 2 :])
        elif futile := [each for each in repairs if each.finding.identity in left]:
            for each in futile:
                self._go_on(each, left[each.finding.identity])
            self._try([each for each in repairs if each not in futile])
        else:
            self._keep(repairs, left, search.first.run)

    def _keep(self, repairs: list[_Repair], left: Collection[Identity], reached: Run) -> None:
        self._working += repairs
        gone = [each for each in self._open if each.finding.identity not in left]
        effects = [each for each in self._others if each.finding.identity not in left]
        self._others = [each for each in self._others if each not in effects]
        if len(repairs) == 1:
            repairs[0].removes += [each for each in effects if _has_reached(reached, self._run, each.finding)]
        for each in gone:
            owner = next((one for one in (each, *repairs) if one in repairs and one.kind == each.kind), None)
            related = [one for one in repairs if not one.is_apart(each)] or repairs
            if owner is None and len(related) > 1:
                continue  # it is not known whose edit did that
            self._open.remove(each)
            if _has_reached(reached, self._run, each.finding):
                (owner or related[0]).removes.append(each)

    def _go_on(self, repair: _Repair, now: Finding) -> None:
        is_other = _occurrence(now) not in (_occurrence(repair.finding), *repair.further)
        if is_other and len(repair.further) < _MOST_FURTHER and (choices := self._choices(now)):
            repair.further[_occurrence(now)] = choices[0]
        else:
            self._give_up_place(repair)

    def _give_up_place(self, repair: _Repair) -> None:
        repair.choices, repair.further = repair.choices[1:], {}
        if not repair.choices:
            self._open.remove(repair)
            self._failed.append(repair)

    def _choices(self, finding: Finding) -> list[Placement]:
        """A fix of several edits moves them all on together."""
        places = [placements(edit, self._shared) for edit in finding.edits]
        if not places or not all(places):
            return []
        choices = (sum((each[min(n, len(each) - 1)] for each in places), ()) for n in range(max(map(len, places))))
        return [*islice(choices, _MOST_PLACES)]


def _occurrence(finding: Finding) -> Hashable:
    sites = tuple((site.line, site.callers, site.pipe) for site in finding.sites)
    return sites, tuple((edit.line, edit.insert[0].partition("(")[0]) for edit in finding.edits)


def _is_as_told(repair: _Repair) -> bool:
    """Whether the edits are those of the finding's own sentence, at its lines."""
    at_own_line = (replace(each, gap=None) if each.gap and each.gap.first else each for each in repair.finding.edits)
    told = (placements(each, ())[:1] for each in at_own_line)
    return {*repair.edits} == {*chain.from_iterable(chain(*told))}


def _has_reached(again: Run, first: Run, finding: Finding) -> bool:
    """A replay ends where the host would be handed other data, and that may be before the finding's launch."""
    if not again.other_data and all(
        len(a) >= len(b) for a, b in zip(again.log.launches, first.log.launches, strict=True)
    ):
        return True
    launches = [0] * first.log.ranks
    for chunk in (each for each in first.entries if isinstance(each, Chunk)):
        launches[chunk.rank] += len(chunk.launches)
        if finding.identity in {each.identity for each in chunk.findings}:
            break
    return all(
        len(again.log.launches[site.rank])
        >= (launches[site.rank] if site.record is None else first.log.records["launch"][site.record])
        for site in finding.sites
    )
