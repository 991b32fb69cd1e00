"""Calls from threads to functions that are not lowered: Python's, NumPy's and commsim's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._engine import convert_integer_lanes
from ...errors import Fault
from ...isa import addressing
from ...isa.catalog import definition_of
from ...machine.pointer import Pointer
from ...machine.simt import thread_values
from ...machine.simt.thread_context import Context
from ...machine.simt.thread_values import Pointers, converted
from . import builtin_functions

_CORE_ONLY = ("commsim.cce", "commsim.reg", "commsim.isa", "commsim.tileop", "commsim.shmem")
_ADDRESSING = {each for name, each in vars(addressing).items() if definition_of(each) and not name.startswith("alloc")}
_PER_THREAD = (addressing.map_virtual_addr, addressing.pointer)


def called_directly(context: Context, function: Callable[..., Any]) -> Callable[..., Any]:
    """What takes its place in threads."""
    module = getattr(function, "__module__", None) or ""
    if module.startswith(_CORE_ONLY) and function not in _ADDRESSING:
        raise Fault("scalar-call-in-thread", function=function.__name__)
    if module.startswith("commsim."):
        return partial(_per_thread, context, function) if function in _PER_THREAD else function
    context.has_other_effects |= not builtin_functions.only_computes(function)
    if not (isinstance(function, type) and issubclass(function, np.generic)):
        return lambda *args, **kwargs: builtin_functions.call(function, args, kwargs)
    dtype = np.dtype(function)

    def cast(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1:
            return builtin_functions.call(function, args, kwargs)
        if (integers := convert_integer_lanes(args[0], dtype)) is not None:
            return integers
        return args[0].astype(dtype, copy=False) if type(args[0]) is np.ndarray else converted(args[0], dtype)

    return cast


def _per_thread(context: Context, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if not any(type(each) in (np.ndarray, Pointers) for each in (*args, *kwargs.values())):
        return function(*args, **kwargs)
    if function is addressing.map_virtual_addr:
        return _mapped(context, *args, **kwargs)
    return thread_values.for_each_value(context.mask, args[0], lambda each: function(each, *args[1:], **kwargs))


def _mapped(context: Context, ptr: Pointer | Pointers, rank: Any, *, mem_type: int | None = None) -> Any:
    given, ranks = thread_values.spread(ptr), np.broadcast_to(rank, context.size).astype(np.int64)

    def on(choice: int) -> Pointers:
        member, number = divmod(choice, len(given.buffers))
        buffer = given.buffers[number]
        start = thread_values.spread(
            addressing.map_virtual_addr(Pointer(buffer, buffer.start, given.dtype), member, mem_type=mem_type)
        )
        return replace(start, address=start.address - buffer.start + given.address, is_volatile=given.is_volatile)

    choices = ranks * len(given.buffers) + (0 if given.which is None else given.which)
    return thread_values.for_each_value(context.mask, choices, on)
