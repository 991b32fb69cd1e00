"""What the vendor's `--cce-auto-sync` puts around a scalar access to an element of a `LocalTensor`."""

from ...check.online.hazards import Hazards
from ...machine.core import Core
from ...machine.local_memory import LocalBuffer
from ...machine.monitor import Flag
from ...machine.operand import Operand
from ...machine.pointer import Pointer
from ...memory.pattern import dense
from ...pipes import Timeline

_FLAGS = [Flag(int(pipe), int(Timeline.S), 7) for pipe in (Timeline.V, Timeline.MTE2, Timeline.MTE3)]
"""They are not the kernel's own flags of that id, since the compiler picks ids that are free."""


def await_element(core: Core, element: Pointer, size: int, is_write: bool) -> None:
    """Wait for each pipe that is still at these bytes, or that is stalled and so may yet come to them."""
    buffer = element._buffer
    if type(buffer) is not LocalBuffer or core.placement.kind != "vector":
        return
    hazards = next(each for each in core.monitors.all if isinstance(each, Hazards))
    busy = hazards.timelines_at(Operand(buffer, element._address, dense(1, size)), core.order.scalar_clock(), is_write)
    for flag in _FLAGS:
        if flag.source in busy or flag.source in core.queues.stalled:
            core.events.set(flag)
            core.events.wait(flag)
