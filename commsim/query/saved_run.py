"""`commsim.SavedRun`: the queries of `commsim log`, for Python."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike

from ..diagnostics.findings import Finding
from ..errors import InputError
from ..log.saved.reader import RunFiles
from ..log.saved.schema import RunSettings
from ..log.saved.values import dtype_named
from ..memory.pattern import Array
from . import memory
from .answers import Ordering, Record, Traffic
from .index import Index, numbers_of
from .selection import Filter, Records, check_rank, select
from .surroundings import surroundings
from .traffic import buffer_traffic

if TYPE_CHECKING:
    from .order_questions import Explainer

_ALIASES = {"fp16": "float16", "fp32": "float32", "bf16": "bfloat16", "float": "float32", "int": "int32"}


class SavedRun:
    """A run that `out=` or `--out` saved. Opening and querying it never runs any of the job's code.

    A buffer is named as the job named it, and may carry an index or a slice of elements: `ready[0]`. `rank` is the rank
    that made an access, and `owner` the rank whose memory it touched.

    It also has `findings`, `settings`, `target` and `warnings`.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._files = RunFiles(Path(folder))
        self._index = Index(self._files)
        self.target: str = self._files.manifest.recipe.target
        self.settings: RunSettings = self._files.manifest.settings
        self.findings: list[Finding] = self._files.findings
        self.warnings: list[str] = self._files.warnings
        """Why only a part of the run can be read, if that is so."""

    @cached_property
    def outputs(self) -> list[Any]:
        """What `main` returned, in rank order. An object of the job's own classes comes back as plain data."""
        return self._files.read_outputs()

    def buffers(self) -> list[Traffic]:
        """Every named buffer with its traffic, flags first."""
        return buffer_traffic(self._index)

    def records(
        self,
        *,
        rank: int | None = None,
        core: int | str | None = None,
        pipe: str | None = None,
        buffer: str | None = None,
        bytes: tuple[int, int] | None = None,
        line: int | str | None = None,
        kind: str | None = None,
        owner: int | None = None,
    ) -> Sequence[Record]:
        """Those that pass every given filter, in the order of the log."""
        wanted = Filter(rank, core, pipe, buffer, bytes, line, kind, owner)
        numbers = self._index.in_order(select(self._index, wanted).numbers)
        return Records(len(numbers), lambda at: self._index.describe(int(numbers[at])))

    def history(self, word: str, *, dtype: DTypeLike | None = None, **filters: Any) -> Sequence[Record]:
        """Each store, atomic, clear and poll of a flag word, for one owner after another, as they took effect.

        `filters` are those of `records`.
        """
        wanted = Filter(buffer=word, **filters)
        everything = select(self._index, Filter(buffer=word, bytes=wanted.bytes, owner=wanted.owner))
        history = memory.History(self._index, everything, None if dtype is None else _dtype(dtype))
        return history.records(select(self._index, wanted) if filters else None)

    def last_writer(
        self, buffer: str, byte: int | None = None, *, owner: int | None = None, before: int | None = None
    ) -> list[Record]:
        """The store last delivered to a byte or an element, one for each owner on which any did.

        With `before`, the last one at the time when the record of that number took effect.
        """
        span = None if byte is None else (byte, byte + 1)
        touches = select(self._index, Filter(buffer=buffer, bytes=span, owner=owner))
        return memory.last_writers(self._index, touches, None if before is None else self._known(before))

    def why(self, one: int, other: int) -> Ordering:
        """The chain of edges between the records of these numbers, or where it breaks."""
        if self._known(one) == self._known(other):
            raise InputError(f"record {one} is given twice; name two different records")
        for number in (one, other):
            if simt := self._index.simt(number):
                raise InputError(
                    f"record {number} is an access by SIMT threads, which are ordered here only as whole functions; "
                    f"ask about the start of theirs, record {simt.function(number)}, or about its end"
                )
        return self._explainer.explain(one, other)

    def around(self, finding: Finding, context: int = 5) -> list[Record]:
        """What the finding's cores did before and after it, and the nearest stores to the same bytes."""
        roles = {site.record: site.role or "here" for site in finding.sites}
        records = [self._index.describe(number) for number in surroundings(self._index, finding, context)]
        return [
            replace(each, note="; ".join(filter(None, [f"the finding's `{roles[each.number]}`", each.note])))
            if each.number in roles
            else each
            for each in records
        ]

    def debug_writes(self, dtype: DTypeLike = "int32", *, rank: int | None = None) -> Sequence[Record]:
        """What DevWinLog wrote, call by call, including what a later call overwrote."""
        index, chosen, stores = self._index, _dtype(dtype), self._debug_stores(rank)

        def describe(at: int) -> Record:
            payload = index.payload(int(stores[at])) or b""
            whole = payload + b"\0" * (-len(payload) % chosen.itemsize)
            return replace(index.describe(int(stores[at])), value=numbers_of(whole, chosen))

        return Records(len(stores), describe)

    def debug_window(self, rank: int, dtype: DTypeLike, count: int | None = None, offset: int = 0) -> Array:
        """`count` elements from byte `offset` of a rank's debug window at the end; by default, up to the last store."""
        index, chosen, stores = self._index, _dtype(dtype), self._debug_stores(rank)
        stores = stores[np.array([index.log.buffer(each).group == 0 for each in stores.tolist()], bool)]
        rows = index.rows[stores]
        end = int((rows["offset"] + (rows["number"] - 1) * rows["pitch"] + rows["length"]).max(initial=offset))
        count = -(-(end - offset) // chosen.itemsize) if count is None else count
        high, size = offset + count * chosen.itemsize, self.settings.window_bytes
        if not 0 <= offset <= high <= size + chosen.itemsize - 1:
            raise InputError(f"bytes {offset} to {high} are not within the debug window, which has {size}")
        return np.frombuffer(memory.debug_bytes(index, stores, offset, high), chosen)

    @cached_property
    def _explainer(self) -> "Explainer":
        from .order_questions import Explainer  # most queries need no analysis

        return Explainer(self._index)

    def _debug_stores(self, rank: int | None) -> Array:
        stores = memory.debug_stores(self._index)
        owners = self._index.rows["owner"][stores]
        keep = np.argsort(owners, kind="stable") if rank is None else owners == check_rank(self._index, rank)
        found: Array = stores[keep]
        return found

    def _known(self, number: int) -> int:
        count = len(self._index.rows)
        if number not in range(count):
            raise InputError(f"the log has no record {number}; it has {count}, numbered from 0")
        return number


def _dtype(dtype: DTypeLike) -> np.dtype:
    try:
        found = dtype_named(_ALIASES.get(dtype.lower(), dtype.lower())) if isinstance(dtype, str) else np.dtype(dtype)
    except (TypeError, ValueError, AttributeError, SyntaxError):
        found = np.dtype(object)
    if found.kind not in "iu" and "float" not in found.name:
        raise InputError(
            f"`{dtype}` is no type of number; write one such as int32, uint8, float32, float16 or bfloat16"
        )
    return found
