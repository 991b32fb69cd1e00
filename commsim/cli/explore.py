"""`commsim explore`."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from ..errors import InputError
from ..scenario.request import Request
from . import options
from .output import conclude
from .perform import Series, perform

_CONNECT_SECONDS = 5


@click.command(cls=options.RequestCommand, epilog=options.TARGET)
@options.with_request
@click.option("--schedules", default=16, metavar="K", help="How many: early, late, then random ones; 16 by default.")
@click.option("--dask", metavar="ADDRESS", help="Spreads them over this Dask scheduler's workers.")
@options.out
@options.patch
@options.no_fixes
@options.sarif
@options.as_json
def explore(
    request: Request,
    schedules: int,
    dask: str | None,
    out: str | None,
    patch: Path | None,
    no_fixes: bool,
    sarif: Path | None,
    as_json: bool,
) -> None:
    """Run a job under many schedules, and merge the findings.

    Each schedule runs the whole job again, with the host's code, its prints and its files. After the first, its
    launches are repeated in other orders as by `run`, but in up to twice K of them. With --schedule, only that kind is
    tried, with K seeds.

    With --dask, every worker needs the same Python and commsim, and the job's files at the same paths. A schedule whose
    worker dies is run again on another. It needs the `dask` extra.
    """
    with nullcontext() if dask is None else _cluster(dask) as executor:
        verdict = perform(
            request, Series(as_json, bool(patch) or not no_fixes), out=out, schedules=schedules, executor=executor
        )
    conclude(verdict, as_json, sarif, patch)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import get_address_host_port
    except ImportError:
        raise InputError("--dask needs Dask: pip install 'commsim[dask]'") from None
    logging.getLogger("distributed.client").disabled = True  # it would add tracebacks to the messages below
    try:
        get_address_host_port(address)
    except ValueError:
        raise InputError(f"--dask: `{address}` is no address; write it as tcp://HOST:PORT") from None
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
        except CancelledError:
            raise InputError(f"--dask: the scheduler at {address} went away, or cancelled the schedules") from None
