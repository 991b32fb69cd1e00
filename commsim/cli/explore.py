"""`commsim explore`."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from typing import Annotated

from typer import Option

from ..errors import InputError
from ..scenario.request import Request
from . import options
from .output import conclude
from .perform import perform

_CONNECT_SECONDS = 5


def explore(
    target: options.Target,
    schedules: Annotated[int, Option(metavar="K", help="How many: early, late, and then random ones.")] = 16,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spreads them over this Dask scheduler's workers.")
    ] = None,
    ranks: options.Ranks = None,
    schedule: Annotated[
        str | None, Option(metavar="early|late|random", help="Tries this one alone, with K seeds.")
    ] = None,
    seed: options.Seed = None,
    chip: options.Chip = None,
    window_bytes: options.WindowBytes = None,
    assignments: options.Set = None,
    golden: options.Golden = None,
    case: options.Case = None,
    spin_turns: options.SpinTurns = None,
    instruction_limit: options.InstructionLimit = None,
    accept: options.Accept = None,
    fault: options.Fault = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Run a job under many schedules, and merge the findings."""
    request = Request(
        target=target,
        ranks=ranks,
        schedule=schedule,
        seed=seed,
        chip=chip,
        window_bytes=window_bytes,
        set=tuple(assignments or ()),
        golden=golden,
        case=case,
        spin_turns=spin_turns,
        instruction_limit=instruction_limit,
        accept=tuple(accept or ()),
        fault=tuple(fault or ()),
    )
    with nullcontext() if dask is None else _cluster(dask) as executor:
        verdict = perform(request, keeps_stdout=as_json, out=out, schedules=schedules, executor=executor)
    conclude(verdict, as_json)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--dask needs Dask: pip install 'commsim[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--dask: no scheduler answers at {address} ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"--dask: the scheduler at {address} has no workers") from None
        try:
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise InputError("--dask: one schedule killed every worker that ran it; give them more memory") from None
