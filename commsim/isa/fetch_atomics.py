"""The 950's scalar atomics. Each bypasses the data cache, and returns what GM held before."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Fault
from ..log.records import Op
from ..machine import operand_errors
from ..machine.current import issuing_core
from ..machine.pointer import Pointer
from ..machine.scalar import one_element
from ..memory.scatter import Update
from ..memory.stores import ATOMIC_TYPES, AtomicOp
from ..pipes import Timeline

__all__ = ["atomicAdd", "atomicCAS", "atomicExch", "atomicMax", "atomicMin"]

_TYPES = ("int32", "uint32", "int64", "uint64", "float32")
_LOGGED_AS = {Update.ADD: AtomicOp.ADD, Update.MAX: AtomicOp.MAX, Update.MIN: AtomicOp.MIN}


def _fetch(name: str, update: Update, address: Pointer, value: float, expected: float | None = None) -> Any:
    """The log has it as a poll of the old value, followed by an atomic store."""
    core = issuing_core()
    core.lane, port = int(Timeline.S), core.port
    operand_errors.on_950(name, core.device.chip)
    if type(address) is not Pointer:
        raise operand_errors.not_a_pointer(name, "address", address)
    buffer, dtype, site = address._buffer, address.dtype, core.locate()
    if dtype.name not in _TYPES:
        raise Fault("invalid", f"{name} does not take {dtype.name}", f"it takes {', '.join(_TYPES)}")
    word = port.footprint(name, "address", address, dtype.itemsize, alignment=dtype.itemsize)
    operand = one_element(name, value, dtype)
    compared = None if expected is None else one_element(name, expected, dtype)
    port.await_own(word)
    if (tags := port.fetch(word)[1]) is not None:
        core.uninit.used(core.uninit.named(tags, buffer), site, buffer.label(word.start, word.end))
    number = port.scatter(update, np.array([word.start]), operand, compared)
    detail = 4 * ATOMIC_TYPES.index(dtype) + _LOGGED_AS.get(update, AtomicOp.EXCHANGE)
    port.log_store(Op.ATOMIC, detail, buffer, word, core.order.scalar_load(site), operand.view(np.uint8), number)
    port.await_landing(number, for_window=buffer.in_window)
    fetched = core.device.outbox.fetched.pop(number)
    old = np.frombuffer(fetched.old, np.uint8)[None]
    core.recorder.poll_site(site)
    loaded = port.observe(buffer, word, core.order.scalar_load(site), lambda _: (old, None), landed=fetched.delivered)[
        2
    ]
    loaded.tell(core.recorder, True, 0, word.length)
    core.spin.scalar_reads += 1
    return old.view(dtype).item()


def _atomic(name: str, update: Update, meaning: str) -> Callable[[Pointer, float], Any]:
    def atomic(address: Pointer, value: float) -> Any:
        return _fetch(name, update, address, value)

    atomic.__name__ = atomic.__qualname__ = name
    atomic.__doc__ = f"Set one element of GM to {meaning}, and return its old value. It follows no pipe's work."
    return atomic


atomicAdd = _atomic("atomicAdd", Update.ADD, "old + value")
atomicMax = _atomic("atomicMax", Update.MAX, "max(old, value)")
atomicMin = _atomic("atomicMin", Update.MIN, "min(old, value)")
atomicExch = _atomic("atomicExch", Update.EXCH, "`value`")


def atomicCAS(address: Pointer, expected: float, value: float) -> Any:
    """Set one element of GM to `value` if it holds `expected`, and return its old value."""
    return _fetch("atomicCAS", Update.CAS, address, value, expected)
