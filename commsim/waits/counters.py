"""The variables that count a loop's turns, so that a wait for a billion tries need not make them all.

A counter is a number that has grown by the same step in every turn. How far the counters can be moved on before the
loop ends is found by trying, in copies of the process.
"""

import ctypes
import dis
import sys
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from itertools import islice
from operator import length_hint
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from ..machine.core import Core
from .repetition import kernel_frames

_RANGE_ITERATOR: Any = type(iter(range(0)))
_WORD = 1 << 32
_ROUND = {digits * 10**power for digits in (*range(1, 10), 15, 25) for power in range(3, 19)}
_USUAL_LIMITS = {0, *_ROUND, *(1 << power for power in range(10, 63))}
_MOST_SKIPPED = 1 << 62
_MOST_MEMBERS = 100


class Number(NamedTuple):
    value: int | float
    add: Callable[[int], object]


class Reading(NamedTuple):
    """The kernel's numbers in one turn, by their places."""

    turn: int
    numbers: dict[Hashable, Number]
    memories: tuple[int, ...]


def read(core: Core, turn: int, stack: tuple[int, int]) -> Reading:
    """Called on the core's own greenlet. `stack` is that of the compiled code that is running, if any."""
    numbers: dict[Hashable, Number] = {address: _word(address) for address in range(*stack, 4)}
    for depth, frame in enumerate(reversed(kernel_frames())):
        numbers.update(_variables(frame, depth))
    return Reading(turn, numbers, tuple(hash(each.data[: each.poisoned]) for each in core.memories.values()))


def whole_numbers(numbers: dict[Hashable, Number]) -> Iterator[int]:
    """With the constants of the kernel's code, from the innermost function outwards."""
    for frame in kernel_frames():
        named = (frame.f_globals.get(name) for name in frame.f_code.co_names)
        found = (*frame.f_code.co_consts, *named, *frame.f_locals.values())
        yield from (int(each) for each in found if isinstance(each, int | np.integer))
    yield from (each.value for each in numbers.values() if isinstance(each.value, int))


