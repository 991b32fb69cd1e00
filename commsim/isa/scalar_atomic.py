"""The scalar unit's atomic store, whose setting is apart from the atomic mode of copies."""

import numpy as np

from ..errors import Fault
from ..machine.current import issuing_core
from ..machine.operand_errors import field
from ..machine.pointer import Pointer
from ..machine.scalar import codec
from ..memory.poison import COMPUTED
from ..memory.stores import ATOMIC_TYPES, Atomic, AtomicOp
from ..pipes import Timeline

__all__ = [
    "ATOMIC_BF16",
    "ATOMIC_F16",
    "ATOMIC_F32",
    "ATOMIC_NONE",
    "ATOMIC_S8",
    "ATOMIC_S16",
    "ATOMIC_S32",
    "ATOMIC_SUM",
    "set_st_atomic_cfg",
    "st_atomic",
]

ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 = range(7)
ATOMIC_SUM = int(AtomicOp.ADD)


class _Setting:
    type = ATOMIC_NONE


def set_st_atomic_cfg(atomic_type: int, op: int) -> None:
    """Choose the element type of later `st_atomic` calls. The only operation is ATOMIC_SUM."""
    field("set_st_atomic_cfg", "op", op, ATOMIC_SUM)
    issuing_core().unit(_Setting).type = field("set_st_atomic_cfg", "atomic_type", atomic_type, ATOMIC_BF16)


def st_atomic(value: float, dst: Pointer) -> None:
    """Add `value` to one element of GM. It follows no pipe's work, and is complete only after a `dsb`.

    Vendor code puts a `dcci` on each side. Assumed here: the add leaves by itself and changes no cached line.
    """
    core = issuing_core()
    core.lane = int(Timeline.S)
    atomic_type = core.unit(_Setting).type
    if atomic_type == ATOMIC_NONE:
        raise Fault("invalid", "st_atomic has no element type", "call cce.set_st_atomic_cfg(ATOMIC_S32, ATOMIC_SUM)")
    dtype = ATOMIC_TYPES[atomic_type]
    target = core.port.footprint("st_atomic", "dst", dst, dtype.itemsize, alignment=dtype.itemsize)
    buffer, data = dst._buffer, np.frombuffer(codec(dtype).encode(value), np.uint8)
    step = core.order.write_back(core.order.scalar_clock(), core.locate())
    fresh_tag = COMPUTED if buffer.in_window else core.uninit.computed_tag(core.uninit.unwritten(buffer), step)
    core.port.store(buffer, target, step, data, None, Atomic(atomic_type, ATOMIC_SUM, fresh_tag))
