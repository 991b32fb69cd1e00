"""The signals by which the caller and the hub reach a process that is not listening.

They are ones that jobs do not use, so that any other signal is still reported as a kill.
"""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

STOP = signal.SIGRTMIN + 1
"""To the hub or a rank: the job is over, so end as a program does."""
STOP_HOST = signal.SIGRTMIN + 2
"""To a rank: the same, but only if it is in its host program. A kernel comes to its next report by itself."""
REPLAY = signal.SIGRTMIN + 3
"""To a rank's standby: start a replay."""
LOOK = signal.SIGURG
"""To a rank that is slow to report: see whether the running kernel is in an endless loop."""

ALL_SIGNALS = [*map(int, signal.valid_signals())]
change_mask: Callable[[int, Iterable[int]], set[int]] = vars(signal)["_signal"].pthread_sigmask
"""`signal.pthread_sigmask` turns the old mask into enums, which takes a millisecond for a full one."""

GRACE_SECONDS = 10
"""How long a process may take to end, once it should, before it is killed."""


class Stopped(BaseException):
    """Raised by the handlers of `STOP` and `STOP_HOST`."""


@contextmanager
def signals_blocked() -> Iterator[None]:
    """In this thread, and in those that it starts meanwhile."""
    before = change_mask(signal.SIG_BLOCK, ALL_SIGNALS)
    try:
        yield
    finally:
        change_mask(signal.SIG_SETMASK, before)
