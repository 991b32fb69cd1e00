"""A block that runs a Python function: the threads at one place compute as one array."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, NoReturn

import numpy as np

from ..._engine import ThreadFrame, ThreadInterpreter
from ...diagnostics.findings import place as place_of
from ...errors import Fault, InputError
from ...machine.core import Core
from ...machine.simt import thread_values
from ...machine.simt.operations import Call
from ...machine.simt.thread_context import dim3
from ...memory.pattern import Array
from ...pipes import Timeline
from ...waits.simt.warp_waits import Held
from ...waits.spin import spin_of
from .block import Block, asc_syncthreads, running_block
from .foreign_calls import called_directly
from .operators import HELPERS
from .routines import routine_of
from .thread_variables import Place, Scope, ThreadVariables

_MOST_DEPTH = 64
_BARRIER = Call(asc_syncthreads, {})
_RESHAPING = frozenset(("append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort"))
_NEEDS_ONE_VALUE = {"The truth value of an array": "tested", "only integer scalar arrays": "counted"}
"""By what NumPy says when Python takes the threads' values for one number."""


class _Frame(ThreadFrame):
    """A function as called from one place. All threads that pass through there share it."""

    def __init__(
        self, function: FunctionType, variables: dict[str, Any], caller: "_Frame | None", called_at: int, site: int
    ) -> None:
        """`site` is that of the call."""
        routine = routine_of(function)
        assert routine is not None
        self.function, self.variables, self.caller, self.called_at = function, variables, caller, called_at
        self.operations, self.site = routine.operations, site
        self.path: tuple[int, ...] = () if caller is None else (*caller.path, called_at, len(caller.callees))
        self.callees: dict[tuple[int, FunctionType], _Frame] = {}
        self.sites: dict[int, int] = {}
        """By operation."""
        self._expressions = [FunctionType(each.code, variables) for each in self.operations]  # faster than `eval`
        super().__init__(self.operations, self._expressions, variables, caller, called_at, self.path)

    def scopes(self, at: int) -> Iterator[Scope]:
        """With what a thread at that operation may still read, here or after it has returned."""
        yield self.path, self.variables, self.operations[at].live, self.operations
        if self.caller is not None:
            yield from self.caller.scopes(self.called_at + 1)


