"""Sending the job's code to the hub as the caller holds it, and not as it is on disk.

The module of `main`, and any module that cannot be imported, travel by value: each function with the globals that
it uses. Other modules of the user's are imported in the hub, so that they set up what they need. Then each of their
names, and each attribute of their classes, is given the value that it has in the caller. A library keeps its own
state, but gets the attributes that the job's code names, and those that the caller has replaced.
"""

import dis
import importlib
import io
import marshal
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import resolve_name
from threading import Lock
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ...errors import InputError
from ..job import Program
from . import resources
from .generators import restore_states, seeded_states
from .imports import after_import, file_of, is_importable, is_library, namespace
from .overwriting import (
    SCALARS,
    Route,
    cached,
    cannot_send,
    classes_of,
    fill_cell,
    follow,
    members_of,
    new_cell,
    new_function,
    outline_of,
    overwrite,
    own_copy,
    refuse_if_changed,
    set_all,
)

_CACHED = type(cache(len))
_IMPORT = dis.opmap["IMPORT_NAME"]
_FINDS_MODULES_BY_NAME = {"import_module", "__import__", "modules"}
_registry_lock = Lock()


@dataclass(frozen=True)
class HeldCode:
    """A loader that was pickled in the caller. It is called in the hub."""

    modules: list[str]
    written: list[str]
    """The files that the caller has open for writing."""
    pickled: bytes

    def __call__(self) -> Program:
        try:
            with resources.appending_to(self.written):
                for name in self.modules:
                    importlib.import_module(name)
            stream = pickle.Unpickler(io.BytesIO(self.pickled))
            load: Callable[[], Program] = stream.load()
            for action in list(iter(stream.load, None)):
                action()
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"the job cannot be loaded in a new process ({type(error).__name__}: {error}); make sure that the "
                "modules it uses can be imported, and reload those whose files have changed"
            ) from None
        return load()


def hold(load: Callable[[], Program], home: str) -> HeldCode:
    """`home` names the module of the user's `main`."""
    with _registry_lock, ExitStack() as cleanup, warnings.catch_warnings(action="ignore"):
        holder = _Holder(home, cleanup)
        try:
            return holder.hold(load)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"`main` or its arguments cannot be sent to the ranks ({error}); create such objects inside `main`"
            ) from None


class _Namespace(NamedTuple):
    """Arrives as the globals of that module."""

    module: ModuleType


