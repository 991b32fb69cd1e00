"""The elements that one instruction's threads access, checked against their allocations."""

from typing import Any

import numpy as np

from ..._engine import Reach, reach_of
from ...errors import Fault
from ...memory.buffer import GM, Buffer
from ...memory.pattern import Array
from ..local_memory import LocalBuffer
from ..operand_errors import misaligned, not_a_pointer, out_of_bounds, wrong_space
from ..pointer import Pointer
from .thread_context import Context
from .thread_values import Pointers, spread


def as_pointers(instruction: str, pointer: Any) -> Pointers:
    if type(pointer) not in (Pointer, Pointers):
        raise not_a_pointer("address", pointer, instruction=instruction)
    return spread(pointer)


def reaches(context: Context, what: str, given: Pointer | Pointers, index: Any) -> list[Reach]:
    pointer, threads = spread(given), context.threads
    addresses = pointer.addresses(index, threads)
    if type(addresses) is not np.ndarray:
        addresses = np.full(len(threads), addresses)
    if pointer.which is None:
        return [_checked(context, what, pointer.buffers[0], pointer.dtype, threads, addresses)]
    which = pointer.which[threads]
    return [
        _checked(context, what, pointer.buffers[each], pointer.dtype, threads[which == each], addresses[which == each])
        for each in sorted(set(which.tolist()))
    ]


def _checked(context: Context, what: str, buffer: Buffer, dtype: np.dtype, threads: Array, addresses: Array) -> Reach:
    core = context.core
    if (reach := reach_of(core.device.arena, core.serial, buffer, dtype, threads, addresses)) is not None:
        return reach
    if type(buffer) is LocalBuffer and buffer.owner != core.serial:
        raise Fault("foreign-local-buffer", name="p", buffer=buffer.name, instruction=f"a thread's {what}")
    if type(buffer) is not LocalBuffer and buffer.space != GM:
        raise wrong_space("p", buffer, GM, instruction=f"a thread's {what}")
    size = dtype.itemsize
    is_outside = (addresses < buffer.start) | (addresses > buffer.end - size)
    if is_outside.any() or buffer.freed_at is not None:
        at = int(addresses[lane := np.argmax(is_outside)])
        raise out_of_bounds("p", buffer, at, at + size, operand=_operand(what, threads[lane]))
    lane = np.argmax(addresses % size)
    raise misaligned("p", buffer, int(addresses[lane]), size, operand=_operand(what, threads[lane]))


def _operand(what: str, thread: int) -> str:
    return f"thread {thread}'s {what}"