class PythonBlock(Block):
    def __init__(self, core: Core, shape: dim3, function: FunctionType, arguments: dict[str, Any], site: int) -> None:
        super().__init__(core, shape, site)
        self.variables = ThreadVariables(self.context, self._waits, self._places)
        own = {".load": self.memory.load, ".store": self.memory.store, ".call": self._callee, ".raise": self._trap}
        self._helpers = {sys.intern(name): each for name, each in (HELPERS | own).items()}  # as code has its names
        self._functions: dict[int, tuple[object, Callable[..., Any]]] = {}  # by id, with what stands for each
        self._methods: dict[object, Callable[..., Any]] = {}  # what stands for each, by its function
        watches = self.memory.accesses, self.memory.masked_lanes
        self._threads: ThreadInterpreter[_Frame] = ThreadInterpreter(self, self.context, *watches)
        self._threads.frame = self._root = self._new_frame(function, None, 0, site)
        self._root.variables.update(arguments)
        self._threads.wait_at(self._root, 0, self.context.mask)

    def enter(self, call: Call) -> bool:
        """Returns whether the threads can go on."""
        threads = self._threads
        caller, at = threads.frame, threads.at
        if call is _BARRIER:
            self._stop_at_barrier()
            threads.wait_at(caller, at + 1, self.context.mask)
            return False
        if (frame := caller.callees.get((at, call.function))) is None:
            frame = caller.callees[at, call.function] = self._new_frame(call.function, caller, at, self._site())
        outer = call.function.__globals__
        if ".load" in outer:  # a lambda that threads have made, whose maker's variables may have changed since
            frame.variables.update((name, outer[name]) for name in call.function.__code__.co_names if name in outer)
        for name, value in call.arguments.items():
            threads.assign(frame, name, value)
        threads.wait_at(frame, 0, self.context.mask)
        return True

    def close(self) -> None:
        frames = [self._root]
        for frame in frames:
            frames += frame.callees.values()
            frame.callees.clear()
            frame.variables.clear()
        super().close()

    def _has_threads(self) -> bool:
        return self._threads.has_threads()

    def _run_earliest(self, held: Array) -> bool:
        try:
            return self._threads.run(held)
        except Held:
            self._threads.wait_here()
        except (ArithmeticError, LookupError) as error:
            _raise(error)
        except (ValueError, TypeError) as error:
            for complaint, use in _NEEDS_ONE_VALUE.items():
                if str(error).startswith(complaint):
                    raise Fault(f"threads-differ.{use}") from None
            raise
        return True

    def _callee(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What threads call in its place."""
        if (known := self._functions.get(id(function))) is not None:
            return known[1]
        if type(function) is MethodType and (method := self._methods.get(function.__func__)) is not None:
            return MethodType(method, function.__self__)
        return partial(self._call, function)

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if function is asc_syncthreads and not args:
            return _BARRIER
        if type(function) is partial:
            return self._call(function.func, *function.args, *args, **function.keywords | kwargs)
        if type(own_call := vars(type(function)).get("__call__")) is FunctionType and routine_of(own_call):
            function = MethodType(own_call, function)
        elif type(function) is BuiltinMethodType and function.__name__ in _RESHAPING:
            self._require_unshared(function)
        plain, own = (function.__func__, [function.__self__]) if type(function) is MethodType else (function, [])
        if type(plain) is FunctionType and (routine := routine_of(plain)) is not None:

            def entering(*args: Any, **kwargs: Any) -> Call:
                return Call(plain, routine.bind(*args, **kwargs))

            if own:
                self._methods[plain] = entering
            elif ".load" not in plain.__globals__:  # threads make a lambda anew each time
                self._functions[id(plain)] = plain, entering
            return entering(*own, *args, **kwargs)
        as_called = called_directly(self.context, function)
        if own and as_called is function and type(plain) is FunctionType:
            self._methods[plain] = plain
        if isinstance(function, type) or (type(function) is FunctionType and function is not asc_syncthreads):
            self._functions[id(function)] = function, as_called
        return as_called(*args, **kwargs)

    def _require_unshared(self, method: BuiltinMethodType) -> None:
        """A list has one length, so threads that sit out a change of it must have no use for that list."""
        for frame, at, _ in self._threads.groups():
            if _holds(
                [variables.get(name) for _, variables, live, _ in frame.scopes(at) for name in live], method.__self__
            ):
                raise Fault("shared-list-call", method=method.__name__)

    def _new_frame(self, function: FunctionType, caller: _Frame | None, at: int, site: int) -> _Frame:
        code = function.__code__
        if caller is not None and len(caller.path) >= 2 * _MOST_DEPTH:
            self._waits.end_loops()
            raise Fault("threads-recursion", most=_MOST_DEPTH, function=code.co_name)
        variables = {**function.__globals__, **self._helpers}
        for name in (*code.co_varnames, *code.co_cellvars):
            variables.pop(name, None)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            variables[name] = cell.cell_contents
        return _Frame(function, variables, caller, at, site)

    def _site(self) -> int:
        frame, at = self._threads.frame, self._threads.at
        if at not in frame.sites:
            code, line = frame.function.__code__, frame.operations[at].line
            frame.sites[at] = self.context.core.recorder.stacks.intern(frame.site, code.co_filename, line, code.co_name)
        return frame.sites[at]

    def _places(self) -> Iterator[Place]:
        """The running threads come first. Two loads of a word in one expression are at different places."""
        threads = self._threads
        for frame, at, mask in ((threads.frame, threads.at, self.context.mask), *threads.groups()):
            yield (frame.path, at, self.memory.accesses.in_operation), mask, [*frame.scopes(at)]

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
