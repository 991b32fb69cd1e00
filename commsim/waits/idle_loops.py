"""Proof that a Python kernel's loop, which issues no instruction, will never end.

The loop is traced for a few iterations. It is endless if it calls nothing that reads from outside, and if all that
its path depends on is the same at the start of two iterations. Statements that cannot change its path, such as
counting, sleeping and printing, are left out by slicing (Weiser, "Program slicing", 1981). Without that proof the
loop runs on, however slow it is.
"""

import ast
import linecache
import sys
import sysconfig
import threading
from collections.abc import Callable, Hashable
from functools import cache
from numbers import Number
from types import FrameType
from typing import Any, NamedTuple, TypeGuard

from ..log.stacks import is_engine
from .forks import Fork
from .iterators import IteratorWatch
from .repetition import state_of
from .variables import kernel_frames

_HARMLESS = {"sleep", "print", "sched_yield", "time", "monotonic", "perf_counter", "min", "max", "abs", "int"}
_PURE_MODULES = {"builtins", "math", "_operator", "_struct", "numpy", "numpy._core._multiarray_umath"}
_PURE_TYPES = {"list", "dict", "set", "tuple", "str", "bytes", "int", "float", "ndarray", "ufunc"}
_READS_OUTSIDE = {"open", "input", "fromfile", "id", "empty"}
_ITERATIONS = 8
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")  # the engine is often inside it, and its sources are slow to parse


class EndlessLoop(BaseException):
    """Raised inside the loop, once it is proved endless."""


class _Loop(NamedTuple):
    lines: range
    first: int
    """A line that runs in each iteration, and outside any inner `for` loop."""
    names: frozenset[str]
    """The variables and attributes on which its path depends."""
    ignored: frozenset[int]
    """The lines on which it does not."""
    counters: frozenset[str]
    """The variables that those lines update in place. One that is no number may be an alias of another."""


class IdleWatch:
    """`look` is called now and then, from a signal's handler, while a kernel runs."""

    def __init__(self) -> None:
        self._last: object = None
        self._looks = self._next_look = 0
        self._stop_tracing: Callable[[], None] | None = None
        self._is_busy = False
        IteratorWatch.stop_other_tracing = self.stop

    def look(self, progress: Callable[[], object]) -> None:
        """`progress` changes with each instruction, and with the running core."""
        if not self._is_busy and not Fork.awaited:
            self._undisturbed(lambda: self._look(progress))

    def stop(self) -> None:
        if self._stop_tracing is not None:
            self._undisturbed(self._stop_tracing)
            self._stop_tracing = None

    def _undisturbed(self, step: Callable[[], None]) -> None:
        """The next signal may come while a hook is being set, and Python refuses to set another then."""
        before, self._is_busy = self._is_busy, True
        try:
            step()
        finally:
            self._is_busy = before

    def _look(self, progress: Callable[[], object]) -> None:
        self.stop()
        if self._last != (now := progress()):
            self._last, self._looks, self._next_look = now, 0, 1
            return
        self._looks += 1
        if self._looks >= self._next_look and not _other_threads_work():
            self._next_look = self._looks + min(self._looks, 20)  # tracing is slow, and the code may be finite
            self._trace(lambda: progress() == now)

    def _trace(self, is_idle: Callable[[], bool]) -> None:
        watched = {
            frame: {loop: list[Hashable]() for loop in _loops(frame.f_code.co_filename) if frame.f_lineno in loop.lines}
            for frame in kernel_frames()
            if not frame.f_code.co_filename.startswith(_STANDARD_LIBRARY) or "-packages" in frame.f_code.co_filename
        }
        watched = {frame: loops for frame, loops in watched.items() if loops}
        if not watched or IteratorWatch.is_active() or sys.gettrace() or sys.getprofile():  # the hooks are taken
            return

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            for loop, states in list(watched[frame].items()) if event == "line" else ():
                if frame.f_lineno not in loop.lines or len(states) > _ITERATIONS or not is_idle():
                    del watched[frame][loop]
                elif frame.f_lineno == loop.first:
                    states.append(_state(frame, loop))
                    if states[-1] is not None and states[-1] in states[:-1]:
                        self.stop()
                        raise EndlessLoop
            if not any(watched.values()):
                self.stop()
            return on_line

        def on_call(frame: FrameType, event: str, function: Any) -> None:
            if event != "c_call" or is_engine[frame.f_code.co_filename] or _is_pure(function):
                return
            caller: FrameType | None = frame
            while caller is not None:
                loops = watched.get(caller, {})
                for loop in [each for each in loops if caller.f_lineno not in each.ignored]:
                    del loops[loop]
                caller = caller.f_back

        def stop_tracing() -> None:
            sys.settrace(None)
            sys.setprofile(None)
            for frame in watched:
                frame.f_trace = None

        self._stop_tracing = stop_tracing
        for frame in watched:
            frame.f_trace = on_line
        sys.settrace(lambda *_: None)
        sys.setprofile(on_call)


