"""Carrying out a request: what `run` and `explore` share."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ..diagnostics.findings import Finding, Identity, Severity
from ..diagnostics.needless import Option
from ..diagnostics.search_text import joined
from ..log.saved.destination import Destination
from ..report.verdict import CaseVerdict, Status, Verdict
from ..runtime.hub_process import warm_start
from ..runtime.job import Job, Outcome, Progress
from ..runtime.launcher import execute, pack, spread
from ..runtime.prompts import BreakAt
from ..runtime.result import gather, shortfall
from ..runtime.saving import out_folder, save_again, saving, sibling, witnesses
from ..runtime.settings import Settings, exploration
from ..scenario.acceptance import Acceptance, accept, unused
from ..scenario.request import Request, Task
from ..scenario.target import tasks
from .out_option import destination
from .output import remark
from .progress import ProgressLine


@dataclass(frozen=True)
class Done:
    request: Request
    task: Task
    outcomes: list[Outcome]
    findings: list[Finding]


@dataclass
class Series:
    """The jobs of one command, and what each passes on to the next."""

    keeps_stdout: bool
    """Then what the ranks print goes to standard error."""
    tries_fixes: bool = True
    break_at: BreakAt | None = None
    told: set[Identity] = field(default_factory=set)
    ruled_out: set[Option] | None = None
    """As in a `Job`."""
    done: list[Done] = field(default_factory=list)


def perform(
    request: Request,
    series: Series,
    *,
    out: str | None = None,
    schedules: int | None = None,
    executor: Executor | None = None,
) -> Verdict:
    planned = tasks(request)
    if out is None:
        return perform_tasks(request, planned, series, None, schedules, executor)
    with saving(folder := out_folder(out), remark) as draft:
        verdict = perform_tasks(request, planned, series, draft, schedules, executor)
    return replace(verdict, saved=[str(folder / Path(each).relative_to(draft)) for each in verdict.saved])


def perform_tasks(
    request: Request,
    planned: Sequence[Task],
    series: Series,
    draft: Path | None,
    schedules: int | None = None,
    executor: Executor | None = None,
) -> Verdict:
    """`draft` is the empty folder to which runs are saved, if they are."""
    acceptances, done = [Acceptance.parse(text) for text in request.accept], []
    is_single = schedules is None and sum(task.load is not None for task in planned) == 1
    with warm_start() if len(planned) > 2 else nullcontext():
        for task in planned:
            place = destination(draft, replace(request, case=task.case), task.settings) if draft and is_single else None
            done.append(perform_task(request, task, series, place, schedules, executor))
    saved = [] if draft is None else [draft] if is_single else save_witnesses(draft, done)
    verdict = replace(verdict_of(request, done), saved=list(map(str, saved)))
    for text in unused(acceptances, verdict.findings):
        remark(f"note: {text}")
    return verdict


def perform_task(
    request: Request,
    task: Task,
    series: Series,
    place: Destination | None = None,
    schedules: int | None = None,
    executor: Executor | None = None,
) -> Done:
    request, acceptances = replace(request, case=task.case), [Acceptance.parse(text) for text in request.accept]
    outcomes = _outcomes(task, _runs(task, request, schedules), series, executor, place, acceptances)
    findings = gather(outcomes, request.command).findings if outcomes else []
    if series.ruled_out is not None:
        series.ruled_out.update(*(each.savings.ruled_out for each in outcomes if each.savings))
    series.done.append(Done(request, task, outcomes, accept(findings, acceptances)))
    return series.done[-1]


def _runs(task: Task, request: Request, schedules: int | None) -> tuple[Settings, ...]:
    if schedules is None:
        return (task.settings,)
    return tuple(exploration(task.settings, schedules, is_one_kind=request.schedule is not None))


def _outcomes(
    task: Task,
    runs: tuple[Settings, ...],
    series: Series,
    executor: Executor | None,
    place: Destination | None,
    acceptances: list[Acceptance],
) -> list[Outcome]:
    if task.load is None:
        return []
    review, ruled_out = partial(accept, acceptances=acceptances), series.ruled_out
    job = Job(task.load, runs, wants_outputs=False, review=review, told=frozenset(series.told))
    job = dataclasses.replace(job, tries_fixes=series.tries_fixes, break_at=series.break_at)
    job = job if ruled_out is None else dataclasses.replace(job, ruled_out=frozenset(ruled_out))
    with ProgressLine(task.case, runs) as progress:
        if executor is None:
            job = dataclasses.replace(job, wants_progress=progress.is_wanted, destination=place)
            return execute(pack(job), progress.show, "stderr" if series.keeps_stdout else "stdout")
        outcomes: list[Outcome] = []
        for outcome in spread(job, executor):
            size = outcome.statistics
            progress.show(Progress(len(outcomes), "done", size.rounds, outcome.settings.ranks, size.instructions))
            outcomes.append(outcome)
        return outcomes


def save_witnesses(folder: Path, done: Sequence[Done]) -> list[Path]:
    """Of many runs, those that first showed a finding are saved, the first with an error in `folder` itself."""
    ran = [each for each in done if each.outcomes]
    telling = sorted((each for each in ran if each.findings), key=lambda each: each.findings[0].severity)
    saved: list[Path] = []
    for each in telling or ran[:1]:
        assert each.task.load is not None
        for settings in witnesses(each.findings, [outcome.settings for outcome in each.outcomes]):
            saved.append(sibling(folder, settings, each.task.case) if saved else folder)
            place = destination(saved[-1], each.request, settings)
            save_again(Job(each.task.load, ()), settings, place)
    return saved


def verdict_of(request: Request, done: Sequence[Done]) -> Verdict:
    statistics: Counter[str] = Counter()
    for each in done:
        for outcome in each.outcomes:
            statistics.update(asdict(outcome.statistics))
    first = next((each.outcomes for each in done if each.outcomes), [])
    cases = [_case_verdict(each.task.case, each) for each in done if each.task.case is not None]
    return Verdict(
        findings=[finding for each in done for finding in each.findings],
        schedules=[(outcome.settings.schedule, outcome.settings.seed) for outcome in first],
        summary={} if cases else next((outcome.summary for outcome in first if outcome.summary), {}),
        target=request.target,
        ranks=None if cases else done[0].task.settings.ranks,
        chip=done[0].task.settings.chip,
        statistics=dict(statistics),
        cases=cases,
        cut_short=joined(shortfall(each.outcomes, each.findings) for each in done),
    )


def _case_verdict(name: str, done: Done) -> CaseVerdict:
    if not done.outcomes:
        return CaseVerdict(name, Status.SKIPPED, done.task.detail)
    kinds = {finding.kind: None for finding in done.findings if finding.severity is Severity.ERROR}
    if kinds:
        return CaseVerdict(name, Status.FAILED, f"{done.task.detail}: {', '.join(kinds)}")
    if any(finding.accepted for finding in done.findings):
        return CaseVerdict(name, Status.PASSED, f"{done.task.detail}: with accepted findings")
    is_exact = all(outcome.summary.get("is_exact") for outcome in done.outcomes)
    return CaseVerdict(name, Status.PASSED, f"{done.task.detail}: {'bit for bit' if is_exact else 'within tolerance'}")
