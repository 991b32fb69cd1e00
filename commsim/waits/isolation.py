"""Keeping a forked copy of a rank from being seen outside the job: it prints nothing, and changes no file."""

import builtins
import io
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_REFUSED = frozenset((
    "os.chmod", "os.exec", "os.link", "os.posix_spawn", "os.remove", "os.rename", "os.rmdir", "os.symlink",
    "os.system", "os.truncate", "socket.bind", "socket.connect", "socket.sendto", "sqlite3.connect",
))  # fmt: skip
_OWN: set[int] = set()


class Forbidden(BaseException):
    """A kernel tried to change something outside the job, so its copy goes no further."""


def keep_open(descriptor: int) -> None:
    """For a file of commsim's own, which replays read."""
    _OWN.add(descriptor)


def close_outside(kept: Collection[int]) -> None:
    """Every other descriptor then leads nowhere, with all that is buffered for it."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in kept and descriptor not in _OWN and descriptor != nowhere:
            with suppress(OSError):
                os.dup2(nowhere, descriptor)


@cache
def forbid_writing() -> None:
    """What a kernel writes to a file goes nowhere. Any other change to the outside is `Forbidden`."""
    open_file, open_descriptor = io.open, os.open

    def harmless_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        is_written = not isinstance(file, int) and set(mode) & set("wax+")
        return open_file(os.devnull if is_written else file, mode.replace("x", "w"), *args, **kwargs)

    def harmless_os_open(path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        if flags & _WRITING:
            return open_descriptor(os.devnull, os.O_RDWR)
        return open_descriptor(path, flags, *args, **kwargs)

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        is_written = event == "open" and arguments[2] & _WRITING and not isinstance(arguments[0], int)
        is_program = event == "subprocess.Popen" and os.path.basename(arguments[0]) != "addr2line"
        if event in _REFUSED or (is_written and arguments[0] != os.devnull) or is_program:
            raise Forbidden

    vars(builtins)["open"] = vars(io)["open"] = harmless_open
    vars(os)["open"] = harmless_os_open
    sys.dont_write_bytecode = True
    sys.stdout = sys.stderr = open_file(os.devnull, "w")  # a thread of the rank may have held the old ones' locks
    sys.addaudithook(refuse)
