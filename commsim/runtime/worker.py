"""One rank's process: it plays a round, reports to the hub, and waits for its next turn."""

import gc
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import Protocol

import cloudpickle
import numpy as np

from ..chips import find_chip
from ..core.device import Device
from ..core.probe import Feeder
from ..core.queues import Gate
from ..errors import Fault, InputError
from ..log.findings import Finding, Kind
from ..log.lanes import Lane
from ..log.probes import Probe
from ..log.records import Ending, Stall, Wait
from ..log.stacks import NO_SITE, is_engine
from ..log.text import printable
from ..memory.arena import Arena
from ..memory.sparse import address_limit, out_of_memory
from .host import Rank
from .job import Program
from .leash import leash
from .messages import GroupGrant, GroupRequest, Report, Turn
from .scheduler import Scheduler
from .settings import Settings

_FROM_BAD_ARGUMENTS = (TypeError, ValueError, AttributeError, OverflowError, MemoryError, RecursionError)


class Line(Protocol):
    def exchange(self, report: Report, output: bytes | None) -> Turn: ...


def flush_prints() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):  # nobody reads it, or the job has closed it
            stream.flush()


class Worker:
    def __init__(self, rank: int, program: Program, settings: Settings, arena: Arena, probe: Probe | None) -> None:
        self._device = device = Device(rank, find_chip(settings.chip), arena, settings.limits)
        random = Random(f"{settings.schedule} {settings.seed} rank {rank}")
        faults = [fault for fault in settings.placed_faults() if fault.rank == rank]
        device.random.seed(f"{settings.schedule} {settings.seed} atomics {rank}")
        self._scheduler = Scheduler(device, random, has_slow_cores=settings.schedule == "random", faults=faults)
        self._is_silent = probe is not None
        if probe is not None and probe.rank == rank:
            device.feeder = Feeder(probe, self._leash)
        self._is_leashed = False
        self._request: GroupRequest | None = None
        self._grant: GroupGrant | None = None
        self._output: bytes | None = None
        self._scheduler.start_host(lambda: self._run_main(program, settings.ranks))

    def serve(self, connect: Callable[[], Line]) -> None:
        """Never returns: the hub ends the process once it has the last report."""
        gc.freeze()
        if self._is_silent:
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        line, turn = connect(), Turn()
        while True:
            report = self._stop() if turn.stop else self._play(turn)
            flush_prints()
            turn = line.exchange(report, self._output)

    def _run_main(self, program: Program, ranks: int) -> None:
        output = program.main(Rank(self._scheduler, ranks, self._request_group), *program.args)
        self._device.recorder.stacks.forget_frames()
        try:
            self._output = cloudpickle.dumps(None if self._is_silent else output)
        except Exception as error:
            raise Fault(
                "crash",
                f"what `main` returned cannot leave its process: {error}",
                "return arrays and plain data",
            ) from None

    def _leash(self) -> None:
        if not self._is_leashed:
            self._is_leashed = True
            leash(lambda: self._scheduler.instructions + self._device.recorder.count)

    def _request_group(self, request: GroupRequest) -> GroupGrant:
        self._request, self._grant = request, None
        self._scheduler.host.block(Gate(lambda: self._grant, lambda: Stall(Wait.DELIVERY, NO_SITE)))
        assert self._grant is not None
        return self._grant

    def _play(self, turn: Turn) -> Report:
        device, scheduler = self._device, self._scheduler
        self._apply(turn)
        try:
            scheduler.run_round()
        except InputError as error:
            return Report(device.recorder.take_chunk(), refusal=str(error))
        except BaseException as error:
            if isinstance(error, MemoryError) and address_limit() is not None and not self._is_leashed:
                return Report(device.recorder.take_chunk(), refusal=str(out_of_memory()))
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
            if core.spin.is_asleep:
                report.sleepers[core.number] = core.spin.watched()
                report.can_be_pushed |= core.spin.can_be_pushed
        return report

    def _apply(self, turn: Turn) -> None:
        device = self._device
        device.landed = turn.landed
        device.outbox.confirm(turn.own_landed)
        device.outbox.fetched.update(turn.fetched)
        for key in turn.released:
            device.release(key)
        if turn.is_fed:
            self._leash()
        self._grant = turn.group or self._grant
        if device.feeder is not None and turn.earlier is not None:
            device.feeder.earlier = turn.earlier
        for core in self._scheduler.cores:
            if core.number in turn.wake:
                core.spin.is_asleep = False
            elif turn.push and core.spin.can_be_pushed:
                core.spin.push()

    def _report(self, ending: Ending | None) -> Report:
        device = self._device
        chunk = device.recorder.take_chunk()
        chunk.ending = ending
        arrivals, device.arrivals = device.arrivals, []
        report = Report(chunk, device.outbox.take_unsent(), arrivals, instructions=self._scheduler.instructions)
        if device.feeder is not None:
            report.is_fed = self._is_leashed
            report.is_poll = device.feeder.verdict([] if ending else list(self._scheduler.cores))
        return report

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
            site = site if error.site is None else error.site
            finding = core.finding(error, site, core.lane)
            if site == NO_SITE:
                finding = Finding(
                    finding.kind, finding.message, finding.sites[1:], ranks=(recorder.rank,), fix=finding.fix
                )
        elif _is_ours(error):
            return Report(recorder.take_chunk(), failure="".join(traceback.format_exception(error)))
        else:
            sites = () if site == NO_SITE else (core.site(site, Lane.S, "raises"),)
            finding = Finding(
                Kind.CRASH,
                _summary(recorder.rank, error),
                sites,
                ranks=(recorder.rank,),
                traceback=_traceback(error),
            )
        recorder.report(error, lambda: finding)
        for other in self._scheduler.cores:
            other.spin.declare_polls()
        return self._report(Ending(failed=True, instructions=self._scheduler.instructions))


def _is_ours(error: BaseException) -> bool:
    """Whether commsim's own code raised it, and not because of what it was passed."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    innermost = [file for file in files if not file.startswith(os.path.dirname(np.__file__))][-1]
    return is_engine[innermost] and isinstance(error, Exception) and not isinstance(error, _FROM_BAD_ARGUMENTS)


def _summary(rank: int, error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"rank {rank} exited with status {error.code or 0} before `main` returned"
    text = str(error).strip().partition("\n")[0]
    return f"rank {rank} raised {type(error).__name__}" + (f": {printable(text)}" if text else "")


def _traceback(error: BaseException) -> str:
    """As Python prints it, without commsim's own frames."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if not is_engine[frame.filename]]
    return printable("".join(summary.format()))
