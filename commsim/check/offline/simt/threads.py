"""Races in which a SIMT thread takes part.

`steps` and `elements` turn the log into columns, `publication` says which accesses are ordered, `thread_races` finds
the pairs that are not, and `thread_causes` finds why.
"""

from collections.abc import Iterator

from ....diagnostics.findings import Finding
from ....log.tables import Log
from ..happens_before import HappensBefore
from ..races import Race
from .elements import Elements
from .publication import Publication
from .steps import Steps
from .thread_causes import as_record_race, describe
from .thread_races import ThreadRace, find_races


class Threads:
    """The order between cores needs `signals`, and `check` needs that order."""

    def __init__(self, log: Log) -> None:
        self._elements = Elements(Steps(log)) if log.thread_steps else None
        self._races: list[ThreadRace] = []
        self.signals = self._elements.signals() if self._elements else {}
        """For each record that follows others through a flag that threads write or read, those others."""

    def check(self, order: HappensBefore) -> list[Race]:
        """Returns the races with log records, each with its function's first record in the thread's place."""
        if self._elements is None:
            return []
        self._races = find_races(self._elements, Publication(self._elements, order))
        if other := self._elements.with_equal_stores():
            known = {race[:2] for race in self._races}
            self._races += [race for race in find_races(other, Publication(other, order)) if race[:2] not in known]
        return [found for race in self._races if (found := as_record_race(self._elements, race))]

    def findings(self) -> Iterator[Finding]:
        return (describe(self._elements, race) for race in self._races if self._elements)
