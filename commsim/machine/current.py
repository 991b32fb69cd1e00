"""Which core is running. Each core is a greenlet, and so is the host program.

A pointer needs this, and a core needs pointers, so `core.py` gives the two functions their types.
"""

import traceback
from collections import deque
from typing import Any

from greenlet import getcurrent, greenlet

from ..errors import Fault, InputError

OUTSIDE = (
    "this call works only inside a job, on the thread that runs `main`; make it there, and start the job with "
    "`commsim run` or `commsim.run`"
)
outside_calls: deque[traceback.StackSummary] = deque(maxlen=1)
"""The last call that was refused. A thread pool may swallow the error, which must still fail the run."""


class CoreGreenlet(greenlet):
    core: Any
    """Absent on the host's greenlet."""
    actor: Any


def current_actor() -> Any:
    """The running core, or the host."""
    try:
        return getcurrent().actor  # type: ignore[attr-defined]
    except AttributeError:
        outside_calls.append(traceback.extract_stack())
        raise InputError(OUTSIDE) from None


def issuing_core() -> Any:
    """The core that is issuing an instruction. Counts the instruction, which may end the core's time slice."""
    try:
        core = getcurrent().core  # type: ignore[attr-defined]
    except AttributeError:
        current_actor()
        raise Fault("instruction-on-host") from None
    core.instructions += 1
    if core.instructions >= core.slice_ends:
        core.waits.end_slice()
    return core
