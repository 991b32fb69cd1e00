"""The timelines of all cores of a job, numbered as the columns of one vector clock."""

import numpy as np

from ...log.records import CACHE_HIT, RecordKind
from ...log.tables import Log
from ...memory.pattern import Array
from ...pipes import TIMELINES, Timeline


class Timelines:
    """Each attribute that is not described has one entry a record."""

    def __init__(self, log: Log) -> None:
        records = log.records
        self.timeline: Array = records["lane"].astype(np.int64)
        self.clock: Array = np.ascontiguousarray(records["clock"])
        self.seq: Array = records["seq"].copy()
        self.last: Array = records["last"].copy()
        cores = log.core_key
        starts = np.flatnonzero(np.diff(cores, prepend=-1))  # a core's records come in runs, so few need sorting
        actors, of_run = np.unique(cores[starts], return_inverse=True)
        self.actor: Array = of_run.repeat(np.diff(starts, append=len(cores)))
        slots = self.actor * TIMELINES + self.timeline
        used = np.flatnonzero(np.bincount(slots))
        self.width = len(used) + 1
        columns = np.full(len(actors) * TIMELINES, len(used))
        columns[used] = np.arange(len(used))
        self.column: Array = columns[slots]
        self.columns_of: Array = columns.reshape(-1, TIMELINES)
        """For each actor, its timelines' columns. Those with no record share the last column, which nobody reads."""
        self.is_scalar: Array = ((self.timeline == Timeline.S) | (self.timeline == Timeline.WRITE_BACK)) & (
            records["op"] < RecordKind.RELEASE
        )
        self.is_cache_hit: Array = (records["op"] == RecordKind.LOAD) & (records["detail"] == CACHE_HIT)

    def program_position(self, record: int) -> tuple[int, bool, int]:
        """Sorts one core's records as they were issued. The log has a scalar store only when its line leaves."""
        scalar_steps = self.seq[record] - 1 if self.is_cache_hit[record] else self.clock[record, Timeline.S]
        return int(scalar_steps), bool(self.timeline[record] == Timeline.WRITE_BACK), record

    def precedes_in_core(self, first: int, second: int) -> bool:
        """For two records of one core. Of a repeated load, the first time counts."""
        return bool(self.clock[second, self.timeline[first]] >= self.seq[first])
