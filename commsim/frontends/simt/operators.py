"""What Python's operators, loops and f-strings mean in threads."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..._engine import with_integer_lanes
from ...errors import Fault
from ...machine.pointer import Pointer
from ...machine.simt.thread_context import RUNNING
from ...machine.simt.thread_values import (
    BOOL,
    FLOAT,
    INT32,
    INT64,
    NUMBERS,
    TYPED,
    Lists,
    Pointers,
    converted,
    differs,
    spread,
    truth,
    type_of,
    usual,
)

Binary = Callable[[Any, Any], Any]


def _agrees_with_c(a: Any, b: Any) -> bool:
    """The common case for floats, in which NumPy's own result has the right type."""
    return type(a) is np.ndarray and type(b) is np.ndarray and b.dtype is a.dtype and a.itemsize >= 4


def arithmetic(function: Binary, keeps_bool: bool = False) -> Binary:
    def apply(a: Any, b: Any) -> Any:
        if type(a) is Pointers or not (isinstance(a, TYPED) or isinstance(b, TYPED)) or _agrees_with_c(a, b):
            return function(a, b)
        if type(a) is Pointer and type(b) is np.ndarray:
            return function(spread(a), b)
        if not (isinstance(a, NUMBERS) and isinstance(b, NUMBERS)):
            return function(a, spread(b) if type(b) is Pointer and type(a) is np.ndarray else b)
        first, second = type_of(a, b), type_of(b, a)
        dtype = BOOL if keeps_bool and first == second == BOOL else usual(first, second)
        return function(converted(a, dtype), converted(b, dtype))

    return apply


def _shift(function: Binary) -> Binary:
    def apply(a: Any, b: Any) -> Any:
        if _agrees_with_c(a, b) or not (isinstance(a, TYPED) or isinstance(b, TYPED)):
            return function(a, b)
        dtype = usual(type_of(a), INT32)
        return function(converted(a, dtype), converted(b, dtype))

    return apply


def _promoted(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda a: function(converted(a, usual(a.dtype, INT32)) if isinstance(a, TYPED) else a)


def _divide(a: Any, b: Any) -> Any:
    return converted(a, FLOAT) / converted(b, FLOAT) if isinstance(a, TYPED) and a.dtype.kind in "iu" else a / b


def _refusing_zero(function: Binary) -> Binary:
    """NumPy would give 0. Masked threads may hold any divisor."""

    def apply(a: Any, b: Any) -> Any:
        if isinstance(a, TYPED) and a.dtype.kind in "iu" and not (b if type(b) is int else b.all()):
            context = RUNNING.get()
            if np.count_nonzero(dividing := context.mask & (b == 0)):
                context.activate(dividing)
                raise ZeroDivisionError("integer division or modulo by zero")
        return function(a, b)

    return apply


def _power(a: Any, b: Any) -> Any:
    """NumPy refuses a negative integer exponent, even a masked thread's."""
    return a ** (np.where(RUNNING.get().mask, b, 0) if differs(b) else b)


def _range(*limits: Any) -> tuple[Any, Any, Any]:
    range(*(each[0] | 1 if type(each) is np.ndarray else each for each in limits))  # Python's own checks
    start, end, step = (0, limits[0], 1) if len(limits) == 1 else (limits[0], limits[1], (*limits, 1)[2])
    if type_of(start).kind == "u" and np.any(step < 0):  # it would wrap round instead of passing 0
        start = converted(start, INT64)
    return start, end, step


def _reversed_range(*limits: Any) -> tuple[Any, Any, Any]:
    start, end, step = (converted(each, INT64) if type_of(each).kind == "u" else each for each in _range(*limits))
    return end - step + (start - end) % step, start - step, -step


def _in_range(counter: Any, end: Any, step: Any) -> Any:
    if type(step) is np.ndarray:
        return np.where(step > 0, counter < end, counter > end)
    return counter < end if step > 0 else counter > end


def _contains(value: Any, items: Any) -> Any:
    if type(items) is Lists:
        return items.map(lambda own: _contains(value, own))
    if type(value) is np.ndarray or differs(items):
        return reduce(operator.or_, (HELPERS[".Eq"](value, each) for each in items), False)
    return value in items


def _items(values: Any) -> tuple[Any, ...] | Lists:
    if type(values) is np.ndarray:
        raise Fault("thread-loops-over-array")
    return values if type(values) is Lists and values.is_ragged() else tuple(values)


def _unpack(values: Any, count: int) -> tuple[Any, ...]:
    items = tuple(_items(values))
    if len(items) != count:
        raise ValueError(f"{len(items)} values cannot be unpacked into {count}")
    return items


class Text(str):
    """An f-string that may differ between threads. By itself, it is that of the first one running."""

    of: Callable[[int], str]


def of_thread(value: Any, thread: int) -> Any:
    """With Python's own numbers."""
    if type(value) is Text:
        return value.of(thread)
    if not differs(value):
        return value
    if type(value) is np.ndarray:
        return value[thread].item()
    items = [of_thread(each, thread) for each in value]
    return getattr(type(value), "_make", tuple)(items) if isinstance(value, tuple) else items


def _text(template: str, *values: Any) -> str:
    def of(thread: int) -> str:
        return template.format(*(of_thread(each, thread) for each in values))

    text = Text(of(int(RUNNING.get().threads[0])))
    text.of = of
    return text if differs(values) else str(text)


def _bit_method(value: Any, name: str) -> Any:
    """Python's integers have these two, and NumPy's do not."""
    if not isinstance(value, TYPED):
        return getattr(value, name)
    count = np.vectorize(lambda each: getattr(int(each) % (1 << 8 * value.itemsize), name)(), [INT32])
    return lambda: count(value)[()]


_PLAIN = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": _divide,
    "FloorDiv": _refusing_zero(operator.floordiv),
    "Mod": _refusing_zero(operator.mod),
    "Pow": _power,
    "MatMult": operator.matmul,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
_ON_ANY_VALUES: dict[str, Callable[..., Any]] = {
    **{f".{name}": arithmetic(function) for name, function in _PLAIN.items()},
    ".BitAnd": arithmetic(operator.and_, keeps_bool=True),
    ".BitOr": arithmetic(operator.or_, keeps_bool=True),
    ".BitXor": arithmetic(operator.xor, keeps_bool=True),
    ".LShift": _shift(operator.lshift),
    ".RShift": _shift(operator.rshift),
    ".UAdd": _promoted(operator.pos),
    ".USub": _promoted(operator.neg),
    ".Invert": _promoted(operator.invert),
    ".Not": lambda value: ~truth(value) if type(value) is np.ndarray else not value,
    ".Is": operator.is_,
    ".IsNot": operator.is_not,
    ".In": _contains,
    ".range": _range,
    ".reversed_range": _reversed_range,
    ".in_range": _in_range,
    ".items": _items,
    ".len": lambda items: items.map(len) if type(items) is Lists else len(items),
    ".slice": slice,
    ".unpack": _unpack,
    ".text": _text,
    ".bit_method": _bit_method,
}
HELPERS = {name: with_integer_lanes(name, each) for name, each in _ON_ANY_VALUES.items()}
"""What `lowering` turns operators into."""
