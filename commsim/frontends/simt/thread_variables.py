"""The variables of a running block, as `waits` needs them: to prove that a loop repeats, and to move its count on."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ...machine.pointer import Pointer
from ...machine.simt import thread_values
from ...machine.simt.operations import Names, Operation
from ...machine.simt.thread_context import Context
from ...machine.simt.thread_values import Lists, Pointers
from ...memory.pattern import Array
from ...waits.simt.warp_waits import WarpWaits
from ...waits.variables import Number, Numbers

Scope = tuple[tuple[int, ...], dict[str, Any], Names, list[Operation]]
"""A call that threads are in: its path, its variables, those of them that are live, and its code."""
Place = tuple[Hashable, Array, list[Scope]]
"""Where some threads are, which they are, and their calls."""


class ThreadVariables:
    def __init__(self, context: Context, waits: WarpWaits, places: Callable[[], Iterable[Place]]) -> None:
        self._context, self._waits, self._places = context, waits, places

    def state(self) -> Hashable:
        return tuple(
            (
                place,
                mask.tobytes(),
                *(_frozen(values.get(name), mask) for _, values, live, _ in scopes for name in sorted(live)),
            )
            for place, mask, scopes in self._places()
        )

    def numbers(self) -> Numbers:
        """Each is that of the first thread which has it. A change is for all threads of the loop."""
        found, looping = (
            self._waits.heartbeats(),
            self._context.mask if self._waits.looping is None else self._waits.looping,
        )
        for _, mask, scopes in self._places():
            for path, variables, live, _ in scopes if (mask := mask & looping).any() else ():
                for key, number in _numbers(variables, sorted(live & variables.keys()), int(mask.argmax()), looping):
                    found.setdefault((path, key), number)
        return found

    def constants(self) -> Iterator[object]:
        for _, _, scopes in self._places():
            yield from (each for *_, code in scopes for operation in code for each in operation.code.co_consts)


def _numbers(home: Any, keys: Iterable[Any], thread: int, looping: Array) -> Iterator[tuple[Hashable, Number]]:
    for key in keys:
        value = home[key][thread] if type(home[key]) is np.ndarray and home[key].shape == looping.shape else home[key]
        if type(value) is list:
            yield from (((key, inner), each) for inner, each in _numbers(value, range(len(value)), thread, looping))
        elif type(value) in (int, float):
            yield key, Number(value, partial(_add, home, key, looping))
        elif isinstance(value, np.integer):
            yield key, Number(int(value), partial(_add, home, key, looping), 8 * value.itemsize)


def _add(home: Any, key: Any, looping: Array, amount: Any) -> None:
    old = home[key]
    if isinstance(old, thread_values.TYPED):
        new = np.add(old, np.uint64(amount % (1 << 64)).astype(old.dtype))
        home[key] = thread_values.merge(looping, new, old, ".")
    else:  # a Python number is that of all threads which can still read it
        home[key] = old + amount


def _frozen(value: Any, mask: Array) -> Hashable:
    if type(value) is np.ndarray:
        return (value[mask] if value.shape == mask.shape else value).tobytes()
    if isinstance(value, list | tuple):
        return tuple(_frozen(each, mask) for each in value)
    if type(value) is Lists:
        return tuple(_frozen(each, mask) for each in value.choices)
    if isinstance(value, Pointer | Pointers):
        return _frozen(thread_values.spread(value).address, mask)
    if isinstance(value, int | float | str | np.generic):
        return repr(value)
    return type(value).__name__  # threads cannot assign to attributes
