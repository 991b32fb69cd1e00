"""The caller's side: send a job to a hub, and listen to it."""

import io
import linecache
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from ..errors import InternalError
from .hub_process import HubProcess, search_path, suspending_hubs, take_hub, working_folder
from .job import Job, Outcome, Progress, Stream
from .prompts import Printed, Prompt


@dataclass(frozen=True)
class Parcel:
    """A job, ready to be sent to a hub from this process or any other."""

    runs: int
    path: list[str]
    orders: bytes


def pack(job: Job, home: str | None = None) -> Parcel:
    """`home` names the module of the user's `main`, if the caller holds it."""
    # Sources with no file, such as a notebook's cells, are marked by having no modification time.
    sources = {name: entry for name, entry in list(linecache.cache.items()) if entry[1:2] == (None,)}
    orders = pickle.dumps((sys.argv, working_folder(), sources, pickle.dumps(_held(job, home))))
    return Parcel(len(job.runs), search_path(), orders)


def _held(job: Job, home: str | None) -> Job:
    if home is None:
        return job
    from .hostcode.caller import hold  # which a job that is a file does not need

    return replace(job, load=hold(job.load, home))


def execute(
    parcel: Parcel, on_progress: Callable[[Progress], None] | None = None, prints_to: Stream = "stdout"
) -> list[Outcome]:
    """`prints_to` is where the job's standard output goes."""
    path = [*dict.fromkeys(parcel.path + search_path())]  # an executor's worker may have its libraries elsewhere
    with suspending_hubs(), take_hub(path) as hub:
        return _listen(hub, parcel, on_progress, prints_to)


def pack_and_execute(job: Job, home: str) -> list[Outcome]:
    """The hub starts while the job is packed."""
    with suspending_hubs(), take_hub(search_path()) as hub:
        return _listen(hub, pack(job, home), None, "stdout")


def _listen(
    hub: HubProcess, parcel: Parcel, on_progress: Callable[[Progress], None] | None, prints_to: Stream
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    streams = {1: sys.stdout if prints_to == "stdout" else sys.stderr, 2: sys.stderr}
    relayed = [number for number, each in streams.items() if prints_to != "nowhere" and _is_replaced(each)]
    hub.send(pickle.dumps((prints_to, relayed)) + parcel.orders)
    while len(outcomes) < parcel.runs:
        try:
            message = pickle.load(hub.answers)
        except (EOFError, pickle.UnpicklingError):
            raise InternalError(hub.exit_reason()) from None
        if isinstance(message, BaseException):
            raise message
        if isinstance(message, Outcome):
            outcomes.append(message)
        elif isinstance(message, Printed):
            print(message.text, end="", file=streams[message.descriptor], flush=True)
        elif isinstance(message, Prompt):
            from .debugging.user_side import answer  # which most jobs do not need

            on_progress = None
            answer(message, prints_to, lambda typed: hub.send(pickle.dumps(typed)))
        elif on_progress is not None:
            on_progress(message)
    return outcomes


def _is_replaced(stream: object) -> bool:
    """As in a notebook, or under `redirect_stdout`."""
    try:
        return stream is not None and not (isinstance(stream, io.TextIOWrapper) and stream.fileno() >= 0)
    except ValueError:  # it has no descriptor, or is closed
        return not getattr(stream, "closed", False)


def spread(job: Job, executor: Executor, home: str | None = None) -> Iterator[Outcome]:
    """The job's outcomes in order, each from a hub of its own that one of the executor's workers starts."""
    job = _held(job, home)
    parcels = [
        pack(replace(job, runs=(settings,), wants_outputs=job.wants_outputs and number == 0))
        for number, settings in enumerate(job.runs)
    ]
    with suspending_hubs():
        for outcomes in executor.map(execute, parcels):
            yield from outcomes
