"""Which files a job reads, so that `replay` can say which of them have changed."""

import fcntl
import os
import sys
from importlib.util import source_from_cache
from typing import Any

from .hostcode.imports import is_users

_READ, _WRITTEN = b"r", b"w"


class OpenedFiles:
    """Made in the hub before the job is loaded. The ranks inherit it, and all append to one nameless file."""

    def __init__(self) -> None:
        self._notes = notes = os.memfd_create("inputs")
        fcntl.fcntl(notes, fcntl.F_SETFL, os.O_APPEND)
        seen: set[bytes] = set()

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
                is_written = arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
                note = (_WRITTEN if is_written else _READ) + os.fsencode(os.path.abspath(arguments[0])) + b"\0"
                if note not in seen:
                    seen.add(note)
                    os.write(notes, note)

        sys.addaudithook(hear)

    def inputs(self) -> set[str]:
        """The user's modules, and the files that the job read and did not write itself. Builds are not among them."""
        from ..frontends.cpp.build_cache import cache_root  # which a run that is not saved may never need

        notes = os.pread(self._notes, os.fstat(self._notes).st_size, 0).split(b"\0")
        read, written = ({os.fsdecode(n[1:]) for n in notes if n[:1] == mode} for mode in (_READ, _WRITTEN))
        modules = {vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")}
        paths = {_source(path) for path in read} - written | {path for path in modules if isinstance(path, str)}
        builds = os.path.join(os.path.abspath(cache_root()), "")
        return {path for path in paths if is_users(path) and os.path.isfile(path) and not path.startswith(builds)}


def _source(path: str) -> str:
    try:
        return source_from_cache(path) if path.endswith(".pyc") else path
    except ValueError:
        return path
