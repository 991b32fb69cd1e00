"""A process that has imported the engine, and forks a hub on request. That saves a job most of its start."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from subprocess import TimeoutExpired
from typing import NoReturn

_OFTEN_USED = ("native", "simt", "cann", "scenario.program", "runtime.checking")
_DESCRIPTORS = 6  # the connection, standard output and error, and the hub's three pipes


class ForkedHub:
    """The caller's handle, which stands for a `subprocess.Popen`."""

    def __init__(
        self, template: socket.socket, pipes: Sequence[int], path: list[str], environment: dict[str, str]
    ) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(template, [b"."], [theirs.fileno(), 1, 2, *pipes], socket.MSG_NOSIGNAL)
            self._connection = Connection(ours.detach())
        self._connection.send((path, environment))
        self.pid: int = self._connection.recv()
        self._status = -signal.SIGKILL.value  # unless its parent lives to say otherwise

    def send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def wait(self, timeout: float | None = None) -> int:
        if not self._connection.closed:
            if not self._connection.poll(timeout):
                raise TimeoutExpired("hub", timeout or 0)
            with self._connection, suppress(EOFError):
                self._status = self._connection.recv()
        return self._status


def serve(descriptor: int, hub_main: Callable[[int, int, int], NoReturn], programs: Sequence[str]) -> None:
    """Returns when the caller's end of the socket closes."""
    for name in (*_OFTEN_USED, *(f"ranks.{each}" for each in programs)):
        import_module(f"commsim.{name}")
    import_module("commsim.frontends.cpp.build_recipe").own_digest()
    import_module("commsim.frontends.cpp.calls").call_table()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=descriptor) as requests:
        while descriptors := socket.recv_fds(requests, 1, _DESCRIPTORS)[1]:
            if not os.fork():
                try:
                    requests.close()
                    _parent_of_hub(hub_main, *descriptors)
                finally:
                    os._exit(0)
            for each in descriptors:
                os.close(each)


def _parent_of_hub(hub_main: Callable[[int, int, int], NoReturn], caller: int, *passed: int) -> None:
    """It tells the caller the hub's id, and in the end its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection = Connection(caller)
    path, environment = connection.recv()
    if not (hub := os.fork()):
        os.setsid()
        connection.send(os.getpid())  # only now does it lead a process group
        connection.close()
        _take_over(path, environment, *passed[:2])
        hub_main(*passed[2:])
    for each in passed:
        os.close(each)
    connection.send(os.waitstatus_to_exitcode(os.waitpid(hub, 0)[1]))


def _take_over(path: list[str], environment: dict[str, str], output: int, errors: int) -> None:
    sys.path[:] = path
    os.environ.clear()
    os.environ.update(environment)
    for stream, descriptor in enumerate((output, errors), 1):
        os.dup2(descriptor, stream)
        os.close(descriptor)
