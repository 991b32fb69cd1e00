"""Cross-core counters that nothing keeps from overflowing, although the receiver kept up in this run.

This is the rule of a bounded buffer of size n: set k + n must happen after wait k, which makes room for it.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...diagnostics.advice import COUNTER_LIMIT, counter_overflow
from ...diagnostics.findings import Finding
from ...log.records import RecordKind, Sync
from .happens_before import HappensBefore


def check(order: HappensBefore) -> Iterator[Finding]:
    log, records = order.log, order.log.records
    waits: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for wait in np.flatnonzero(
        (records["op"] == RecordKind.ACQUIRE) & (records["detail"] == Sync.CROSS_CORE_FLAG)
    ).tolist():
        waits[order.timelines.actor[wait], records["offset"][wait]].append(wait)
    known = {finding.identity for finding in log.findings}
    for of_flag in waits.values():
        for makes_room, wait in zip(of_flag, of_flag[COUNTER_LIMIT:], strict=False):
            sets = np.array(order.sources[wait])
            if not order.ordered(np.full(len(sets), makes_room), sets).any():
                finding = counter_overflow(int(records["offset"][sets[-1]]), log.site(int(sets[-1])))
                if finding.identity not in known:
                    yield finding
                break
