"""The three kinds of atomic: copies in the atomic mode, the scalar unit's atomic store, and the 950's fetch-atomics."""

from typing import Any

import numpy as np

from .._engine import GmWrite
from ..errors import Fault
from ..log.records import RecordKind
from ..log.stacks import is_result_dropped
from ..machine.core import Core
from ..machine.modes import Setting
from ..machine.operand_errors import field, not_a_pointer
from ..machine.pointer import Pointer
from ..machine.scalar import one_element
from ..memory.scatter import Update
from ..memory.stores import ATOMIC_TYPES, AtomicOp
from .definition import S, instruction, query, variant

CONSTANTS = {"atomic_type_t": r"ATOMIC_(NONE|B?F\d+|S\d+)", "atomic_op_t": "ATOMIC_SUM"}
ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 = range(7)
ATOMIC_SUM = int(AtomicOp.ADD)

_FETCHED = tuple(map(np.dtype, ("int32", "uint32", "int64", "uint64", "float32")))
_LOGGED_AS = {Update.ADD: AtomicOp.ADD, Update.MAX: AtomicOp.MAX, Update.MIN: AtomicOp.MIN}
_fetch_atomic = query(chips="950", spaces={"address": "gm"}, types={"address": _FETCHED})


def _set_type(atomic_type: int, core: Core) -> None:
    """A call that names a type makes later copies to GM atomic, whatever the type of their pointers."""
    core.modes.atomic_type = atomic_type
    core.note_mode(Setting.ATOMIC_TYPE, atomic_type == ATOMIC_NONE)


def _set_op(op: AtomicOp, core: Core) -> None:
    """It chooses the operation of atomic copies, and does not switch them on."""
    core.modes.atomic_op = int(op)
    core.note_mode(Setting.ATOMIC_OP, op == AtomicOp.ADD)


set_atomic_none = variant(_set_type, ATOMIC_NONE, S, "Plain copies again. The operation stays.")
set_atomic_f32 = variant(_set_type, ATOMIC_F32, S, "On float32.")
set_atomic_f16 = variant(_set_type, ATOMIC_F16, S, "On float16.")
set_atomic_s16 = variant(_set_type, ATOMIC_S16, S, "On int16.")
set_atomic_s32 = variant(_set_type, ATOMIC_S32, S, "On int32.")
set_atomic_s8 = variant(_set_type, ATOMIC_S8, S, "On int8.")
set_atomic_bf16 = variant(_set_type, ATOMIC_BF16, S, "On bfloat16.")
set_atomic_add = variant(_set_op, AtomicOp.ADD, S, "`GM + data`.")
set_atomic_max = variant(_set_op, AtomicOp.MAX, S, "`max(GM, data)`.")
set_atomic_min = variant(_set_op, AtomicOp.MIN, S, "`min(GM, data)`.")


class _StoreSetting:
    type = ATOMIC_NONE


@instruction()
def set_st_atomic_cfg(core: Core, atomic_type: int, op: int) -> None:
    """Choose the element type of later `st_atomic` calls. The only operation is ATOMIC_SUM."""
    field("op", op, ATOMIC_SUM)
    core.unit(_StoreSetting).type = field("atomic_type", atomic_type, ATOMIC_BF16)


@query()
def get_st_atomic_cfg(core: Core) -> int:
    """The type of `set_st_atomic_cfg`. The bits of its operation, which lie above, are always 0."""
    return core.unit(_StoreSetting).type


@instruction(spaces={"dst": "gm"})
def st_atomic(core: Core, value: float, dst: Pointer) -> None:
    """Add `value` to one element of GM. It follows no pipe's work, and is complete only after a `dsb`.

    Vendor code puts a `dcci` on each side. Assumed here: the add leaves by itself and changes no cached line.
    """
    atomic_type = core.unit(_StoreSetting).type
    if atomic_type == ATOMIC_NONE:
        raise Fault("st-atomic-unset")
    dtype = ATOMIC_TYPES[atomic_type]
    word = core.port.footprint("dst", dst, dtype.itemsize, alignment=dtype.itemsize)
    data = one_element(value, dtype).view(np.uint8)
    step = core.order.write_back(core.order.scalar_clock(), core.locate())
    core.port.store(GmWrite(dst._buffer, word, atomic_type, ATOMIC_SUM), step, data)


@_fetch_atomic
def atomicAdd(core: Core, address: Pointer, value: float) -> Any:
    """Add `value` to one element of GM, and return its old value.

    Like the other fetch-atomics, it bypasses the data cache and follows no pipe's work.
    """
    return _fetch(core, Update.ADD, address, value)


@_fetch_atomic
def atomicMax(core: Core, address: Pointer, value: float) -> Any:
    """Set one element of GM to `max(old, value)`, and return its old value."""
    return _fetch(core, Update.MAX, address, value)


@_fetch_atomic
def atomicMin(core: Core, address: Pointer, value: float) -> Any:
    """Set one element of GM to `min(old, value)`, and return its old value."""
    return _fetch(core, Update.MIN, address, value)


@_fetch_atomic
def atomicExch(core: Core, address: Pointer, value: float) -> Any:
    """Set one element of GM to `value`, and return its old value."""
    return _fetch(core, Update.EXCH, address, value)


@_fetch_atomic
def atomicCAS(core: Core, address: Pointer, expected: float, value: float) -> Any:
    """Set one element of GM to `value` if it holds `expected`, and return its old value."""
    return _fetch(core, Update.CAS, address, value, expected)


def _fetch(core: Core, update: Update, address: Pointer, value: float, expected: float | None = None) -> Any:
    """The log has it as a poll of the old value, followed by an atomic store. A value that is dropped is no poll."""
    if type(address) is not Pointer:
        raise not_a_pointer("address", address)
    port, buffer, dtype, site = core.port, address._buffer, address.dtype, core.locate()
    if dtype not in _FETCHED:
        raise Fault("type-not-taken", dtype=dtype.name, allowed=", ".join(map(str, _FETCHED)))
    word = port.footprint("address", address, dtype.itemsize, alignment=dtype.itemsize)
    operand = one_element(value, dtype)
    compared = None if expected is None else one_element(expected, dtype)
    port.await_own(word)
    if (tags := port.fetch(word)[1]) is not None:
        core.uninit.used(core.uninit.named(tags, buffer), site, buffer.label(word.start, word.end))
    number = port.scatter(update, np.array([word.start]), operand, compared)
    detail = 4 * ATOMIC_TYPES.index(dtype) + _LOGGED_AS.get(update, AtomicOp.EXCHANGE)
    port.log_store(
        RecordKind.ATOMIC, detail, buffer, word, core.order.scalar_load(site), operand.view(np.uint8), number
    )
    port.await_delivery(number, for_window=buffer.in_window)
    fetched = core.device.outbox.fetched.pop(number)
    old = np.frombuffer(fetched.old, np.uint8)[None]
    if core.locate is not core.recorder.stacks or not is_result_dropped():
        core.recorder.poll_site(site)
        loaded = port.observe(buffer, word, core.order.scalar_load(site), old, fetched.delivered)
        loaded.tell(core.recorder, True, 0, word.length)
        core.scalar_reads += 1
    return old.view(dtype).item()
