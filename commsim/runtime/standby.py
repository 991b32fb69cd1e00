"""The process from which a rank's replays start.

It holds the recorded launches with their kernels, as they were after the rank's last round. If the rank's exit would
change them, by a `finally` block or an exit handler, it is a fork from before that. Otherwise it is the rank itself.
Nothing that it or its children do may be seen outside the job.
"""

import ctypes
import gc
import mmap
import os
import signal
from collections.abc import Callable
from itertools import count
from typing import NoReturn

from ..waits.forks import fork
from ..waits.isolation import close_outside
from .signals import ALL_SIGNALS, LOOK, REPLAY, change_mask

_MAP_FIXED = 0x10


class Standby:
    """At each `REPLAY` it forks a child that calls `serve` with the replay's number; that must `forbid_writing` before
    any kernel runs.

    It holds only the descriptors of its kept uploads, of the job's `memory` and of the `line` to the hub. If a helper
    of the hub has sent the signal, the child has that helper's memory and line.
    """

    def __init__(self, memory: int, line: int, serve: Callable[[int], NoReturn]) -> None:
        self._memory, self._line, self._serve, self._hub = memory, line, serve, os.getppid()
        change_mask(signal.SIG_BLOCK, [REPLAY])

    def fork(self) -> int:
        """Returns its process id, or 0 if there can be none."""
        try:
            return fork() or self.stand_by()
        except OSError:
            return 0

    def stand_by(self) -> NoReturn:
        try:
            change_mask(signal.SIG_BLOCK, ALL_SIGNALS)
            close_outside((self._memory, self._line))
            gc.freeze()  # or else each replay would copy the pages of all that the first run has left
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            children, numbers = dict[int, int](), count(1)  # by who has asked for each
            while True:
                asker = signal.sigwaitinfo([REPLAY]).si_pid
                for done in [each for each in children if each == asker or not os.path.exists(f"/proc/{each}")]:
                    os.kill(children[done], signal.SIGKILL)
                    os.waitpid(children.pop(done), 0)  # only now, so that its id has stayed the asker's to use
                number = next(numbers) if asker == self._hub else 1
                children[asker] = fork() or self._replay(asker, number)
        finally:
            os._exit(1)

    def _replay(self, asker: int, number: int) -> NoReturn:
        change_mask(signal.SIG_SETMASK, [LOOK])
        if asker != self._hub:
            replace_file(self._memory, os.open(f"/proc/{asker}/fd/{self._memory}", os.O_RDWR))
            os.dup2(os.open(f"/proc/{asker}/fd/{self._line}", os.O_PATH), self._line)
        self._serve(number)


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