class Counters:
    def __init__(self, readings: list[Reading]) -> None:
        """The last two of `readings` are of the turns just gone."""
        *earlier, before, now = readings
        self._numbers, self._steps = now.numbers, dict[Hashable, int]()
        self.wide: list[int] = []
        """The words of a stack that begin a counter of 64 bits."""
        self.is_all_state = all(each.memories == now.memories for each in readings)
        """Whether nothing else has been seen to change."""
        for place, number in now.numbers.items():
            if any(place not in each.numbers for each in readings):
                continue
            step = number.value - before.numbers[place].value
            if any(number.value - each.numbers[place].value != step * (now.turn - each.turn) for each in earlier):
                self.is_all_state = False
            elif step:
                self._steps[place] = int(step)
                self.is_all_state &= isinstance(step, int)

    def __bool__(self) -> bool:
        return bool(self._steps)

    def skip(self, turns: int, now: Reading) -> None:
        for place, step in self._steps.items():
            if isinstance(place, int) and place in self.wide:
                _add(ctypes.c_uint64, place, turns * step)
            else:
                now.numbers[place].add(turns * step)

    def have_restarted(self, turns: int, now: Reading) -> bool:
        """Whether, so many turns on, one is not where its steps lead: an outer loop has begun it anew."""
        due = {place: self._numbers[place].value + turns * step for place, step in self._steps.items()}
        return any(place not in now.numbers or (now.numbers[place].value - due[place]) % _WORD for place in due)

    def others(self) -> tuple[int | float, ...]:
        """The numbers that stand still, such as an outer loop's counter."""
        return tuple(each.value for place, each in self._numbers.items() if place not in self._steps)

    def landmarks(self) -> list[int]:
        """Numbers of turns to skip: ever larger ones, and those that bring a counter just short of a likely limit."""
        limits = _USUAL_LIMITS | {*whole_numbers(self._numbers)}
        counters = [(int(self._numbers[place].value), step) for place, step in self._steps.items()][:4]
        skips = {(limit - value) // step - 2 for limit in limits for value, step in counters}
        wraps = [] if self.wide else self.turns_to_wrap()
        most = max(wraps, default=_MOST_SKIPPED)
        return sorted(each for each in {*skips, *wraps, *(1 << power for power in range(63))} if 0 < each <= most)

    def carries(self, now: Reading) -> list[int]:
        """The counting words of a stack whose next word has changed since: they are halves of 64-bit counters."""
        words = [place for place in self._steps if isinstance(place, int) and place + 4 in now.numbers]
        return [place for place in words if now.numbers[place + 4].value != self._numbers[place + 4].value]

    def turns_to_wrap(self) -> list[int]:
        words = [(self._numbers[place].value, step) for place, step in self._steps.items() if isinstance(place, int)]
        return sorted({int(((step > 0) * _WORD - value) // step) - 2 for value, step in words})


def _word(address: int) -> Number:
    return Number(ctypes.c_uint32.from_address(address).value, partial(_add, ctypes.c_uint32, address))


def _add(kind: Any, address: int, amount: int) -> None:
    kind.from_address(address).value += amount


def _variables(frame: FrameType, depth: int) -> Iterator[tuple[Hashable, Number]]:
    def adder(name: str) -> Callable[[int], None]:
        def add(amount: int) -> None:
            frame.f_locals[name] += amount
            if sys.version_info < (3, 13):
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)

        return add

    shared = {*frame.f_code.co_cellvars, *frame.f_code.co_freevars}  # each is one variable for all frames
    for name, value in [*frame.f_locals.items()]:
        if type(value) in (int, float):
            yield (name if name in shared else (depth, name)), Number(value, adder(name))
        elif type(value) is _RANGE_ITERATOR:
            yield (id(value),), _position(value)
        elif type(value) is dict or (not callable(value) and type(value).__module__.partition(".")[0] != "commsim"):
            yield from _members(value if type(value) is dict else getattr(value, "__dict__", {}))
    yield from _members({name: frame.f_globals.get(name) for name in frame.f_code.co_names}, frame.f_globals)
    for value in _loop_iterators(frame):
        if type(value) is _RANGE_ITERATOR:
            yield (id(value),), _position(value)


def _members(values: dict[Any, Any], home: dict[Any, Any] | None = None) -> Iterator[tuple[Hashable, Number]]:
    """The numbers among an object's attributes, a dictionary's values or a function's globals."""
    home = values if home is None else home

    def add(key: object, amount: int) -> None:
        home[key] += amount

    for key, value in islice(values.items(), _MOST_MEMBERS):
        if type(value) in (int, float):
            yield (id(home), key), Number(value, partial(add, key))


def _position(iterator: Any) -> Number:
    def add(amount: int) -> None:
        iterator.__setstate__((iterator.__reduce__()[2] or 0) + min(amount, length_hint(iterator)))

    return Number(-length_hint(iterator), add)


def _loop_iterators(frame: FrameType) -> list[object]:
    """The bottom of a frame's value stack, with an entry for each `for` loop that it is in.

    Python shows these to nobody, so they are read from CPython's frame, if that is laid out as expected.
    """
    code = frame.f_code
    depth = sum(start < frame.f_lasti < end for start, end in _for_loops(code))
    if not depth or (offset := _variables_offset()) is None:
        return []
    first = offset + len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    addresses = [each for each in _frame_words(frame)[first : first + depth] if each and not each % 8]
    return [ctypes.cast(address, ctypes.py_object).value for address in addresses]


@cache
def _for_loops(code: CodeType) -> list[tuple[int, int]]:
    return [(each.offset, each.argval) for each in dis.get_instructions(code) if each.opname == "FOR_ITER"]


def _frame_words(frame: FrameType) -> Any:
    """A frame object has its header, its caller, and then the address of its data."""
    return ctypes.POINTER(ctypes.c_size_t).from_address(id(frame) + 3 * ctypes.sizeof(ctypes.c_size_t))


def _variables_offset(marker: object = _ROUND) -> int | None:
    """In words. It is where this function's own first variable is found."""
    if sys.implementation.name != "cpython" or sys.version_info >= (3, 14):
        return None
    words = _frame_words(sys._getframe())[:10]
    return words.index(id(marker)) if id(marker) in words else None
