"""The caller's side: start a hub for a job, listen to it, and make sure that nothing outlives it.

The hub is a fresh interpreter. A fork of the caller could inherit a lock that another thread holds, and a
daemonic caller may not fork at all.
"""

import io
import json
import linecache
import marshal
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from threading import Lock
from types import CodeType, FunctionType
from typing import Any, BinaryIO

import cloudpickle

from ..errors import InputError, InternalError
from .job import Job, Outcome, Progress

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from commsim.runtime.session import main; main(*map(int, sys.argv[2:]))"
)
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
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

    def send_by_value(self, name: str) -> None:
        if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # findings name its file, which some releases of cloudpickle erase
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, FunctionType | type) and obj.__module__ and not _is_importable(obj.__module__):
            self.send_by_value(obj.__module__)
        return super().reducer_override(obj)


@cache
def _is_importable(module: str) -> bool:
    """Not so a module that was loaded from its path, as pytest loads tests."""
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
    orders = pickle.dumps((sys.argv, sources, stream.getvalue()))
    return Parcel(len(job.runs), [str(entry) for entry in sys.path], orders)


def execute(
    parcel: Parcel, on_progress: Callable[[Progress], None] | None = None, stdout: int | None = None
) -> list[Outcome]:
    """`stdout` is a descriptor for what the ranks print, if not the caller's own."""
    outcomes: list[Outcome] = []
    with _hub(parcel, stdout) as (answers, process):
        while len(outcomes) < parcel.runs:
            try:
                message = pickle.load(answers)
            except (EOFError, pickle.UnpicklingError):
                raise InternalError(_obituary(process.wait())) from None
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


@contextmanager
def _hub(parcel: Parcel, stdout: int | None) -> Iterator[tuple[BinaryIO, "subprocess.Popen[bytes]"]]:
    with ExitStack() as ours:
        with ExitStack() as theirs:
            try:
                orders_in, orders = _pipe(theirs, ours)
                answers, answers_out = _pipe(ours, theirs)
                lifeline, _ = _pipe(theirs, ours)
                passed = [end.fileno() for end in (orders_in, answers_out, lifeline)]
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOT, json.dumps(parcel.path), *map(str, passed)],
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    env={**os.environ, **_ENVIRONMENT},
                    pass_fds=passed,
                    start_new_session=True,
                )
            except OSError as error:
                raise InputError(f"cannot start the job's processes: {error.strerror}; see `ulimit -a`") from None
            ours.callback(_end, process)
        with suppress(BrokenPipeError), orders:
            orders.write(parcel.orders)
        yield answers, process


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    read_end, write_end = os.pipe()
    return reader.enter_context(open(read_end, "rb")), writer.enter_context(open(write_end, "wb"))


def _end(process: "subprocess.Popen[bytes]") -> None:
    """The hub leads a process group that holds the ranks, and whatever they started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _obituary(code: int) -> str:
    if code == -signal.SIGKILL:
        return "the hub's process was killed (SIGKILL); if nobody did that, the machine ran out of memory"
    return f"the hub's process ended unexpectedly, with exit status {code}"
