"""Proof that a loop will never end by itself: the kernel is in a state that it has been in before.

The proof only saves time. Whenever some of the state is out of sight there is none, and the loop runs on
to its limit.
"""

from collections.abc import Hashable
from enum import Enum
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from itertools import islice
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, cast

import numpy as np
from msgspec import Struct

from ..log.stacks import is_engine
from ..machine.pointer import Pointer
from ..memory.pattern import checksum
from .core_waits import CoreWaits
from .iterators import IteratorWatch
from .variables import kernel_frames, names_in

PROOF_TRIES = 12
"""For so long, a copy of the process looks for a proof."""
_PLAIN = (int, float, complex, str, bytes, range, type(None), Enum, np.generic)
_AS_THEY_ARE = frozenset((int, bytes, type(None)))
_COLLECTIONS, _ARRAYS = (list, set, frozenset), (np.ndarray, bytearray)
_COUNTERS = (int, float, np.generic, dict, *_COLLECTIONS, *_ARRAYS)
_NAMESPACES, _METHOD_WRAPPERS = (ModuleType, BuiltinFunctionType, type), (staticmethod, classmethod)
_STATELESS_PACKAGES = (
    "commsim",
    "numpy",
    "ml_dtypes",
    "math",
    "_bisect",
    "operator",
    "_operator",
    "struct",
    "_struct",
    "builtins",
    "_pytest",
)
_ITERATORS = (type(iter(range(0))), type(iter([0])), type(iter((0,))))
_MOST_OBJECTS = 40_000
_CAN_BE_SUSPENDED = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


class _OutOfSight(Exception):
    pass


class _Again(Struct, frozen=True):
    """In place of an object that has been met before."""

    number: int


class Repetition:
    def __init__(self, waits: CoreWaits) -> None:
        self.was_out_of_sight = False
        self._waits = waits
        self._earlier: set[FrameType] = set()
        self._context: Hashable = None
        self._states: set[Hashable] = set()
        self._watch: IteratorWatch | None = None
        self._watched_state: Hashable = None

    @property
    def is_watching(self) -> bool:
        """Whether a state has come twice, so that all from then on is one period of the loop."""
        return self._watch is not None

    def note_frames(self) -> None:
        """While one of these lasts, its callers do not run. So later states leave out their variables."""
        self._earlier = {frame for frame in kernel_frames() if not frame.f_code.co_flags & _CAN_BE_SUSPENDED}

    def is_proven(self, context: Hashable = None) -> bool:
        """Called on the core's own greenlet. Only states seen with an equal `context` are compared.

        When a state comes a second time, Python's iterators are watched until it comes a third.
        """
        if (context := (context, self._waits.clock.reads)) != self._context:
            self.forget()
            self._context = context
        frames = kernel_frames() if self._waits.variables.threads is None else []
        del frames[next((depth for depth, frame in enumerate(frames, 1) if frame in self._earlier), len(frames)) :]
        if (state := self._state(frames)) is None:
            return False
        if self._watch is not None and state == self._watched_state:
            is_proven = self._watch.only_restarted(frames)
            self.forget()
            return is_proven
        if self._watch is None and state in self._states:
            if not frames:
                return True
            self._watch, self._watched_state = IteratorWatch(frames), state
        self._states.add(state)
        return False

    def forget(self) -> None:
        if self._watch is not None:
            self._watch.stop()
        self._watch, self._states = None, set()

    def _state(self, frames: list[FrameType]) -> Hashable:
        variables = self._waits.variables
        if variables.threads is not None:
            own = variables.threads.state()
        elif not variables.is_visible or (own := variables.compiled_state()) is None:
            return None
        snapshot = _Snapshot()
        try:
            return own, tuple(map(snapshot.of_frame, frames)), variables.memory_checksums()
        except (_OutOfSight, RecursionError):
            self.was_out_of_sight = True
            return None


def state_of(frame: FrameType, names: frozenset[str]) -> Hashable:
    """All that a frame reaches through these variables and attributes, or None if some of it is out of sight."""
    visible = {**frame.f_globals, **frame.f_locals}
    try:
        return _Snapshot(names)._of_all(visible[name] for name in sorted(names) if name in visible)
    except (_OutOfSight, RecursionError):
        return None


