"""The copy of a rank's process from which its replays start.

It is forked when the rank has done its last round, and before the rank exits as a Python program does. So it holds
the recorded launches with their kernels, but never runs a `finally` block or an exit handler of the host's code.
Nothing that it or its children do may be seen outside the job.
"""

import os
import signal
from collections.abc import Callable, Collection
from itertools import count
from typing import NoReturn

from ..waits.forks import fork
from ..waits.isolation import close_outside
from .signals import LOOK, REPLAY


def start_standby(kept: Collection[int], serve: Callable[[int], object]) -> int:
    """Returns its process id, or 0 if there can be none. At each `REPLAY` it forks a child that calls `serve`
    with the replay's number; that must `forbid_writing` before any kernel runs.
    Of the open descriptors, it holds only those in `kept`.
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
        close_outside(kept)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        child = 0
        for number in count(1):
            signal.sigwait([REPLAY])
            if child:  # reaped only now, so that its id stays the hub's to use
                os.waitpid(child, 0)
            if not (child := fork()):
                signal.pthread_sigmask(signal.SIG_SETMASK, [LOOK])
                serve(number)
    finally:
        os._exit(1)
