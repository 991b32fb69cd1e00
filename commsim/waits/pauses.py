"""How an order is named: a schedule, and the accesses at which cores pause, as in `early+pause:r0c1.MTE3.2`.

A paused core waits until nothing else can move, so all that does not depend on its access comes first. Up to the
first pause, the run is exactly that of the plain schedule. Callers read this before any hub exists.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import InputError
from ..pipes import Timeline, core_identity, number_of, stream_of

_MARK = "+pause:"
_POINT = re.compile(
    r"r(\d{1,4})(?:s(\d{1,3}))?(c|cube|q)(\d{1,6})\.(?:(S|SIMT|WARP|MTE2|MTE3|FIX|WRITE_BACK)\.(\d{1,10})|GIVES_UP)",
    re.ASCII,
)
_LETTERS = {"vector": "c", "cube": "cube", "stream": "q"}
STORE_TIMELINES = (Timeline.MTE3, Timeline.FIX, Timeline.WRITE_BACK)
SLOW_WARP = -1
"""In place of a timeline. The number is then that of a warp, which pauses again and again (`simt.slow_warps`)."""
GIVES_UP = -2
"""In place of a timeline. That core does not pause, but its waits use up their tries before any pause ends."""
_TIMELINES = {**Timeline.__members__, "SIMT": Timeline.V, "WARP": SLOW_WARP}
_NAMES = {timeline: name for name, timeline in _TIMELINES.items()}


class Point(NamedTuple):
    """One access to GM, or a stream's start of a launch, by its number among the operations of its timeline.

    On V, the number counts the accesses of the core's SIMT threads.
    """

    rank: int
    core: int
    timeline: int
    seq: int

    def __str__(self) -> str:
        index, kind = core_identity(self.core)
        stream = f"s{stream_of(self.core)}" if stream_of(self.core) else ""
        place = "GIVES_UP" if self.timeline == GIVES_UP else f"{_NAMES[self.timeline]}.{self.seq}"
        return f"r{self.rank}{stream}{_LETTERS.get(kind, 'c')}{index}.{place}"


def with_pauses(order: str, pauses: Iterable[Point]) -> str:
    """Of cores that are paused together, the first in the name goes on first."""
    schedule, earlier = split_order(order)
    return schedule + _MARK + ",".join(map(str, dict.fromkeys((*earlier, *pauses))))


def split_order(order: str) -> tuple[str, tuple[Point, ...]]:
    schedule, mark, pauses = order.partition(_MARK)
    return schedule, tuple(map(_point, pauses.split(","))) if mark else ()


def _point(text: str) -> Point:
    if not (match := _POINT.fullmatch(text)):
        raise InputError(
            f"`{text}` in the schedule is not like `r0c1.MTE3.2`, `r0c1.WARP.3` or `r0c1.GIVES_UP`; copy the schedule "
            "from a finding's `again`"
        )
    rank, stream, letters, index, timeline, seq = match.groups("0")
    kind = next(kind for kind, each in _LETTERS.items() if each == letters)
    return Point(int(rank), number_of(int(index), kind, int(stream)), _TIMELINES.get(timeline, GIVES_UP), int(seq))