def _state(frame: FrameType, loop: _Loop) -> Hashable:
    visible = {**frame.f_globals, **frame.f_locals}
    if not all(isinstance(visible.get(name, 0), Number | str) for name in loop.counters):
        return None
    try:
        return state_of(frame, loop.names)
    except ValueError:  # an integer that is too long to print
        return None


def _other_threads_work() -> bool:
    """One of them might end the loop. The workers of a pool that has nothing to do cannot."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return any(each.f_globals.get("__name__") != "concurrent.futures.thread" for each in frames.values())


def _is_pure(function: Any) -> bool:
    is_known = function.__module__ in _PURE_MODULES or type(function.__self__).__name__ in _PURE_TYPES
    return function.__name__ == "sleep" or (is_known and function.__name__ not in _READS_OUTSIDE)


@cache
def _loops(file: str) -> list[_Loop]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.module == "itertools"]
    counts = {each.asname or each.name for node in imports for each in node.names if each.name == "count"}
    loops = [_sliced(node) for node in ast.walk(tree) if isinstance(node, ast.While) or _counts_forever(node, counts)]
    return [loop for loop in loops if loop is not None]


def _counts_forever(node: ast.AST, imported_as: set[str]) -> TypeGuard[ast.For]:
    """`for n in itertools.count()` is `while True` with a counter."""
    if not isinstance(node, ast.For) or not isinstance(node.iter, ast.Call):
        return False
    return ast.unparse(node.iter.func) in {"itertools.count", *imported_as}


def _sliced(loop: ast.While | ast.For) -> _Loop | None:
    names, ignored = _names(loop.test) if isinstance(loop, ast.While) else set(), list(loop.body)
    while kept := [each for each in ignored if not _is_harmless(each, names)]:
        ignored = [each for each in ignored if each not in kept]
        names = names.union(*map(_names, kept))
    if "random" in names:  # NumPy's generators are compiled, so their calls are not seen
        return None
    first = loop if isinstance(loop.body[0], ast.For) else loop.body[0]
    lines = {line for each in ignored for line in range(each.lineno, (each.end_lineno or 0) + 1)} - {loop.lineno}
    updates = [node for each in ignored for node in ast.walk(each) if isinstance(node, ast.AugAssign)]
    counters = frozenset(ast.unparse(update.target) for update in updates)
    span = range(loop.lineno, (loop.body[-1].end_lineno or 0) + 1)
    return _Loop(span, first.lineno, frozenset(names), frozenset(lines), counters)


def _names(node: ast.AST) -> set[str]:
    found = [each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute)]
    return {each.id if isinstance(each, ast.Name) else each.attr for each in found}


def _is_harmless(statement: ast.stmt, needed: set[str]) -> bool:
    """Whether it can neither leave the loop nor change any of the `needed` names."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Call):
            is_harmless = getattr(node.func, "id", getattr(node.func, "attr", "")) in _HARMLESS
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            is_harmless = isinstance(node, ast.Name) and node.id not in needed
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod):
            is_format = isinstance(node.left, ast.Constant) and isinstance(node.left.value, str)
            is_harmless = is_format or _names(node.right) <= needed  # or else a later iteration may divide by zero
        elif isinstance(node, ast.Subscript):
            is_harmless = _names(node) <= needed  # or else a later iteration may raise an IndexError
        elif isinstance(node, ast.stmt):
            is_harmless = isinstance(node, ast.Pass | ast.Expr | ast.Assign | ast.AugAssign | ast.If)
        else:
            is_harmless = not isinstance(node, ast.Yield | ast.YieldFrom)
        if not is_harmless:
            return False
    return True
