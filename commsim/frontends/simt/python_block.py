"""A block that runs a Python function: the threads at one place compute as one array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..._engine import count_lanes
from ...diagnostics.findings import place as place_of
from ...errors import Fault, InputError
from ...machine.core import Core
from ...machine.simt import thread_values
from ...machine.simt.operations import Kind, Names, Operation
from ...machine.simt.thread_context import dim3
from ...memory.pattern import Array
from ...pipes import Timeline
from ...waits.simt.warp_waits import Held
from ...waits.spin import spin_of
from .block import Block, asc_syncthreads, running_block
from .foreign_calls import call_directly
from .operators import HELPERS
from .routines import routine_of
from .thread_variables import Place, Scope, ThreadVariables

_MOST_DEPTH = 64
_BARRIER = object()
_RESHAPING = frozenset(("append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort"))
_NEEDS_ONE_VALUE = {"The truth value of an array": "tested", "only integer scalar arrays": "counted"}
"""By what NumPy says when Python takes the threads' values for one number."""


class _Call(NamedTuple):
    function: Any
    arguments: dict[str, Any]


@dataclass(eq=False)
class _Frame:
    """A function as called from one place. All threads that pass through there share it."""

    function: FunctionType
    operations: list[Operation]
    variables: dict[str, Any]
    caller: "_Frame | None"
    called_at: int
    path: tuple[int, ...]
    site: int
    """That of the call."""
    callees: dict[tuple[int, FunctionType], "_Frame"] = field(default_factory=dict)
    expressions: list[Callable[[], Any]] = field(init=False)
    """Those of its operations, on its variables. They are called faster than `eval` is."""
    sites: dict[int, int] = field(default_factory=dict)
    """By operation."""

    def __post_init__(self) -> None:
        self.expressions = [FunctionType(each.code, self.variables) for each in self.operations]

    def scopes(self, at: int) -> Iterator[Scope]:
        """With what a thread at that operation may still read, here or after it has returned."""
        yield self.path, self.variables, self.operations[at].live, self.operations
        if self.caller is not None:
            yield from self.caller.scopes(self.called_at + 1)


_Group = tuple[_Frame, int, Array]
"""A place, and the threads that wait there."""
_EVALUATE, _RETURN, _JUMP = Kind.EVALUATE, Kind.RETURN, Kind.JUMP


