"""A job's Python code, from its import in the hub to its exit in each rank.

The job is imported once, and the ranks are forked from that. A fork copies no thread, so if the import leaves one
running, each rank imports the job again for itself.
"""

import atexit
import contextlib
import gc
import sys
import threading
import typing
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import takewhile
from types import FunctionType
from typing import Any

from ...log.stacks import read_ahead
from ...waits.variables import names_in
from ..job import Program
from . import files
from .generators import Generators
from .imports import file_of, is_jobs_code, is_users, namespace

_REMOVERS = ("shutil", "os", "posix", "pathlib", "tempfile")


class JobCode:
    def __init__(self, load: Callable[[], Program]) -> None:
        self._load = load
        self._generators = Generators()
        self._modules: dict[str, dict[str, object]] = {}
        self._mark_imports()
        self._removals = ExitStack()
        self._files: list[Any] = []
        self._globals: dict[str, dict[str, object]] = {}
        self._has_threads = False
        self._own_handlers = 0  # those for the exit that are not the job's

    def load(self) -> Program:
        """In the hub. What the import makes on disk is shared by all ranks and runs, so only the hub removes it."""
        register = atexit.register

        def register_in_its_place(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
            if getattr(function, "__module__", None) not in _REMOVERS:
                return register(function, *args, **kwargs)
            self._removals.callback(_quietly, partial(function, *args, **kwargs))
            return function

        atexit.register, known, handlers = register_in_its_place, set(sys.modules), atexit._ncallbacks()
        try:
            return self._load()
        finally:
            atexit.register, self._own_handlers = register, handlers - atexit._ncallbacks()
            self._files = files.open_files()
            _read_ahead(sys.modules.keys() - known)
            self._has_threads = threading.active_count() > 1
            for finalizer in _finalizers():
                finalizer.atexit = False
                self._removals.callback(_quietly, finalizer)

    def unload(self) -> None:
        """In the hub, after the last run."""
        files.flush(self._files)
        self._removals.close()

    def before_fork(self) -> None:
        files.flush(self._files)  # or else every rank would write what is in the buffers
        self._generators.before_fork()
        self._globals = {name: dict(found) for name, found in self._namespaces().items()}
        getattr(typing, "_cleanups", []).clear()  # or else nanobind's exit handler walks typing's caches in every rank

    def enter_rank(self, rank: int) -> None:
        self._generators.enter_rank(rank)
        files.read_separately(self._files)
        self._own_handlers += atexit._ncallbacks()
        gc.freeze()

    def in_rank(self, program: Program) -> Program:
        """The program that a rank runs, given the hub's."""
        if not self._has_threads:
            return program
        for name in self._globals:
            del sys.modules[name]
        self._globals, self._files = {}, []
        logging = sys.modules.get("logging")
        atexit._clear()
        weakref.finalize._registered_with_atexit = False  # type: ignore[attr-defined]
        if logging:
            atexit.register(logging.shutdown)
            for logger in (logging.root, *logging.root.manager.loggerDict.values()):
                logger.handlers = []
        return self._load()

    def flush(self) -> None:
        files.flush([*files.open_files(), *self._files])

    def has_work_at_exit(self) -> bool:
        """Whether `leave_rank` would run the job's code, or take something from it."""
        has_files = any(map(files.is_open, (*self._files, *files.open_files())))
        has_handlers = atexit._ncallbacks() != self._own_handlers or _finalizers() or files.has_logs_to_close()
        return bool(has_files or has_handlers or self._made())

    def leave_rank(self) -> list[str]:
        """Do what Python does as it exits. Returns the files that have lost data.

        Its own finalisation is not used: that touches every page which the rank shares with the hub, and destroys
        what belongs to all ranks.
        """
        if threading.active_count() > 1:  # after it no thread pool starts, which a standby needs to compile a fix
            vars(threading)["_shutdown"]()
        atexit._run_exitfuncs()
        made = self._made()
        held = files.open_files()  # they are closed last, where a failure can be told
        for found, key in reversed(made):
            found[key] = None  # so that objects such as a ZipFile write their end
        if made:
            gc.collect()
        files.flush(())
        return files.close([*files.open_files(), *held, *self._files])

    def _made(self) -> list[tuple[dict[str, object], str]]:
        """The global variables that the rank has set."""
        return [
            (found, key)
            for name, found in self._namespaces().items()
            for key, value in found.items()
            if value is not self._globals.get(name, {}).get(key) and not callable(value) and not namespace(value)
        ]

    def _namespaces(self) -> dict[str, dict[str, object]]:
        """Those of the job's own modules."""
        for name in [*takewhile(__name__.__ne__, reversed(sys.modules))][::-1]:
            if _is_jobs(name, file_of(module := sys.modules.get(name))):
                self._modules[name] = namespace(module)
        self._mark_imports()
        return {name: found for name, found in self._modules.items() if name in sys.modules}

    def _mark_imports(self) -> None:
        """Later ones follow this module in `sys.modules`. A look at all would copy many pages that ranks share."""
        sys.modules[__name__] = sys.modules.pop(__name__)


def _read_ahead(modules: set[str]) -> None:
    """What every rank would work out about the job's code is done once, and they share its pages."""
    read_ahead(contextlib.__file__)  # which is on the stack of every kernel that it decorates
    for module in map(sys.modules.get, modules):
        if (file := file_of(module)).endswith(".py") and is_jobs_code(file):
            read_ahead(file)
            values = [*namespace(module).values()]
            for function in (*values, *(each for kind in values if type(kind) is type for each in vars(kind).values())):
                if type(function) is FunctionType:
                    names_in(function.__code__)


def _finalizers() -> list[Any]:
    """Those for the exit. They all share one handler of `atexit`."""
    return [each for each in [*vars(weakref.finalize)["_registry"]] if each.atexit]


def _is_jobs(name: str, file: str) -> bool:
    return file.endswith(".py") and is_users(file) and name.partition(".")[0] != "commsim"


def _quietly(removal: Callable[[], object]) -> None:
    with suppress(OSError):  # the job has removed it already
        removal()
