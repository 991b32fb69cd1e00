"""One rank's process: it runs a round, reports to the hub, and waits to be resumed."""

import os
import pickle
import signal
import traceback
from collections.abc import Callable
from functools import partial
from random import Random
from typing import NoReturn

import cloudpickle
import numpy as np
from msgspec.structs import replace

from ..check.online.sync_trace import SyncTrace, Traces
from ..chips import find_chip
from ..diagnostics import run_failures
from ..errors import Fault, InputError, InternalError, Refused
from ..log.recorder import Recorder
from ..log.records import Chunk, Ending, Stall, Wait
from ..log.stacks import NO_SITE, is_engine
from ..machine.core import Core
from ..machine.current import CoreGreenlet
from ..machine.device import Device
from ..machine.queues import WaitCondition
from ..memory.arena import Arena
from ..memory.shortage import address_limit, out_of_memory
from ..pipes import Timeline
from ..waits.changes import Change
from ..waits.finished_blocks import MOST_KEPT_BYTES
from ..waits.isolation import Forbidden, forbid_writing
from ..waits.outlooks import Outlooks
from ..waits.pauses import split_order
from ..waits.spin import spin_of
from ..waits.stale_views import StaleViews
from ..waits.trials import Trials
from .debugging.breakpoints import Breakpoints
from .host import Rank
from .host_steps import HostSteps
from .hostcode.files import flush_prints
from .hostcode.lifecycle import JobCode
from .job import Program
from .messages import Connection, GroupGrant, GroupRequest, Report, Resume
from .prompts import BreakAt, Prompt
from .rank_exit import RankExit, users_traceback
from .rank_pool import Line
from .recording import RecordEnds, Recording
from .scheduler import Scheduler
from .settings import Settings
from .signals import Stopped, signals_blocked
from .standby import Standby
from .wiping import keeps_pages

_FROM_BAD_ARGUMENTS = (TypeError, ValueError, AttributeError, OverflowError, MemoryError, RecursionError)
_COPIES_IN_HANG = 400  # of ranks' processes, in the whole job, to find the awaited values


