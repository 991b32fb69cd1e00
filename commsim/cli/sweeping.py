"""Carrying out `commsim check`: every team's sweep, and one verdict on them all."""

import dataclasses
import os
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from ..chips import find_chip
from ..diagnostics.findings import Finding, Severity, merge, reading_order
from ..errors import InputError, Refused, ShortageError
from ..frontends.cpp.build_cache import has_built_since
from ..frontends.cpp.host.host_half import Coverage, HostHalf
from ..report.operator_verdict import OperatorVerdict, Reach
from ..report.terminal_figures import counted
from ..report.verdict import CaseVerdict, Status, Verdict
from ..runtime.hub_process import warm_start
from ..runtime.saving import out_folder, saving
from ..scenario.acceptance import Acceptance, unused
from ..scenario.operators.lineup import Lineup, Undriven
from ..scenario.operators.starter_job import starter_job
from ..scenario.operators.sweep import PLAIN, CheckRequest, Sweep, line_up
from ..scenario.program import WithSummary
from .output import remark
from .perform import Done, Series, perform_task, save_witnesses, verdict_of
from .progress import StatusLine
from .rehearsals import Rehearse, rehearsals

_Key = tuple[str, object]
_MOST_JOBS = 3
_STOPPED = "a partner's error, or an accepted one, stopped the run"
_FEWER_ORDERS = "a partner's error ended the search for other orders"


def perform_check(request: CheckRequest, series: Series, out: str | None) -> Verdict:
    acceptances = [Acceptance.parse(text) for text in request.accept]
    folder = None if out is None else out_folder(out)
    with warm_start(), nullcontext() if folder is None else saving(folder, remark) as draft:
        with StatusLine() as line:
            lineup = line_up(request, line.say)
        sweeps = [_Swept(Sweep(request, team), series) for team in lineup.teams]
        for sweep in sweeps:
            sweep.run()
        found = _merged(sweeps)
        operators = _told_apart([*_driven(sweeps, list(found)), *(_undriven(each, lineup) for each in lineup.undriven)])
        done = [each for sweep in sweeps for each in sweep.done.values()]
        if not done:  # then the one cause is bad input, and a list of operators would only hide it
            errors = [sweep.error or sweep.refusal for sweep in sweeps]
            errors += [InputError(each.error) for each in lineup.undriven if each.is_broken]
            if errors and errors[0] and len(sweeps) <= 1:
                raise errors[0]
            return Verdict([], [], target=request.target, cases=operators)
        saved = []
        if draft and folder:
            saved = [str(folder / each.relative_to(draft)) for each in save_witnesses(draft, _telling(sweeps))]
    findings = list(found.values())
    for text in unused(acceptances, findings):
        remark(f"note: {text}")
    sizes = {each.task.settings.ranks for each in done}
    return replace(
        verdict_of(request, done),
        findings=findings,
        ranks=sizes.pop() if len(sizes) == 1 else None,
        chip=", ".join(dict.fromkeys(each.task.settings.chip for each in done)),
        cases=operators,
        saved=saved,
    )


