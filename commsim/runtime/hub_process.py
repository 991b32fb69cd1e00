"""Starting a hub's process, and making sure that nothing outlives it.

The hub is a fresh interpreter. A fork of the caller could inherit a lock that another thread holds, and a
daemonic caller may not fork at all.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, Self

from ..errors import InputError, InternalError
from .signals import GRACE_SECONDS, STOP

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
        _running.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        """After Ctrl-C or another exception in the caller, the ranks get time to end. A second one kills them."""
        try:
            if error is not None and not isinstance(error, InputError | InternalError):
                self._process.send_signal(STOP)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(2 * GRACE_SECONDS)
        finally:
            self.close()

    def signal_all(self, number: int) -> None:
        """The hub leads a process group that holds the ranks, and whatever they started."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def exit_reason(self) -> str:
        """For one that has stopped answering."""
        if (code := self._process.wait()) == -signal.SIGKILL:
            return "the hub's process was killed (SIGKILL); if nobody did that, the machine ran out of memory"
        return "the hub's process ended unexpectedly" + (f", with exit status {code}" if code else "")

    def close(self) -> None:
        _running.discard(self)
        with self._pipes:
            self.signal_all(signal.SIGKILL)
            self._process.wait()


_running: set[HubProcess] = set()
_ahead: list[HubProcess] = []


@contextmanager
def suspending_hubs() -> Iterator[None]:
    """Pass Ctrl-Z and `fg` on to the hubs, which are outside the terminal's process group."""

    def suspend(*_: object) -> None:
        for hub in list(_running):
            hub.signal_all(signal.SIGSTOP)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)  # which returns when this process is continued
        signal.signal(signal.SIGTSTP, suspend)
        for hub in list(_running):
            hub.signal_all(signal.SIGCONT)

    is_ours = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL
    )
    if is_ours:
        signal.signal(signal.SIGTSTP, suspend)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)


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
