"""Races in which a SIMT thread takes part.

`steps` and `elements` turn the log into columns, `publication` says which accesses are ordered, `thread_races` finds
the pairs that are not, and `thread_causes` finds why.
"""

from collections.abc import Iterator
from functools import cached_property

from ....diagnostics.findings import Finding
from ....log.tables import Log
from ....log.thread_steps import Act
from ....memory.pattern import Array
from ..happens_before import HappensBefore
from ..races import Race
from . import own_warp
from .elements import Elements
from .publication import Publication
from .steps import Steps
from .thread_causes import as_record_race, describe
from .thread_races import ThreadRace, find_looks, find_races


class Threads:
    """The order between cores needs `signals`, and `check` needs that order."""

    def __init__(self, log: Log) -> None:
        self.elements = Elements(Steps(log)) if log.thread_steps else None
        self.races: list[ThreadRace] = []
        self.signals = self.elements.signals() if self.elements else {}
        """For each record that follows others through a flag that threads write or read, those others."""

    def check(self, order: HappensBefore) -> list[Race]:
        """Returns the races with log records, each with its function's first record in the thread's place."""
        if self.elements is None:
            return []
        self._publication = Publication(self.elements, order)
        self.races = find_races(self.elements, self._publication)
        if other := self.elements.with_equal_stores():
            known = {race[:2] for race in self.races}
            self.races += [race for race in find_races(other, Publication(other, order)) if race[:2] not in known]
        return [found for race in self.races if (found := as_record_race(self.elements, race))]

    @cached_property
    def looks(self) -> list[ThreadRace]:
        """Reads past the cache that nothing orders with a write: two for each pair of call stacks and rank."""
        return find_looks(self.elements, self._publication) if self.elements else []

    def scalar_waits(self) -> list[int]:
        """The elements in which scalar code polls a thread's write that nothing else is known to order before it."""
        if (elements := self.elements) is None:
            return []
        is_of_threads, reads = elements.steps.is_of_threads, elements.acquires
        reads = reads[~is_of_threads[elements.step[reads]] & is_of_threads[elements.step[elements.source[reads]]]]
        return list(self.may_be_early(reads[elements.act[reads] == Act.VOLATILE_LOAD]).tolist())

    def may_be_early(self, reads: Array) -> Array:
        """Those that are not plainly ordered after the writes which they have seen."""
        elements = self._publication.elements
        asked = elements.source[reads], elements.step[reads], elements.actor[reads]
        return reads[~self._publication.plainly_ordered(*asked)]

    def findings(self) -> Iterator[Finding]:
        if self.elements is not None:
            yield from (describe(self.elements, race) for race in self.races)
            yield from own_warp.check(self.elements.steps)
