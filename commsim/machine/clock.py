"""A core's vector clock: for each lane, how many of its operations are complete.

A clock is one integer with 32 bits a lane, so it is immutable and a join is a few integer operations.
"""

from collections.abc import Sequence

from ..pipes import TIMELINES

_ENTRY = (1 << 32) - 1
_TOP_BITS = sum(1 << 32 * lane + 31 for lane in range(TIMELINES))
_WITHOUT = [(1 << 32 * TIMELINES) - 1 ^ _ENTRY << 32 * lane for lane in range(TIMELINES)]


def pack(counts: Sequence[int]) -> int:
    return sum(count << 32 * lane for lane, count in enumerate(counts))


def with_entry(clock: int, lane: int, count: int) -> int:
    return clock & _WITHOUT[lane] | count << 32 * lane


def entry(clock: int, lane: int) -> int:
    return clock >> 32 * lane & _ENTRY


def covers(a: int, b: int) -> bool:
    """Whether no entry of `b` is larger than that of `a`."""
    return (a | _TOP_BITS) - b & _TOP_BITS == _TOP_BITS


def join(a: int, b: int) -> int:
    """The larger entry of every lane. No count reaches 2**31, so a lane's top bit can hold its borrow."""
    a_is_larger = (a | _TOP_BITS) - b & _TOP_BITS
    return b ^ (a ^ b) & a_is_larger - (a_is_larger >> 31)
