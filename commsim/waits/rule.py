"""The rule that says which loads are waits.

Take a store and a load that nothing orders, where the load reaches the scalar unit. Show the core other bytes at that
load, and see what it does.

    it tries again                                   a wait: it acquires from the store that it sees
    it tries again, and may give up                  a wait with a time-out; the path after that is checked too
    it goes on, and drops what it has read           harmless, as in a seqlock's retry
    it goes on in any other way                      a racy read

The first row that fits decides. "Tries again" means that some bytes hold the core in its loop, and others let it go.
So a loop that runs its count either way is no wait, even if the bytes are that count. Nor is data that is read inside a
wait, or until two loads agree. A recursion is a loop too. If the core fails in a loop's first turn, it cannot be asked,
and `source_loops` decides. A SIMT thread is asked as if it were a core. Model checkers such as loom and GenMC also
decide by running the other order; asking one core at a time is commsim's own way to keep that cheap.

`pairs` finds the stores and loads, `trials` shows a core the bytes, this file reads the answer, `verdicts` applies it
to a log, and `search` tries the other orders. `spin` only saves time, by letting a core sleep while it repeats itself.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..memory.footprint import Bursts
from .pauses import Point

MOST_TRIES = 64
"""A trial ends there."""
MOST_IDLE_LOADS = 300
"""Of other bytes, in a row. Then the core waits for something else."""
_MOST_SINGLE_STEPS = 8
_CONFIRMING_LOADS = 4
_MADE_UP = (b"\0", b"\x80", b"\xff", b"\x7f")  # between them they fail any test for equal, at least or at most


class Zeros(Enum):
    """Where else a trial shows zeros, as if no other signal had come."""

    NOWHERE = auto()
    IN_THIS_LOAD = auto()
    IN_ALL_LOADS = auto()


class Topic(Enum):
    LAST_LOAD = auto()
    FIRST_LOAD = auto()
    LATE_FIRST_LOAD = auto()
    """The core has been paused there until nothing else could move."""
    SPARE = auto()
    """How many of the last changes of the bytes a wait could do without."""
    MARK = auto()
    """Where a wait is in its waiter's path, and what its word has held. It needs no trial."""
    LAST_MARK = auto()
    """Where a thread's path ends. It is asked at its block's last access."""
    END = auto()
    """Whether a thread ever gives up."""


class Feed(Struct, frozen=True):
    """What a core is shown from some load on. `data` is repeated to fill `place`; if it is empty, nothing changes."""

    place: Bursts
    data: bytes = b""
    zeros: Zeros = Zeros.NOWHERE
    plus: int = 0
    """It is added to the first word."""
    is_drifting: bool = False
    """`plus` is added once more at each load."""
    is_everywhere: bool = False
    """Also at the question's `later_sites`."""
    loads: float = math.inf
    """After so many, the core sees the real bytes again."""
    to_the_end: bool = False
    """A loop that counts is moved on, to see whether it ever gives up."""
    is_long: bool = False
    """The core gets the time to overwrite a value that it has no more use for."""


class Question(Struct, frozen=True):
    """About one core's loads of `place` from one call stack, in one launch."""

    at: Point
    topic: Topic
    site: int
    place: Bursts
    """The racing bytes of one delivery block that reach the scalar unit."""
    store: tuple[int, int]
    """The racing store: its rank, and its number there."""
    stored: Feed
    loaded: Feed
    """What the last of the loads returned."""
    others: tuple[Feed, ...]
    """More values that the bytes had at some time. Under `Topic.SPARE`, the earlier ones if the log has them."""
    later_sites: frozenset[int]
    """Those that loaded the bytes afterwards in the real run."""
    thread: int = -1
    """The SIMT thread that stands for the core."""
    spare: int = 0
    """The most changes that it might do without."""
    reads: int = 1
    """In so many loads in a row."""


