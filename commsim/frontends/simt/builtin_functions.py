"""What Python's and NumPy's functions mean when an argument differs between threads.

The common ones work on all threads at once. Any other is called once for each thread, with that thread's numbers.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ...machine.simt import thread_values
from ...machine.simt.thread_context import RUNNING
from ...machine.simt.thread_values import FLOAT, INT32, INT64, NUMBERS, TYPED, Lists, Pointers
from .operators import HELPERS, Text, arithmetic, of_thread

_STRUCTURAL = (list, tuple, len, zip, enumerate, reversed, isinstance, type, dict, getattr, iter)
"""They never look at a number."""
_SAME_NAME = "sqrt exp exp2 expm1 log2 log10 log1p sin cos tan tanh fabs fmod copysign isnan isinf isfinite"
"""In `math` and in NumPy."""
_LIBRARIES = ("builtins", "math", "numpy", "struct", "_struct")


def _element_wise(function: Callable[..., Any], skipped: int = 0) -> Callable[..., Any]:
    """With C's conversions, which make no double out of an integer."""

    def apply(*args: Any) -> Any:
        numbers = args[skipped:]
        if function not in (np.ldexp, np.invert) and all(isinstance(each, NUMBERS) for each in numbers):
            beside = next((each for each in numbers if isinstance(each, TYPED)), None)
            dtype = reduce(thread_values.usual, dict.fromkeys(thread_values.type_of(each, beside) for each in numbers))
            numbers = tuple(
                thread_values.converted(each, thread_values.usual(dtype, INT32) if dtype.kind in "iu" else dtype)
                for each in numbers
            )
        result = function(*args[:skipped], *numbers)
        is_double = any(getattr(each, "dtype", None) == np.float64 for each in numbers)
        return result.astype(FLOAT) if getattr(result, "dtype", None) == np.float64 and not is_double else result

    return apply


def _extreme(function: np.ufunc) -> Callable[..., Any]:
    return lambda *values: reduce(arithmetic(function), values[0] if len(values) == 1 else values)


def _rounding(function: np.ufunc) -> Callable[[Any], Any]:
    return lambda value: value if value.dtype.kind in "iu" else function(value).astype(INT64)


_AT_ONCE: dict[object, Callable[..., Any]] = {
    min: _extreme(np.fmin),
    max: _extreme(np.fmax),
    abs: lambda value: np.abs(thread_values.converted(value, thread_values.usual(value.dtype, INT32))),
    sum: lambda values, start=0: reduce(HELPERS[".Add"], values, start),
    any: lambda values: reduce(operator.or_, map(thread_values.truth, values)),
    all: lambda values: reduce(operator.and_, map(thread_values.truth, values)),
    divmod: lambda a, b: (HELPERS[".FloorDiv"](a, b), HELPERS[".Mod"](a, b)),
    bool: thread_values.truth,
    int: lambda value: value.address if isinstance(value, Pointers) else value.astype(INT64),
    float: lambda value: value.astype(FLOAT),
    np.where: _element_wise(np.where, 1),
    np.clip: _element_wise(np.clip),
    math.log: lambda value, base=math.e: _element_wise(np.log)(value) / math.log(base),
    **{getattr(math, name): _rounding(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    **{getattr(math, name): _element_wise(getattr(np, name)) for name in _SAME_NAME.split()},
}


def only_computes(function: Callable[..., Any]) -> bool:
    """False decides nothing."""
    if isinstance(function, type):
        return issubclass(function, np.generic | int | float)
    return type(function) is np.ufunc or any(function is each for each in (len, *_AT_ONCE))


def call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if args and type(args[0]) is Lists and args[0].is_ragged():
        return args[0].map(lambda items: call(function, (items, *args[1:]), kwargs))
    given = (*args, *kwargs.values())
    is_ufunc = type(function) is np.ufunc
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    if not (is_ufunc or package in _LIBRARIES) or function in _STRUCTURAL:
        return function(*args, **kwargs)
    if not thread_values.differs(given) and not any(type(each) in (Pointers, Text) for each in given):
        is_typed = is_ufunc and not kwargs and any(isinstance(each, TYPED) for each in args)
        return _element_wise(function)(*args) if is_typed else function(*args, **kwargs)
    if not kwargs and (is_ufunc or function in _AT_ONCE):
        return (_AT_ONCE.get(function) or _element_wise(function))(*args)

    def for_one(thread: int) -> Any:
        named = {name: of_thread(each, thread) for name, each in kwargs.items()}
        return function(*(of_thread(each, thread) for each in args), **named)

    threads = RUNNING.get().threads.tolist()
    return _gathered(threads, list(map(for_one, threads)))


def _gathered(threads: list[int], results: list[Any]) -> Any:
    """One value from those of the running threads."""
    first, context = results[0], RUNNING.get()
    if isinstance(first, BaseException):
        return first
    if isinstance(first, str):
        text = Text(first)
        text.of = lambda thread: results[threads.index(thread)] if thread in threads else first
        return text
    value, every = None, np.arange(context.size)
    for thread, result in zip(threads, results, strict=True):
        own = result.tolist() if isinstance(result, TYPED) else result
        value = own if thread == threads[0] else thread_values.merge(every == thread, own, value, ".")
    return value
