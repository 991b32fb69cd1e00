"""The hub's process. It loads one job, runs and checks it under each of its settings, and tells the caller."""

import fcntl
import io
import linecache
import os
import pickle
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from ..analysis import Analysis
from ..errors import InputError, InternalError
from ..log.advice import in_own_language
from ..log.findings import Finding
from ..log.probes import Probe
from ..log.records import Entry, Probed
from ..log.saved.schema import RunSettings
from ..log.saved.writer import RunWriter
from ..log.tables import Log
from .hub import Hub
from .injector import naming_faults
from .inputs import OpenedFiles
from .job import Job, Outcome, Program, Progress, Statistics
from .settings import Settings

_PROGRESS_SECONDS = 0.2
Tell = Callable[[object], None]


def main(orders: int, answers: int, lifeline: int) -> NoReturn:
    """The arguments are the descriptors of three pipes to the caller."""
    _die_with_caller(lifeline)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, write_through=False)
    replies = open(answers, "wb")  # noqa: SIM115 - the process ends without unwinding
    os.register_at_fork(after_in_child=replies.close)  # so that the caller sees the hub's death as the end

    def tell(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    try:
        with open(orders, "rb") as source:
            job = _receive(source)
        opened = None if job.destination is None else OpenedFiles()
        # Bytecode is trusted for a whole second, which an edit and its replay can outrun.
        sys.dont_write_bytecode |= job.destination is not None
        program = job.load()
        for number, settings in enumerate(job.runs):
            tell(_Run(job, number, program, settings, tell).outcome(opened))
    except (InputError, InternalError) as error:
        tell(InputError(str(error)) if isinstance(error, InputError) else error)
    except BaseException:
        tell(InternalError(traceback.format_exc()))
    sys.stdout.flush()
    os._exit(0)


def _receive(source: io.BufferedReader) -> Job:
    sys.argv, sources, payload = pickle.load(source)
    linecache.cache.update(sources)
    try:
        job: Job = pickle.loads(payload)
    except Exception as error:
        raise InputError(
            f"the job cannot be loaded in a new process ({type(error).__name__}: {error}); make sure that the "
            "modules it uses can be imported"
        ) from None
    return job


def _die_with_caller(lifeline: int) -> None:
    """When the caller's end of the pipe closes, the kernel sends SIGIO to the hub and every rank.

    That ends them whatever they are doing, even in a loop that never returns to Python.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watcher = select.poll()
    watcher.register(lifeline)
    if watcher.poll(0):
        os._exit(0)


def _saved(settings: Settings) -> RunSettings:
    faults = [str(fault) for fault in settings.placed_faults()]
    return msgspec.convert({**msgspec.to_builtins(settings), "faults": faults}, RunSettings)


class _Run:
    def __init__(self, job: Job, number: int, program: Program, settings: Settings, tell: Tell) -> None:
        self._job = job
        self._number = number
        self._program = program
        self._settings = settings
        self._tell = tell
        self._entries: list[Entry] = []
        self._writer = None if job.destination is None else RunWriter(job.destination, _saved(settings))
        self._probes = 0
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def outcome(self, opened: OpenedFiles | None) -> Outcome:
        settings, program = self._settings, self._program
        hub = Hub(program, settings, self._write, lambda hub: self._progress("running", hub))
        outputs = hub.run()
        self._progress("checking", hub)
        rounds, instructions = hub.round, sum(hub.instructions)
        del hub  # and with it the job's memory
        log = Log(settings.ranks, settings.chip, self._entries)
        findings = [
            naming_faults(replace(each, schedule=settings.schedule, seed=settings.seed), log.injected)
            for each in map(in_own_language, self._check(log))
        ]
        returned = [output for output in outputs if output is not None]
        summary = {}
        if program.summarize is not None and len(returned) == len(outputs):
            summary = dict(program.summarize(returned))
        statistics = Statistics(rounds, sum(map(len, log.launches)), instructions, len(log.records), self._probes)
        if self._writer is not None and opened is not None:
            values = [None if output is None else pickle.loads(output) for output in outputs]
            inputs = opened.inputs() | {stack.file for stack in log.sites if not stack.in_library}
            self._writer.finish(findings, values, asdict(statistics), summary, inputs)
        wanted = [output if self._job.wants_outputs and self._number == 0 else None for output in outputs]
        return Outcome(settings, findings, wanted, statistics, summary)

    def _write(self, entry: Entry) -> None:
        self._entries.append(entry)
        if self._writer is not None:
            self._writer.log.write(entry)

    def _check(self, log: Log) -> list[Finding]:
        """A wait that passed at its first try looks like a racy load, until a probe has made it wait."""
        analysis = Analysis(log)
        tried: set[int] = set()
        while suspect := next((each for each in analysis.suspects() if each.site not in tried), None):
            tried.add(suspect.site)
            if any(self._is_poll(probe) for probe in suspect.probes):
                self._write(Probed([suspect.site]))
                log.poll_sites.add(suspect.site)
                analysis = Analysis(log)
        return analysis.findings()

    def _is_poll(self, probe: Probe) -> bool:
        self._probes += 1
        hub = Hub(self._program, self._settings, lambda _: None, lambda hub: self._progress("probing", hub), probe)
        try:
            hub.run()
        except (InputError, InternalError):  # the job was fed nonsense, and may do anything with it
            return False
        return bool(hub.is_poll)

    def _progress(self, stage: str, hub: Hub) -> None:
        if self._job.wants_progress and (stage == "checking" or time.monotonic() > self._next_progress):
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            ended = sum(rank.has_ended for rank in hub.ranks)
            self._tell(Progress(self._number, stage, hub.round, ended, sum(hub.instructions)))
