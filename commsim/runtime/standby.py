"""The copy of a rank's process from which its replays start.

It is forked when the rank has done its last round, and before the rank exits as a Python program does. So it holds
the recorded launches with their kernels, but never runs a `finally` block or an exit handler of the host's code.
Nothing that it or its children do may be seen outside the job.
"""

import ctypes
import mmap
import os
import signal
from collections.abc import Callable
from itertools import count
from typing import NoReturn

from ..waits.forks import fork
from ..waits.isolation import close_outside
from .signals import LOOK, REPLAY

_MAP_FIXED = 0x10


def start_standby(memory: int, line: int, serve: Callable[[int], object]) -> int:
    """Returns its process id, or 0 if there can be none. At each `REPLAY` it forks a child that calls `serve`
    with the replay's number; that must `forbid_writing` before any kernel runs.

    It holds only two descriptors: those of the job's memory and of the way to the hub. If a helper of the hub has sent
    the signal, the child has that helper's.
    """
    before, hub = signal.pthread_sigmask(signal.SIG_BLOCK, [REPLAY]), os.getppid()
    try:
        return fork() or _stand_by(hub, memory, line, serve)
    except OSError:
        return 0
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _stand_by(hub: int, memory: int, line: int, serve: Callable[[int], object]) -> NoReturn:
    try:
        close_outside((memory, line))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        children, numbers = dict[int, int](), count(1)  # by who has asked for each
        while True:
            asker = signal.sigwaitinfo([REPLAY]).si_pid
            for done in [each for each in children if each == asker or not os.path.exists(f"/proc/{each}")]:
                os.kill(children[done], signal.SIGKILL)
                os.waitpid(children.pop(done), 0)  # only now, so that its id has stayed the asker's to use
            number = next(numbers) if asker == hub else 1
            if not (child := fork()):
                signal.pthread_sigmask(signal.SIG_SETMASK, [LOOK])
                if asker != hub:
                    replace_file(memory, os.open(f"/proc/{asker}/fd/{memory}", os.O_RDWR))
                    os.dup2(os.open(f"/proc/{asker}/fd/{line}", os.O_PATH), line)
                serve(number)
            children[asker] = child
    finally:
        os._exit(1)


def replace_file(descriptor: int, other: int) -> None:
    """Put another file in the place of an open one, and also wherever this process has mapped that."""
    libc, inode = ctypes.CDLL(None, use_errno=True), str(os.fstat(descriptor).st_ino).encode()
    libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
    libc.mmap.restype = ctypes.c_void_p
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.split() for line in maps if b"/memfd:" in line]
    for span, _, offset, *_ in (row for row in rows if row[4] == inode):
        start, end = (int(each, 16) for each in span.split(b"-"))
        mode = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
        if libc.mmap(start, end - start, *mode, other, int(offset, 16)) != start:
            raise OSError(ctypes.get_errno(), "cannot map the job's memory")
    os.dup2(other, descriptor)
    os.close(other)
