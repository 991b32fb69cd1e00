"""Running the compiler and its companions. No command goes through a shell."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

from ...errors import InputError

_sigchld_lock = Lock()
_KILLED_CHILD = re.compile(
    r"^\S+: (?:fatal|internal compiler) error: (?:.* signal terminated program|\S+ terminated with signal) .*",
    re.MULTILINE,
)
_AFTER_SIGNAL = 128  # what a shell adds to the signal's number


class Killed(InputError):
    """A tool was ended from outside, as by Ctrl-C or for lack of memory. That says nothing about its input."""


class Output(NamedTuple):
    status: int
    text: str
    stderr: str

    @property
    def is_ok(self) -> bool:
        return self.status == 0


def find_tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise InputError(
            f"C++ kernels need the compiler g++ and its binutils, but there is no `{name}` on PATH; "
            "install it, as with `apt-get install g++`"
        )
    return path


def run_tool(
    name: str, *arguments: str, stdin: str = "", folder: str | None = None, environment: Mapping[str, str] | None = None
) -> Output:
    output = run_program([find_tool(name), *arguments], stdin.encode(), folder, environment)
    child = _KILLED_CHILD.search(output.stderr)
    if not output.is_ok and (child or not 0 < output.status <= _AFTER_SIGNAL):
        reason = child[0] if child else f"signal {abs(output.status) % _AFTER_SIGNAL}"
        raise Killed(f"`{name}` was ended before it had finished ({reason}); run the job again")
    return output


def run_program(
    command: list[str], stdin: bytes, folder: str | None = None, environment: Mapping[str, str] | None = None
) -> Output:
    """`environment` is added to this process's."""
    variables = {**os.environ, "LC_ALL": "C", **(environment or {})}
    try:
        with _default_sigchld():
            done = subprocess.run(command, input=stdin, capture_output=True, cwd=folder, env=variables)
    except OSError as error:
        raise InputError(f"cannot run `{command[0]}`: {error.strerror}; install g++ again") from None
    return Output(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr))


@contextmanager
def _default_sigchld() -> Iterator[None]:
    """While SIGCHLD is ignored, every child seems to succeed. Python's own `signal` works on the main thread only."""
    if signal.getsignal(signal.SIGCHLD) != signal.SIG_IGN:
        yield
        return
    with _sigchld_lock:
        ctypes.CDLL(None).signal(signal.SIGCHLD, ctypes.c_void_p(signal.SIG_DFL))
        try:
            yield
        finally:
            ctypes.CDLL(None).signal(signal.SIGCHLD, ctypes.c_void_p(signal.SIG_IGN))


def read_tool(name: str, *arguments: str, stdin: str = "") -> str:
    """The output of a tool that has no reason to fail."""
    output = run_tool(name, *arguments, stdin=stdin)
    if not output.is_ok:
        raise InputError(f"`{name}` fails: {output.stderr.strip()}")
    return output.text
