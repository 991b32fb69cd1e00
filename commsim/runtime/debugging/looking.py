"""Pointers at the debugger's prompt. They show their memory, and that is no access: nothing is logged or ordered."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import index
from typing import Any, NoReturn
from unittest.mock import patch

import numpy as np
from greenlet import getcurrent

from ...machine.core import Core
from ...machine.local_memory import LocalBuffer
from ...machine.pointer import Pointer
from ...memory.address import VirtualAddress
from ...memory.buffer import VIRTUAL
from ...memory.pattern import Array
from ..host_steps import HostSteps
from .own_view import own_view

_SHOWN = 64


@contextmanager
def looking(core: Core) -> Iterator[None]:
    plain = Pointer.__repr__

    def item(pointer: Pointer, key: Any) -> Any:
        count = _count(pointer)
        if not isinstance(key, slice) and not -count <= index(key) < count:
            raise IndexError(f"{plain(pointer)} has {count} elements")
        places = range(count)[key if isinstance(key, slice) else index(key)]
        if isinstance(places, int):
            return _values(core, pointer + places, 1).tolist()[0]
        low = min(places[:1] and (places[0], places[-1]), default=0)
        return _values(core, pointer + low, abs(places.step) * (len(places) - 1) + 1 if places else 0)[:: places.step]

    def shown(pointer: Pointer) -> str:
        values = _values(core, pointer, min(_count(pointer), _SHOWN))
        return f"{plain(pointer)}\n{values}" + f" ... {_count(pointer)} in all" * (_count(pointer) > _SHOWN)

    with ExitStack() as changes:
        methods = {"__getitem__": item, "__repr__": shown, "__array__": lambda own, *_, **__: np.asarray(own[:])}
        changes.enter_context(patch.multiple(Pointer, create=True, **methods))  # type: ignore[call-overload]
        changes.enter_context(patch.dict(vars(getcurrent()), dict.fromkeys(("core", "actor"), _Bystander(core))))
        changes.enter_context(patch.object(HostSteps, "begin", _refuse))
        yield


def _refuse(*_: object) -> NoReturn:
    raise RuntimeError("the debugger can only look; print a pointer, or a part of it, as in `p tile[0:8]`")


class _Bystander:
    """In the place of the running core. It can say which core that is, and issues nothing."""

    def __init__(self, core: Core) -> None:
        self.placement = core.placement

    def __getattr__(self, name: str) -> NoReturn:
        _refuse()


def _count(pointer: Pointer) -> int:
    buffer, address = pointer._buffer, pointer._address
    is_alive = buffer.freed_at is None and buffer.id >= 0 if type(buffer) is not LocalBuffer else buffer.owner >= 0
    return max(buffer.end - address, 0) // pointer.dtype.itemsize if is_alive and address >= buffer.start else 0


def _values(core: Core, pointer: Pointer, count: int) -> Array:
    """Those that nothing has written are masked. A virtual address shows this rank's own window."""
    buffer, start, size = pointer._buffer, pointer._address, count * pointer.dtype.itemsize
    device = core.device
    if not size:
        return np.zeros(0, pointer.dtype)
    if type(buffer) is LocalBuffer:
        place = start, start + size
        data, unwritten = buffer.memory.bytes(*place).tobytes(), buffer.memory.valid_bytes(*place) == 0
    else:
        if buffer.space == VIRTUAL:
            group, (offset, _, window, _) = device.space.group_of(buffer), VirtualAddress.decode(start)
            start = device.arena.window_base(group.first_slot + group.members.index(device.rank), window) + offset
        view, unwritten = own_view(core, start, size)
        data = view.tobytes()
    values = np.frombuffer(data, pointer.dtype)
    values = values.astype(np.float32) if values.dtype.kind == "V" else values
    return np.ma.masked_array(values, unwritten.reshape(count, -1).any(axis=1)) if unwritten.any() else values
