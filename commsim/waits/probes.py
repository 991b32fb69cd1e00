"""A question that the log cannot answer: is this load a wait that happened to pass at its first try?"""

from enum import Enum

from msgspec import Struct

from ..memory.footprint import Bursts


class Feed(Enum):
    """What the load is shown when the job is run again, in the order in which these are tried."""

    EARLIER = "the bytes from before the store"
    NEGATIVE = "0x80 bytes, which fail a test for equal or at least"
    CONTRARY = "its own bytes, as numbers for which every test comes out the other way; not in C++"
    POSITIVE = "0x7F bytes, which fail a test for at most"
    NOTHING_ARRIVES = "zeros, here and in every later load, for a wait that any of several flags can end"


class Probe(Struct, frozen=True):
    rank: int
    record: int
    """The load's number among its rank's records."""
    footprint: Bursts
    checked: tuple[Bursts, ...]
    """The racing bytes that reached the scalar unit. A poll loads them again."""
    loads: int
    """How often its core loaded that footprint from that call stack in the real run, from this load on."""
    store_rank: int
    store: int
    """The racing store's number among its rank's stores."""
    feed: Feed


class Suspect(Struct, frozen=True):
    """A call stack whose load races with a store, and the probes that could show it to be a poll."""

    site: int
    probes: tuple[Probe, ...]
