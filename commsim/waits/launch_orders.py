"""Launches on different streams that do not fit on the chip together, so that it matters which starts first.

If one of them waits, the other order may hang: its blocks hold the cores that the sender needs. One rank is made to
start them the other way round, while the others keep their order.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..check.offline.happens_before import HappensBefore
from ..log.records import LaunchEntry, RecordKind, Sync
from ..log.tables import Log
from ..pipes import CORES_OF_BLOCK, STREAM_PITCH
from .pairs import point
from .pauses import Point

_LATER_LAUNCHES = 8  # that each one is compared with


def crowded_starts(order: HappensBefore) -> Iterator[Point]:
    """The starts to hold back: one for each pair of lines that launch."""
    log, records, seen = order.log, order.log.records, set[tuple[int, int]]()
    starts = np.flatnonzero((records["op"] == RecordKind.RELEASE) & (records["detail"] == Sync.LAUNCH))
    if not (records["core"][starts] >= STREAM_PITCH).any():
        return
    ends = np.flatnonzero((records["op"] == RecordKind.ACQUIRE) & (records["detail"] == Sync.LAUNCH_END))
    end_of = dict(zip(_launches(log, ends), ends.tolist(), strict=True))
    waiting = set(_launches(log, np.flatnonzero(log.is_poll())))
    for rank in range(log.ranks):
        own = starts[log.rank[starts] == rank]
        listed = list(zip(own.tolist(), _launches(log, own), strict=True))
        for place, (first, key) in enumerate(listed):
            others = [each for each in listed[place + 1 :] if records["core"][each[0]] != records["core"][first]]
            for second, other in others[:_LATER_LAUNCHES]:
                pair = log.launches[rank][key[1] - 1], log.launches[rank][other[1] - 1]
                lines, end = (pair[0].site, pair[1].site), end_of.get(key)
                if lines in seen or other not in waiting or _fit(log, *pair):
                    continue
                if end is None or not order.precedes(end, second):
                    seen.add(lines)
                    yield point(log, first)


def _launches(log: Log, records: np.ndarray) -> list[tuple[int, int]]:
    return list(zip(log.rank[records].tolist(), log.records["launch"][records].tolist(), strict=True))


def _fit(log: Log, *launches: LaunchEntry) -> bool:
    needed: Counter[str] = Counter()
    for launch in launches:
        needed.update({kind: count * launch.blocks for kind, count in CORES_OF_BLOCK[launch.kind].items()})
    return needed["cube"] <= log.chip.cube_cores and needed["vector"] <= log.chip.vector_cores
