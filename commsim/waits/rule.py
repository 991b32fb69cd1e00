"""The rule that says which loads are waits.

Take a store and a load that nothing orders, where the load reaches the scalar unit. Show the core other bytes at that
load, and see what it does.

    it tries again                                   a wait: it acquires from the store that it sees
    it tries again, and may give up                  a wait with a time-out; the path after that is checked too
    it goes on, and drops what it has read           harmless, as in a seqlock's retry
    it goes on in any other way                      a racy read

The first row that fits decides. "Tries again" means that the bytes decide how often the core loads them. So a loop
that runs its count either way is no wait, and nor is data that is read inside a wait. Model checkers such as loom and
GenMC also decide by running the other order; asking one core at a time is commsim's own way to keep that cheap.

`pairs` finds the stores and loads, `trials` shows a core the bytes, this file reads the answer, `verdicts` applies it
to a log, and `search` tries the other orders. `spin` only saves time, by letting a core sleep while it repeats itself.
"""

from collections.abc import Callable
from enum import Enum, auto

from msgspec import Struct

from ..memory.footprint import Bursts
from .pauses import Point

MOST_TRIES = 64
"""A trial ends there."""
_MADE_UP = (b"\0", b"\x80", b"\xff", b"\x7f")  # between them they fail any test for equal, at least or at most


class Zeros(Enum):
    """Where else a trial shows zeros, as if no other signal had come."""

    NOWHERE = auto()
    IN_THIS_LOAD = auto()
    IN_ALL_LOADS = auto()


class Feed(Struct, frozen=True):
    """What a core is shown from some load on. `data` is repeated to fill `place`; if it is empty, nothing changes."""

    place: Bursts
    data: bytes = b""
    zeros: Zeros = Zeros.NOWHERE


class Question(Struct, frozen=True):
    """About one core's loads of `place` from one call stack, in one launch."""

    at: Point
    is_last: bool
    """Whether `at` is the last of those loads, or the first."""
    site: int
    place: Bursts
    """The racing bytes of one delivery block that reach the scalar unit."""
    store: tuple[int, int]
    """The racing store: its rank, and its number there."""
    stored: Feed
    loaded: Feed
    """What the last of the loads returned."""
    others: tuple[Feed, ...]
    """More values that the bytes had at some time."""
    later_sites: frozenset[int]
    """Those that loaded the bytes afterwards in the real run."""


class Trial(Struct, array_like=True):
    """What a core did when it was fed, until it ended or needed another core."""

    tries: int = 0
    """Further loads of the bytes."""
    idle_tries: int = 0
    """Those with no new access since the one before."""
    later_tries: int = 0
    """Those at the question's `later_sites`, which are not counted in `tries`."""
    is_endless: bool = False
    did_other_work: bool = False
    stores: int = 0
    """A checksum."""
    has_failed: bool = False
    is_at_barrier: bool = False


class Answer(Struct, array_like=True):
    is_wait: bool = False
    has_other_path: bool = False
    """It may give up, or does other work while it waits."""
    load_is_wait: bool = False
    """Some of the load's blocks make it try again, as when any two of three flags are enough."""
    uses_value: bool = False
    """Other bytes change what the core stores."""
    needs_others: bool = False
    """The core came to a barrier, so only a replay of the whole job can tell."""


def ask(question: Question, before_store: bytes, attempt: Callable[[Feed], Trial]) -> Answer:
    """`before_store` is empty if the store has not arrived yet."""
    return (_ask_last if question.is_last else _ask_first)(question, Feed(question.place, before_store), attempt)


def _ask_last(question: Question, old: Feed, attempt: Callable[[Feed], Trial]) -> Answer:
    """After the last load, any further one is a try that the bytes have caused."""
    real = [feed for feed in dict.fromkeys((old, *question.others, question.stored)) if feed.data]
    trials = []
    for feed in (*real, *(Feed(question.place, fill) for fill in _MADE_UP)):
        trials.append(trial := attempt(feed))
        # A loop may work until it is told to stop. But a made-up count also prolongs the work that it bounds.
        if trial.idle_tries or (feed in real and trial.tries >= MOST_TRIES):
            return Answer(True, trial.did_other_work or not trial.is_endless, True)
    unfed = attempt(Feed(question.place))
    sparing = [feed for feed, each in zip(real, trials, strict=False) if not each.later_tries and not each.has_failed]
    if unfed.later_tries and sparing and (old not in sparing or unfed.later_tries >= MOST_TRIES):
        return Answer(True, True, True)  # a first look, which spares the core the wait that follows
    return Answer(
        load_is_wait=attempt(Feed(question.place, b"\0", Zeros.IN_THIS_LOAD)).idle_tries > 0,
        uses_value=any((each.stores, each.has_failed) != (unfed.stores, unfed.has_failed) for each in trials),
        needs_others=any(each.is_at_barrier for each in trials),
    )


def _ask_first(question: Question, old: Feed, attempt: Callable[[Feed], Trial]) -> Answer:
    """For a loop that something else ended: another flag, or its count. Would this store have ended it sooner?"""
    without = attempt(Feed(old.place, old.data, Zeros.IN_ALL_LOADS))
    if not without.idle_tries:
        return Answer()
    for feed in dict.fromkeys((question.stored, question.loaded)):  # the store may be one add of many
        seen = attempt(Feed(feed.place, feed.data, Zeros.IN_ALL_LOADS))
        if seen.tries < without.tries and not seen.is_endless and (not seen.has_failed or without.is_endless):
            return Answer(True, True, True)
    return Answer()