class Worker:
    def __init__(
        self, code: JobCode, program: Program, settings: Settings, arena: Arena, line: Line, break_at: BreakAt | None
    ) -> None:
        code.enter_rank(line.rank)
        self._code = code
        self._settings = settings
        self._arena = arena
        self._line = line
        self._recording = Recording(settings.ranks)
        self._output: bytes | None = None
        self._trials: Trials | None = None
        self._is_reported = True  # not so a replay that is fed made-up bytes or edits
        self._rank: Rank | None = None
        self._breakpoints = Breakpoints(self._ask)
        self._at_hang: Callable[[dict[Core, CoreGreenlet]], None] = lambda _: None
        if break_at is not None and break_at.finding.sites[break_at.site].rank == line.rank:
            self._make_stopping_device(break_at)
        else:
            self._make_device(settings.schedule, Recorder(line.rank))
            self._scheduler.waits.blocks.room = MOST_KEPT_BYTES // settings.ranks
        self._scheduler.start_host(lambda: self._run_main(program))

    def serve(self) -> NoReturn:
        with signals_blocked():  # ZeroMQ's threads block them only once they run, and a `REPLAY` would be fatal to one
            self._hub = hub = self._line.connect()
        resume = Resume()
        self._exit = RankExit(self._code, self._scheduler, hub, self._report_failure)
        self._exit.install_handlers()
        while True:
            report = self._stop() if resume.stop else self._run_round(resume)
            if self._exit.is_stopping and report.chunk.ending is None:
                report.chunk.ending = Ending(failed=True)
            flush_prints()
            if report.chunk.ending is not None or report.error is not None:
                self._end(report)
            hub.send(report)
            resume = hub.receive()

    def _end(self, last: Report) -> NoReturn:
        standby = Standby(self._arena.descriptor, self._line.handle, self._serve_replay)
        stays = last.error is None and self._recording.is_complete and self._exit.changes_nothing()
        if last.chunk.ending is not None and self._rank is not None:
            last.process = os.getpid() if stays else standby.fork()
        self._hub.send(last, self._output)
        if not stays:
            self._exit.exit()
        self._exit.leave()
        with signals_blocked():  # ZeroMQ would give up, and leave its threads running
            self._hub.close()
        standby.stand_by()

    def _serve_replay(self, number: int) -> NoReturn:
        hub, first = self._line.connect(number), self._scheduler  # kept, since freeing a greenlet would unwind it
        hub.send(Report(Chunk(self._line.rank), process=os.getpid()))
        change: Change = pickle.loads(hub.receive().change)
        if change.edited:
            self._use_edited(change, hub)
        forbid_writing()
        self._is_reported = not (change.questions or change.edited or change.has_made_up_bytes)
        self._make_device(change.order, Recorder(self._line.rank))
        self._at_hang = lambda _: None
        device, scheduler, resume = self._device, self._scheduler, Resume()
        device.recorder.take_names(first.device.recorder)
        device.space = first.device.space
        device.space.rewind(device.recorder.buffer)
        self._trials = scheduler.waits.trials = Trials(device.rank, change, first.device.recorder.count)
        scheduler.waits.stale = StaleViews(*change.stale) if change.stale else None
        traces = Traces()
        scheduler.monitors += [partial(SyncTrace, traces)] * change.traces_syncs
        scheduler.waits.outlooks = Outlooks(first.waits.outlooks)
        scheduler.waits.outlooks.is_work.update((site, False) for _, site in change.wait_sites)
        if change.questions and change == Change(self._settings.schedule, change.questions):
            scheduler.waits.blocks.kept = first.waits.blocks.kept
        assert self._rank is not None
        self._rank._steps.attach(scheduler, self._request_group)
        scheduler.start_host(lambda: self._recording.play(scheduler.host, change.sums_variables))
        while True:
            report = self._stop() if resume.stop else self._run_round(resume)
            if change.traces_syncs and report.chunk.ending is not None:
                report.traces = pickle.dumps(traces)
            if scheduler.waits.stale is not None and report.chunk.ending is not None:
                report.stale_passes = pickle.dumps(scheduler.waits.stale.passes())
            hub.send(report)
            while report.chunk.ending is not None or report.error is not None:
                signal.pause()
            resume = hub.receive()

    def _use_edited(self, change: Change, hub: Connection) -> None:
        from .edited_code import use_edited  # which a clean run does not need

        try:
            use_edited(change.edited, self._line.rank)
        except (InputError, OSError) as error:
            hub.send(Report(Chunk(self._line.rank), error=error if isinstance(error, InputError) else Refused()))
            while True:
                signal.pause()

    def _ask(self, prompt: Prompt) -> str | None:
        self._hub.send(Report(Chunk(self._line.rank), prompt=prompt))
        return self._hub.receive().typed

    def _make_stopping_device(self, break_at: BreakAt) -> None:
        from .debugging.stopping import StoppingRecorder  # which no other run needs

        recorder = StoppingRecorder(self._line.rank, break_at, self._breakpoints, lambda: self._scheduler.running)
        self._make_device(self._settings.schedule, recorder)
        self._scheduler.monitors.append(recorder.monitor)
        self._at_hang = recorder.at_hang

    def _make_device(self, order: str, recorder: Recorder) -> None:
        settings, rank, (schedule, pauses) = self._settings, self._line.rank, split_order(order)
        self._device = device = Device(recorder, find_chip(settings.chip), self._arena, settings.limits)
        random = Random(f"{schedule} {settings.seed} rank {rank}")
        faults = [fault for fault in settings.placed_faults() if fault.rank == rank]
        device.random.seed(f"{schedule} {settings.seed} atomics {rank}")
        self._scheduler = Scheduler(device, random, has_slow_cores=schedule == "random", faults=faults)
        self._scheduler.waits.has_pauses = bool(pauses)
        self._scheduler.waits.pauses = {number: each for number, each in enumerate(pauses) if each.rank == rank}
        self._request: GroupRequest | None = None
        self._grant: GroupGrant | None = None
        self._has_failed = False  # its host, while its streams go on

    def _run_main(self, program: Program) -> None:
        program = self._code.in_rank(program)
        self._rank = Rank(HostSteps(self._scheduler, self._request_group, self._recording), self._settings.ranks)
        output = program.main(self._rank, *program.args)
        self._rank._steps.keep_values()
        self._recording.is_complete = True
        try:
            self._output = cloudpickle.dumps(output)
        except Exception as error:
            raise Fault("output-not-picklable", error=error) from None

    def _request_group(self, request: GroupRequest) -> GroupGrant:
        self._request, self._grant = request, None
        self._scheduler.host.block(WaitCondition(lambda: self._grant, lambda: Stall(Wait.DELIVERY, NO_SITE)))
        assert self._grant is not None
        return self._grant

    def _run_round(self, resume: Resume) -> Report:
        device, scheduler = self._device, self._scheduler
        self._apply(resume)
        try:
            scheduler.run_round()
        except InputError as error:
            return Report(device.recorder.take_chunk(), error=error)
        except (Stopped, Forbidden):
            return self._report_failure()
        except RecordEnds:
            return self._end_or_go_on()
        except BaseException as error:
            if isinstance(error, MemoryError) and address_limit() is not None and self._trials is None:
                return Report(device.recorder.take_chunk(), error=out_of_memory())
            return self._fail(error)
        return self._report_round()

    def _end_or_go_on(self) -> Report:
        self._has_failed = True
        return self._report_round() if self._scheduler.go_on_without_host() else self._report_failure()

    def _report_round(self) -> Report:
        scheduler = self._scheduler
        if not scheduler.cores:
            is_done = not self._has_failed and self._device.outbox.delivered == self._device.outbox.issued
            if is_done and not keeps_pages(self._settings, self._arena):
                self._arena.abandon(self._line.rank)
            return self._report(Ending(self._has_failed, instructions=scheduler.instructions))
        report = self._report(None)
        report.group, self._request = self._request, None
        report.is_draining = bool(scheduler.launches.draining)
        report.is_giving_way = scheduler.streams.is_host_giving_way
        awaited = [core.port.awaits for core in scheduler.cores if core.port.awaits]
        report.needs, report.is_about_to_poll = min(awaited, default=(0, False))
        report.can_run = any(map(Core.can_run, scheduler.cores))
        for core in scheduler.cores if scheduler.waits.sleepers else ():
            if (spin := spin_of(core)).is_asleep:
                report.sleepers[core.number] = spin.watched
                report.can_be_pushed += (core.number,) * spin.can_be_pushed
                report.going_on += (core.number,) * spin.is_about_to_go_on
            report.is_working |= bool(spin.work_loops) and spin.report_work()
        return report

    def _apply(self, resume: Resume) -> None:
        device = self._device
        device.delivered = resume.visible
        device.outbox.confirm(resume.own_visible)
        device.outbox.fetched.update(resume.fetched)
        self._scheduler.streams.is_host_giving_way &= not resume.goes_on
        for key in resume.released:
            device.release(key)
        self._grant = resume.group or self._grant
        if self._trials is not None:
            self._trials.before_stores.update(resume.before_stores)
        self._scheduler.waits.unpaused.update(resume.unpause)
        for core in self._scheduler.cores if resume.wake or resume.push or resume.pushes_work else ():
            if core.number in resume.wake:
                spin_of(core).wake()
            if core.number in resume.push and spin_of(core).can_be_pushed:
                spin_of(core).push(resume.is_held_back)
            elif resume.pushes_work:
                spin_of(core).push_work()

    def _report(self, ending: Ending | None) -> Report:
        device = self._device
        chunk = device.recorder.take_chunk()
        chunk.ending = ending
        arrivals, device.arrivals = device.arrivals, []
        report = Report(chunk, device.outbox.take_unsent(), arrivals, instructions=self._scheduler.instructions)
        waits = self._scheduler.waits
        report.paused, waits.paused, report.progress = waits.paused, {}, waits.progress
        if self._trials is not None:
            report.answers = self._trials.take_answers()
            report.other_data = self._recording.other_data
        elif ending is not None:
            self._exit.add_thread_errors(report)
            report.bytes_from_disk = self._recording.arrays.bytes_from_disk
        return report

    def _report_failure(self) -> Report:
        return self._report(Ending(failed=True, instructions=self._scheduler.instructions))

    def _stop(self) -> Report:
        """Nothing in the job can move. Say what each core is waiting for."""
        scheduler = self._scheduler
        if self._has_failed:
            return self._report_failure()
        stalls = scheduler.stalls(max(_COPIES_IN_HANG // self._settings.ranks, 2) if self._is_reported else 0)
        unflushed = [store for core in scheduler.cores for store in core.unflushed()]
        ending = Ending(False, tuple(stalls), tuple(unflushed), instructions=scheduler.instructions)
        for first in scheduler.launches.waiting[:1]:
            ending = replace(ending, unstarted_blocks=len(first.unstarted), unstarted_launch=first.launch.number)
        self._at_hang(scheduler.cores)
        return self._report(ending)

    def _fail(self, error: BaseException) -> Report:
        core, recorder = self._scheduler.running, self._device.recorder
        site = recorder.stacks.raised_at(error.__traceback__)
        if isinstance(error, Fault):
            finding = core.finding(error, site if error.site is None else error.site)
        elif _is_ours(error):
            failure = f"rank {recorder.rank} failed inside commsim:\n" + "".join(traceback.format_exception(error))
            return Report(recorder.take_chunk(), error=InternalError(failure))
        else:
            where = None if site == NO_SITE else core.site(site, Timeline.S, "raises")
            finding = run_failures.raised(recorder.rank, error, where, users_traceback(error))
        recorder.report(error, lambda: finding)
        for other in self._scheduler.cores:
            spin_of(other).note_spin_sites()
        return self._end_or_go_on()


def _is_ours(error: BaseException) -> bool:
    """Whether commsim's own code raised it, and not because of what it was passed."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    innermost = [file for file in files if not file.startswith(os.path.dirname(np.__file__))][-1]
    return is_engine[innermost] and isinstance(error, Exception) and not isinstance(error, _FROM_BAD_ARGUMENTS)