@dataclass
class _Swept:
    sweep: Sweep
    series: Series
    done: dict[str, Done] = field(default_factory=dict)
    skipped: dict[str, Refused] = field(default_factory=dict)
    error: InputError | None = None
    """What ended the sweep early, such as a kernel that does not compile."""

    @property
    def refusal(self) -> Refused | None:
        return next(iter(self.skipped.values()), None)

    def run(self) -> None:
        """The first shape settles the sizes."""
        shapes, sizes, chip = self.sweep.shapes(), list(self.sweep.sizes()), find_chip(self.sweep.chip())
        try:
            for member in self.sweep.team.members:
                member.definition.on(chip)
            if not shapes:
                raise InputError(f"--case {self.sweep.request.case}: these operators and options have no such shape")
        except InputError as error:
            self.skipped[PLAIN] = Refused(str(error))
            return
        try:
            with rehearsals() as rehearse:
                self._run_shapes(shapes, sizes, rehearse)
        except ShortageError:
            raise
        except InputError as error:
            self.error = error

    def _run_shapes(self, shapes: list[str], sizes: list[CheckRequest], rehearse: Rehearse) -> None:
        """Once a shape has had to compile, the later ones may have to as well."""
        began, ahead = time.time(), dict[str, Future[object]]()
        for number, shape in enumerate(shapes, 1):
            if shape in ahead:
                ahead[shape].cancel()
            accepted = next(filter(None, (self._attempt(sized, shape) for sized in sizes)), None)
            sizes = [accepted] if accepted else sizes[:1]
            if accepted and not ahead and has_built_since(began):
                ahead = rehearse({each: self.sweep.task(accepted, each, only_builds=True) for each in shapes[number:]})

    def _attempt(self, sized: CheckRequest, shape: str) -> CheckRequest | None:
        """Returns the request that the tiling accepted."""
        try:
            self.done[shape] = perform_task(sized, self.sweep.task(sized, shape), self.series)
            self.series.told.update(each.identity for each in self.done[shape].findings)
        except Refused as refusal:
            if "HCCL_BUFFSIZE" in str(refusal) and (larger := self.sweep.with_larger_window(sized)):
                return self._attempt(larger, shape)
            self.skipped.setdefault(shape, refusal)
            return None
        self.skipped.pop(shape, None)
        return sized

    def coverage(self, member: HostHalf) -> list[Coverage]:
        summaries = (outcome.summary for each in self.done.values() for outcome in each.outcomes)
        return [msgspec.convert(each["coverage"][member.files.name], Coverage) for each in summaries if each]

    def shape_verdicts(self, member: HostHalf) -> list[CaseVerdict]:
        verdicts = []
        for shape, each in self.done.items():
            kinds = dict.fromkeys(str(error.kind) for error in _errors(each) if self.concerns(error, member))
            if kinds:
                verdicts.append(CaseVerdict(shape, Status.FAILED, ", ".join(kinds)))
            elif not all(outcome.summary for outcome in each.outcomes):
                verdicts.append(CaseVerdict(shape, Status.SKIPPED, _STOPPED))
            else:
                is_cut_short = _errors(each) and each.task.settings.orders
                verdicts.append(CaseVerdict(shape, Status.PASSED, _FEWER_ORDERS if is_cut_short else ""))
        for shape, refusal in self.skipped.items():
            verdicts.append(
                CaseVerdict(shape, Status.SKIPPED, " ".join(each.strip() for each in str(refusal).split("\n")[:2]))
            )
        return verdicts

    def findings(self) -> list[Finding]:
        return [finding for each in self.done.values() for finding in each.findings]

    def concerns(self, finding: Finding, member: HostHalf) -> bool:
        """A finding that is in no operator's kernel, such as a wrong result, concerns them all."""
        return member in (self._named(finding) or self.sweep.team.members)

    def key(self, finding: Finding) -> _Key:
        """All teams share the driver's lines, so a finding at those is one team's own."""
        return "" if self._named(finding) else self.sweep.team.name, finding.identity

    def kernel(self, member: HostHalf) -> str:
        return member.entry(find_chip(self.sweep.chip()))[0]

    def _named(self, finding: Finding) -> list[HostHalf]:
        files = {site.file for site in finding.sites} | {each.file for site in finding.sites for each in site.callers}
        return [each for each in self.sweep.team.members if self.kernel(each) in files]


def _merged(sweeps: Sequence[_Swept]) -> dict[_Key, Finding]:
    alike: dict[_Key, list[Finding]] = {}
    for sweep in sweeps:
        for finding in sweep.findings():
            alike.setdefault(sweep.key(finding), []).append(finding)
    merged = {key: merge(each)[0] for key, each in alike.items()}
    return dict(sorted(merged.items(), key=lambda item: reading_order(item[1])))


def _errors(done: Done) -> list[Finding]:
    return [each for each in done.findings if each.severity is Severity.ERROR]


def _driven(sweeps: Sequence[_Swept], keys: Sequence[_Key]) -> list[OperatorVerdict]:
    """An operator may be in several teams, as a dispatch with two combines is."""
    teams_of: dict[HostHalf, list[_Swept]] = {}
    for sweep in sweeps:
        for member in sweep.sweep.team.members:
            teams_of.setdefault(member, []).append(sweep)
    return [_operator_verdict(member, own, keys) for member, own in teams_of.items()]


