"""The caller's side: send a job to a hub, and listen to it."""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock
from types import CodeType, FunctionType, ModuleType
from typing import Any, BinaryIO

import cloudpickle

from ..errors import InputError, InternalError
from .hub_process import search_path, take_hub, working_folder
from .job import Job, Outcome, Progress, Stream

_registry_lock = Lock()


@dataclass(frozen=True)
class Parcel:
    """A job, ready to be sent to a hub from this process or any other."""

    runs: int
    path: list[str]
    orders: bytes


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the user's code whole, unless the hub can import it."""

    def __init__(self, stream: BinaryIO, cleanup: ExitStack) -> None:
        super().__init__(stream)
        self._cleanup = cleanup
        self._is_importable = cache(_is_importable)  # for this job only, since `sys.path` changes

    def send_by_value(self, name: str) -> None:
        if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # findings name its file, which some releases of cloudpickle erase
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, FunctionType | type | ModuleType):
            module = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
            if module and not self._is_importable(module):
                self.send_by_value(module)
        return super().reducer_override(obj)


def _is_importable(module: str) -> bool:
    """Not so a module that was loaded from its path, as pytest loads tests, or whose folder has left `sys.path`."""
    package = module.partition(".")[0]
    return any(finder.find_spec(package, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))


def pack(job: Job, home: str | None = None) -> Parcel:
    """`home` names the module of the user's `main`. It travels by value, as the caller sees it now."""
    with _registry_lock, ExitStack() as cleanup:
        pickler = _Pickler(stream := io.BytesIO(), cleanup)
        if home and home.partition(".")[0] not in ("commsim", "functools"):
            pickler.send_by_value(home)
        try:
            pickler.dump(job)
        except Exception as error:
            raise InputError(
                f"`main` or its arguments cannot be sent to the ranks ({error}); create such objects inside `main`"
            ) from None
    # Sources with no file, such as a notebook's cells, are marked by having no modification time.
    sources = {name: entry for name, entry in list(linecache.cache.items()) if entry[1:2] == (None,)}
    orders = pickle.dumps((sys.argv, working_folder(), sources, stream.getvalue()))
    return Parcel(len(job.runs), search_path(), orders)


def execute(
    parcel: Parcel, on_progress: Callable[[Progress], None] | None = None, prints_to: Stream = "stdout"
) -> list[Outcome]:
    """`prints_to` is where the job's standard output goes."""
    outcomes: list[Outcome] = []
    path = [*dict.fromkeys(parcel.path + search_path())]  # an executor's worker may have its libraries elsewhere
    with closing(take_hub(path)) as hub:
        with suppress(BrokenPipeError), hub.orders:
            hub.orders.write(pickle.dumps(prints_to) + parcel.orders)
        while len(outcomes) < parcel.runs:
            try:
                message = pickle.load(hub.answers)
            except (EOFError, pickle.UnpicklingError):
                raise InternalError(hub.obituary()) from None
            if isinstance(message, BaseException):
                raise message
            if isinstance(message, Outcome):
                outcomes.append(message)
            elif on_progress is not None:
                on_progress(message)
    return outcomes


def spread(job: Job, executor: Executor, home: str | None = None) -> Iterator[Outcome]:
    """The job's outcomes in order, each from a hub of its own that one of the executor's workers starts."""
    parcels = [
        pack(replace(job, runs=(settings,), wants_outputs=job.wants_outputs and number == 0), home)
        for number, settings in enumerate(job.runs)
    ]
    for outcomes in executor.map(execute, parcels):
        yield from outcomes
