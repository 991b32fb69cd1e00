"""The rank processes of one run and of its replays, and the hub's ZeroMQ connection to each."""

import ctypes
import os
import pickle
import resource
import signal
import socket
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import multiprocess
import zmq

from ..errors import InputError
from ..waits.changes import Change
from .debugging.console import Console
from .messages import Connection, Report, Resume
from .prompts import Prompt
from .signals import GRACE_SECONDS, LOOK, REPLAY, STOP, STOP_HOST

_DESCRIPTORS_PER_RANK, _SPARE_DESCRIPTORS = 1, 64
_AT_ONCE = max(16, 4 * len(os.sched_getaffinity(0)))
"""So many ranks of a round run at a time. More would only share the caches, and need their peak memory together."""
_CHECKED_AT_ONCE = 64
_CHECK_SECONDS = 0.05
_SET_CHILD_SUBREAPER = 36
# Time is counted in checks, so that none passes while the job is suspended.
_CHECKS_AFTER_DEATH = round(2 / _CHECK_SECONDS)
_CHECKS_OF_GRACE = round(GRACE_SECONDS / _CHECK_SECONDS)


class RankPool:
    """A context manager: when it is left, every rank is gone."""

    def __init__(self, ranks: int, serve: Callable[["Line"], None], console: Console) -> None:
        self.outputs: list[bytes | None] = [None] * ranks
        self.exit_codes: dict[int, int] = {}
        """Of the ranks that died before their last report."""
        self.exit_reports: dict[int, Report] = {}
        self.killed: list[int] = []
        """The ranks that would not stop."""
        self._ranks = ranks
        self._replays = 0
        self._standbys: dict[int, _Descendant] = {}
        self._replayers: dict[int, _Descendant] = {}  # each standby's latest child
        self._killed_descendants: list[_Descendant] = []
        self._have_exited = False
        self._ended: set[int] = set()
        self._has_failed = False
        self._serve, self._ask, self._prints = serve, console.ask, console.prints(ranks)
        self._alive: dict[int, multiprocess.Process | _Descendant] = {}
        self._cleanup = ExitStack()
        self._unsent: deque[tuple[int, Resume]] = deque()
        self._unchecked: list[int] = []
        self._next_check = 0.0
        self._checks_since_death = 0

    def __enter__(self) -> Self:
        _allow_descriptors(self._ranks, _DESCRIPTORS_PER_RANK + len(self._prints.descriptors))
        with ExitStack() as cleanup:
            cleanup.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, [STOP])
            listener, handle = _listen(self._ranks)
            cleanup.callback(os.close, handle)
            ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a standby outlives the rank that forks it
            cleanup.callback(self._prints.end)
            cleanup.callback(self._reap_descendants)
            signal.pthread_sigmask(signal.SIG_BLOCK, [STOP])  # until each rank has its own handler
            try:
                for rank in range(self._ranks):  # before any ZeroMQ context exists, since one cannot be forked
                    self._prints.before_fork(rank)
                    process = multiprocess.get_context("fork").Process(target=self._in_rank, args=(Line(handle, rank),))
                    process.start()
                    process._popen.close()  # its two pipes, which every later rank would inherit
                    multiprocess.process._children.remove(process)  # or else each start polls all earlier ranks
                    cleanup.callback(process.close)
                    cleanup.callback(process.join)
                    self._alive[rank] = process
            except OSError as error:
                raise InputError(
                    f"cannot start more than {len(self._alive)} of {self._ranks} ranks: {error.strerror}; use fewer, "
                    "or raise `ulimit -u` or the container's limit on processes"
                ) from None
            finally:  # they are killed before they are joined
                cleanup.callback(self._kill_all, [*self._alive.values()])
            self._prints.start()
            self._bind(listener, handle)
            cleanup.callback(self._socket.context.destroy, 0)
            self._cleanup = cleanup.pop_all()
        with ExitStack() as cleanup:  # ranks that a waiting `STOP` finds running get the time to end
            cleanup.push(self)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [STOP])
            cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self.await_exits()

    def listen_anew(self) -> None:
        """In a helper of the hub, whose replay's ranks come to a socket of its own."""
        listener, handle = _listen(self._ranks)
        self._inherited, self._replays = self._socket, 0  # which must not even be freed in a fork
        self._bind(listener, os.dup2(handle, self._handle))

    def _bind(self, listener: socket.socket, handle: int) -> None:
        self._handle = handle
        self._socket = zmq.Context().socket(zmq.ROUTER)
        self._socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
        self._socket.setsockopt(zmq.RCVTIMEO, int(1000 * _CHECK_SECONDS))
        self._socket.setsockopt(zmq.USE_FD, listener.detach())
        self._socket.bind(_address(handle))

    def _in_rank(self, line: "Line") -> None:
        self._prints.enter_rank()
        self._serve(line)

    @contextmanager
    def replaying(self, change: Change) -> Iterator[bool]:
        """Within it, the ranks are new processes that play their recordings. Gives whether they all have started."""
        if len(self._standbys) < self._ranks:
            yield False
            return
        self._replays += 1
        self._unsent.clear()
        self.exit_codes, self._checks_since_death = {}, 0
        self._alive, self._ended, self._has_failed = dict(self._standbys), set(), False
        self._signal(self._standbys, REPLAY)
        greetings = self.gather(range(self._ranks), lambda: None)
        self._replayers = {rank: _Descendant(report.process) for rank, report in greetings.items()}
        self._alive = dict(self._replayers)
        try:
            for rank in greetings:
                self._send_now(rank, Resume(change=pickle.dumps(change.for_rank(rank))))
            yield len(greetings) == self._ranks
        finally:
            self._alive = {}
            for process in self._replayers.values():
                process.kill()

    def _kill_all(self, ranks: list[multiprocess.Process]) -> None:
        standbys = self._standbys.values()
        self._killed_descendants = [*standbys, *(child for process in standbys for child in process.children())]
        for process in (*ranks, *self._killed_descendants):
            process.kill()

    def _reap_descendants(self) -> None:
        """Each becomes the hub's child when its parent ends."""
        for process in (*self._killed_descendants, *self._replayers.values()):
            with suppress(ChildProcessError):
                os.waitpid(process.pid, 0)

    @property
    def is_out_of_time(self) -> bool:
        return self._checks_since_death > _CHECKS_AFTER_DEATH

    def send(self, rank: int, resume: Resume) -> None:
        """It leaves in the next `gather`."""
        self._unsent.append((rank, resume))

    def _send_now(self, rank: int, resume: Resume) -> None:
        try:
            self._socket.send(_identity(rank, self._replays), zmq.SNDMORE)
            self._socket.send(resume.pack())
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:  # `gather` notices the death
                raise

    def gather(self, ranks: Iterable[int], while_waiting: Callable[[], None]) -> dict[int, Report]:
        """A report from each of `ranks`, except those that die, in the order of the ranks.

        A rank's debugger gets the terminal only once all other ranks stand still, and the lowest rank first.
        """
        awaited, reports, silent_checks, prompts = set(ranks), {}, 0, dict[int, Prompt]()
        at_once, running = _AT_ONCE, awaited.difference(rank for rank, _ in self._unsent)
        while awaited - self.exit_codes.keys() if self.exit_codes else awaited:
            while self._unsent and len(running) < at_once:
                running.add(self._unsent[0][0])
                self._send_now(*self._unsent.popleft())
            if self._is_check_due():
                self._note_deaths()
                while_waiting()
                if self.is_out_of_time:
                    break
            if prompts and awaited <= {*prompts, *self.exit_codes}:
                self._send_now(first := min(prompts), Resume(typed=self._ask(prompts.pop(first))))
                silent_checks = 0
            if (received := self._receive()) is None:
                silent_checks += 1
                if self._unsent:  # some may sleep, or even spin until another rank has done something
                    asleep = sum(rank not in self._alive or _state(self._alive[rank].pid) != b"R" for rank in running)
                    at_once = max(at_once + 1, _AT_ONCE + asleep)
                is_overdue = self._has_failed and silent_checks % _CHECKS_OF_GRACE == 0
                self._signal(running - prompts.keys(), STOP_HOST if is_overdue else LOOK)
                continue
            rank, report = received
            if report.prompt is not None:
                prompts[rank] = report.prompt
            elif not report.has_exited:
                if rank not in self.exit_codes:
                    reports[rank] = report
                awaited.discard(rank)
                running.discard(rank)
        return dict(sorted(reports.items()))

    def _receive(self) -> tuple[int, Report] | None:
        try:
            sender = self._socket.recv()
        except zmq.Again:
            return None
        report = Report.unpack(self._socket.recv())
        output = None if report.chunk.ending is None else self._socket.recv()
        rank, replay = map(int, sender[1:].split(b"."))
        if replay != self._replays:  # from one that was ended early
            return self._receive()
        if report.has_exited:
            self.exit_reports[rank] = report
            if rank in self._ended and rank in self._alive and not self._stands_by(rank):
                self._alive[rank].kill()  # it has nothing left to do, and its memory is free the sooner
        elif report.chunk.ending is not None:
            if not replay:
                self.outputs[rank] = output or None
            if report.process:
                self._standbys[rank] = _Descendant(report.process)
            self._has_failed |= report.chunk.ending.failed
            self._ended.add(rank)
        return rank, report

    def _stands_by(self, rank: int) -> bool:
        """Whether the rank's first process is its standby too."""
        return rank in self._standbys and self._standbys[rank].pid == self._alive[rank].pid

    def await_exits(self) -> None:
        """A rank whose `main` has returned may take any time, as long as it goes on writing."""
        if self._have_exited:
            return
        self._have_exited = True
        self._signal(self._alive.keys() - self._ended, STOP)
        written, idle_checks = dict[int, str](), dict.fromkeys(self._alive, 0)
        while waiting := [rank for rank in self._alive if rank not in self.exit_reports and rank not in self.killed]:
            if (received := self._receive()) is not None and not received[1].has_exited:
                continue
            for rank in waiting if self._is_check_due() else ():
                process = self._alive[rank]
                if (has_died := process.exitcode is not None) and self._stands_by(rank):
                    del self._standbys[rank]
                if has_died and received is None:
                    del self._alive[rank]
                    continue
                before, written[rank] = written.get(rank), _bytes_written(process.pid) if self.outputs[rank] else ""
                idle_checks[rank] = idle_checks[rank] + 1 if written[rank] == before else 0
                if idle_checks[rank] > _CHECKS_OF_GRACE:
                    self.killed.append(rank)
                    process.kill()

    def _signal(self, ranks: Iterable[int], number: int) -> None:
        for rank in ranks:
            if rank in self._alive and self._alive[rank].exitcode is None:
                os.kill(self._alive[rank].pid, number)

    def _is_check_due(self) -> bool:
        if (now := time.monotonic()) < self._next_check:
            return False
        self._next_check = now + _CHECK_SECONDS
        return True

    def _note_deaths(self) -> None:
        self._checks_since_death += bool(self.exit_codes)
        ranks = self._unchecked or list(self._alive)
        self._unchecked = ranks[_CHECKED_AT_ONCE:]
        for rank in ranks[:_CHECKED_AT_ONCE]:
            if rank in self._alive and rank not in self._ended and (code := self._alive[rank].exitcode) is not None:
                self.exit_codes[rank] = code
                del self._alive[rank]