class Loads(NamedTuple):
    """The questions about the first and the last of a core's loads."""

    first: Question
    last: Question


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
    loads_others: bool = False
    """Other bytes, before its last try."""
    stores: int = 0
    """A checksum, as are the next two."""
    path: int = 0
    """The sites of its accesses."""
    state: int = 0
    """The variables of threads that have not ended. Under `Topic.SPARE`, also those of the scalar code."""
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
    is_racy: bool = False
    """It loads them again only to confirm them, or as the bound of a count."""
    tests_value: bool = False
    """Other bytes lead it along another path."""
    decides_path: bool = False
    """They do that, or make it fail."""
    repeats: bool = False
    """It loads the bytes again if no signal comes, but this store alone does not stop that."""
    never_gives_up: bool = False
    spare: int = 0
    mark: tuple[int, ...] = ()
    values: tuple[bytes, ...] = ()
    """Under `Topic.MARK`, what the wait saw and what came before, back to what the last such answer had."""
    fails_first: bool = False
    """With the real bytes it fails before it could try again, and no others make it try."""


Attempt = Callable[[Feed], Trial]
Expect = Callable[[list[Feed]], None]
"""Is told of feeds that will probably be attempted, in their order."""


def ask(question: Question, earlier: list[bytes], attempt: Attempt, expect: Expect) -> Answer:
    """`earlier` has what the bytes held before each of their last changes, the latest first, as far as is known."""
    old = Feed(question.place, earlier[0] if earlier else b"")
    match question.topic:
        case Topic.LAST_LOAD:
            return _ask_last(question, old, attempt, expect)
        case Topic.FIRST_LOAD:
            return _ask_first(question, old, attempt, expect)
        case Topic.LATE_FIRST_LOAD:
            without, unfed = attempt(replace(old, data=old.data or b"\0")), attempt(Feed(question.place))
            is_wait = without.tries > unfed.tries and (without.idle_tries > 0 or without.tries == 1)
            return Answer(is_wait, is_wait, is_wait)
        case Topic.SPARE:
            return Answer(spare=_spare(question, earlier[: question.spare], attempt, expect))
    return Answer(never_gives_up=attempt(replace(old, is_everywhere=True, to_the_end=True)).is_endless)


def waits_ahead(question: Question, attempt: Attempt) -> bool | None:
    """For a load that is asked before its loop has ended. None if all bytes hold the core: it waits for others too."""
    first = [attempt(Feed(question.place, fill)) for fill in (b"", *_MADE_UP)]
    if not any(each.idle_tries for each in first):
        return False
    if not any(each.is_endless for each in first) and _is_bound(question, attempt):
        return False
    near = (Feed(question.place, plus=plus) for plus in (1, -1))
    lengths = set[tuple[float, int]]()
    for trial in chain(first, map(attempt, (*near, *question.others))):
        path = trial.path * (trial.tries >= MOST_TRIES)  # it may have gone on to the next wait for that word
        if trial.tries or not trial.has_failed:
            lengths.add((math.inf if trial.is_endless else trial.tries, path))
        if len(lengths) > 1:
            return True
    return None if lengths == {(math.inf, 0)} else False


def _ask_last(question: Question, old: Feed, attempt: Attempt, expect: Expect) -> Answer:
    """After the last load, any further one is a try that the bytes have caused."""
    real = [feed for feed in dict.fromkeys((old, *question.others, question.stored)) if feed.data]
    made_up = [Feed(question.place, fill) for fill in _MADE_UP]
    made_up += [Feed(question.place, plus=plus) for plus in (-1, 1) if question.thread >= 0]  # the log has few values
    trials, only_confirms, zeros = list[Trial](), False, Feed(question.place, b"\0", Zeros.IN_THIS_LOAD)
    for feed in (*real, *made_up):
        if len(trials) == (question.thread < 0):  # a wait mostly shows in the first, and a core's trials are short
            expect([*real, *made_up, Feed(question.place), zeros])
        trials.append(trial := attempt(feed))
        # A loop may work until it is told to stop. But a made-up count also prolongs the work that it bounds.
        if trial.idle_tries or (feed in real and trial.tries >= MOST_TRIES):
            if trial.loads_others and attempt(Feed(question.place)).idle_tries:
                return Answer(decides_path=True)  # what ends the loop in the real run has not arrived yet
            if not trial.is_endless and _is_bound(question, attempt):
                return Answer(uses_value=True, is_racy=True)
            if not (confirms := _confirms(question, feed, trial, attempt)):
                return Answer(True, trial.did_other_work or not trial.is_endless, True)
            only_confirms |= confirms
    if only_confirms:
        return Answer(uses_value=True, is_racy=True)
    unfed = attempt(Feed(question.place))
    sparing = [feed for feed, each in zip(real, trials, strict=False) if not each.later_tries and not each.has_failed]
    if unfed.later_tries and sparing and (old not in sparing or unfed.later_tries >= MOST_TRIES):
        return Answer(True, True, True)  # a first look, which spares the core the wait that follows
    return Answer(
        load_is_wait=attempt(zeros).idle_tries > 0,
        uses_value=any((each.stores, each.has_failed) != (unfed.stores, unfed.has_failed) for each in trials),
        needs_others=any(each.is_at_barrier for each in trials),
        tests_value=any(each.path != unfed.path and not each.has_failed for each in trials),
        decides_path=any((each.path, each.has_failed) != (unfed.path, unfed.has_failed) for each in trials),
        fails_first=unfed.has_failed and not any(each.tries for each in trials),
    )


