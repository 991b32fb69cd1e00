"""Which core is running. Each core is a greenlet, and so is the host program."""

import traceback
from collections import deque
from typing import Any

from greenlet import greenlet

from ..errors import InputError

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


def outside_job() -> InputError:
    outside_calls.append(traceback.extract_stack())
    return InputError(OUTSIDE)
