"""The values of a block's threads. One that differs between them is an array with an entry for each.

Numbers are converted as C does, not as NumPy does: int32 with float32 is float32, and so on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from ..._engine import lane_addresses, merge_integer_lanes
from ...errors import Fault
from ...memory.buffer import Buffer
from ...memory.pattern import Array
from ..pointer import Pointer, as_dtype
from .thread_context import RUNNING

TYPED = (np.ndarray, np.generic)
NUMBERS = (*TYPED, int, float)
BOOL, INT32, INT64, UINT64, FLOAT = (np.dtype(t) for t in (np.bool_, np.int32, np.int64, np.uint64, np.float32))
_dtype_of: Callable[[Any], np.dtype] = cache(as_dtype)


@dataclass(slots=True, eq=False)
class Pointers:
    """A pointer for each thread. It is used as a `Pointer` is, and never changed."""

    buffers: tuple[Buffer, ...]
    which: Array | None
    """Each thread's buffer, if there are several."""
    address: Any
    dtype: np.dtype
    is_volatile: bool = False
    __array_ufunc__ = None
    __iter__ = None

    def view(self, dtype: DTypeLike) -> "Pointers":
        return Pointers(
            self.buffers,
            self.which,
            self.address,
            _dtype_of(dtype) if type(dtype) is type else as_dtype(dtype),
            self.is_volatile,
        )

    def __add__(self, elements: Any) -> "Pointers":
        return Pointers(self.buffers, self.which, self.addresses(elements, None), self.dtype, self.is_volatile)

    def addresses(self, index: Any, threads: Array | None) -> Any:
        """Those of an element, for some threads or for all. It is one number if nothing differs between them."""
        found = lane_addresses(self.address, index, self.dtype.itemsize, threads)
        if found is not None:
            return found
        found = self.address + offsets(index) * self.dtype.itemsize
        return found[threads] if threads is not None and type(found) is np.ndarray else found

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Pointer | Pointers):
            return (self.address - spread(other).address) // self.dtype.itemsize
        return self + -offsets(other)

    def __getitem__(self, element: Any) -> NoReturn:
        """Threads' own accesses never come here."""
        raise Fault("per-thread-pointer-outside")

    def __setitem__(self, element: Any, value: Any) -> NoReturn:
        self.__getitem__(element)

    def __eq__(self, other: object) -> Any:
        return self.address == spread(other).address if isinstance(other, Pointer | Pointers) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.address != spread(other).address if isinstance(other, Pointer | Pointers) else NotImplemented

    def __lt__(self, other: "Pointer | Pointers") -> Any:
        return self.address < spread(other).address

    def __le__(self, other: "Pointer | Pointers") -> Any:
        return self.address <= spread(other).address

    def __gt__(self, other: "Pointer | Pointers") -> Any:
        return self.address > spread(other).address

    def __ge__(self, other: "Pointer | Pointers") -> Any:
        return self.address >= spread(other).address

    def __repr__(self) -> str:
        return f"<{self.dtype.name} pointer to {' or '.join(each.name for each in self.buffers)}>"


@dataclass(slots=True, eq=False)
class Lists:
    """Different lists in different threads. They are not copied, since other names may lead to them."""

    choices: list[tuple[Array, list[Any]]]
    """Each list, after the threads whose it is."""

    def running(self) -> list[tuple[Array, list[Any]]]:
        mask = RUNNING.get().mask
        return [(own, items) for threads, items in self.choices if np.count_nonzero(own := threads & mask)]

    def is_ragged(self) -> bool:
        return len({len(items) for _, items in self.running()}) > 1

    def map(self, function: Callable[[list[Any]], Any]) -> Any:
        """What `function` gives for each running thread's list. Only that list's threads run it."""
        context, result = RUNNING.get(), None
        mask = context.mask
        for number, (threads, items) in enumerate(self.running()):
            context.activate(threads)
            result = merge(threads, function(items), result, ".") if number else function(items)
        context.activate(mask)
        return result

    def __iter__(self) -> Iterator[Any]:
        (_, result), *others = self.running()
        for threads, items in others:
            if len(items) != len(result):
                raise Fault("list-lengths-differ", count=len(result), other_count=len(items))
            result = [merge(threads, *pair, ".") for pair in zip(items, result, strict=True)]
        return iter(result)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __add__(self, more: Any) -> "Lists":
        return Lists([(threads, [*items, *more]) for threads, items in self.running()])

    def __radd__(self, before: Any) -> "Lists":
        return Lists([(threads, [*before, *items]) for threads, items in self.running()])


def spread(pointer: Pointer | Pointers) -> Pointers:
    if isinstance(pointer, Pointers):
        return pointer
    return Pointers((pointer._buffer,), None, pointer._address, pointer.dtype)


def offsets(index: Any) -> Any:
    if type(index) is np.ndarray and index.dtype.kind in "iub" and index.ndim == 1:
        return index.astype(INT64, copy=False)
    if isinstance(index, int | np.integer | np.bool_):
        return int(index)
    if isinstance(index, NUMBERS):
        raise Fault("float-offset", index=type_of(index).name)
    found = f"a {type(index).__name__}" if isinstance(index, tuple | slice) else repr(index)
    raise Fault("thread-bad-index", found=found)


