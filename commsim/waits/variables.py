"""The numbers that a running kernel holds, in Python's frames, on the stack of C++ or in SIMT threads.

They can be changed, so that a wait for a billion tries need not make them all.
"""

import contextlib
import ctypes
import dis
import itertools
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum
from functools import cache, partial
from operator import length_hint
from types import CodeType, FrameType
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..log.stacks import is_engine
from ..machine.core import Core
from ..memory.pattern import checksum
from .iterators import for_loops

_RANGE_ITERATOR: Any = type(iter(range(0)))
_MOST_MEMBERS = 100
_MOST_LIKELY = 100
_POINTER = ctypes.sizeof(ctypes.c_size_t)


class Number(NamedTuple):
    value: int | float
    add: Callable[[Any], object]
    bits: int = 0
    """Those of an integer that wraps around."""


Numbers = dict[Hashable, Number]
"""By their places."""


class Threads(Protocol):
    """What a SIMT front end shows of its running block."""

    def state(self) -> Hashable:
        """All that decides what the threads do next, besides memory."""

    def numbers(self) -> Numbers:
        """Those of the threads that are in the running loop."""

    def constants(self) -> Iterable[object]: ...


class Variables:
    """One core's. Its methods are called on the core's own greenlet."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.is_visible = True
        """False for a kernel that keeps state out of sight."""
        self.compiled_state: Callable[[], bytes | None] = bytes
        """The state of the compiled code that is running, if any; None if that cannot be told now."""
        self.compiled_stack: Callable[[], tuple[int, int]] = lambda: (0, 0)
        """Where that code's variables are."""
        self.compared: Callable[[], list[int]] = list
        """The operands of that code's last comparisons, the latest first."""
        self.threads: Threads | None = None

    def memories(self) -> dict[str, bytes]:
        return {space: memory.bytes(0, memory.touched).tobytes() for space, memory in self._core.memories.items()}

    def memory_checksums(self) -> tuple[int, ...]:
        return tuple(checksum(memory.bytes(0, memory.touched)) for memory in self._core.memories.values())

    def numbers(self, local_words: Iterable[tuple[str, int]] = ()) -> Numbers:
        """With those words of the core's local memories."""
        memories = self._core.memories
        found: Numbers = {(space, at): word(memories[space].bytes(at, at + 4).ctypes.data) for space, at in local_words}
        if self.threads is not None:
            return found | self.threads.numbers()
        found.update({address: word(address) for address in range(*self.compiled_stack(), 4)})
        met: set[int] = set()
        for depth, frame in enumerate(reversed(kernel_frames())):
            found.update(_of_frame(frame, depth, met))
        return found

    def likely(self) -> list[int | float]:
        """The numbers that a loop may be waiting for, or counting up to: the likeliest first."""
        found: list[object] = [*self.compared()]
        if self.threads is not None:
            found += [*(each.value for each in self.threads.numbers().values()), *self.threads.constants()]
        for frame in kernel_frames() if self.threads is None else ():
            found += [*frame.f_locals.values(), *frame.f_code.co_consts]
            found += map(frame.f_globals.get, frame.f_code.co_names)
        found += [each.value for each in self.numbers().values() if not each.bits]
        plain = (each.item() if isinstance(each, np.number) else each for each in found)
        numbers = (each for each in plain if isinstance(each, int | float) and abs(each) < 1 << 63)
        return [*dict.fromkeys(each + 0 for each in numbers)][:_MOST_LIKELY]


def kernel_frames() -> list[FrameType]:
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not is_engine[frame.f_code.co_filename] and frame.f_code.co_filename != contextlib.__file__:
            frames.append(frame)
        frame = frame.f_back
    return frames


