"""What a script sets up at its top and pickle refuses: open files, pools, locks and logging. The hub makes its own."""

import builtins
import fcntl
import io
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from .imports import after_import

_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.FileIO)
_LOCK, _RLOCK = type(threading.Lock()), type(threading.RLock())


def reduce(value: Any) -> Any:
    """As `__reduce__` would; None for any other kind of object."""
    kind = type(value)
    for name in ("stdout", "stderr"):
        if value is getattr(sys, name) or value is getattr(sys, f"__{name}__"):
            return getattr, (sys, name)
    if kind in _FILES and not value.closed and os.path.isfile(path := _path_of(value.fileno())):
        text = {"encoding": value.encoding, "errors": value.errors} if kind is io.TextIOWrapper else {}
        if not value.writable():
            return _reopen, (path, "r" if text else "rb", value.tell(), text)
        if not value.readable():
            value.flush()
            with suppress(OSError):  # from now on the caller writes after whatever the ranks have written
                fcntl.fcntl(value, fcntl.F_SETFL, fcntl.fcntl(value, fcntl.F_GETFL) | os.O_APPEND)
            return _reopen, (path, "a" if text else "ab", value.tell(), text)
    if kind is ThreadPoolExecutor:
        start = (getattr(value, "_initializer", None), getattr(value, "_initargs", ()))
        return ThreadPoolExecutor, (value._max_workers, value._thread_name_prefix, *start)
    if kind is _RLOCK or (kind is _LOCK and not value.locked()):
        return _new_lock, (kind is _RLOCK,)
    if value is vars(random)["_inst"]:  # as after `from random import shuffle`
        return getattr, (random, "_inst")
    if (legacy := sys.modules.get("numpy.random.mtrand")) and value is legacy._rand:
        return getattr, (legacy, "_rand")
    return None


def _reopen(path: str, mode: str, position: int, options: dict[str, Any]) -> object:
    file = open(path, mode, **options)  # noqa: SIM115 - each rank closes it as it ends
    file.seek(position)
    return file


def _new_lock(is_reentrant: bool) -> object:
    return threading.RLock() if is_reentrant else threading.Lock()


def _path_of(descriptor: int | str) -> str:
    return os.readlink(f"/proc/self/fd/{descriptor}")


def written_files() -> list[str]:
    """Those that this process has open for writing."""
    paths = []
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if fcntl.fcntl(int(descriptor), fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                paths.append(_path_of(descriptor))
    return paths


@contextmanager
def appending_to(paths: list[str]) -> Iterator[None]:
    """A module that is imported a second time must not empty the file that it opened the first time."""
    real_open = builtins.open

    def open_without_emptying(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        is_held = not isinstance(file, int) and os.fsdecode(os.path.realpath(file)) in paths
        return real_open(file, mode.replace("w", "a").replace("x", "a") if is_held else mode, *args, **kwargs)

    builtins.open = io.open = open_without_emptying
    try:
        yield
    finally:
        builtins.open = io.open = real_open


def torch_setup() -> Iterator[Callable[[], None]]:
    """Gives the hub the caller's default dtype, which scripts often set at their top."""
    if torch := sys.modules.get("torch"):
        dtype = str(torch.get_default_dtype()).removeprefix("torch.")
        yield partial(after_import, "torch", partial(_set_default_dtype, dtype))


def _set_default_dtype(name: str, torch: Any) -> None:
    torch.set_default_dtype(getattr(torch, name))


def logging_setup() -> Callable[[], None]:
    """Gives the hub the caller's logging levels, and its handlers for files and for the standard streams."""
    setup = {}
    if logging := sys.modules.get("logging"):
        for name, logger in [("", logging.root), *logging.root.manager.loggerDict.items()]:
            handlers = [found for each in getattr(logger, "handlers", ()) if (found := _handler(logging, each))]
            if handlers or getattr(logger, "level", 0) not in (0, logging.WARNING):
                setup[name] = logger.level, logger.propagate, handlers
    return partial(_set_up_logging, setup)


def _handler(logging: Any, handler: Any) -> tuple[object, int, object] | None:
    handler.flush()
    formatter = handler.formatter if type(handler.formatter) is logging.Formatter else None
    if isinstance(handler, logging.FileHandler) and os.path.isfile(handler.baseFilename) and handler.stream:
        return handler.stream, handler.level, formatter
    if type(handler) is logging.StreamHandler and handler.stream in (sys.stdout, sys.stderr):
        return handler.stream, handler.level, formatter
    return None


def _set_up_logging(setup: dict[str, tuple[int, bool, list[tuple[Any, int, Any]]]]) -> None:
    import logging

    for name, (level, propagates, handlers) in setup.items():
        logger = logging.getLogger(name)
        logger.setLevel(level)
        logger.propagate = propagates
        for stream, handler_level, formatter in () if logger.handlers else handlers:  # the import may have added them
            logger.addHandler(handler := logging.StreamHandler(stream))
            handler.setLevel(handler_level)
            handler.setFormatter(formatter)
