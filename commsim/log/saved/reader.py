"""Opening a saved run. It may come from anyone, so nothing in it is run, and no path in it is followed."""

import gc
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.lib.npyio import NpzFile

from ...chips import CHIPS
from ...diagnostics.findings import Finding, merge
from ...errors import InputError
from ...memory.pattern import Array
from ...pipes import HOST, TIMELINES
from ..records import Deliveries, RecordKind, Sync
from ..tables import Log
from . import schema
from .places import present_place
from .schema import Conclusion, Manifest, Stamp
from .stream import read_log
from .values import dtype_named, unpack

T = TypeVar("T")
_SIGNS_OF_DAMAGE = (
    *(ValueError, OverflowError, LookupError, TypeError, AttributeError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, SyntaxError, tokenize.TokenError),  # of an archive, or an array's header in it
)


class RunFiles:
    """The files of one saved run, checked and decoded."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = present_place(folder)
        self.manifest = _manifest(folder)
        self.is_finished = (folder / schema.RESULT).exists()
        self.conclusion = _json(folder / schema.RESULT, Conclusion) if self.is_finished else Conclusion()
        self.warnings: list[str] = []
        settings, path = self.manifest.settings, folder / schema.LOG
        with _reading(path), _without_collection():
            readable = read_log(path)
            self.log = Log(settings.ranks, settings.chip, readable.entries)
            _check(self.log)
        deliveries = [entry for entry in readable.entries if isinstance(entry, Deliveries)]
        self.delivery_round: Array = np.repeat(
            np.array([each.round for each in deliveries], np.int64), [len(each.landings) for each in deliveries]
        )
        """For each of the log's landings, the round after which it took place."""
        self.is_whole = self.is_finished and readable.size == self.conclusion.log_bytes and not readable.flaw
        if not self.is_finished:
            self.warnings.append(
                f"{folder / schema.RESULT} is missing: the run did not finish, so it was not checked for races "
                "across cores or for hangs"
            )
        if readable.flaw or (self.is_finished and not self.is_whole):
            self.warnings.append(
                f"{path} is {readable.flaw or 'cut short'} after byte {readable.size}; only the "
                f"{len(self.log.records)} records before that can be read"
            )
        self.has_outputs = self._can(self.read_outputs) and self.is_finished
        self._can(self.read_args)

    def _can(self, read: Callable[[], object]) -> bool:
        """Few commands need outputs or arguments, but whoever opens a run should learn that it is not whole."""
        try:
            read()
        except InputError as error:
            self.warnings.append(str(error))
            return False
        return True

    @cached_property
    def findings(self) -> list[Finding]:
        """Their sites name only records that the log still has."""
        known = range(len(self.log.records))
        return [
            replace(each, sites=tuple(s if s.record in known else replace(s, record=None) for s in each.sites))
            for each in (self.conclusion.findings if self.is_finished else merge(self.log.findings))
        ]

    @cached_property
    def packed_outputs(self) -> list[Any]:
        if not self.is_finished:
            return [None] * self.log.ranks
        with _reading(path := self.folder / schema.OUTPUTS):
            outputs = _json(path, list[Any])
            if len(outputs) != self.log.ranks:
                raise ValueError(f"it has the outputs of {len(outputs)} ranks, not of {self.log.ranks}")
        return outputs

    def read_outputs(self) -> list[Any]:
        return self._unpacked(self.packed_outputs, schema.OUTPUT_ARRAYS)

    def read_args(self) -> list[Any]:
        return self._unpacked(self.manifest.recipe.args, schema.ARGUMENT_ARRAYS)

    def _unpacked(self, packed: list[Any], arrays: str) -> list[Any]:
        """`arrays` names the file that holds the arrays among `packed`."""
        path = self.folder / arrays
        with _reading(path):
            if not path.exists():
                return [unpack(each, {}) for each in packed]
            with open(path, "rb") as file, NpzFile(file, allow_pickle=False) as archive:
                return [unpack(each, archive) for each in packed]


def _manifest(folder: Path) -> Manifest:
    path = folder / schema.MANIFEST
    if not folder.is_dir():
        problem = "is a file; name the folder of a saved run" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; `commsim run JOB --out DIR` saves a run")
    if not path.exists():
        raise InputError(f"{folder} holds no saved run, since {path} is missing; `commsim run JOB --out DIR` saves one")
    stamp = _json(path, Stamp)
    if stamp.kind != schema.MARK or stamp.format < 1:
        raise InputError(f"{path} is not the manifest of a saved run")
    if stamp.format > schema.FORMAT:
        raise InputError(
            f"{path} is in format {stamp.format}, which is newer than this commsim's ({schema.FORMAT}); upgrade commsim"
        )
    manifest = _json(path, Manifest)
    if manifest.settings.chip not in CHIPS:
        raise InputError(f"{path} is damaged, or from a newer commsim: it names the chip `{manifest.settings.chip}`")
    return manifest


def _json(path: Path, kind: type[T]) -> T:
    with _reading(path):
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except _SIGNS_OF_DAMAGE as error:
        problem = f"is damaged ({error})" if path.exists() else "is missing"
        raise InputError(f"{path} {problem}; copy it again, or save a new run") from None


@contextmanager
def _without_collection() -> Iterator[None]:
    """Decoding makes many objects and no garbage, and the collector would visit them over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check(log: Log) -> None:
    """Checksums catch accidents. This catches whole entries that make no sense, before a query meets them."""
    rows = log.records
    is_access = rows["op"] < RecordKind.RELEASE
    sound = {
        "operation": (rows["op"] <= max(RecordKind)) & (is_access | (rows["detail"] <= max(Sync))),
        "core": (rows["lane"] < TIMELINES) & (rows["core"] >= HOST),
        "owner": (rows["owner"] >= 0) & (rows["owner"] < log.ranks),
        "footprint": ~is_access | ((rows["buffer"] >= 0) & (rows["length"] >= 0) & (rows["number"] > 0)),
    }
    for field, holds in sound.items():
        if not holds.all():
            raise ValueError(f"record {np.argmin(holds)} has an impossible {field}")
    for buffer in log.buffers:
        if dtype_named(buffer.dtype).itemsize != buffer.itemsize or dtype_named(buffer.dtype).hasobject:
            raise ValueError(f"a buffer has the impossible type {buffer.dtype!r}")
    _ = log.delivery_number
