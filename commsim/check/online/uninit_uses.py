"""Uninitialised data that decides something. As in MemorySanitizer, moving such data is no fault, and using it is.

A use is only logged here. Where the data came from may be known to another rank, so it is traced after the run.
"""

from ...log.records import Reader, UninitUse
from ...machine.core import Core
from ...machine.monitor import Monitor
from ...memory.pattern import Array


class UninitUses(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core

    def uninit_used(self, tags: Array, site: int, subject: str, reader: Reader) -> None:
        self._core.recorder.uninit_use(UninitUse(int(tags.max()), site, self._core.number, subject, reader=reader))

    def tail_read(self, tags: Array, site: int, subject: str) -> None:
        self._core.recorder.uninit_use(UninitUse(int(tags.max()), site, self._core.number, subject, is_tail=True))