@cache
def usual(a: np.dtype, b: np.dtype) -> np.dtype:
    """C's usual arithmetic conversions."""
    floats = [each for each in (a, b) if each.kind not in "iub"]
    if floats:
        return floats[0] if len(set(floats)) == 1 else max(FLOAT, *floats, key=lambda each: each.itemsize)
    return max(INT32, a, b, key=lambda each: (each.itemsize, each.kind == "u"))


def type_of(value: Any, beside: Any = None) -> np.dtype:
    """A Python number takes the type of the value beside it, if it fits."""
    if isinstance(value, TYPED):
        return value.dtype
    other = beside.dtype if isinstance(beside, TYPED) else INT32
    if type(value) is bool:
        return BOOL
    if isinstance(value, float):
        return FLOAT if other.kind in "iub" else other
    if other.kind == "u" and 0 <= value < 1 << 8 * other.itemsize:
        return other
    return INT32 if -(1 << 31) <= value < 1 << 31 else INT64 if value < 1 << 63 else UINT64


def converted(value: Any, dtype: np.dtype) -> Any:
    """As an assignment in C converts it."""
    if isinstance(value, TYPED):
        return value if value.dtype == dtype else value.astype(dtype)
    if not isinstance(value, int | float):
        found = f"a {type(value).__name__}" if isinstance(value, tuple | list | Lists) else repr(value)
        raise Fault("thread-cannot-convert", found=found, dtype=dtype.name)
    try:
        return dtype.type(value)
    except OverflowError:
        return np.uint64(int(value) % (1 << 64)).astype(dtype)


def typed(value: Any) -> Any:
    return converted(value, type_of(value) if isinstance(value, NUMBERS) else FLOAT)


def truth(value: Any) -> Any:
    return value.astype(BOOL, copy=False) if type(value) is np.ndarray else bool(value)


def differs(value: Any) -> bool:
    """Whether it is, or holds, a number for each thread. An array of another size is a table of the program's."""
    if isinstance(value, tuple | list | Lists):
        return any(map(differs, value))
    return type(value) is np.ndarray and value.shape == (RUNNING.get().size,)


def merge(mask: Array, new: Any, old: Any, name: str) -> Any:
    """`new` for the threads in `mask`, and `old` for the others."""
    if new is old:
        return new
    if (integers := merge_integer_lanes(mask, new, old)) is not None:
        return integers
    if type(new) is type(old) is tuple and len(new) == len(old):  # as functions return them
        return tuple(map(merge, repeat(mask), new, old, repeat(name)))
    if isinstance(new, NUMBERS) and isinstance(old, NUMBERS):
        if type(new) is type(old) is not np.ndarray and new == old:
            return new
        first, second = type_of(new, old), type_of(old, new)
        dtype = first if first == second else usual(first, second)
        return np.where(mask, converted(new, dtype), converted(old, dtype))
    if isinstance(new, Pointer | Pointers) and isinstance(old, Pointer | Pointers):
        if (merged := _merge_pointers(mask, spread(new), spread(old))) is not None:
            return merged
    elif isinstance(new, list | Lists) and isinstance(old, list | Lists):
        return _merge_lists(mask, new, old)
    elif isinstance(new, tuple) and type(new) is type(old) and len(new) == len(old):
        return getattr(type(new), "_make", tuple)(merge(mask, *pair, name) for pair in zip(new, old, strict=True))
    elif isinstance(new, str | np.dtype) and new == old:
        return new
    what = "a value" if name.startswith(".") else f"`{name}`"
    raise Fault("thread-kinds-differ", what=what, type=type(new).__name__, other_type=type(old).__name__)


def _merge_pointers(mask: Array, new: Pointers, old: Pointers) -> Pointers | None:
    if (new.dtype, new.is_volatile) != (old.dtype, old.is_volatile):
        return None
    buffers, which = tuple(dict.fromkeys(old.buffers + new.buffers)), None
    if len(buffers) > 1:
        renumbered = np.array([buffers.index(each) for each in new.buffers])[0 if new.which is None else new.which]
        which = np.where(mask, renumbered, 0 if old.which is None else old.which)
    return replace(new, buffers=buffers, which=which, address=np.where(mask, new.address, old.address))


def _merge_lists(mask: Array, new: list[Any] | Lists, old: list[Any] | Lists) -> Lists:
    choices: dict[int, tuple[Array, list[Any]]] = {}
    for side, value in ((mask, new), (~mask, old)):
        for threads, items in value.choices if isinstance(value, Lists) else [(side, value)]:
            if np.count_nonzero(own := threads & side):
                choices[id(items)] = (own | choices[id(items)][0] if id(items) in choices else own, items)
    return Lists(list(choices.values()))


def for_each_value(mask: Array, values: Array, function: Callable[[int], Any]) -> Any:
    """What `function` gives for each active thread's value. It is called once for each distinct one."""
    result = None
    for number, value in enumerate(sorted(set(values[mask].tolist()))):
        try:
            found = function(value)
        except LookupError:
            RUNNING.get().activate(mask & (values == value))  # to be named in the finding
            raise
        result = merge(values == value, found, result, ".") if number else found
    return result
