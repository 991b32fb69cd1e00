"""What a rank's host has asked of its device, as steps that can be taken again without the host's code."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial

from ..log.stacks import NO_SITE
from ..machine.core import Core
from ..memory.pattern import Array, checksum
from .hostcode.kept_values import KeptValues
from .hostcode.snapshot import Checksum
from .kept_arrays import KeptArrays


class RecordEnds(BaseException):
    """The host would go on here, in a way that only its code knows."""


class Recording:
    def __init__(self, ranks: int) -> None:
        self.is_complete = False
        """Whether `main` returned."""
        self.arrays = KeptArrays(ranks)
        self.other_data = 0
        """In a replay: a checksum of the data that the host would have been handed, if not that of the first run."""
        self._steps: list[tuple[int, Callable[[], object]]] = []
        self._values = KeptValues(self.arrays, ranks)
        self._summed: Sequence[object] | None = None  # in a replay that sums variables: the last launch's

    def add(self, step: Callable[[], object], site: int = NO_SITE) -> None:
        self._steps.append((site, step))

    def add_values(self, *roots: object) -> None:
        """The Python values that the next launch can reach."""
        self.add(partial(self._restore, self._values.keep(roots), roots))

    def add_download(self, read: Callable[[], Array], data: Array, site: int) -> None:
        first = checksum(data)

        def compare() -> None:
            if (now := checksum(read())) != first:
                self.other_data += now % (1 << 32) + 1
                raise RecordEnds

        self.add(compare, site)

    def play(self, host: Core, sums_variables: bool) -> None:
        self._summed = () if sums_variables else None
        self._values.rewind()
        for site, step in self._steps:
            host.locate = partial(int, site)
            step()
        self._add_up(())
        if not self.is_complete:
            raise RecordEnds

    def _restore(self, put_back: Callable[[], None], roots: Sequence[object]) -> None:
        self._add_up(roots)
        put_back()

    def _add_up(self, following: Sequence[object]) -> None:
        if self._summed is not None:
            self.other_data, self._summed = zlib.crc32(b"%d" % Checksum(self._summed).value, self.other_data), following
