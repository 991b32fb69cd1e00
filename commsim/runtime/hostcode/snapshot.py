"""The Python values that a kernel can reach when it is launched, kept so that the launch can be repeated.

A kernel is often a closure, and the host changes its variables before the next launch. Nothing is copied as a whole:
each container is noted, and `KeptValues` puts its contents back in place. What cannot be put back, such as an open
file, gets a stand-in. State that this does not see, such as a generator's, makes a replay differ from the first run,
and `waits.search` checks for that.
"""

import builtins
import io
import sys
import time
import zlib
from collections import deque
from collections.abc import Iterable, Set
from contextlib import suppress
from copy import copy
from functools import cache, partial
from itertools import count, islice
from operator import setitem
from random import Random
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...waits.variables import names_in
from .array_copies import can_be_kept
from .files import ANY_FILE
from .imports import file_of, is_jobs_code, namespace
from .kept_containers import CONTAINERS

_ATOMS = frozenset((int, float, bool, str, bytes, type(None), range))
_AS_THEY_ARE = _ATOMS | {FunctionType, type, ModuleType, tuple, list, dict}  # which need no stand-in
_ITERATORS = (type(iter(range(0))), type(iter([0])), type(iter((0,))))
_IS_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE, which compiled classes have
_MOST_OBJECTS = 20_000
_MOST_ITEMS = 2000  # of one container that are looked into
_MOST_SUMMED_BYTES = 1 << 20


