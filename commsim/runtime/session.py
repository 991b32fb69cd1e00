"""The hub's process. It loads one job, runs and checks it under each of its settings, and tells the caller."""

import fcntl
import gc
import graphlib  # noqa: F401 - for `checking`, before a file of the job can hide it
import io
import linecache
import os
import pickle
import select
import signal
import sys
import time
import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from ..chips import find_chip
from ..diagnostics.findings import Identity
from ..errors import InputError, InternalError
from ..log.records import Entry
from ..memory.arena import Arena
from ..memory.shortage import out_of_memory
from .debugging.breakpoints import Breakpoints
from .debugging.console import Console
from .helpers import room_for_helpers
from .hostcode.files import flush_prints
from .hostcode.lifecycle import JobCode
from .hub import Hub
from .job import Job, Outcome, Program, Progress, Statistics, Stream
from .messages import error_from_words, error_in_words
from .rank_pool import Line, RankPool
from .replays import Replays, as_run
from .settings import Settings
from .signals import STOP, Stopped
from .wiping import Wiper
from .worker import Worker

if TYPE_CHECKING:
    from .run_saver import RunSaver

_PROGRESS_SECONDS = 0.2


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
    source, replies = open(orders, "rb"), open(answers, "wb")  # noqa: SIM115 - the process ends without unwinding
    os.register_at_fork(after_in_child=replies.close)  # so that the caller sees the hub's death as the end
    os.register_at_fork(after_in_child=source.close)
    console = Console(source, replies)
    tell = console.tell
    try:
        stream, console.relayed = pickle.load(source)
        _print_to(stream)
        job = _receive(source)
        signal.signal(STOP, _stop)
        Breakpoints(console.ask)
        _run_all(job, console)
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


def _run_all(job: Job, console: Console) -> None:
    """The last outcome is told last of all, since the caller ends this process once it has that."""
    saver, code, told = _saver(job), JobCode(job.load), set(job.told)
    try:
        program = code.load()
        for number, settings in enumerate(job.runs[:-1]):
            console.tell(_Run(job, number, code, program, settings, console, saver, told).outcome())
        last = _Run(job, len(job.runs) - 1, code, program, job.runs[-1], console, saver, told).outcome()
    finally:
        code.unload()
    if job.break_at is not None and not console.has_asked:
        print("note: the replay did not come to that finding's line, so it has not stopped", file=sys.stderr)
    console.tell(last)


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
        console: Console,
        saver: "RunSaver | None",
        told: set[Identity],
    ) -> None:
        self._told = told
        self._code = code
        self._job = job
        self._number = number
        self._program = program
        self._settings = settings
        self._console = console
        self._entries: list[Entry] = []
        self._saver = saver
        self._next_progress = time.monotonic() + _PROGRESS_SECONDS

    def outcome(self) -> Outcome:
        settings, program = self._settings, self._program
        if self._saver is not None:
            self._saver.begin(settings)
        arena = Arena(settings.ranks, find_chip(settings.chip).gm, settings.window_bytes)
        hub = Hub(settings, arena, self._write, lambda hub: self._progress("running", hub))

        def serve(line: Line) -> None:
            Worker(self._code, program, settings, arena, line, self._job.break_at).serve()

        self._code.before_fork()
        with Wiper(settings, arena) as wiper, RankPool(settings.ranks, serve, self._console) as pool:
            from .checking import Checking  # while the ranks are in their first round

            hub.run(pool)
            self._progress("checking", hub)
            gm_bytes = arena.resident_bytes
            wiper.start()
            run = as_run(settings, hub, self._entries)
            helpers = room_for_helpers(run, gm_bytes)
            replay = Replays(settings, arena, wiper, pool, lambda hub: self._progress("replaying", hub), helpers)
            findings, savings, search = Checking(self._job, settings, self._write, self._told).conclude(run, replay)
        outputs, log = pool.outputs, run.log
        returned = [output for output in outputs if output is not None]
        summary = {}
        if program.summarize is not None and len(returned) == len(outputs):
            summary = dict(program.summarize(returned))
        size = run.rounds, sum(map(len, log.launches)), run.instructions, len(log.records)
        statistics = Statistics(*size, search.verdicts.replayer.count, search.orders)
        if self._saver is not None:
            self._saver.finish(Outcome(settings, findings, outputs, statistics, summary), log)
        wanted = [output if self._job.wants_outputs and self._number == 0 else None for output in outputs]
        return Outcome(settings, findings, wanted, statistics, summary, search.shortfall, savings)

    def _write(self, entry: Entry) -> None:
        self._entries.append(entry)
        if self._saver is not None:
            self._saver.write(entry)

    def _progress(self, stage: str, hub: Hub) -> None:
        if self._job.wants_progress and (stage == "checking" or time.monotonic() > self._next_progress):
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            ended = sum(rank.has_ended for rank in hub.ranks)
            self._console.tell(Progress(self._number, stage, hub.round, ended, sum(hub.instructions)))
