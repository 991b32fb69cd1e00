"""Which core is running. Each core is a greenlet, and so is the host program."""

import traceback
from collections import deque
from typing import TYPE_CHECKING

from greenlet import getcurrent, greenlet

from ..errors import Fault, InputError

if TYPE_CHECKING:
    from .core import Core

OUTSIDE = (
    "this call works only inside a job, on the thread that runs `main`; make it there, and start the job with "
    "`commsim run` or `commsim.run`"
)
outside_calls: deque[traceback.StackSummary] = deque(maxlen=1)
"""The last call that was refused. A thread pool may swallow the error, which must still fail the run."""


class CoreGreenlet(greenlet):
    core: "Core"
    """Absent on the host's greenlet."""
    actor: "Core"


def current_actor() -> "Core":
    """The running core, or the host."""
    try:
        actor: Core = getcurrent().actor  # type: ignore[attr-defined]
    except AttributeError:
        outside_calls.append(traceback.extract_stack())
        raise InputError(OUTSIDE) from None
    return actor


def issuing_core() -> "Core":
    """The core that is issuing an instruction. Counts the instruction, which may end the core's turn."""
    try:
        core: Core = getcurrent().core  # type: ignore[attr-defined]
    except AttributeError:
        current_actor()
        raise Fault(
            "invalid",
            "the host program issues a core's instruction, or indexes a pointer",
            "call the kernel through rank.launch(kernel, ...); read memory with rank.to_host(pointer)",
        ) from None
    core.instructions += 1
    if core.instructions >= core.turn_ends:
        core.end_turn()
    return core
