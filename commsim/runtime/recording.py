"""What a rank's host has asked of its device, as steps that can be taken again without the host's code."""

import zlib
from collections.abc import Callable
from functools import partial

from ..log.stacks import NO_SITE
from ..machine.core import Core
from ..memory.pattern import Array
from . import large_buffers
from .hostcode.snapshot import Snapshot

_JOB_BYTES, _LEAST_RANK_BYTES = 1 << 30, 16 << 20


class RecordEnds(BaseException):
    """The host would go on here, in a way that only its code knows."""


class Recording:
    def __init__(self, ranks: int) -> None:
        self.is_complete = False
        """Whether `main` returned."""
        self.is_too_large = False
        self.other_data = 0
        """In a replay: a checksum of the data that the host would have been handed, if not that of the first run."""
        self._steps: list[tuple[int, Callable[[], object]]] = []
        self._ranks, self._uploaded = ranks, 0
        self._room = max(_JOB_BYTES // ranks, _LEAST_RANK_BYTES)
        self._snapshot: Snapshot | None = None

    def upload(self, data: Array, is_own: bool) -> Array:
        """The same data, for a step to hold. `is_own` says that the host's code cannot change that array."""
        held, self._uploaded = self._uploaded, self._uploaded + data.nbytes
        if not self._has_room(data.nbytes):
            return data
        if large_buffers.is_large(data.nbytes, held, self._ranks):
            return large_buffers.copy_on_disk(data)
        return data if is_own else data.copy(order="K")

    def add(self, step: Callable[[], object], site: int = NO_SITE) -> None:
        if not self.is_too_large:
            self._steps.append((site, step))

    def add_values(self, *roots: object) -> None:
        """The Python values that the next launch can reach."""
        if not self.is_too_large:
            self._snapshot = Snapshot(roots, self._snapshot)
            if self._has_room(self._snapshot.size):
                self.add(self._snapshot.restore)

    def add_download(self, read: Callable[[], Array], data: Array, site: int) -> None:
        checksum = zlib.crc32(data.data)

        def compare() -> None:
            if (now := zlib.crc32(read().data)) != checksum:
                self.other_data = now + 1
                raise RecordEnds

        self.add(compare, site)

    def play(self, host: Core) -> None:
        for site, step in self._steps:
            host.locate = partial(int, site)
            step()
        if self.is_too_large or not self.is_complete:
            raise RecordEnds

    def _has_room(self, size: int) -> bool:
        """Whether so many more bytes may be kept. If not, the record ends here."""
        self._room -= size
        self.is_too_large |= self._room < 0
        return not self.is_too_large
