"""The rank processes of one run, and the hub's ZeroMQ line to each."""

import os
import resource
import socket
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Self

import msgspec
import multiprocess
import zmq

from ..errors import InputError
from .messages import Report, Turn
from .worker import Line

_DESCRIPTORS_PER_RANK, _SPARE_DESCRIPTORS = 3, 64
_CHECK_SECONDS = 0.05
_GRACE_SECONDS = 2.0  # how long the others may go on after a rank has died

_encode = msgspec.msgpack.Encoder().encode
_decode_report = msgspec.msgpack.Decoder(Report).decode
_decode_turn = msgspec.msgpack.Decoder(Turn).decode


class Crew:
    """A context manager: when it is left, every rank is gone."""

    def __init__(self, ranks: int, serve: Callable[[int, Callable[[], Line]], None]) -> None:
        self.outputs: list[bytes | None] = [None] * ranks
        self.exit_codes: dict[int, int] = {}
        """Of the ranks that died before their last report."""
        self._ranks = ranks
        self._serve = serve
        self._alive: dict[int, multiprocess.Process] = {}
        self._cleanup = ExitStack()
        self._next_check = 0.0
        self._deadline = float("inf")

    def __enter__(self) -> Self:
        _allow_descriptors(self._ranks)
        with ExitStack() as cleanup:
            listener, handle = _listen(self._ranks)
            cleanup.callback(os.close, handle)
            address = f"ipc:///proc/self/fd/{handle}"
            try:
                for rank in range(self._ranks):  # before any ZeroMQ context exists, since one cannot be forked
                    process = multiprocess.get_context("fork").Process(
                        target=self._serve, args=(rank, lambda rank=rank: _RankLine(address, rank))
                    )
                    process.start()
                    cleanup.callback(process.close)
                    cleanup.callback(process.join)
                    self._alive[rank] = process
            except OSError as error:
                raise InputError(
                    f"cannot start more than {len(self._alive)} of {self._ranks} ranks: {error.strerror}; use fewer, "
                    "or raise `ulimit -u` or the container's limit on processes"
                ) from None
            finally:  # they are killed before they are joined
                cleanup.callback(lambda: [self.dismiss(rank) for rank in list(self._alive)])
            self._socket = zmq.Context().socket(zmq.ROUTER)
            cleanup.callback(self._socket.context.destroy, 0)
            self._socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
            self._socket.setsockopt(zmq.RCVTIMEO, int(1000 * _CHECK_SECONDS))
            self._socket.setsockopt(zmq.USE_FD, listener.detach())
            self._socket.bind(address)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def send(self, rank: int, turn: Turn) -> None:
        try:
            self._socket.send(b"r%d" % rank, zmq.SNDMORE)
            self._socket.send(_encode(turn))
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:  # `gather` notices the death
                raise

    def gather(self, ranks: Iterable[int], while_waiting: Callable[[], None]) -> dict[int, Report]:
        """A report from each of `ranks`, except those that die, in the order of the ranks."""
        awaited, reports = set(ranks), {}
        while awaited - self.exit_codes.keys() if self.exit_codes else awaited:
            if time.monotonic() > self._next_check:
                self._check_alive()
                while_waiting()
                if self.is_out_of_time:
                    break
            try:
                rank = int(self._socket.recv()[1:])
            except zmq.Again:
                continue
            report = _decode_report(self._socket.recv())
            if report.chunk.ending is not None:
                self.outputs[rank] = self._socket.recv() or None
                self.dismiss(rank)
            if rank not in self.exit_codes:
                reports[rank] = report
            awaited.discard(rank)
        return dict(sorted(reports.items()))

    def dismiss(self, rank: int) -> None:
        if rank in self._alive:
            self._alive.pop(rank).kill()

    def _check_alive(self) -> None:
        self._next_check = time.monotonic() + _CHECK_SECONDS
        for rank, process in list(self._alive.items()):
            if process.exitcode is not None:
                self.exit_codes[rank] = self._alive.pop(rank).exitcode
                self._deadline = min(self._deadline, time.monotonic() + _GRACE_SECONDS)


class _RankLine:
    def __init__(self, address: str, rank: int) -> None:
        self._socket = zmq.Context().socket(zmq.DEALER)
        self._socket.setsockopt(zmq.ROUTING_ID, b"r%d" % rank)
        self._socket.connect(address)

    def exchange(self, report: Report, output: bytes | None) -> Turn:
        if report.chunk.ending is None:
            self._socket.send(_encode(report))
        else:
            self._socket.send_multipart([_encode(report), output or b""], copy=False)
        return _decode_turn(self._socket.recv())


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


def _allow_descriptors(ranks: int) -> None:
    needed = _DESCRIPTORS_PER_RANK * ranks + _SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise InputError(f"{ranks} ranks need {needed} file descriptors, but the limit is {hard}; raise `ulimit -n`")
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