class _Holder:
    def __init__(self, home: str, cleanup: ExitStack) -> None:
        self._home = home
        self._cleanup = cleanup
        self._reached: dict[str, None] = {}
        self._mentioned: set[str] = set()
        self._unpicklable: dict[int, Route] = {}
        self._namespaces: dict[str, _Namespace] = {}
        self._is_importable = cache(is_importable)  # for this job only, since `sys.path` and the modules change
        self._is_library = cache(is_library)
        self._by_value = cloudpickle.list_registry_pickle_by_value()  # as the caller has asked
        if home.partition(".")[0] not in ("commsim", "functools"):
            self._send_by_value(home)

    def hold(self, load: Callable[[], Program]) -> HeldCode:
        """The first pickles only find out what the job reaches, and what in it cannot be pickled."""
        self._pickle(load)
        actions: dict[str, list[Callable[[], None]]] = {}
        while True:
            while new := [name for name in self._reached if name not in actions and self._is_own(name)]:
                for name in new:
                    actions[name] = list(self._overwrite(name))
            size = len(self._reached), len(self._mentioned)
            libraries = [name for name in self._reached if not self._is_own(name)]
            actions[""] = [each for name in libraries for each in self._patch_library(name)]
            if size == (len(self._reached), len(self._mentioned)):
                break
        ordered = [each for found in actions.values() for each in found]
        ordered += [partial(restore_states, seeded_states()), resources.logging_setup(), *resources.torch_setup()]
        ordered += self._guards()
        modules = [name for name in actions if name]
        return HeldCode(modules, resources.written_files() if modules else [], self._pickle(load, *ordered, None))

    def _pickle(self, *values: object) -> bytes:
        pickler = _Pickler(stream := io.BytesIO(), self._reduce)
        for value in values:
            pickler.dump(value)
        return stream.getvalue()

    def _is_own(self, module: str) -> bool:
        """Whether the hub imports it, and then overwrites it.

        The package of the shipped programs is mostly left out, or any attribute called `ranks` would send them all.
        """
        is_shipped = (f"{module}." if "getattr" in self._mentioned else module).startswith("commsim.ranks.")
        is_users = is_shipped or not self._is_library(module.partition(".")[0])
        is_sent = any(f"{module}.".startswith(f"{each}.") for each in self._by_value)
        return is_users and not is_sent and module in sys.modules and self._is_importable(module.partition(".")[0])

    def _overwrite(self, name: str) -> Iterator[Callable[[], None]]:
        module, path = sys.modules[name], Route(name, ())
        self._reach_packages_of(name)
        yield partial(overwrite, module, self._picklable(members_of(module), path))
        for kind in classes_of(module, name):
            path = Route(name, tuple(kind.__qualname__.split(".")))
            if name not in cloudpickle.list_registry_pickle_by_value() and follow(path, None) is kind:
                yield partial(overwrite, kind, self._picklable(members_of(kind), path))

    def _picklable(self, members: dict[Any, Any], owner: Route, is_keyed: bool = False) -> dict[Any, Any]:
        """Notes where the objects are that cannot be pickled. The hub uses those that its own import has put there."""
        for name, value in members.items():
            if isinstance(value, SCALARS) or id(value) in self._unpicklable:
                continue
            path = owner.then((name,) if is_keyed else name)
            is_state = not (is_keyed or callable(value) or isinstance(value, ModuleType))
            if is_state and (library := self._library_with(name, value)):
                self._unpicklable[id(value)] = Route(library, (name,))
            elif not self._can_pickle(value):
                self._unpicklable[id(value)] = path  # for now, in case it holds itself
                if isinstance(value, dict | list | tuple):
                    self._picklable(dict(value.items() if isinstance(value, dict) else enumerate(value)), path, True)
                elif isinstance(value, FunctionType):
                    cells = [each for each in enumerate(value.__closure__ or ()) if each[1] != CellType()]
                    for place, cell in cells:
                        self._picklable({"cell_contents": cell.cell_contents}, path.then("__closure__").then((place,)))
                    self._picklable({"__defaults__": value.__defaults__, "__dict__": vars(value)}, path)
                elif not self._is_library(type(value).__module__.partition(".")[0]) and hasattr(value, "__dict__"):
                    self._picklable(dict(vars(value)), path)
                del self._unpicklable[id(value)]
                if not self._can_pickle(value):
                    self._unpicklable[id(value)] = path
        return members

    def _library_with(self, name: str, value: object) -> str | None:
        """As after `from os import environ`."""
        holders = (key for key, module in list(sys.modules.items()) if namespace(module).get(name) is value)
        return next((key for key in holders if self._is_library(key.partition(".")[0]) and "._" not in key), None)

    def _can_pickle(self, value: object) -> bool:
        try:
            self._pickle(value)
        except InputError:
            raise
        except Exception:
            return False
        return _loads(value) if self._is_library(type(value).__module__.partition(".")[0]) else True

    def _patch_library(self, name: str) -> Iterator[Callable[[], None]]:
        module = sys.modules[name]
        for key, value in list(namespace(module).items()):
            if not isinstance(key, str) or key.startswith("__"):
                continue
            is_named = key in self._mentioned and not key.startswith("_")
            if is_named and isinstance(value, ModuleType):
                self._reach(value.__name__)
            elif self._is_replacement(value) or (is_named and isinstance(value, SCALARS) and name != "sys"):
                yield self._patch(module, name, key, value)
            elif is_named and isinstance(value, type):
                patched = [each for each in vars(value).items() if self._is_replacement(each[1])]
                yield from (self._patch(value, f"{name}.{key}", *each) for each in patched)
            elif is_named and isinstance(value, FunctionType) and value.__name__ != key and self._can_pickle(value):
                yield self._patch(module, name, key, value)

    def _patch(self, owner: object, label: str, key: str, value: object) -> Callable[[], None]:
        if not self._can_pickle(value):
            raise InputError(cannot_send(f"{label}.{key}", value))
        return partial(setattr, owner, key, value)

    def _is_replacement(self, value: object) -> bool:
        """Whether a library's attribute is the user's own code, or a mock."""
        value = value.func if type(value) is partial else value
        if type(value) is FunctionType:
            origin = value.__globals__.get("__name__")
        else:
            origin = vars(value if type(value) is type else type(value)).get("__module__")
        if not isinstance(origin, str) or origin not in sys.modules:
            return False
        is_mock = any(each.__name__ == "NonCallableMock" for each in type(value).__mro__)
        return is_mock or not self._is_library(origin.partition(".")[0])

    def _guards(self) -> Iterator[Callable[[], None]]:
        """Code that finds modules by their names may come to one that was not sent."""
        if self._mentioned & _FINDS_MODULES_BY_NAME:
            for name, module in list(sys.modules.items()):
                if name not in self._reached and file_of(module) and self._is_own(name):
                    yield partial(after_import, name, partial(refuse_if_changed, outline_of(module)))

    def _reach(self, name: str) -> None:
        if name in sys.modules and self._is_importable(name.partition(".")[0]):
            self._reached[name] = None

    def _reach_packages_of(self, name: str) -> None:
        """A package that only holds its modules has nothing to send, and would lead to all tests of a suite."""
        while (name := name.rpartition(".")[0]) in sys.modules:
            members = members_of(sys.modules[name])
            if any(not _is_submodule(name, key, value) for key, value in members.items()):
                self._reach(name)

    def _send_by_value(self, name: str) -> None:
        if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])

    def _reduce(self, value: Any) -> Any:
        """None leaves it to cloudpickle."""
        kind = type(value)
        if path := self._unpicklable.get(id(value)):
            return own_copy, (path, kind.__name__, cannot_send(str(path), value))
        if kind is CodeType:  # findings name its file, which some releases of cloudpickle erase
            return marshal.loads, (marshal.dumps(value),)
        if kind is _Namespace:
            return vars, (value.module,)
        if kind is CellType:
            return new_cell, (), None if value == CellType() else (value.cell_contents,), None, None, fill_cell
        if kind is _CACHED and not self._is_library(value.__module__.partition(".")[0]):
            return cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ModuleType):
            return self._reduce_module(value)
        if kind is FunctionType:
            return self._reduce_function(value)
        if isinstance(value, type):
            if "<locals>" in value.__qualname__ and value.__module__ == "ctypes":  # it would pickle, and not load
                raise pickle.PicklingError("it holds a library of ctypes")
            self._note_owner(value.__module__)
        return resources.reduce(value)

    def _note_owner(self, module: str | None) -> None:
        if module and not self._is_importable(module.partition(".")[0]):
            self._send_by_value(module)
        elif module and module != self._home and self._is_own(module):
            self._reach(module)

    def _reduce_module(self, module: ModuleType) -> Any:
        name = module.__name__
        if sys.modules.get(name) is module and name not in self._by_value and self._is_importable(name.split(".")[0]):
            self._reach(name)
            return importlib.import_module, (name,)
        self._send_by_value(name)
        return None

    def _reduce_function(self, function: FunctionType) -> Any:
        name = function.__globals__.get("__name__", "")
        is_in_own = self._is_own(name) and namespace(sys.modules[name]) is function.__globals__
        if is_in_own or name not in sys.modules or not self._is_library(name.partition(".")[0]):
            self._read(function.__code__, function.__globals__.get("__package__") or "")
        if not is_in_own or (name == self._home and name not in self._reached and name[:8] != "commsim."):
            self._note_owner(function.__module__)
            return None
        home = self._namespaces.setdefault(name, _Namespace(sys.modules[name]))
        keys = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__")
        state = {key: getattr(function, key) for key in (*keys, "__annotations__")}
        return new_function, (function.__code__, home, function.__closure__), state, None, None, set_all

    def _read(self, code: CodeType, package: str) -> None:
        """Note the names that the job's code uses, and the modules that it imports as it runs."""
        self._mentioned.update(code.co_names)
        steps = list(dis.get_instructions(code)) if _IMPORT in code.co_code[::2] else []
        steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opcode == _IMPORT:
                with suppress(ImportError):
                    name = resolve_name("." * level.argval + step.argval, package)
                    for each in (name, *(f"{name}.{member}" for member in names.argval or ())):
                        self._reach(each)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._read(constant, package)
            elif isinstance(constant, str) and _FINDS_MODULES_BY_NAME.intersection(code.co_names):
                self._reach(constant)


def _is_submodule(package: str, key: str, value: object) -> bool:
    return isinstance(value, ModuleType) and value is sys.modules.get(f"{package}.{key}")


def _loads(value: object) -> bool:
    """Some objects of libraries can be pickled, but not unpickled."""
    if type(value).__module__ in ("builtins", "numpy", "torch"):
        return True
    try:
        pickled = pickle.dumps(value)
    except Exception:
        return True  # it needs cloudpickle, whose loading would change the caller's classes
    try:
        pickle.loads(pickled)
    except Exception:
        return False
    return True


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, reducer: Callable[[Any], Any]) -> None:
        super().__init__(stream)
        self._reducer = reducer

    def reducer_override(self, obj: Any) -> Any:
        return self._reducer(obj) or super().reducer_override(obj)
