"""The files and logging handlers that a job has open."""

import ctypes
import fcntl
import gc
import io
import os
import stat
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
from typing import Any

ANY_FILE: type = io.IOBase.__mro__[1]  # unlike `io.IOBase`, a real base class of every file
_LAYERS = (io.TextIOBase, object, io.BufferedReader | io.BufferedWriter | io.BufferedRandom, io.RawIOBase)


def open_files() -> list[Any]:
    """Those made since the last `gc.freeze()`. A file comes before the file that it writes into."""
    files = instances_of(ANY_FILE)
    return sorted(files, key=lambda file: max(n for n, layer in enumerate(_LAYERS) if _is_in(file, layer)))


def instances_of(base: type) -> list[Any]:
    """Those made since the last `gc.freeze()`."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, base)}
    return [*compress(objects, map(kinds.__contains__, map(type, objects)))] if kinds else []


def _is_in(file: object, layer: Any) -> bool:
    return not isinstance(file, io.TextIOBase) if layer is object else isinstance(file, layer)


def is_open(file: Any) -> bool:
    with suppress(Exception):  # it was detached from its file, or is of the job's own class
        return not file.closed
    return True


def has_logs_to_close() -> bool:
    """Whether `logging.shutdown` would do more than flush."""
    return any(type(each).close is not sys.modules["logging"].Handler.close for each in _log_handlers())


def _log_handlers() -> list[Any]:
    logging = sys.modules.get("logging")
    return [*filter(None, (reference() for reference in reversed(logging._handlerList)))] if logging else []


def flush(files: Iterable[Any]) -> None:
    """With them the logging handlers, the standard streams and C's own buffers."""
    for each in (*_log_handlers(), *files, sys.stdout, sys.stderr):
        with suppress(Exception):  # it is closed; or it cannot be written, which closing it will report
            each.flush()
    ctypes.CDLL(None).fflush(None)


def flush_prints() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # nobody reads it, or the job has closed it
            stream.flush()


def close(files: Iterable[Any]) -> list[str]:
    """Returns what went wrong, for each file that has lost data."""
    failures = []
    for file in files:
        try:
            file.close()
        except BrokenPipeError:
            pass
        except OSError as error:
            failures.append(f"{getattr(file, 'name', 'a file')}: {error.strerror}")
        except ValueError:  # it was detached from its file
            pass
        except Exception:
            traceback.print_exc()
    return failures


def read_separately(files: Iterable[Any]) -> None:
    """Forked processes share a file's position. That suits writers, but each reader needs its own."""
    for file in files:
        if type(file) is io.FileIO and not file.closed and not file.writable():
            with suppress(OSError):  # it can no longer be opened, so it stays shared
                descriptor = file.fileno()
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    own = os.open(f"/proc/self/fd/{descriptor}", fcntl.fcntl(descriptor, fcntl.F_GETFL))
                    os.lseek(own, file.tell(), os.SEEK_SET)
                    os.dup2(own, descriptor, inheritable=False)
                    os.close(own)
