"""How a rank's process ends: as a Python program does, whether `main` returned, failed or was stopped."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent import futures
from typing import NoReturn

from msgspec.structs import replace

from ..diagnostics import run_failures
from ..diagnostics.findings import Finding
from ..diagnostics.text import printable
from ..errors import Fault, InputError
from ..log.records import Chunk
from ..log.stacks import NO_SITE, Stacks, is_engine, make_site
from ..machine.current import outside_calls
from ..pipes import HOST, Timeline
from .hostcode.lifecycle import JobCode
from .messages import Connection, Report
from .scheduler import Scheduler
from .signals import GRACE_SECONDS, STOP, STOP_HOST, Stopped


class RankExit:
    """It handles the signals that stop a rank, and the exceptions of the job's threads."""

    def __init__(self, code: JobCode, scheduler: Scheduler, hub: Connection, failure: Callable[[], Report]) -> None:
        """`failure` makes the last report of a rank that has failed."""
        self.is_stopping = False
        self._code = code
        self._scheduler = scheduler
        self._rank = scheduler.device.rank
        self._hub = hub
        self._failure = failure
        self._thread_crashes: list[Finding] = []
        self._own_threads = _thread_count()

    def install_handlers(self) -> None:
        outside_calls.clear()
        threading.excepthook = self._on_thread_error
        signal.signal(STOP, self._on_stop)
        signal.signal(STOP_HOST, self._on_stop)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [STOP])

    def changes_nothing(self) -> bool:
        """Whether the job has left nothing to run, close or stop at the exit."""
        return not (self._scheduler.cores or _thread_count() > self._own_threads or self._code.has_work_at_exit())

    def exit(self, unwinds: bool = True) -> NoReturn:
        self.leave(unwinds)
        while True:  # the hub ends the process once it has the message
            signal.pause()

    def leave(self, unwinds: bool = True) -> None:
        """Run `finally` blocks and exit handlers, close files, and tell the hub of whatever goes wrong in that."""
        for number in (STOP, STOP_HOST):
            signal.signal(number, lambda *_: None)
        self._code.flush()
        try:
            if unwinds:
                self._scheduler.unwind_host()
        except (Fault, SystemExit):
            pass
        except BaseException as error:
            print(users_traceback(error), end="", file=sys.stderr)
        lost = [run_failures.lost_file(self._rank, each) for each in self._code.leave_rank()]
        report = Report(Chunk(self._rank, findings=lost), has_exited=True)
        self.add_thread_errors(report)
        self._hub.send(report)

    def add_thread_errors(self, report: Report) -> None:
        """They are told only at the rank's end, since when a thread runs is a matter of chance."""
        crashes, self._thread_crashes = self._thread_crashes, []
        report.chunk.findings += crashes
        if outside_calls:
            calls = [frame for frame in outside_calls.pop() if _is_jobs(frame.filename)]
            place = f"{calls[-1].filename}:{calls[-1].lineno}: " if calls else ""
            report.error = InputError(
                f"{place}rank {self._rank} calls commsim from another thread, "
                "or after `main` has returned; make the call in `main`, on its own thread"
            )
        if report.chunk.ending is not None and (crashes or report.error):
            report.chunk.ending = replace(report.chunk.ending, failed=True)

    def _on_stop(self, number: int, _: object) -> None:
        if self._scheduler.is_host_running:
            if self.is_stopping:  # the host program has swallowed the exception
                self._hub.send(self._failure())
                self.exit(unwinds=False)
            self.is_stopping = True
            self._code.flush()
            raise Stopped
        if number == STOP:
            self.exit()

    def _on_thread_error(self, event: threading.ExceptHookArgs) -> None:
        if (error := event.exc_value) is None or isinstance(error, SystemExit):
            return
        stacks = Stacks()  # the rank's own belong to the thread that runs `main`
        where = stacks.raised_at(error.__traceback__)
        site = None if where == NO_SITE else make_site(stacks.entries, where, self._rank, HOST, Timeline.S, "raises")
        crash = run_failures.raised(self._rank, error, site, users_traceback(error), in_thread=True)
        self._thread_crashes.append(crash)
        wake = threading.Timer(GRACE_SECONDS, signal.pthread_kill, (threading.main_thread().ident, STOP_HOST))
        wake.daemon = True  # `main` may be waiting for what that thread will now never do
        wake.start()


def _thread_count() -> int:
    """Those of libraries too."""
    return len(os.listdir("/proc/self/task"))


def _is_jobs(file: str) -> bool:
    return not is_engine[file] and not file.startswith((threading.__file__, os.path.dirname(futures.__file__)))


def users_traceback(error: BaseException) -> str:
    """As Python prints it, without commsim's own frames."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if not is_engine[frame.filename]]
    return printable("".join(summary.format()))