class PythonBlock(Block):
    def __init__(self, core: Core, shape: dim3, function: FunctionType, arguments: dict[str, Any], site: int) -> None:
        super().__init__(core, shape, site)
        self.variables = ThreadVariables(self.context, self._waits, self._places)
        self._helpers = {**HELPERS, ".load": self.memory.load, ".store": self.memory.store}
        self._helpers |= {".call": self._call, ".raise": self._trap}
        self._groups: dict[tuple[int, ...], _Group] = {}  # by place; the running threads are in none
        self._frame, self._at = self._new_frame(function, None, 0, site), 0
        self._frame.variables.update(arguments)
        self._wait_at(self._frame, 0, self.context.mask)

    def _has_threads(self) -> bool:
        return bool(self._groups)

    def _run_earliest(self, held: Array) -> bool:
        holds_any = count_lanes(held)
        for place in sorted(self._groups):
            frame, at, mask = self._groups[place]
            if not holds_any or not count_lanes(staying := mask & held):
                del self._groups[place]
            elif count_lanes(mask := mask & ~held):
                self._groups[place] = frame, at, staying
            else:
                continue
            try:
                self._run(frame, at, mask)
            except Held:
                self._wait_at(self._frame, self._at, mask)
            except (ArithmeticError, LookupError) as error:
                _raise(error)
            except (ValueError, TypeError) as error:
                for complaint, use in _NEEDS_ONE_VALUE.items():
                    if str(error).startswith(complaint):
                        raise Fault(f"threads-differ.{use}") from None
                raise
            return True
        return False

    def _run(self, frame: _Frame, at: int, mask: Array) -> None:
        """Until the threads part, or come to where others may be waiting."""
        context, operations, expressions = self.context, frame.operations, frame.expressions
        context.activate(mask)
        self._frame, needed, begin = frame, self._needed_by_others(frame), self.memory.begin_operation
        while True:
            self._at, operation = at, operations[at]
            kind, target = operation.kind, operation.target
            begin(kind is _EVALUATE and target is None)
            value = expressions[at]()
            if kind is _EVALUATE:
                if type(value) is _Call:
                    return self._enter(frame, at, value)
                if value is _BARRIER:
                    self._stop_at_barrier()
                    return self._wait_at(frame, at + 1, mask)
                self._assign(frame, target, value, needed)
                at += 1
            elif kind is _RETURN:
                return self._leave(frame, value)
            elif kind is _JUMP:
                if operation.to <= at:
                    self._turn(are_together=not self._groups)
                return self._wait_at(frame, operation.to, mask)
            else:
                taken = thread_values.truth(value)
                count = count_lanes(taken := taken & mask) if type(taken) is np.ndarray else taken * context.active
                if 0 < count < context.active:
                    self._wait_at(frame, operation.to, mask ^ taken)
                    return self._wait_at(frame, at + 1, taken)
                at = at + 1 if count else operation.to
            if operations[at].is_join and self._groups:
                return self._wait_at(frame, at, mask)

    def _wait_at(self, frame: _Frame, at: int, mask: Array) -> None:
        place = (*frame.path, at)
        if place in self._groups:
            mask = mask | self._groups[place][2]
            self.memory.masked_lanes.rejoined(mask)
        self._groups[place] = frame, at, mask

    def _needed_by_others(self, frame: _Frame) -> Names:
        """The variables of `frame` that threads which are not running may still read."""
        needed: Names = frozenset()
        inner: _Frame | None
        for inner, at, _ in self._groups.values():
            if inner is frame:
                needed |= frame.operations[at].live
                continue
            while inner is not None and inner.caller is not frame:
                inner = inner.caller
            if inner is not None:
                needed |= frame.operations[inner.called_at + 1].live - {frame.operations[inner.called_at].target}
        return needed

    def _assign(self, frame: _Frame, name: str | None, value: Any, needed: Names) -> None:
        if name in needed and name in frame.variables:
            value = thread_values.merge(self.context.mask, value, frame.variables[name], name)
        if name is not None:
            frame.variables[name] = value

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if function is asc_syncthreads and not args:
            return _BARRIER
        if type(function) is partial:
            return self._call(function.func, *function.args, *args, **function.keywords | kwargs)
        if type(method := vars(type(function)).get("__call__")) is FunctionType and routine_of(method):
            function = MethodType(method, function)
        elif type(function) is BuiltinMethodType and function.__name__ in _RESHAPING:
            self._require_unshared(function)
        plain, own = (function.__func__, [function.__self__]) if type(function) is MethodType else (function, [])
        if type(plain) is FunctionType and (routine := routine_of(plain)) is not None:
            return _Call(plain, routine.bind(*own, *args, **kwargs))
        return call_directly(self.context, function, args, kwargs)

    def _require_unshared(self, method: BuiltinMethodType) -> None:
        """A list has one length, so threads that sit out a change of it must have no use for that list."""
        for frame, at, _ in self._groups.values():
            if _holds(
                [variables.get(name) for _, variables, live, _ in frame.scopes(at) for name in live], method.__self__
            ):
                raise Fault("shared-list-call", method=method.__name__)

    def _enter(self, caller: _Frame, at: int, call: _Call) -> None:
        if (at, call.function) not in caller.callees:
            caller.callees[at, call.function] = self._new_frame(call.function, caller, at, self._site())
        frame = caller.callees[at, call.function]
        needed, outer = self._needed_by_others(frame), call.function.__globals__
        if ".load" in outer:  # a lambda that threads have made, whose maker's variables may have changed since
            frame.variables.update((name, outer[name]) for name in call.function.__code__.co_names if name in outer)
        for name, value in call.arguments.items():
            self._assign(frame, name, value, needed)
        self._wait_at(frame, 0, self.context.mask)

    def _leave(self, frame: _Frame, value: Any) -> None:
        if (caller := frame.caller) is not None:
            call = caller.operations[frame.called_at]
            self._assign(caller, call.target, value, self._needed_by_others(caller))
            self._wait_at(caller, frame.called_at + 1, self.context.mask)

    def _new_frame(self, function: FunctionType, caller: _Frame | None, at: int, site: int) -> _Frame:
        code, routine = function.__code__, routine_of(function)
        assert routine is not None
        path = () if caller is None else (*caller.path, at, len(caller.callees))
        if len(path) > 2 * _MOST_DEPTH:
            self._waits.end_loops()
            raise Fault("threads-recursion", most=_MOST_DEPTH, function=code.co_name)
        variables = {**function.__globals__, **self._helpers}
        for name in (*code.co_varnames, *code.co_cellvars):
            variables.pop(name, None)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            variables[name] = cell.cell_contents
        return _Frame(function, routine.operations, variables, caller, at, path, site)

    def _site(self) -> int:
        frame, at = self._frame, self._at
        if at not in frame.sites:
            code, line = frame.function.__code__, frame.operations[at].line
            frame.sites[at] = self.context.core.recorder.stacks.intern(frame.site, code.co_filename, line, code.co_name)
        return frame.sites[at]

    def _places(self) -> Iterator[Place]:
        """The running threads come first."""
        waiting = (self._groups[place] for place in sorted(self._groups))
        for frame, at, mask in ((self._frame, self._at, self.context.mask), *waiting):
            yield (frame.path, at), mask, [*frame.scopes(at)]

    def _trap(self, error: Any) -> NoReturn:
        core = self.context.core
        self._waits.end_loops()
        spin_of(core).trapped(place_of(core.site(self._site(), Timeline.V)))
        _raise(error)


def _holds(value: Any, wanted: object) -> bool:
    if type(value) is thread_values.Lists:
        return any(_holds(items, wanted) for _, items in value.choices)
    return value is wanted or (isinstance(value, list | tuple) and any(_holds(each, wanted) for each in value))


def _raise(error: Any) -> NoReturn:
    """What a thread raises is the job's failure, although commsim's frames are innermost."""
    error = error() if isinstance(error, type) else error
    if isinstance(error, InputError):
        raise error
    first = np.argmax(running_block("raise").context.mask)
    raise Fault("thread-raised", thread=first, error=f"{type(error).__name__}: {error}".removesuffix(": ")) from None
