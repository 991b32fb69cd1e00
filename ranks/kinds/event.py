"""A hardware flag is misused: a set or a wait lacks its partner, a flag is set twice, or a counter overflows.

A flag between two pipes is one bit. A second set before the wait is lost, and a set that is left over lets a wait
of the next kernel pass too soon. A flag between cores is a small counter, which must be waited for before it fills.

Pair each set_flag with one wait_flag of the same pipes and id, on every path, loops that run no times included.
After a double-buffered loop, wait for the flags that were set ahead of it. Give each buffer in flight its own id.
"""

from commsim import Rank, cce
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_V


def pipeline() -> None:
    cce.set_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)  # the buffer starts free
    for _ in range(4):
        cce.wait_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)
        cce.set_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)
    return  # fix: cce.wait_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)


def main(rank: Rank) -> None:
    rank.launch(pipeline)
