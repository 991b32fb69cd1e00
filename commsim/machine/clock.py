"""A core's vector clock: for each timeline, how many of its operations are complete.

A clock is one integer with 32 bits a timeline, so it is immutable and a join is a few integer operations.
"""

from collections.abc import Sequence

from ..pipes import TIMELINES

_ENTRY = (1 << 32) - 1
_TOP_BITS = sum(1 << 32 * timeline + 31 for timeline in range(TIMELINES))
_WITHOUT = [(1 << 32 * TIMELINES) - 1 ^ _ENTRY << 32 * timeline for timeline in range(TIMELINES)]


def pack(counts: Sequence[int]) -> int:
    return sum(count << 32 * timeline for timeline, count in enumerate(counts))


def with_entry(clock: int, timeline: int, count: int) -> int:
    return clock & _WITHOUT[timeline] | count << 32 * timeline


def entry(clock: int, timeline: int) -> int:
    return clock >> 32 * timeline & _ENTRY


def covers(a: int, b: int) -> bool:
    """Whether no entry of `b` is larger than that of `a`."""
    return (a | _TOP_BITS) - b & _TOP_BITS == _TOP_BITS


def join(a: int, b: int) -> int:
    """The larger entry of every timeline. No count reaches 2**31, so a timeline's top bit can hold its borrow."""
    a_is_larger = (a | _TOP_BITS) - b & _TOP_BITS
    return b ^ (a ^ b) & a_is_larger - (a_is_larger >> 31)