def _is_own(name: str, member: object) -> bool:
    """Whether a class's attribute is none of Python's. A private one may hold a count too."""
    return not name.startswith("_") or (isinstance(member, _COUNTERS) and not name.endswith("_"))


class _Snapshot:
    """Turns all that the kernel's code can reach into one comparable value."""

    def __init__(self, attributes: frozenset[str] = frozenset()) -> None:
        self._attributes = attributes  # those of the user's modules that are read; if none is known, any may be
        self._met: dict[int, tuple[_Again, object]] = {}
        self._objects = 0

    def of_frame(self, frame: FrameType) -> Hashable:
        # Not `f_lasti` itself, which moves within a call when the interpreter specialises it.
        position = next(islice(frame.f_code.co_positions(), max(frame.f_lasti, 0) // 2, None))
        return position, self._of_all(frame.f_locals.values()), self._globals(frame.f_code, frame.f_globals)

    def _globals(self, code: CodeType, names: dict[str, Any]) -> Hashable:
        return self._of_all([names[name] for name in names_in(code) if name in names])

    def _of_all(self, values: Any) -> Hashable:
        values = tuple(values)
        return values if _AS_THEY_ARE.issuperset(map(type, values)) else tuple(map(self._of, values))

    def _of(self, value: Any) -> Hashable:
        if (kind := type(value)) in _AS_THEY_ARE:
            return cast(Hashable, value)
        if kind is Pointer:
            return value._buffer.name, value._address - value._buffer.start, value.dtype.str, value.dtype.num
        if issubclass(kind, np.dtype):
            return value.str, value.num, value.names
        if issubclass(kind, _PLAIN):
            return repr(value)
        self._objects += 1
        if self._objects > _MOST_OBJECTS:
            raise _OutOfSight
        if isinstance(value, tuple):
            return self._of_all(value)
        if (key := id(value)) in self._met:
            return self._met[key][0]
        self._met[key] = (_Again(len(self._met)), value)
        if kind is FunctionType:
            return self._of_function(value)
        if isinstance(value, _COLLECTIONS):
            return self._of_all(value)
        if isinstance(value, dict):
            return self._of_all(value), self._of_all(value.values())
        if isinstance(value, _ARRAYS):
            return checksum(value)
        if isinstance(value, MethodType):
            return self._of(value.__self__), self._of(value.__func__)
        if isinstance(value, _ITERATORS):
            return self._of(value.__reduce__()[1:])
        if isinstance(value, GeneratorType):
            return None if value.gi_frame is None else self.of_frame(value.gi_frame)
        return self._of_object(value)

    def _of_function(self, function: FunctionType) -> Hashable:
        if is_engine[function.__code__.co_filename]:
            return function.__name__
        if "random" in function.__code__.co_names:
            raise _OutOfSight
        try:
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
        except ValueError:
            raise _OutOfSight from None
        own = self._of_all([*cells, function.__defaults__, function.__dict__])
        return own, self._globals(function.__code__, function.__globals__)

    def _of_object(self, value: Any) -> Hashable:
        if isinstance(value, _NAMESPACES):
            module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
            if module.partition(".")[0] in _STATELESS_PACKAGES:
                return module
            if isinstance(value, ModuleType) and (read := sorted(self._attributes & vars(value).keys())):
                return self._of_all(vars(value)[name] for name in read)
            if not isinstance(value, type):
                raise _OutOfSight  # such as the clock, or a module of the user's own
            return self._of_all(member for name, member in vars(value).items() if _is_own(name, member))
        if isinstance(value, property):
            return self._of(value.fget)
        if isinstance(value, _METHOD_WRAPPERS):
            return self._of(value.__func__)
        kind = type(value)
        if kind.__name__ in ("member_descriptor", "_tuplegetter"):
            return None
        if kind.__module__.startswith(
            ("commsim._engine", "commsim.machine", "commsim.isa", "commsim.frontends", "commsim.runtime")
        ):
            return kind.__name__  # the engine's state changes only through instructions
        slots = [name for base in kind.__mro__ for name in getattr(base, "__slots__", ())]
        if not slots and not hasattr(value, "__dict__"):
            raise _OutOfSight  # such as an iterator
        state = [getattr(value, "__dict__", None), *(getattr(value, name, None) for name in slots)]
        return self._of(kind), self._of_all(state)