def _is_bound(question: Question, attempt: Attempt) -> bool:
    """As in `while n < get(x)`: a little more gives a few more tries, and much more gives many."""
    for plus in (1, -1, 32):
        if (near := attempt(Feed(question.place, plus=plus))).tries:
            if near.is_endless or near.tries >= MOST_TRIES:
                return False
            far = attempt(Feed(question.place, plus=plus * 1000))
            return far.tries > near.tries and not far.is_endless
    return False


def _confirms(question: Question, feed: Feed, trial: Trial, attempt: Attempt) -> bool:
    """Whether the core takes those bytes too, once they stand still. With other loads between, they are a version."""
    steady = attempt(replace(feed, is_everywhere=True)) if question.later_sites else trial
    if steady.is_endless or steady.tries + steady.later_tries > _CONFIRMING_LOADS or trial.loads_others:
        return False
    return attempt(Feed(question.place, plus=1, is_drifting=True, is_everywhere=True)).tries > steady.tries


def _ask_first(question: Question, old: Feed, attempt: Attempt, expect: Expect) -> Answer:
    """For a loop that something else ended: another flag, or its count. Would this store have ended it sooner?"""
    feeds = [Feed(each.place, each.data, Zeros.IN_ALL_LOADS) for each in (question.stored, question.loaded)]
    expect(feeds[: question.thread >= 0])
    without = attempt(Feed(old.place, old.data, Zeros.IN_ALL_LOADS))
    if not without.idle_tries:
        return Answer(repeats=without.tries == 1)  # at a second try, the rest of the first was still new
    for seen in map(attempt, feeds):  # the store may be one add of many
        if seen.tries < without.tries and not seen.is_endless and (not seen.has_failed or without.is_endless):
            return Answer(True, True, True)
    return Answer(repeats=True)


def _spare(question: Question, earlier: list[bytes], attempt: Attempt, expect: Expect) -> int:
    """Threads write UB and private GM at once, so a wait for 2 often sees 5. The hardware may show it the 2.

    A count that only rises or only falls is bisected. Mostly a wait needs just one change more than the one before it,
    where `earlier` ends, so that end is tried early.
    """
    numbers = [int.from_bytes(each, "little") for each in earlier]

    def does_the_same(data: bytes, is_long: bool = False) -> bool:
        expect([feed := Feed(question.place, data, loads=question.reads, is_long=is_long)])
        unfed, fed = attempt(Feed(question.place, is_long=is_long)), attempt(feed)
        if fed == unfed or is_long or question.thread >= 0:
            return fed == unfed
        return replace(fed, state=unfed.state) == unfed and does_the_same(data, True)

    is_monotonic = numbers in (sorted(numbers), sorted(numbers, reverse=True))
    enough, too_early = 0, len(earlier) + 1 if is_monotonic else min(len(earlier), _MOST_SINGLE_STEPS) + 1
    while enough + 1 < too_early:
        back = (enough + too_early) // 2 if enough and is_monotonic else enough + 1
        back = len(earlier) - 1 if is_monotonic and 0 < enough < len(earlier) - 1 < too_early else back
        if earlier[back - 1] and does_the_same(earlier[back - 1]):
            enough = back
        else:
            too_early = back
    return enough
