"""The copy of a rank's process from which its replays start.

It is forked when the rank has done its last round, and before the rank exits as a Python program does. So it holds
the recorded launches with their kernels, but never runs a `finally` block or an exit handler of the host's code.
Nothing that it or its children do may be seen outside the job.
"""

import builtins
import io
import os
import signal
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import count
from typing import Any, NoReturn

from ..waits.forks import fork
from .recording import RecordEnds
from .signals import LOOK, REPLAY

_WRITING = os.O_WRONLY | os.O_RDWR
_REFUSED = frozenset((
    "os.chmod", "os.exec", "os.link", "os.posix_spawn", "os.remove", "os.rename", "os.rmdir", "os.symlink",
    "os.system", "os.truncate", "socket.bind", "socket.connect", "socket.sendto", "sqlite3.connect",
))  # fmt: skip


def start_standby(kept: Collection[int], serve: Callable[[int], object]) -> int:
    """Returns its process id, or 0 if there can be none. At each `REPLAY` it forks a child that calls `serve`
    with the replay's number. Of the open descriptors, it holds only those in `kept`.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [REPLAY])
    try:
        return fork() or _stand_by(kept, serve)
    except OSError:
        return 0
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _stand_by(kept: Collection[int], serve: Callable[[int], object]) -> NoReturn:
    try:
        _cut_off(kept)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        child = 0
        for number in count(1):
            signal.sigwait([REPLAY])
            if child:  # reaped only now, so that its id stays the hub's to use
                os.waitpid(child, 0)
            if not (child := fork()):
                _forbid_writing()
                signal.pthread_sigmask(signal.SIG_SETMASK, [LOOK])
                serve(number)
    finally:
        os._exit(1)


def _cut_off(kept: Collection[int]) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in kept and descriptor != nowhere:
            with suppress(OSError):
                os.dup2(nowhere, descriptor)


def _forbid_writing() -> None:
    """What a kernel writes to a file goes nowhere. Any other change to the outside ends the replay of its rank."""
    open_file, open_descriptor = io.open, os.open

    def harmless_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        is_written = not isinstance(file, int) and set(mode) & set("wax+")
        return open_file(os.devnull if is_written else file, mode.replace("x", "w"), *args, **kwargs)

    def harmless_os_open(path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        if flags & _WRITING:
            return open_descriptor(os.devnull, os.O_RDWR)
        return open_descriptor(path, flags, *args, **kwargs)

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        is_written = event == "open" and arguments[2] & _WRITING and not isinstance(arguments[0], int)
        is_program = event == "subprocess.Popen" and os.path.basename(arguments[0]) != "addr2line"
        if event in _REFUSED or (is_written and arguments[0] != os.devnull) or is_program:
            raise RecordEnds

    vars(builtins)["open"] = vars(io)["open"] = harmless_open
    vars(os)["open"] = harmless_os_open
    sys.dont_write_bytecode = True
    sys.stdout = sys.stderr = open_file(os.devnull, "w")  # a thread of the rank may have held the old ones' locks
    sys.addaudithook(refuse)