class _Descendant:
    """A standby, or one of its children. Nobody reaps it while the hub may use its id."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    @property
    def exitcode(self) -> int | None:
        return -signal.SIGKILL if _state(self.pid) == b"Z" else None

    def children(self) -> list["_Descendant"]:
        with suppress(OSError):
            listed = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
            return [_Descendant(int(each)) for each in listed.split()]
        return []

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


class Line(NamedTuple):
    """How a rank's processes reach the hub."""

    handle: int
    rank: int

    def connect(self, replay: int = 0) -> Connection:
        return _RankConnection(_address(self.handle), _identity(self.rank, replay))


def _address(handle: int) -> str:
    return f"ipc:///proc/self/fd/{handle}"


def _identity(rank: int, replay: int) -> bytes:
    return b"r%d.%d" % (rank, replay)


class _RankConnection:
    def __init__(self, address: str, identity: bytes) -> None:
        self._socket = zmq.Context().socket(zmq.DEALER)
        self._socket.setsockopt(zmq.ROUTING_ID, identity)
        self._socket.connect(address)

    def send(self, report: Report, output: bytes | None = None) -> None:
        if report.chunk.ending is None:
            self._socket.send(report.pack())
        else:
            self._socket.send_multipart([report.pack(), output or b""])  # copied, as pyzmq's `atexit` frees the rest

    def receive(self) -> Resume:
        return Resume.unpack(self._socket.recv())

    def close(self) -> None:
        self._socket.close()
        self._socket.context.term()


def _state(pid: int) -> bytes:
    """As `ps` shows it; a process that is gone counts as a zombie."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1]
    return b"Z"


def _bytes_written(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/io").read_text().splitlines()[1]
    return ""


def _listen(ranks: int) -> tuple[socket.socket, int]:
    """A listening socket that has no name, and a handle through which the hub's children can reach it.

    Its file lives for microseconds, in a private folder, so there is nothing to clean up after a kill. Going
    through descriptors also keeps the address short however long the temporary path is.
    """
    with tempfile.TemporaryDirectory(prefix="commsim-") as folder, ExitStack() as cleanup:
        inside = os.open(folder, os.O_PATH)
        cleanup.callback(os.close, inside)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(f"/proc/self/fd/{inside}/hub")
        listener.listen(ranks)
        return listener, os.open("hub", os.O_PATH, dir_fd=inside)


def _allow_descriptors(ranks: int, each: int) -> None:
    needed = each * ranks + _SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise InputError(f"{ranks} ranks need {needed} file descriptors, but the limit is {hard}; raise `ulimit -n`")
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
