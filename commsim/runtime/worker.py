"""One rank's process: it plays a round, reports to the hub, and waits for its next turn."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from random import Random
from typing import NoReturn, Protocol

import cloudpickle
import numpy as np
from msgspec.structs import replace

from ..chips import find_chip
from ..diagnostics.findings import Finding, Kind
from ..diagnostics.text import printable
from ..errors import Fault, InputError
from ..log.records import Chunk, Ending, Stall, Wait
from ..log.stacks import NO_SITE, Stacks, is_engine, make_site
from ..machine.current import outside_calls
from ..machine.device import Device
from ..machine.queues import WaitCondition
from ..memory.arena import Arena
from ..memory.sparse import address_limit, out_of_memory
from ..pipes import HOST, Timeline
from ..waits.feeder import Feeder
from ..waits.probes import Probe
from ..waits.resource_limits import limit_resources
from .host import Rank
from .hostcode.files import flush_prints
from .hostcode.lifecycle import JobCode
from .job import Program
from .messages import GroupGrant, GroupRequest, Report, Turn
from .scheduler import Scheduler
from .settings import Settings
from .signals import GRACE_SECONDS, STOP, STOP_HOST, Stopped

_FROM_BAD_ARGUMENTS = (TypeError, ValueError, AttributeError, OverflowError, MemoryError, RecursionError)


class Line(Protocol):
    def send(self, report: Report, output: bytes | None = None) -> None: ...

    def receive(self) -> Turn: ...


class Worker:
    def __init__(
        self, rank: int, code: JobCode, program: Program, settings: Settings, arena: Arena, probe: Probe | None
    ) -> None:
        code.enter_rank(rank)
        outside_calls.clear()
        self._code = code
        self._thread_crashes: list[Finding] = []
        self._device = device = Device(rank, find_chip(settings.chip), arena, settings.limits)
        random = Random(f"{settings.schedule} {settings.seed} rank {rank}")
        faults = [fault for fault in settings.placed_faults() if fault.rank == rank]
        device.random.seed(f"{settings.schedule} {settings.seed} atomics {rank}")
        self._scheduler = Scheduler(device, random, has_slow_cores=settings.schedule == "random", faults=faults)
        self._is_silent = probe is not None
        if probe is not None and probe.rank == rank:
            device.feeder = Feeder(probe, self._limit_resources)
        self._is_limited = self._is_stopping = False
        self._request: GroupRequest | None = None
        self._grant: GroupGrant | None = None
        self._output: bytes | None = None
        self._scheduler.start_host(lambda: self._run_main(program, settings.ranks))

    def serve(self, connect: Callable[[], Line]) -> NoReturn:
        if self._is_silent:
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        self._line, turn = connect(), Turn()
        threading.excepthook = self._thread_ended
        signal.signal(STOP, self._on_stop)
        signal.signal(STOP_HOST, self._on_stop)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [STOP])
        while True:
            report = self._stop() if turn.stop else self._play(turn)
            if self._is_stopping and report.chunk.ending is None:
                report.chunk.ending = Ending(failed=True)
            flush_prints()
            self._line.send(report, self._output)
            if report.chunk.ending is not None or report.refusal or report.failure:
                self._exit()
            turn = self._line.receive()

    def _on_stop(self, number: int, _: object) -> None:
        if self._scheduler.is_host_running:
            if self._is_stopping:  # the host program has swallowed the exception
                self._line.send(self._report(Ending(failed=True, instructions=self._scheduler.instructions)))
                self._exit(unwinds=False)
            self._is_stopping = True
            self._code.flush()
            raise Stopped
        if number == STOP:
            self._exit()

    def _exit(self, unwinds: bool = True) -> NoReturn:
        """End as a Python program does, and tell the hub of whatever goes wrong in that."""
        for number in (STOP, STOP_HOST):
            signal.signal(number, lambda *_: None)
        while self._is_silent:  # it was fed other data, so none of its results may be written
            signal.pause()
        self._code.flush()
        try:
            if unwinds:
                self._scheduler.unwind_host()
        except (Fault, SystemExit):
            pass
        except BaseException as error:
            print(_traceback(error), end="", file=sys.stderr)
        rank, lost = self._device.rank, self._code.leave_rank()
        crashes = [Finding(Kind.CRASH, f"rank {rank} cannot write {printable(each)}", ranks=(rank,)) for each in lost]
        report = Report(Chunk(rank, findings=crashes), is_farewell=True)
        self._add_thread_faults(report)
        self._line.send(report)
        while True:  # the hub ends the process once it has the message
            signal.pause()

    def _run_main(self, program: Program, ranks: int) -> None:
        program = self._code.in_rank(program)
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

    def _limit_resources(self) -> None:
        if not self._is_limited:
            self._is_limited = True
            limit_resources(lambda: self._scheduler.instructions + self._device.recorder.count)

    def _request_group(self, request: GroupRequest) -> GroupGrant:
        self._request, self._grant = request, None
        self._scheduler.host.block(WaitCondition(lambda: self._grant, lambda: Stall(Wait.DELIVERY, NO_SITE)))
        assert self._grant is not None
        return self._grant

    def _play(self, turn: Turn) -> Report:
        device, scheduler = self._device, self._scheduler
        self._apply(turn)
        try:
            scheduler.run_round()
        except InputError as error:
            return Report(device.recorder.take_chunk(), refusal=str(error))
        except Stopped:
            return self._report(Ending(failed=True, instructions=scheduler.instructions))
        except BaseException as error:
            if isinstance(error, MemoryError) and address_limit() is not None and not self._is_limited:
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
            self._limit_resources()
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
            report.is_fed = self._is_limited
            report.is_poll = device.feeder.verdict([] if ending else list(self._scheduler.cores))
        if ending is not None and self._add_thread_faults(report):
            chunk.ending = replace(ending, failed=True)
        return report

    def _add_thread_faults(self, report: Report) -> bool:
        """They are told only at the rank's end, since when a thread runs is a matter of chance."""
        crashes, self._thread_crashes = self._thread_crashes, []
        report.chunk.findings += crashes
        if outside_calls:
            calls = [frame for frame in outside_calls.pop() if not is_engine[frame.filename]]
            report.refusal = (
                f"{calls[-1].filename}:{calls[-1].lineno}: rank {report.chunk.rank} calls commsim from another thread, "
                "or after `main` has returned; make the call in `main`, on its own thread"
            )
        return bool(crashes or report.refusal)

    def _thread_ended(self, event: threading.ExceptHookArgs) -> None:
        if (error := event.exc_value) is None or isinstance(error, SystemExit):
            return
        recorder = self._device.recorder
        stacks = Stacks()  # the rank's own belong to the thread that runs `main`
        site = stacks.raised_at(error.__traceback__)
        sites = () if site == NO_SITE else (make_site(stacks.entries, site, recorder.rank, HOST, Timeline.S, "raises"),)
        message = f"a thread of {_summary(recorder.rank, error)}"
        self._thread_crashes.append(
            Finding(Kind.CRASH, message, sites, ranks=(recorder.rank,), traceback=_traceback(error))
        )
        wake = threading.Timer(GRACE_SECONDS, signal.pthread_kill, (threading.main_thread().ident, STOP_HOST))
        wake.daemon = True  # `main` may be waiting for what that thread will now never do
        wake.start()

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
            sites = () if site == NO_SITE else (core.site(site, Timeline.S, "raises"),)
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
