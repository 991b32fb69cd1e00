"""Starting a block of threads from a kernel, and where each thread finds itself in it."""

from collections.abc import Callable
from functools import partial
from math import prod
from types import FunctionType
from typing import Any, TypeVar, overload

import numpy as np

from ...errors import Fault
from ...isa.registers.vector_function import on_950_vector_core
from ...log.thread_steps import MOST_THREADS
from ...machine.core import Core
from ...machine.operand_errors import field
from ...machine.pipeline import NO_INSTRUCTION
from ...machine.simt.thread_context import Context, dim3
from ...pipes import Timeline
from ...waits.spin import spin_of
from .block import Block, running_block
from .python_block import PythonBlock
from .routines import routine_of
from .vector_pipe import run_block

F = TypeVar("F", bound=Callable[..., object])
DEFAULT_LAUNCH_BOUND = 1024
LEAST_CACHE = 32 << 10


@overload
def simt_vf(function: F, /) -> F: ...
@overload
def simt_vf(*, launch_bound: int) -> Callable[[F], F]: ...
def simt_vf(function: F | None = None, /, *, launch_bound: int = DEFAULT_LAUNCH_BOUND) -> F | Callable[[F], F]:
    """Marks a SIMT function, as `__simt_vf__ __launch_bounds__(n)` does. An unmarked one has the bound 1024."""

    def mark(marked: F) -> F:
        marked.__dict__["launch_bound"] = launch_bound
        return marked

    return mark if function is None else mark(function)


def asc_vf_call(function: Callable[..., object], block: dim3 | int, /, *args: Any, **kwargs: Any) -> None:
    """Run `function(*args)` on one block of threads, as one operation of this core's vector pipe."""
    core = on_950_vector_core("asc_vf_call")
    routine = routine_of(function) if type(function) is FunctionType else None
    if routine is None or type(function) is not FunctionType:
        raise Fault("not-a-simt-function", function=getattr(function, "__name__", type(function).__name__))
    if Block in core.units:
        raise Fault("nested-vf-call")
    shape = checked_shape(block)
    check_bound(shape, function.__name__, getattr(function, "launch_bound", DEFAULT_LAUNCH_BOUND))
    arguments = {name: _by_value(name, value) for name, value in routine.bind(*args, **kwargs).items()}
    submit(core, partial(PythonBlock, core, shape, function, arguments))


def submit(core: Core, make_block: Callable[[int], Block]) -> None:
    """Give the vector pipe a block, which is made from its site when the pipe comes to it."""
    _check_cache(core)
    site, issued = core.locate(), core.order.at_issue
    core.queues.submit(Timeline.V, run_block, core, make_block, issued, site)
    core.issuing = NO_INSTRUCTION


def _by_value(name: str, value: Any) -> Any:
    """Threads assign to the items of a list, so they get a copy."""
    if isinstance(value, np.ndarray):
        raise Fault("array-argument", name=name)
    return [_by_value(name, each) for each in value] if type(value) is list else value


def checked_shape(block: dim3 | int) -> dim3:
    sizes = block if isinstance(block, tuple) else (block,)
    if not 1 <= len(sizes) <= 3:
        raise Fault("block-dimensions", count=len(sizes))
    shape = dim3(*(field(f"dim3.{a}", n, 1 << 31, -(1 << 31)) for a, n in zip("xyz", sizes, strict=False)))
    for axis, size in zip("xyz", shape, strict=True):
        if size < 1:
            raise Fault("empty-block", axis=axis, size=size)
    return shape


def check_bound(shape: dim3, name: str, declared: int) -> None:
    if prod(shape) > (bound := field("launch_bound", declared, MOST_THREADS, 1, instruction=name)):
        raise Fault("above-launch-bound", threads=prod(shape), block=shape, name=name, bound=bound, most=MOST_THREADS)


def _check_cache(core: Core) -> None:
    used, most = core.memory("ub").top, core.device.chip.ub - LEAST_CACHE
    if used > most:
        raise Fault("no-simt-cache", used=used, least_cache=LEAST_CACHE, most=most)


def clock() -> np.uint64:
    """The core's cycle counter. It counts instructions, and jumps ahead so that a wait with a time-out ends."""
    return np.uint64(spin_of(running_block("clock").context.core).cycles())


class _Indices:
    """Has `x`, `y` and `z` while a SIMT function runs."""

    def __init__(self, name: str, values: Callable[[Context], tuple[Any, Any, Any]]) -> None:
        self._name = name
        self._values = values

    x = property(lambda self: self._get(0))
    y = property(lambda self: self._get(1))
    z = property(lambda self: self._get(2))

    def __repr__(self) -> str:
        return self._name

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self._name,)

    def _get(self, axis: int) -> Any:
        return self._values(running_block(self._name).context)[axis]


def _named(name: str) -> _Indices:
    indices: _Indices = globals()[name]
    return indices


threadIdx = _Indices("threadIdx", lambda context: context.index)
blockDim = _Indices("blockDim", lambda context: context.shape)
blockIdx = _Indices("blockIdx", lambda context: (context.core.placement.block, 0, 0))
gridDim = _Indices("gridDim", lambda context: (context.core.placement.blocks, 1, 1))