class Snapshot:
    def __init__(self, roots: Iterable[object]) -> None:
        self.containers: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self.undo: list[Any] = []
        """The calls that put all else back: a function and its three arguments, one after another."""
        self._stand_ins: dict[int, object] = {}
        self._noted: dict[int, set[str]] = {}  # by namespace
        self._names: set[str] = set()  # that the code uses
        self._modules: list[dict[str, object]] = []
        pending, met = deque(roots), dict[int, object]()
        while pending and len(met) < _MOST_OBJECTS:
            value = pending.popleft()
            if type(value) not in _ATOMS and id(value) not in met:
                met[id(value)] = value
                try:  # noqa: SIM105 - `suppress` would take as long as most objects do
                    pending += self._note(value)
                except Exception:  # such as an empty cell, or a proxy
                    pass
            for variables in () if pending else self._modules:
                pending += self._note_variables(variables, self._names)

    def _note(self, value: Any) -> Iterable[object]:
        """Returns what `value` leads to."""
        kind: Any = type(value)
        if kind is FunctionType:
            if not is_jobs_code(value.__code__.co_filename):
                return [*(value.__closure__ or ()), *vars(value).values()] if "__wrapped__" in vars(value) else ()
            names = names_in(value.__code__)
            self._names |= names
            found = self._note_variables(value.__globals__, names)
            return *found, *(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__
        if kind is CellType:
            self.undo += setattr, value, "cell_contents", self._stand_in(value.cell_contents)
            return [value.cell_contents]
        if kind is MethodType:
            return value.__self__, value.__func__
        if kind is partial:
            return value.func, value.args, value.keywords
        if kind in (staticmethod, classmethod, property):
            return [value.fget if kind is property else value.__func__]
        if issubclass(kind, ModuleType):
            self._modules += [namespace(value)] * is_jobs_code(file_of(value))
            self.undo += (setattr, time, "sleep", _do_not_sleep) * (value is time)
            return [value._inst] if value.__name__ == "random" else ()
        if issubclass(kind, type):
            members = {name: each for name, each in vars(value).items() if name == "__call__" or name[:2] != "__"}
            if not _is_jobs_class(value) or kind is not type:
                return members.values() if _is_jobs_class(value) else ()
            for name, each in members.items():
                self.undo += () if callable(each) else (setattr, value, name, each)
            return *members.values(), vars(value).get("__init__"), *value.__bases__
        return self._note_data(value, kind)

    def _note_data(self, value: Any, kind: Any) -> Iterable[object]:
        if issubclass(kind, (tuple, frozenset)):
            return kind, *islice(value, _MOST_ITEMS)
        if issubclass(kind, CONTAINERS) and value is not vars(builtins):
            self.containers.append(value)
            if kind is dict:
                self._note_stand_ins(value, islice(value, _MOST_ITEMS))
            return [*islice(kind.values(value) if issubclass(kind, dict) else value, _MOST_ITEMS)]
        if kind is np.ndarray and can_be_kept(value):
            self.arrays.append(value)
        elif kind is Random:
            self.undo += _call, value, "setstate", value.getstate()
        elif kind.__name__ == "Generator" and kind.__module__.startswith("numpy"):
            self.undo += setattr, value.bit_generator, "state", value.bit_generator.state
        elif kind is SimpleNamespace or _is_jobs_class(kind):
            slots = {slot: slot.__get__(value) for slot in _slots(kind) if hasattr(value, slot.__name__)}
            for slot, each in slots.items():
                self.undo += _set_slot, slot, value, each
            return kind, getattr(value, "__dict__", None), *slots.values()
        return ()

    def _note_variables(self, variables: dict[str, Any], names: Set[str]) -> Iterable[object]:
        """Those of `names` that it has, each only once."""
        noted = self._noted.setdefault(id(variables), set())
        values = {name: variables[name] for name in sorted(names - noted) if name in variables}
        noted |= names
        for name, value in values.items():
            self.undo += setitem, variables, name, value
        self._note_stand_ins(variables, values)
        return values.values()

    def _note_stand_ins(self, holder: dict[Any, Any], keys: Iterable[object]) -> None:
        for key in keys:
            if type(value := holder[key]) not in _AS_THEY_ARE and (stand_in := self._stand_in(value)) is not value:
                self.undo += setitem, holder, key, stand_in

    def _stand_in(self, value: Any) -> object:
        if id(value) not in self._stand_ins:
            self._stand_ins[id(value)] = _stand_in(value)
        return self._stand_ins[id(value)]


class Checksum(Snapshot):
    """Of the numbers and texts that can be reached. Replays are forks of one process, so theirs can be compared."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.value = 0
        super().__init__(roots)

    def _note(self, value: Any) -> Iterable[object]:
        found = [*super()._note(value)]
        if isinstance(value, np.ndarray) and value.nbytes <= _MOST_SUMMED_BYTES and not value.dtype.hasobject:
            self._add([value.tobytes()])
        self._add([*value, *value.values()] if type(value) is dict else value if type(value) is list else found)
        return found

    def _note_variables(self, variables: dict[str, Any], names: Set[str]) -> Iterable[object]:
        self._add(found := [*super()._note_variables(variables, names)])
        return found

    def _add(self, values: Iterable[object]) -> None:
        plain = [each for each in values if type(each) in _ATOMS or isinstance(each, int | np.generic)]
        self.value = zlib.crc32(repr(plain).encode(), self.value)


class _NoFile(io.IOBase):
    """For a file that a kernel writes, and that the host has closed since."""

    def write(self, data: Any) -> int:
        return len(data)


def _do_not_sleep(_: float) -> None:
    """A replay may give a wait thousands of tries."""


def _stand_in(value: Any) -> object:
    """Each replay is a new process, so one copy of an iterator serves all."""
    kind: Any = type(value)
    if value is time.sleep:
        return _do_not_sleep
    with suppress(ValueError):  # the file is closed already, or the count is not of whole numbers
        if issubclass(kind, ANY_FILE) and value.writable():
            return _NoFile()
        if kind is count:
            return count(*map(int, repr(value).removeprefix("count(").removesuffix(")").split(",")))
    return copy(value) if kind in _ITERATORS else value


def _call(owner: object, method: str, argument: object) -> None:
    getattr(owner, method)(argument)


def _set_slot(slot: Any, owner: object, value: object) -> None:
    with suppress(AttributeError):  # it is read-only
        slot.__set__(owner, value)


@cache
def _slots(kind: type) -> list[Any]:
    return [each for base in kind.__mro__ for each in vars(base).values() if type(each) is MemberDescriptorType]


@cache
def _is_jobs_class(kind: type) -> bool:
    """One whose module is not there was sent by value, as the user's are."""
    module = sys.modules.get(kind.__module__)
    is_jobs = module is None or kind.__module__ == "__main__" or is_jobs_code(file_of(module))
    return is_jobs and not kind.__flags__ & _IS_IMMUTABLE
