"""The hub's process. It loads one job, runs and checks it under each of its settings, and tells the caller."""

import fcntl
import gc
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
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from ..check.offline.analysis import Analysis
from ..diagnostics.advice import in_own_language
from ..diagnostics.findings import Finding
from ..errors import InputError, InternalError
from ..log.records import Entry, Probed
from ..log.tables import Log
from ..memory.sparse import out_of_memory
from ..waits.probes import Probe
from ..waits.suspects import find_suspects
from .hostcode.files import flush_prints
from .hostcode.lifecycle import JobCode
from .hub import Hub
from .injector import naming_faults
from .job import Job, Outcome, Program, Progress, Statistics, Stream
from .messages import error_from_words, error_in_words
from .settings import Settings
from .signals import STOP, Stopped

if TYPE_CHECKING:
    from .run_saver import RunSaver

_PROGRESS_SECONDS = 0.2
Tell = Callable[[object], None]


def main(orders: int, answers: int, lifeline: int) -> NoReturn:
    """The arguments are the descriptors of three pipes to the caller."""
    _die_with_caller(lifeline)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C goes to the caller; here it is a kill like any other
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, the status of every child is lost
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    gc.freeze()  # the collector has been off so far, since importing makes no garbage
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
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
            _print_to(pickle.load(source))
            job = _receive(source)
        signal.signal(STOP, _stop)
        _run_all(job, tell)
    except Stopped:
        pass
    except (InputError, InternalError) as error:
        tell(error_from_words(*error_in_words(error)))  # the caller may be unable to import a subclass
    except MemoryError:
        tell(out_of_memory())
    except BaseException:
        tell(InternalError(traceback.format_exc()))
    flush_prints()
    os._exit(0)


def _stop(*_: object) -> NoReturn:
    signal.signal(STOP, signal.SIG_IGN)
    raise Stopped


def _run_all(job: Job, tell: Tell) -> None:
    """The last outcome is told last of all, since the caller ends this process once it has that."""
    saver, code = _saver(job), JobCode(job.load)
    try:
        program = code.load()
        for number, settings in enumerate(job.runs[:-1]):
            tell(_Run(job, number, code, program, settings, tell, saver).outcome())
        last = _Run(job, len(job.runs) - 1, code, program, job.runs[-1], tell, saver).outcome()
    finally:
        code.unload()
    tell(last)


def _print_to(stream: Stream) -> None:
    if stream != "stdout":
        os.dup2(2 if stream == "stderr" else os.open(os.devnull, os.O_WRONLY), 1)


def _receive(source: io.BufferedReader) -> Job:
    sys.argv, folder, sources, payload = pickle.load(source)
    with suppress(OSError):  # an executor's host may lack it, and a job that opens no file does not mind
        os.chdir(folder)
    linecache.cache.update(sources)
    job: Job = pickle.loads(payload)
    return job


def _die_with_caller(lifeline: int) -> None:
    """When the caller's end of the pipe closes, the kernel kills the hub and every rank.

    That ends them whatever they are doing: suspended, or in a loop that never returns to Python.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watcher = select.poll()
    watcher.register(lifeline)
    if watcher.poll(0):
        os._exit(0)


def _saver(job: Job) -> "RunSaver | None":
    if job.destination is None:
        return None
    from .run_saver import RunSaver  # which takes time to import

    return RunSaver(job.destination)


class _Run:
    def __init__(
        self,
        job: Job,
        number: int,
        code: JobCode,
        program: Program,
        settings: Settings,
        tell: Tell,
        saver: "RunSaver | None",
    ) -> None:
        self._code = code
        self._job = job
        self._number = number
        self._program = program
        self._settings = settings
        self._tell = tell
        self._entries: list[Entry] = []
        self._saver = saver
        self._probes = 0
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def outcome(self) -> Outcome:
        settings, program = self._settings, self._program
        if self._saver is not None:
            self._saver.begin(settings)
        hub = Hub(self._code, program, settings, self._write, lambda hub: self._progress("running", hub))
        outputs = hub.run()
        self._progress("checking", hub)
        rounds, instructions = hub.round, sum(hub.instructions)
        freeing = Thread(target=[hub].clear)  # freeing the job's memory takes about as long as checking it
        del hub
        freeing.start()
        log = Log(settings.ranks, settings.chip, self._entries)
        analysis = Analysis(log)
        freeing.join()
        findings = [
            naming_faults(replace(each, schedule=settings.schedule, seed=settings.seed), log.injected)
            for each in map(in_own_language, self._check(log, analysis))
        ]
        returned = [output for output in outputs if output is not None]
        summary = {}
        if program.summarize is not None and len(returned) == len(outputs):
            summary = dict(program.summarize(returned))
        statistics = Statistics(rounds, sum(map(len, log.launches)), instructions, len(log.records), self._probes)
        if self._saver is not None:
            self._saver.finish(Outcome(settings, findings, outputs, statistics, summary), log)
        wanted = [output if self._job.wants_outputs and self._number == 0 else None for output in outputs]
        return Outcome(settings, findings, wanted, statistics, summary)

    def _write(self, entry: Entry) -> None:
        self._entries.append(entry)
        if self._saver is not None:
            self._saver.write(entry)

    def _check(self, log: Log, analysis: Analysis) -> list[Finding]:
        """A wait that passed at its first try looks like a racy load, until a probe has made it wait."""
        tried: set[int] = set()
        while suspect := next(
            (each for each in find_suspects(log, analysis.all_races) if each.site not in tried), None
        ):
            tried.add(suspect.site)
            if any(self._is_poll(probe) for probe in suspect.probes):
                self._write(Probed([suspect.site]))
                log.poll_sites.add(suspect.site)
                analysis = Analysis(log)
        return analysis.findings()

    def _is_poll(self, probe: Probe) -> bool:
        self._probes += 1
        hub = Hub(
            self._code, self._program, self._settings, lambda _: None, lambda hub: self._progress("probing", hub), probe
        )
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
