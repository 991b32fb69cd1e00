"""Starting a hub's process, and making sure that nothing outlives it.

The hub is a fresh interpreter. A fork of the caller could inherit a lock that another thread holds, and a
daemonic caller may not fork at all.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from ..errors import InputError

_BOOT = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[4:]; "
    "from commsim.runtime.session import main; main(*map(int, sys.argv[1:4]))"
)
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class HubProcess:
    """It imports the engine, and then waits for its orders. `path` becomes its `sys.path`."""

    def __init__(self, path: list[str]) -> None:
        with ExitStack() as ours, ExitStack() as theirs:
            try:
                _fill_closed_streams(theirs)
                orders_in, self.orders = _pipe(theirs, ours)
                self.answers, answers_out = _pipe(ours, theirs)
                lifeline, _ = _pipe(theirs, ours)
                passed = [end.fileno() for end in (orders_in, answers_out, lifeline)]
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOT, *map(str, passed), *path],
                    stdin=subprocess.DEVNULL,
                    env={**os.environ, **_ENVIRONMENT},
                    pass_fds=passed,
                    start_new_session=True,
                )
            except OSError as error:
                raise InputError(f"cannot start the job's processes: {error.strerror}; see `ulimit -a`") from None
            self._pipes = ours.pop_all()

    def obituary(self) -> str:
        """For one that has stopped answering."""
        if (code := self._process.wait()) == -signal.SIGKILL:
            return "the hub's process was killed (SIGKILL); if nobody did that, the machine ran out of memory"
        return f"the hub's process ended unexpectedly, with exit status {code}"

    def close(self) -> None:
        """The hub leads a process group that holds the ranks, and whatever they started."""
        with self._pipes:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


_ahead: list[HubProcess] = []


@contextmanager
def start_ahead(is_wanted: bool) -> Iterator[None]:
    """Start the block's first hub at once. Until it is taken, the block must keep its `sys.path` and environment."""
    if is_wanted:
        with suppress(InputError):  # the second attempt reports it
            _ahead.append(HubProcess(search_path()))
    try:
        yield
    finally:
        while _ahead:
            _ahead.pop().close()


def take_hub(path: list[str]) -> HubProcess:
    return _ahead.pop() if _ahead else HubProcess(path)


def search_path() -> list[str]:
    return [str(entry) for entry in sys.path]


def working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise InputError("the working folder has been removed; change to another") from None


def _fill_closed_streams(cleanup: ExitStack) -> None:
    """A daemon may have closed descriptors 0 to 2. A pipe must not get one, and the hub must inherit all three."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        cleanup.callback(os.close, spare)
        os.set_inheritable(spare, True)
    os.close(spare)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    read_end, write_end = os.pipe()
    return reader.enter_context(open(read_end, "rb")), writer.enter_context(open(write_end, "wb"))
