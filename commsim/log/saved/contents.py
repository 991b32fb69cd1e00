"""Which files in a folder belong to a saved run. Only these are ever deleted."""

import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from . import schema
from .schema import FILES, FORMAT, MANIFEST, MARK, PARTIAL, SIBLING, Stamp

Inventory = Mapping[str, str]
"""The fingerprint of each file of a run, by its path within the run's folder."""

_SAMPLE_BYTES = 1 << 16
_VIEW_SIGNS = {schema.REPORT: b": commsim report</title>", schema.TRACE: b'"otherData":{"time":'}


def is_run(folder: Path) -> bool:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Stamp) == Stamp(MARK, FORMAT)
    except (OSError, ValueError):
        return False


def siblings(folder: Path) -> list[Path]:
    """The folders within a run in which `explore` or a case file put further runs."""
    return [path for path in sorted(folder.iterdir()) if path.name.startswith(SIBLING) and _is_folder(path)]


def run_files(folder: Path) -> Iterator[Path]:
    """All that has the name of a run's file. The result comes first, so that a part of a run never looks finished."""
    paths = [path for path in folder.iterdir() if _has_run_name(path)]
    yield from sorted(paths, key=lambda path: (path.name != schema.RESULT, path.name == MANIFEST, path.name))
    for sibling in siblings(folder):
        yield from run_files(sibling)


def strangers(folder: Path, is_draft: bool = False) -> Iterator[Path]:
    """All that is no part of a run. A draft may have been cut short before it had a manifest."""
    is_ours = is_draft or is_run(folder)
    within = siblings(folder) if is_ours else []
    for path in sorted(folder.iterdir()):
        if path in within:
            yield from strangers(path, is_draft)
        elif not is_ours or path.is_dir() or not _has_run_name(path):
            yield path


def take_inventory(folder: Path) -> Inventory:
    return {str(path.relative_to(folder)): _fingerprint(path) for path in run_files(folder)}


def written_since(inventory: Inventory, folder: Path) -> list[Path]:
    """Files that only have the name of a run's file, such as a job's own `result.json` or a profiler's `trace.json`."""
    return [
        path
        for path in run_files(folder)
        if inventory.get(str(path.relative_to(folder))) != _fingerprint(path) and not _is_view(path)
    ]


def remove_run(folder: Path) -> None:
    """Anything else stays, with the folders that hold it."""
    for path in list(run_files(folder)):
        path.unlink(missing_ok=True)
    _remove_empty_siblings(folder)


def _remove_empty_siblings(folder: Path) -> None:
    for sibling in siblings(folder):
        _remove_empty_siblings(sibling)
        if not any(sibling.iterdir()):
            sibling.rmdir()


def _has_run_name(path: Path) -> bool:
    return path.name.removesuffix(PARTIAL) in FILES


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_view(path: Path) -> bool:
    """Whether `commsim report` or `commsim trace` wrote it, which they may do at any time."""
    if path.name.endswith(PARTIAL):
        return path.name.removesuffix(PARTIAL) in _VIEW_SIGNS
    if path.name not in _VIEW_SIGNS or not path.is_file():
        return False
    with open(path, "rb") as file:
        return _VIEW_SIGNS[path.name] in file.read(_SAMPLE_BYTES)


def _fingerprint(path: Path) -> str:
    """From the size and both ends, so that it is quick for a long log, and the same in a copy of the folder."""
    if path.is_symlink() or not path.is_file():
        return "no plain file"
    with open(path, "rb") as file:
        head, size = file.read(_SAMPLE_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE_BYTES))
        return f"{size}:{zlib.crc32(head + file.read()):08x}"
