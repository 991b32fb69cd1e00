"""How library code runs instructions without disturbing the kernel that calls it."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._engine import Events, Modes
from ..machine.core import Core, issuing_core
from ..machine.crosscore import Signals
from .definition import convenience


@convenience
@contextmanager
def subroutine(core: Core) -> Iterator[None]:
    """Give a `with` block its own event flags, default settings (atomic mode, mask) and empty local memory.

    It is no hardware instruction: on an NPU, a library and its caller agree on who owns which ids and bytes.
    The caller's pointers stay usable, what the block allocates ends with it, and entering or leaving orders
    nothing. A flag inside the block orders the pipes as any other does.
    """
    core = issuing_core()
    outer = core.events, core.modes, core.units, core.memories
    core.events, core.modes, core.units, core.memories = Events(), Modes(), {Signals: core.units[Signals]}, {}
    try:
        yield
        if not core.queues.stalled:  # else queued instructions have yet to use the flags and the memory
            core.end_scope()
    finally:
        core.events, core.modes, core.units, core.memories = outer