def _operator_verdict(member: HostHalf, sweeps: Sequence[_Swept], keys: Sequence[_Key]) -> OperatorVerdict:
    """`keys` are those of the verdict's findings."""
    shapes = [shape for sweep in sweeps for shape in sweep.shape_verdicts(member)]
    failed, details = [each for each in shapes if each.status is Status.FAILED], {each.detail for each in shapes}
    refused = sum(len(sweep.skipped) for sweep in sweeps)
    done = [each for sweep in sweeps for each in sweep.done.values()]
    error = next((str(sweep.error) for sweep in sweeps if sweep.error), "")
    ranks = " and ".join(dict.fromkeys(counted(each.task.settings.ranks, "rank") for each in done))
    detail = f"{counted(len(done), 'shape')} on {ranks}" if done else "no shape ran"
    status = Status.BROKEN if error else Status.PASSED if done else Status.SKIPPED
    if failed:
        kinds = ", ".join(dict.fromkeys(kind for each in failed for kind in each.detail.split(", ")))
        where = "" if len(done) == 1 else "all of " if len(failed) == len(done) else f"{len(failed)} of "
        status, detail = Status.FAILED, f"{kinds} in {where}{detail}"
    elif _STOPPED in details and not error:
        status, detail = Status.SKIPPED, f"not finished in {'' if len(done) == 1 else 'some of '}{detail}"
    coverage = None
    if status is Status.PASSED:
        coverage = Reach.of(msgspec.to_builtins(Coverage.union(c for each in sweeps for c in each.coverage(member))))
    detail += f", {refused} skipped" if refused else ""
    detail += f"; {_FEWER_ORDERS}" if status is Status.PASSED and _FEWER_ORDERS in details else ""
    folder = os.path.relpath(member.files.folder)
    own = {sweep.key(each) for sweep in sweeps for each in sweep.findings() if sweep.concerns(each, member)}
    return OperatorVerdict(
        member.files.name,
        status,
        detail,
        folder,
        str(member.definition),
        shapes,
        coverage,
        error=error,
        kernel=next((os.path.relpath(sweep.kernel(member)) for sweep in sweeps if sweep.done), ""),
        findings=[number for number, key in enumerate(keys) if key in own],
    )


def _undriven(operator: Undriven, lineup: Lineup) -> OperatorVerdict:
    name, folder = operator.files.name, os.path.relpath(operator.files.folder)
    if operator.error:
        status = Status.BROKEN if operator.is_broken else Status.SKIPPED
        return OperatorVerdict(name, status, operator.reason, folder, operator.signature, error=operator.error)
    if operator.host is None or len(lineup.undriven) > _MOST_JOBS:
        detail = (
            f"{operator.reason}; for a job to start from: {shlex.join(['commsim', 'check', folder, '--case', name])}"
        )
        return OperatorVerdict(name, Status.SKIPPED, detail, folder, operator.signature)
    job = starter_job(operator.host, lineup)
    return OperatorVerdict(name, Status.SKIPPED, operator.reason, folder, operator.signature, job=job)


def _told_apart(operators: Sequence[OperatorVerdict]) -> list[OperatorVerdict]:
    """A checkout may define one name twice, as for two chips."""
    names = Counter(each.name for each in operators)
    return [
        replace(each, detail=f"in {each.folder}: {each.detail}") if names[each.name] > 1 else each for each in operators
    ]


def _telling(sweeps: Sequence[_Swept]) -> list[Done]:
    """Each run keeps only the findings that are new in it. Its report is to show what the whole check reached."""
    reached: dict[str, list[Coverage]] = {}
    for sweep in sweeps:
        for member in sweep.sweep.team.members:
            reached.setdefault(member.files.name, []).extend(sweep.coverage(member))
    summary = {"coverage": msgspec.to_builtins({name: Coverage.union(each) for name, each in reached.items() if each})}
    runs, seen = [], set[_Key]()
    for sweep, each in ((owner, run) for owner in sweeps for run in owner.done.values()):
        assert each.task.load is not None
        task = dataclasses.replace(each.task, load=WithSummary(each.task.load, summary))
        runs.append(
            dataclasses.replace(each, task=task, findings=[f for f in each.findings if sweep.key(f) not in seen])
        )
        seen.update(map(sweep.key, each.findings))
    return runs
