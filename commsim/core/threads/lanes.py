"""The values of a block's threads. One that differs between them is an array with an entry for each.

Arithmetic converts its operands as C does, not as NumPy does: int32 with float32 is float32, and so on.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import Fault
from ...memory.buffer import Buffer
from ...memory.pattern import Array
from ..pointer import Pointer, as_dtype

_TYPED = (np.ndarray, np.generic)
_NUMBERS = (*_TYPED, int, float)
_BOOL, _INT32, _INT64, _UINT64, _FLOAT = (np.dtype(t) for t in (np.bool_, np.int32, np.int64, np.uint64, np.float32))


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
        return Pointers(self.buffers, self.which, self.address, as_dtype(dtype), self.is_volatile)

    def __add__(self, elements: Any) -> "Pointers":
        address = self.address + offsets(elements) * self.dtype.itemsize
        return Pointers(self.buffers, self.which, address, self.dtype, self.is_volatile)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Pointer | Pointers):
            return (self.address - spread(other).address) // self.dtype.itemsize
        return self + -offsets(other)


def spread(pointer: Pointer | Pointers) -> Pointers:
    if isinstance(pointer, Pointers):
        return pointer
    return Pointers((pointer._buffer,), None, pointer._address, pointer.dtype)


def offsets(index: Any) -> Any:
    if type(index) is np.ndarray and index.dtype.kind in "iub" and index.ndim == 1:
        return index.astype(_INT64, copy=False)
    if isinstance(index, int | np.integer | np.bool_):
        return int(index)
    found = index.dtype.name if isinstance(index, _TYPED) else type(index).__name__
    raise Fault("invalid", f"a pointer is indexed with {found}", "divide with //, or convert with np.int32(...)")


@cache
def _usual(a: np.dtype, b: np.dtype) -> np.dtype:
    """C's usual arithmetic conversions."""
    floats = [each for each in (a, b) if each.kind not in "iub"]
    if floats:
        return floats[0] if len(set(floats)) == 1 else max(_FLOAT, *floats, key=lambda each: each.itemsize)
    return max(_INT32, a, b, key=lambda each: (each.itemsize, each.kind == "u"))


def _type_of(value: Any, beside: Any = None) -> np.dtype:
    """A Python number takes the type of the value beside it, if it fits."""
    if isinstance(value, _TYPED):
        return value.dtype
    other = beside.dtype if isinstance(beside, _TYPED) else _INT32
    if type(value) is bool:
        return _BOOL
    if isinstance(value, float):
        return _FLOAT if other.kind in "iub" else other
    if other.kind == "u" and 0 <= value < 1 << 8 * other.itemsize:
        return other
    return _INT32 if -(1 << 31) <= value < 1 << 31 else _INT64 if value < 1 << 63 else _UINT64


def converted(value: Any, dtype: np.dtype) -> Any:
    """As an assignment in C converts it."""
    if isinstance(value, _TYPED):
        return value if value.dtype == dtype else value.astype(dtype)
    if not isinstance(value, int | float):
        raise Fault("invalid", f"a thread cannot turn {value!r} into {dtype.name}", "pass a number")
    try:
        return dtype.type(value)
    except OverflowError:
        return np.uint64(int(value) % (1 << 64)).astype(dtype)


def typed(value: Any) -> Any:
    return converted(value, _type_of(value) if isinstance(value, _NUMBERS) else _FLOAT)


def _agrees_with_c(a: Any, b: Any) -> bool:
    """The common cases, in which NumPy's own result has the right type."""
    if type(a) is not np.ndarray or a.itemsize < 4:
        return False
    return 0 <= b < 1 << 31 if type(b) is int else type(b) is np.ndarray and b.dtype is a.dtype


def _arithmetic(function: Callable[[Any, Any], Any], keeps_bool: bool = False) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if _agrees_with_c(a, b) or not (isinstance(a, _TYPED) or isinstance(b, _TYPED)):
            return function(a, b)
        if not (isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS)):
            if type(a) is Pointer and type(b) is np.ndarray:
                return function(spread(a), b)
            return function(a, spread(b) if type(b) is Pointer and type(a) is np.ndarray else b)
        first, second = _type_of(a, b), _type_of(b, a)
        dtype = _BOOL if keeps_bool and first == second == _BOOL else _usual(first, second)
        return function(converted(a, dtype), converted(b, dtype))

    return apply


