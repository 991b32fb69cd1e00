"""How the files of a saved run are written."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from ...errors import InputError, ShortageError
from .schema import PARTIAL

_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all. A link in its place is replaced, not followed."""
    partial = path.with_name(path.name + PARTIAL)
    with explained(path):
        partial.unlink(missing_ok=True)
        try:
            with open(partial, "xb") as file:
                yield file
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(msgspec.json.encode(value) + b"\n")


def cannot_write(path: Path, error: OSError) -> InputError:
    kind = ShortageError if error.errno in _SHORTAGES else InputError
    return kind(f"cannot write {path}: {error.strerror}; make room there, or choose another folder")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from None
