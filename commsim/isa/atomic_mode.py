"""The atomic mode, which turns a core's later writes to GM into `GM = op(GM, data)`."""

from collections.abc import Callable
from functools import partial

from ..errors import Fault
from ..log.recorder import Step
from ..machine.core import Core
from ..machine.current import issuing_core
from ..machine.operand_errors import misaligned
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.poison import COMPUTED
from ..memory.stores import ATOMIC_TYPES, Atomic, AtomicOp, is_flag_sized

__all__ = [
    "set_atomic_add",
    "set_atomic_bf16",
    "set_atomic_f16",
    "set_atomic_f32",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_s8",
    "set_atomic_s16",
    "set_atomic_s32",
]


class _Mode:
    atomic_type = 0
    atomic_op = int(AtomicOp.ADD)


def storer(core: Core, name: str, buffer: Buffer, target: Bursts) -> Callable[[Step, Array, Array | None], None]:
    """For any instruction that writes GM: what stores its bytes, in the atomic mode of this moment."""
    mode = core.unit(_Mode)
    atomic_type, atomic_op = mode.atomic_type, mode.atomic_op
    if not atomic_type:
        return partial(core.port.store, buffer, target)
    size = ATOMIC_TYPES[atomic_type].itemsize
    if target.start % size:
        raise misaligned(name, "dst", buffer, target.start, size)
    if (target.length | target.pitch) % size:
        raise Fault(
            "invalid",
            f"{name} adds whole {ATOMIC_TYPES[atomic_type].name} elements, but its length or gap splits one",
            "call cce.set_atomic_none() after the last atomic copy, or copy whole elements",
        )

    def store(step: Step, data: Array, tags: Array | None) -> None:
        # A signal is one word in a block, and real kernels leave the other words unset.
        if tags is not None and not (is_flag_sized(target) and not tags.all()):
            tags = core.uninit.computed(tags, step)
        fresh_tag = COMPUTED if buffer.in_window else core.uninit.computed_tag(core.uninit.unwritten(buffer), step)
        core.port.store(buffer, target, step, data, tags, Atomic(atomic_type, atomic_op, fresh_tag))

    return store


def _atomic_setter(suffix: str, setting: str, value: int, meaning: str) -> Callable[[], None]:
    def setter() -> None:
        setattr(issuing_core().unit(_Mode), setting, value)

    setter.__name__ = setter.__qualname__ = f"set_atomic_{suffix}"
    setter.__doc__ = meaning
    return setter


def _type_setter(suffix: str, value: int) -> Callable[[], None]:
    meaning = f"Make later copies to GM atomic, on {ATOMIC_TYPES[value].name} elements whatever their pointers say."
    return _atomic_setter(suffix, "atomic_type", value, meaning)


def _op_setter(op: AtomicOp) -> Callable[[], None]:
    meaning = f"Choose `{op.name.lower()}` for atomic copies. Only a call that names a type switches them on."
    return _atomic_setter(op.name.lower(), "atomic_op", int(op), meaning)


set_atomic_none = _atomic_setter("none", "atomic_type", 0, "Make later copies plain again. The operation stays.")
set_atomic_f32 = _type_setter("f32", 1)
set_atomic_f16 = _type_setter("f16", 2)
set_atomic_s16 = _type_setter("s16", 3)
set_atomic_s32 = _type_setter("s32", 4)
set_atomic_s8 = _type_setter("s8", 5)
set_atomic_bf16 = _type_setter("bf16", 6)
set_atomic_add = _op_setter(AtomicOp.ADD)
set_atomic_max = _op_setter(AtomicOp.MAX)
set_atomic_min = _op_setter(AtomicOp.MIN)