@cache
def names_in(code: CodeType) -> frozenset[str]:
    """The globals and attributes that it names, with those of the functions in it."""
    return frozenset(code.co_names).union(*(names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


def word(address: int, kind: Any = ctypes.c_uint32) -> Number:
    """One in this process's memory."""
    return Number(kind.from_address(address).value, partial(_add_at, kind, address), 8 * ctypes.sizeof(kind))


def _add_at(kind: Any, address: int, amount: int) -> None:
    kind.from_address(address).value += amount


def _of_frame(frame: FrameType, depth: int, met: set[int]) -> Iterator[tuple[Hashable, Number]]:
    """`met` has the objects that outer frames have shown already."""

    def add(name: str, amount: Any) -> None:
        frame.f_locals[name] = _plus(frame.f_locals[name], amount)
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)

    shared = {*frame.f_code.co_cellvars, *frame.f_code.co_freevars}  # each is one variable for all frames
    own = dict(frame.f_locals)
    for name, number in _members(own.items(), add):
        yield (name if name in shared else (depth, name)), number
    named = [(name, frame.f_globals.get(name)) for name in frame.f_code.co_names]
    for name, number in _members(named, partial(_add_to, frame.f_globals)):
        yield (id(frame.f_globals), name), number
    for holder, value in (*own.items(), *named, *enumerate(_loop_iterators(frame))):
        if id(value) not in met:
            met.add(id(value))
            yield from (((depth, holder, key), number) for key, number in _inside(value))


def _inside(value: Any) -> Iterable[tuple[Hashable, Number]]:
    kind = type(value)
    if kind is _RANGE_ITERATOR:
        return [(0, Number(-length_hint(value), partial(_advance, value)))]
    if kind in (itertools.count, enumerate):  # CPython has the count just after the object's header
        count = word(id(value) + object.__basicsize__, ctypes.c_ssize_t)
        return [(0, count)] * (sys.implementation.name == "cpython" and count.value != sys.maxsize)
    if kind is list or (kind is np.ndarray and value.ndim == 1 and value.flags.owndata and value.flags.writeable):
        return _members(enumerate(value[:_MOST_MEMBERS]), partial(_add_to, value))
    if kind is not dict and (callable(value) or kind.__module__.partition(".")[0] in ("commsim", "builtins")):
        return ()
    home = value if kind is dict else getattr(value, "__dict__", {})
    return _members(itertools.islice(home.items(), _MOST_MEMBERS), partial(_add_to, home))


def _members(values: Iterable[tuple[Any, Any]], add: Callable[[Any, Any], None]) -> Iterator[tuple[Hashable, Number]]:
    for key, value in values:
        if isinstance(value, int | float) and not isinstance(value, bool | Enum):
            yield key, Number(value + 0, partial(add, key))
        elif isinstance(value, np.integer):
            yield key, Number(int(value), partial(add, key), 8 * value.itemsize)


def _add_to(home: Any, key: object, amount: Any) -> None:
    home[key] = _plus(home[key], amount)


def _plus(value: Any, amount: Any) -> Any:
    if isinstance(value, np.integer):
        return np.uint64((int(value) + amount) % (1 << 64)).astype(value.dtype)
    return value + amount


def _advance(iterator: Any, amount: int) -> None:
    iterator.__setstate__((iterator.__reduce__()[2] or 0) + min(amount, length_hint(iterator)))


def _loop_iterators(frame: FrameType) -> list[object]:
    """The bottom of a frame's value stack, with an entry for each `for` loop and `with` block that it is in.

    Python shows these to nobody, so they are read from CPython's frame, if that is laid out as expected.
    """
    code = frame.f_code
    if not (depth := _stack_depth(code, frame.f_lasti)) or (offset := _variables_offset()) is None:
        return []
    first = offset + len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    addresses = [each for each in _frame_words(frame)[first : first + depth] if each and not each % 8]
    return [ctypes.cast(address, ctypes.py_object).value for address in addresses]


@cache
def _stack_depth(code: CodeType, at: int) -> int:
    """What an exception would leave on the stack, and the loops that have begun since."""
    bytecode: Any = dis.Bytecode(code)

    def handler(offset: int) -> tuple[int, int]:
        return next(((e.target, e.depth) for e in bytecode.exception_entries if e.start <= offset < e.end), (0, 0))

    loops = [loop.step for loop in for_loops(code) if loop.step < at < loop.end]
    return handler(at)[1] + sum(handler(start) == handler(at) for start in loops)


def _frame_words(frame: FrameType) -> Any:
    """A frame object has its header, its caller, and then the address of its data."""
    return ctypes.POINTER(ctypes.c_size_t).from_address(id(frame) + 3 * _POINTER)


def _variables_offset(marker: object = _RANGE_ITERATOR) -> int | None:
    """In words. It is where this function's own first variable is found."""
    if sys.implementation.name != "cpython" or sys.version_info >= (3, 14):
        return None
    words = _frame_words(sys._getframe())[:10]
    return words.index(id(marker)) if id(marker) in words else None
