"""Bounds on a rank once a probe has fed the job nonsense, which it may take for a count of billions."""

import resource
import signal
from collections.abc import Callable
from pathlib import Path

from ..errors import Fault

_MORE_BYTES = 256 << 20
_IDLE_SECONDS = 0.5  # of CPU time


def limit_resources(instructions: Callable[[], int]) -> None:
    """Fail this rank if it takes much more memory, or computes for long without issuing an instruction."""
    pages = int(Path("/proc/self/statm").read_text().split()[5])
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    wanted = pages * resource.getpagesize() + _MORE_BYTES
    if soft == resource.RLIM_INFINITY or wanted < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))
    last = instructions()

    def tick(*_: object) -> None:
        nonlocal last
        if last == (last := instructions()):
            raise Fault("probe-ran-away")

    signal.signal(signal.SIGVTALRM, tick)
    signal.setitimer(signal.ITIMER_VIRTUAL, _IDLE_SECONDS, _IDLE_SECONDS)
