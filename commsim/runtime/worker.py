"""One rank's process: it runs a round, reports to the hub, and waits to be resumed."""

import os
import traceback
from collections.abc import Callable
from random import Random
from typing import NoReturn

import cloudpickle
import numpy as np

from ..chips import find_chip
from ..diagnostics import run_failures
from ..errors import Fault, InputError, InternalError
from ..log.records import Ending, Stall, Wait
from ..log.stacks import NO_SITE, is_engine
from ..machine.device import Device
from ..machine.queues import WaitCondition
from ..memory.arena import Arena
from ..memory.sparse import address_limit, out_of_memory
from ..pipes import Timeline
from ..waits.feeder import Feeder
from ..waits.probes import Probe
from ..waits.resource_limits import limit_resources
from ..waits.spin import spin_of
from .host import Rank
from .hostcode.files import flush_prints
from .hostcode.lifecycle import JobCode
from .job import Program
from .messages import Connection, GroupGrant, GroupRequest, Report, Resume
from .rank_exit import RankExit, users_traceback
from .scheduler import Scheduler
from .settings import Settings
from .signals import Stopped

_FROM_BAD_ARGUMENTS = (TypeError, ValueError, AttributeError, OverflowError, MemoryError, RecursionError)


class Worker:
    def __init__(
        self, rank: int, code: JobCode, program: Program, settings: Settings, arena: Arena, probe: Probe | None
    ) -> None:
        code.enter_rank(rank)
        self._code = code
        self._device = device = Device(rank, find_chip(settings.chip), arena, settings.limits)
        random = Random(f"{settings.schedule} {settings.seed} rank {rank}")
        faults = [fault for fault in settings.placed_faults() if fault.rank == rank]
        device.random.seed(f"{settings.schedule} {settings.seed} atomics {rank}")
        self._scheduler = Scheduler(device, random, has_slow_cores=settings.schedule == "random", faults=faults)
        self._is_silent = probe is not None
        if probe is not None and probe.rank == rank:
            self._scheduler.waits.feeder = Feeder(probe, self._limit_resources)
            self._scheduler.host.waits.is_probing = True  # it was made before the feeder
        self._is_limited = False
        self._request: GroupRequest | None = None
        self._grant: GroupGrant | None = None
        self._output: bytes | None = None
        self._scheduler.start_host(lambda: self._run_main(program, settings.ranks))

    def serve(self, connect: Callable[[], Connection]) -> NoReturn:
        if self._is_silent:
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        hub, resume = connect(), Resume()
        self._exit = RankExit(self._code, self._scheduler, hub, self._report_failure, self._is_silent)
        self._exit.install_handlers()
        while True:
            report = self._stop() if resume.stop else self._run_round(resume)
            if self._exit.is_stopping and report.chunk.ending is None:
                report.chunk.ending = Ending(failed=True)
            flush_prints()
            hub.send(report, self._output)
            if report.chunk.ending is not None or report.error is not None:
                self._exit.exit()
            resume = hub.receive()

    def _run_main(self, program: Program, ranks: int) -> None:
        program = self._code.in_rank(program)
        output = program.main(Rank(self._scheduler, ranks, self._request_group), *program.args)
        self._device.recorder.stacks.forget_frames()
        try:
            self._output = cloudpickle.dumps(None if self._is_silent else output)
        except Exception as error:
            raise Fault("output-not-picklable", error=error) from None

    def _limit_resources(self) -> None:
        if not self._is_limited:
            self._is_limited = True
            limit_resources(lambda: self._scheduler.instructions + self._device.recorder.count)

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
        except Stopped:
            return self._report_failure()
        except BaseException as error:
            if isinstance(error, MemoryError) and address_limit() is not None and not self._is_limited:
                return Report(device.recorder.take_chunk(), error=out_of_memory())
            return self._fail(error)
        if not scheduler.cores:
            return self._report(Ending(instructions=scheduler.instructions))
        report = self._report(None)
        report.group, self._request = self._request, None
        report.is_draining = scheduler.is_draining
        awaited = [core.port.awaits for core in scheduler.cores if core.port.awaits]
        report.needs, report.is_about_to_poll = min(awaited, default=(0, False))
        for core in scheduler.cores:
            report.can_run |= core.can_run()
            if spin_of(core).is_asleep:
                report.sleepers[core.number] = spin_of(core).watched()
                report.can_be_pushed |= spin_of(core).can_be_pushed
        return report

    def _apply(self, resume: Resume) -> None:
        device = self._device
        device.delivered = resume.visible
        device.outbox.confirm(resume.own_visible)
        device.outbox.fetched.update(resume.fetched)
        for key in resume.released:
            device.release(key)
        if resume.is_fed:
            self._limit_resources()
        self._grant = resume.group or self._grant
        if self._scheduler.waits.feeder is not None and resume.earlier is not None:
            self._scheduler.waits.feeder.earlier = resume.earlier
        for core in self._scheduler.cores:
            if core.number in resume.wake:
                spin_of(core).is_asleep = False
            elif resume.push and spin_of(core).can_be_pushed:
                spin_of(core).push()

    def _report(self, ending: Ending | None) -> Report:
        device = self._device
        chunk = device.recorder.take_chunk()
        chunk.ending = ending
        arrivals, device.arrivals = device.arrivals, []
        report = Report(chunk, device.outbox.take_unsent(), arrivals, instructions=self._scheduler.instructions)
        if self._scheduler.waits.feeder is not None:
            report.is_fed = self._is_limited
            report.is_poll = self._scheduler.waits.feeder.verdict([] if ending else list(self._scheduler.cores))
        if ending is not None:
            self._exit.add_thread_errors(report)
        return report

    def _report_failure(self) -> Report:
        return self._report(Ending(failed=True, instructions=self._scheduler.instructions))

    def _stop(self) -> Report:
        """Nothing in the job can move. Say what each core is waiting for."""
        scheduler = self._scheduler
        stalls = [stall for core in scheduler.cores for stall in core.stalls() if stall.wait is not Wait.DELIVERY]
        unflushed = [store for core in scheduler.cores for store in core.cache.unflushed()]
        ending = Ending(False, tuple(stalls), tuple(unflushed), len(scheduler.unstarted), scheduler.instructions)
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
            spin_of(other).declare_polls()
        return self._report_failure()


def _is_ours(error: BaseException) -> bool:
    """Whether commsim's own code raised it, and not because of what it was passed."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    innermost = [file for file in files if not file.startswith(os.path.dirname(np.__file__))][-1]
    return is_engine[innermost] and isinstance(error, Exception) and not isinstance(error, _FROM_BAD_ARGUMENTS)
