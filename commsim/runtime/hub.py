"""One run, as the hub drives it: rounds in which ranks run on frozen windows, and deliveries between them."""

import pickle
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from random import Random

import numpy as np

from .._engine import Delivery
from ..diagnostics import run_failures
from ..log.records import Chunk, Deliveries, Ending, Entry
from ..machine.device import Arrival
from ..memory.address import MAX_GROUPS
from ..memory.arena import Arena
from ..waits.changes import Change
from ..waits.pauses import split_order
from ..waits.rule import Answer, Question
from ..waits.stale_views import StalePass
from .injector import Injector
from .messages import GroupGrant, GroupRequest, Report, Resume
from .paused_cores import PausedCores
from .rank_pool import RankPool
from .schedules import SCHEDULE_TYPES, Choice, RankState
from .settings import Settings
from .signals import GRACE_SECONDS

_FAIR_ROUND = 100
"""In every such round nothing is held back, so that cores that keep each other busy starve no one."""
_PATIENT_ROUNDS = 2000
"""For so long, cores that make progress keep a time-out from running, and a paused core from going on."""


class Hub:
    def __init__(
        self,
        settings: Settings,
        arena: Arena,
        write: Callable[[Entry], None],
        on_progress: Callable[["Hub"], None],
        change: Change | None = None,
    ) -> None:
        """With a `change`, the run is a replay."""
        self.round = 0
        self.ranks = [RankState(rank) for rank in range(settings.ranks)]
        self.instructions = [0] * settings.ranks
        self.answers: dict[int, Answer] = {}
        self.other_data = self.bytes_from_disk = 0
        self.traces: dict[int, bytes] = {}
        self.stale_passes: dict[int, list[StalePass]] = {}
        self._change = change
        self._write = write
        self._on_progress = on_progress
        schedule, pauses = split_order(settings.schedule)
        schedule_type = SCHEDULE_TYPES[schedule]
        self._delivery = Delivery(arena, schedule_type.tracks_awaited)
        self._schedule = schedule_type(self.ranks, self._delivery, Random(settings.seed))
        self._injector = Injector(settings.placed_faults(), self.ranks, self._delivery)
        self.pauses = PausedCores(pauses, self._schedule)
        self._arrived: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._groups: dict[GroupRequest, GroupGrant] = {}
        self._next_slot = settings.ranks
        self._progress, self._progress_before = [0] * settings.ranks, 0
        for number, question in enumerate(change.questions if change else ()):
            keep = partial(_keep_replaced_bytes, arena, self.ranks[question.at.rank], number, question)
            self._delivery.call_before(question.store, keep)

    def run(self, pool: RankPool) -> None:
        self._pool, running = pool, self.ranks
        with np.errstate(all="ignore"):
            while running:
                self._receive(running)
                running = [] if self._is_over else self._start_round()
            if not self._is_over:
                stalled = [rank for rank in self.ranks if not rank.has_ended]
                for rank in stalled:
                    pool.send(rank.id, Resume(stop=True))
                self._receive(stalled)
        if self._change is None:
            if not self._is_over:
                self._injector.check_all_applied()
            pool.await_exits()
            self._log_exits()

    @property
    def _is_over(self) -> bool:
        asked = len(self._change.questions) if self._change else 0
        return self._pool.is_out_of_time or 0 < asked == len(self.answers)

    def _log_exits(self) -> None:
        pool = self._pool
        for rank, report in sorted(pool.exit_reports.items()):
            if report.error is not None:
                raise report.error
            if report.chunk.findings:
                self._write(Chunk(rank, self.round, findings=report.chunk.findings))
        for rank in sorted(pool.killed):
            self._write(Chunk(rank, self.round, findings=[run_failures.did_not_exit(rank, GRACE_SECONDS)]))

    def _start_round(self) -> list[RankState]:
        delivery = self._delivery
        self.round += 1
        is_fair = self.round % _FAIR_ROUND == 0
        chosen, spinners_resume = self._choose(is_fair)
        if entries := delivery.take_log_entries():
            self._write(Deliveries(self.round - 1, entries))
        is_still = is_fair and bool(chosen) and self._has_stood_still()
        if not chosen or ((is_still or self.round % _PATIENT_ROUNDS == 0) and not self._resume_hosts()):
            if is_still or self.round - self.pauses.since >= _PATIENT_ROUNDS:
                self.pauses.move_on(may_push=False)
            self._push_loops()
            listed = {rank.id for rank in chosen}
            chosen = [rank for rank in self.ranks if rank.resume.push or rank.resume.unpause or rank.id in listed]
        for rank in chosen:
            resume, rank.resume = rank.resume, Resume()
            resume.visible, resume.own_visible = delivery.total, delivery.visible(rank.id)
            resume.fetched = delivery.fetched.pop(rank.id, {})
            if spinners_resume:
                resume.wake = tuple(delivery.take_woken(rank.id))
            self._pool.send(rank.id, resume)
        return chosen

    def _push_loops(self) -> None:
        """No wait uses up its tries while a loop that may be its sender's is about to end; but not for ever."""
        living = [rank for rank in self.ranks if not rank.has_ended]
        spares_waits = self.round % _PATIENT_ROUNDS != 0 and any(rank.going_on for rank in living)
        for rank in living:
            rank.resume.push = rank.going_on if spares_waits else rank.can_be_pushed

    def _resume_hosts(self) -> bool:
        """Those that have given way to their streams. Returns whether there are any."""
        giving_way = [rank for rank in self.ranks if rank.is_giving_way and not rank.has_ended]
        for rank in giving_way:
            rank.resume.goes_on, rank.is_giving_way = True, False
            self._schedule.let_run(rank.id)
        return bool(giving_way)

    def _has_stood_still(self) -> bool:
        """Whether the busy cores may be waiting for one that sleeps in a counted loop, or is paused."""
        before, self._progress_before = self._progress_before, sum(self._progress)
        return before == self._progress_before

    def _choose(self, is_fair: bool) -> Choice:
        """What a pause or an injected fault holds back is let go rather than taken for a hang."""
        self._injector.begin_round(self.round)
        choice = self._schedule.everything() if is_fair else self._schedule.next_round()
        while not choice[0] and (self._injector.release_one() or self._resume_hosts() or self.pauses.move_on()):
            choice = self._schedule.next_round()
        return choice

    def _receive(self, ranks: list[RankState]) -> None:
        reports = self._pool.gather((rank.id for rank in ranks), lambda: self._on_progress(self))
        for rank, report in reports.items():
            self._absorb(self.ranks[rank], report)
        for rank, report in reports.items():
            for arrival in report.arrivals:
                self._arrive(rank, arrival)
        for rank, code in self._pool.exit_codes.items():
            if not self.ranks[rank].has_ended:
                chunk = Chunk(rank, findings=[run_failures.died(rank, code)], ending=Ending(failed=True))
                self._absorb(self.ranks[rank], Report(chunk, instructions=self.instructions[rank]))

    def _absorb(self, rank: RankState, report: Report) -> None:
        if report.error is not None:
            raise report.error
        report.chunk.round = self.round
        self._injector.watch(report.chunk)
        self._write(report.chunk)
        self._delivery.watch(rank.id, report.sleepers)
        self._delivery.post(rank.id, report.stores)
        self._schedule.note_report(rank.id)
        self.instructions[rank.id] = report.instructions
        rank.has_ended = report.chunk.ending is not None
        rank.can_run, rank.can_be_pushed = report.can_run, report.can_be_pushed
        rank.is_giving_way, rank.going_on, rank.is_working = report.is_giving_way, report.going_on, report.is_working
        rank.needs, rank.is_about_to_poll, rank.is_draining = report.needs, report.is_about_to_poll, report.is_draining
        if report.group is not None:
            rank.resume.group, rank.can_run = self._grant(report.group), True
        self.pauses.note(report.paused, self.round)
        self._progress[rank.id] = report.progress
        self.answers.update(report.answers)
        self.other_data += report.other_data
        self.bytes_from_disk += report.bytes_from_disk
        if report.traces:
            self.traces[rank.id] = report.traces
        if report.stale_passes:
            self.stale_passes[rank.id] = pickle.loads(report.stale_passes)

    def _arrive(self, rank: int, arrival: Arrival) -> None:
        barrier = (-1 if arrival.key < 0 else rank, arrival.key)
        self._arrived[barrier].append(rank)
        if len(self._arrived[barrier]) == arrival.parties:
            for party in (self.ranks[each] for each in set(self._arrived.pop(barrier))):
                party.resume.released += (arrival.key,)
                self._schedule.let_run(party.id)

    def _grant(self, request: GroupRequest) -> GroupGrant:
        key = GroupRequest(tuple(sorted(request.members)), request.name, request.nth)
        if key not in self._groups:
            if self._next_slot + len(key.members) > MAX_GROUPS * len(self.ranks):
                return GroupGrant(-1, request.members)
            self._groups[key] = GroupGrant(self._next_slot, request.members)
            self._next_slot += len(key.members)
        return self._groups[key]


def _keep_replaced_bytes(arena: Arena, asker: RankState, number: int, question: Question) -> None:
    asker.resume.before_stores[number] = arena.read(question.place)
