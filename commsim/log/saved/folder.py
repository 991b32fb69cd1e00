"""The folder of a saved run: what may be replaced, and how its files are written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from ...errors import InputError
from .schema import FILES, FORMAT, MANIFEST, MARK, PARTIAL, SIBLING, Stamp

_MOST_NAMED = 3


def check_free(folder: Path) -> None:
    """Refuse a folder unless it is new, or holds only earlier saved runs."""
    with _explained(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"cannot save the run in {folder}: it is a file; name a new or empty folder")
        if strangers := sorted(str(path.relative_to(folder)) for path in _strangers(folder)):
            named = ", ".join(strangers[:_MOST_NAMED]) + (", ..." if len(strangers) > _MOST_NAMED else "")
            raise InputError(
                f"will not overwrite {folder}: it holds something other than a saved run ({named}); "
                "name a new or empty folder"
            )


def clear(folder: Path) -> None:
    """Make the folder exist and be empty. The manifest goes last, so that a rest is still known as a run."""
    check_free(folder)
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(folder.iterdir(), key=lambda path: path.name == MANIFEST):
            if path.is_dir():
                clear(path)
                path.rmdir()
            else:
                path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all. A link in its place is replaced, not followed."""
    partial = path.with_name(path.name + PARTIAL)
    with _explained(path):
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
    return InputError(f"cannot write {path}: {error.strerror}; make room there, or choose another folder")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from None


def _strangers(folder: Path) -> Iterator[Path]:
    """A folder within counts as part of the run only if it is a run that `explore` or a case file put there."""
    is_run = _stamp(folder) == Stamp(MARK, FORMAT)
    for path in folder.iterdir() if folder.exists() else ():
        if not path.is_dir():
            if not (is_run and path.name.removesuffix(PARTIAL) in FILES):
                yield path
        elif is_run and path.name.startswith(SIBLING) and not path.is_symlink():
            yield from _strangers(path)
        else:
            yield path


def _stamp(folder: Path) -> Stamp | None:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Stamp)
    except (OSError, ValueError):
        return None
