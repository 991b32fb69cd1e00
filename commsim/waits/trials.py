"""A rank's part in a changed replay: it shows a core other bytes at a load, and counts what the core then does."""

import zlib
from collections.abc import Callable
from typing import NoReturn

import msgspec
import numpy as np

from ..log.recorder import Step
from ..log.records import Wait
from ..machine.core import Core
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .changes import Change
from .forks import Fork, limit_memory, limit_time
from .repetition import Repetition
from .rule import MOST_TRIES, Answer, Feed, Question, Trial, Zeros, ask

_MOST_IDLE_LOADS = 300  # of other bytes, in a row; then the core waits for something else
_PROOF_TRIES = 12


class InCopy(Exception):
    """Leaves the questioning, so that the copy goes on with the kernel."""


class Feeding:
    """One trial, from inside."""

    def __init__(self, core: Core, question: Question, feed: Feed, end: Callable[[Trial], None]) -> None:
        self.core = core
        self.trial = Trial(tries=-1)
        self._question = question
        self._feed = feed
        self._end = end
        self._novelties = self._at_try = self._idle_loads = 0

    def show(self, site: int, footprint: Bursts, data: Array, novelties: int, repetition: Repetition) -> Array:
        """`novelties` counts the core's new accesses, this one among them."""
        question, feed, trial = self._question, self._feed, self.trial
        is_again = footprint.overlaps(question.place)
        is_try = is_again and site not in question.later_sites
        trial.later_tries += is_again and not is_try
        self._idle_loads = 0 if is_try or novelties != self._novelties else self._idle_loads + 1
        self._novelties = novelties
        if is_try:
            is_idle, self._at_try = novelties == self._at_try, novelties
            trial.tries += 1
            trial.idle_tries += is_idle and trial.tries > 0
            trial.did_other_work |= not is_idle and trial.tries > 0
            trial.is_endless = 0 < trial.idle_tries <= _PROOF_TRIES and repetition.is_proven(novelties)
        if trial.is_endless or trial.tries >= MOST_TRIES or self._idle_loads > _MOST_IDLE_LOADS:
            self._end(trial)
        is_zeroed = feed.zeros is Zeros.IN_ALL_LOADS or (is_try and feed.zeros is Zeros.IN_THIS_LOAD)
        shown = np.zeros_like(data) if is_zeroed else data.copy()
        if is_try:
            addresses = _addresses(footprint)
            own, fed = _within(addresses, question.place), _within(addresses, feed.place)
            shown.flat[own] = data.flat[own]
            if feed.data:
                shown.flat[fed] = np.frombuffer(feed.data, np.uint8).take(
                    addresses[fed] - feed.place.start, mode="wrap"
                )
        return shown

    def stored(self, footprint: Bursts, data: Array) -> None:
        self.trial.stores = zlib.crc32(repr(footprint).encode() + data.tobytes(), self.trial.stores)


class Trials:
    def __init__(self, rank: int, change: Change) -> None:
        self.answers: dict[int, Answer] = {}
        """Those that the hub has yet to hear."""
        self.before_stores: dict[int, bytes] = {}
        """For each question whose store has arrived, the bytes that it replaced."""
        self.feeding: Feeding | None = None
        self._change = change
        self._is_limited = False
        self._fork: Fork | None = None
        self._garbled = [each for each in change.garbled if each[0].rank == rank]
        self._due: dict[tuple[int, ...], list[int]] = {}
        for number, question in enumerate(change.questions):
            if question.at.rank == rank:
                self._due.setdefault(question.at[1:], []).append(number)

    def at_load(self, core: Core, step: Step, footprint: Bursts, data: Array) -> Array:
        """Makes the trials that are due. In each one's copy of the process, it returns with `feeding` set."""
        timeline, seq, _, site = step
        for number in self._due.pop((core.number, timeline, seq), ()) if self.feeding is None else ():
            question = self._change.questions[number]
            if site == question.site and footprint.overlaps(question.place):  # or else the replay has gone astray
                try:
                    self._answer(core, number, question)
                except InCopy:
                    return data
        if any(
            (*at[1:3], of) == (core.number, timeline, site) and at.seq <= seq <= last for at, last, of in self._garbled
        ):
            self._limit(core)
            return np.full_like(data, self._change.garbage)
        return data

    def core_stopped(self, has_failed: bool) -> None:
        """The running core has ended or blocked. A copy of the process goes no further."""
        if self._fork is not None and self.feeding is not None:
            trial, condition = self.feeding.trial, self.feeding.core.condition
            trial.has_failed = has_failed
            if condition is not None:
                trial.is_at_barrier = condition.describe().wait in (Wait.SYNC_ALL, Wait.CROSS_CORE_FLAG)
            self._reply(trial)

    def _answer(self, core: Core, number: int, question: Question) -> None:
        before_store = self.before_stores.get(number, b"")

        def attempt(feed: Feed) -> Trial:
            fork = Fork(core)
            if fork.is_copy:
                self._fork, self.feeding = fork, Feeding(core, question, feed, self._reply)
                raise InCopy
            return msgspec.msgpack.decode(fork.replied, type=Trial) if fork.replied else Trial(has_failed=True)

        def conclude(trial: Trial) -> None:
            self.answers[number] = Answer(is_wait=trial.tries >= MOST_TRIES or trial.is_endless)

        if self._change.is_fed_in_place:
            self._limit(core)
            self.feeding = Feeding(core, question, Feed(question.place, before_store or b"\0"), conclude)
        else:
            self.answers[number] = ask(question, before_store, attempt)

    def _limit(self, core: Core) -> None:
        if not self._is_limited:
            self._is_limited = True
            limit_memory()
            limit_time(lambda: core.recorder.count + core.device.delivered + core.instructions)

    def _reply(self, trial: Trial) -> NoReturn:
        assert self._fork is not None
        self._fork.reply(msgspec.msgpack.encode(trial))


def _addresses(footprint: Bursts) -> Array:
    start, length, number, pitch = footprint
    return (start + pitch * np.arange(number)[:, None] + np.arange(length)).ravel()


def _within(addresses: Array, place: Bursts) -> Array:
    return np.flatnonzero((place.start <= addresses) & (addresses < place.end))
