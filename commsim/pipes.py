"""Pipes, and the lanes in which clocks count their work."""

from enum import IntEnum
from functools import lru_cache


class Pipe(IntEnum):
    """The queues of one core, by the vendor's numbers."""

    S = 0
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    ALL = 6
    FIX = 10


class Timeline(IntEnum):
    """One entry of a clock. Whatever waits for an operation waits for all earlier ones of its lane.

    Each pipe is a lane, but the scalar pipe is three, because its three kinds of work complete apart.
    """

    S = 0
    """Scalar loads and waits. They are complete before the next instruction is issued (R2, R5)."""
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    FIX = 6
    SCALAR_STORE = 7
    """Scalar stores to local memory, which only a flag from S or a full barrier waits for (R4)."""
    WRITE_BACK = 8
    """Lines leaving the scalar data cache, which only `dsb` or a full barrier waits for."""

    @property
    def pipe(self) -> Pipe:
        return Pipe.S if self >= Timeline.SCALAR_STORE else Pipe[self.name]


TIMELINES = len(Timeline)
GM_PIPES = (Timeline.MTE2, Timeline.MTE3, Timeline.FIX)
HOST = -1
"""The core number of a rank's host program."""
FIRST_SERVER = 1 << 18
"""That of HCCL's server for a rank's first group. It lies beyond the cores of the largest launch."""
STREAM_PITCH = 1 << 19
"""Each stream has so many numbers for its cores, since its launches overlap with others. The last is its own."""
MOST_STREAMS = 500
CORES_OF_BLOCK = {
    "vector": {"vector": 1},
    "cube": {"cube": 1},
    "mix": {"cube": 1, "vector": 2},
    "mix_1_1": {"cube": 1, "vector": 1},
}
"""By the kind of launch."""


def core_number(index: int, is_cube: bool) -> int:
    """One number for the cores of both kinds."""
    return 2 * index + is_cube


@lru_cache(maxsize=4096)
def number_of(index: int, kind: str, stream: int = 0) -> int:
    """The reverse of `core_identity` and `stream_of`."""
    others = {"host": HOST, "server": FIRST_SERVER + index, "stream": STREAM_PITCH - 1}
    return stream * STREAM_PITCH + others.get(kind, core_number(index, kind == "cube"))


def core_identity(number: int) -> tuple[int, str]:
    """The index and the kind of a core."""
    if number == HOST:
        return 0, "host"
    stream, number = divmod(number, STREAM_PITCH)
    if number >= FIRST_SERVER:
        return (stream, "stream") if number == STREAM_PITCH - 1 else (number - FIRST_SERVER, "server")
    return number // 2, "cube" if number % 2 else "vector"


def stream_of(number: int) -> int:
    return max(number, 0) // STREAM_PITCH
