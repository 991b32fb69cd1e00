"""Starting a hub's process, and making sure that nothing outlives it.

The hub is a fresh interpreter, or a fork of one. A fork of the caller could inherit a lock that another thread holds,
and a daemonic caller may not fork at all.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, Self

from ..errors import InputError, InternalError
from .signals import GRACE_SECONDS, STOP

if TYPE_CHECKING:
    from .hub_template import ForkedHub

_BOOT = "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; from commsim.runtime.session import main; "
_HUB = "main({}, {}, {})"
_TEMPLATE = "from commsim.runtime.hub_template import serve; serve({}, main, %r)"
_WITH_STACK_LIMIT = ("/bin/sh", "-c", 'ulimit -S -s 65536 && exec "$@"', "sh")
"""Without one, Linux puts a process's libraries among the addresses that C++ kernels use for the device."""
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
                orders_in, self._orders = _pipe(theirs, ours)
                self.answers, answers_out = _pipe(ours, theirs)
                lifeline, _ = _pipe(theirs, ours)
                passed = [end.fileno() for end in (orders_in, answers_out, lifeline)]
                forked = _templates[0].fork(passed, path) if _templates else None
                self._process = forked or _interpreter(_HUB, passed, path)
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
                self.stop()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(2 * GRACE_SECONDS)
        finally:
            self.close()

    def send(self, orders: bytes) -> None:
        """If it has died, its answers end."""
        try:
            self._orders.write(orders)
            self._orders.flush()
        except BrokenPipeError:
            with suppress(BrokenPipeError):
                self._orders.close()

    def stop(self) -> None:
        self._process.send_signal(STOP)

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


class _Template:
    """The caller's side of `hub_template`."""

    def __init__(self, cleanup: ExitStack, programs: tuple[str, ...]) -> None:
        import socket  # which a single job does not need

        self._start_up = _start_up_variables()
        self._socket, theirs = map(cleanup.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        with theirs:
            process = _interpreter(_TEMPLATE % (programs,), [theirs.fileno()], search_path(), subprocess.DEVNULL)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)

    def fork(self, pipes: list[int], path: list[str]) -> "ForkedHub | None":
        """None if it has died, or if a fresh interpreter would start in another way."""
        from .hub_template import ForkedHub

        with suppress(ConnectionError, EOFError):
            if _start_up_variables() == self._start_up:
                return ForkedHub(self._socket, pipes, path, {**os.environ, **_ENVIRONMENT})
        return None


_running: set[HubProcess] = set()
_ahead: list[HubProcess] = []
_templates: list[_Template] = []


@contextmanager
def warm_start() -> Iterator[None]:
    """Jobs within this block start several times faster, from one idle process that ends with the block.

    They have the `ulimit` and `umask` that held when the block began.
    """
    with warm_start_for():
        yield


@contextmanager
def warm_start_for(*programs: str) -> Iterator[None]:
    """`warm_start`, for jobs that all run those of the shipped programs."""
    with ExitStack() as cleanup:
        with suppress(OSError), ExitStack() as streams:  # the first job reports a shortage
            _fill_closed_streams(streams)
            if not _templates:
                _templates.append(_Template(cleanup, programs))
                cleanup.callback(_templates.clear)
        yield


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


def stop_hubs() -> None:
    """End the jobs that other threads are running. Each of them gets an `InternalError`."""
    for hub in list(_running):
        hub.stop()


def take_hub(path: list[str]) -> HubProcess:
    return _ahead.pop() if _ahead else HubProcess(path)


def search_path() -> list[str]:
    return [str(entry) for entry in sys.path]


def working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise InputError("the working folder has been removed; change to another") from None


def _interpreter(
    call: str, descriptors: list[int], path: list[str], output: int | None = None
) -> "subprocess.Popen[bytes]":
    has_stack_limit = resource.getrlimit(resource.RLIMIT_STACK)[0] != resource.RLIM_INFINITY
    return subprocess.Popen(
        [
            *(() if has_stack_limit else _WITH_STACK_LIMIT),
            sys.executable,
            "-P",
            "-c",
            _BOOT + call.format(*descriptors),
            *path,
        ],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env={**os.environ, **_ENVIRONMENT},
        pass_fds=descriptors,
        start_new_session=True,
    )


def _start_up_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "LC_", "LANG"))}


def _fill_closed_streams(cleanup: ExitStack) -> None:
    """A daemon may have closed descriptors 0 to 2. A pipe must not get one, and the hub must inherit all three."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        cleanup.callback(os.close, spare)
        os.set_inheritable(spare, True)
    os.close(spare)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    read_end, write_end = os.pipe()
    return reader.enter_context(open(read_end, "rb")), writer.enter_context(open(write_end, "wb"))