def _shift(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if _agrees_with_c(a, b) or not (isinstance(a, _TYPED) or isinstance(b, _TYPED)):
            return function(a, b)
        dtype = _usual(_type_of(a), _INT32)
        return function(converted(a, dtype), converted(b, dtype))

    return apply


def _divide(a: Any, b: Any) -> Any:
    return converted(a, _FLOAT) / converted(b, _FLOAT) if isinstance(a, _TYPED) and a.dtype.kind in "iu" else a / b


def truth(value: Any) -> Any:
    return value.astype(_BOOL, copy=False) if type(value) is np.ndarray else bool(value)


def _range(*limits: Any) -> tuple[Any, Any, Any]:
    range(*(each[0] | 1 if type(each) is np.ndarray else each for each in limits))  # Python's own checks
    return (0, limits[0], 1) if len(limits) == 1 else (limits[0], limits[1], (*limits, 1)[2])


def _in_range(counter: Any, end: Any, step: Any) -> Any:
    if type(step) is np.ndarray:
        return np.where(step > 0, counter < end, counter > end)
    return counter < end if step > 0 else counter > end


def _contains(value: Any, items: Any) -> Any:
    if type(value) is np.ndarray:
        return reduce(operator.or_, (value == each for each in items), False)
    return value in items


def _items(values: Any) -> tuple[Any, ...]:
    if type(values) is np.ndarray:
        raise Fault("invalid", "a thread loops over an array, which stands for a number", "loop over a tuple")
    return tuple(values)


def _unpack(values: Any, count: int) -> tuple[Any, ...]:
    items = _items(values)
    if len(items) != count:
        raise ValueError(f"{len(items)} values cannot be unpacked into {count}")
    return items


_PLAIN = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": _divide,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "MatMult": operator.matmul,
}
HELPERS: dict[str, Callable[..., Any]] = {
    **{f".{name}": _arithmetic(function) for name, function in _PLAIN.items()},
    ".BitAnd": _arithmetic(operator.and_, keeps_bool=True),
    ".BitOr": _arithmetic(operator.or_, keeps_bool=True),
    ".BitXor": _arithmetic(operator.xor, keeps_bool=True),
    ".LShift": _shift(operator.lshift),
    ".RShift": _shift(operator.rshift),
    ".not": lambda value: ~truth(value) if type(value) is np.ndarray else not value,
    ".in": _contains,
    ".range": _range,
    ".in_range": _in_range,
    ".items": _items,
    ".len": len,
    ".unpack": _unpack,
}
"""What `lowering` turns operators into."""


def _extreme(function: np.ufunc) -> Callable[..., Any]:
    return lambda *values: reduce(_arithmetic(function), values)


ON_ARRAYS: dict[object, Callable[..., Any]] = {
    min: _extreme(np.fmin),
    max: _extreme(np.fmax),
    bool: truth,
    int: lambda value: value.address if isinstance(value, Pointers) else value.astype(_INT64),
    float: lambda value: value.astype(_FLOAT),
}
"""What Python's own functions mean when an argument differs between threads."""


def merge(mask: Array, new: Any, old: Any, name: str) -> Any:
    """`new` for the threads in `mask`, and `old` for the others."""
    if new is old:
        return new
    if isinstance(new, _NUMBERS) and isinstance(old, _NUMBERS):
        if type(new) is type(old) is not np.ndarray and new == old:
            return new
        first, second = _type_of(new, old), _type_of(old, new)
        dtype = first if first == second else _usual(first, second)
        return np.where(mask, converted(new, dtype), converted(old, dtype))
    if isinstance(new, Pointer | Pointers) and isinstance(old, Pointer | Pointers):
        if (merged := _merge_pointers(mask, spread(new), spread(old))) is not None:
            return merged
    elif isinstance(new, tuple | list) and type(new) is type(old) and len(new) == len(old):
        return getattr(type(new), "_make", type(new))(merge(mask, *pair, name) for pair in zip(new, old, strict=True))
    elif isinstance(new, str | np.dtype) and new == old:
        return new
    what = "a value" if name.startswith(".") else f"`{name}`"
    raise Fault(
        "invalid",
        f"{what} would be one {type(new).__name__} in some threads and another {type(old).__name__} in others",
        "only numbers, pointers of one type, and tuples and lists of those can differ between threads",
    )


def _merge_pointers(mask: Array, new: Pointers, old: Pointers) -> Pointers | None:
    if (new.dtype, new.is_volatile) != (old.dtype, old.is_volatile):
        return None
    buffers, which = tuple(dict.fromkeys(old.buffers + new.buffers)), None
    if len(buffers) > 1:
        renumbered = np.array([buffers.index(each) for each in new.buffers])[0 if new.which is None else new.which]
        which = np.where(mask, renumbered, 0 if old.which is None else old.which)
    return replace(new, buffers=buffers, which=which, address=np.where(mask, new.address, old.address))


def for_each_value(mask: Array, values: Array, function: Callable[[int], Any]) -> Any:
    """What `function` gives for each active thread's value. It is called once for each distinct one."""
    first, *others = sorted(set(values[mask].tolist()))
    result = function(first)
    for value in others:
        result = merge(values == value, function(value), result, ".")
    return result
