"""A rank's part in a changed replay: it shows a core other bytes at a load, and counts what the core then does."""

import zlib
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from .._engine import Operand
from ..log.recorder import Step
from ..log.records import Wait
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..pipes import Timeline
from .attempts import Attempts
from .changes import Change, Garbled
from .core_waits import CoreWaits, InCopy
from .forks import Fork, limit_memory, limit_time
from .repetition import PROOF_TRIES, Repetition
from .rule import MOST_IDLE_LOADS, MOST_TRIES, Answer, Feed, Question, Topic, Trial, Zeros, ask
from .time_outs import Course, FastForward
from .waiter_paths import WaiterPaths
from .word_histories import WordHistories

_BYTES_PER_RECORD = 4096  # that a rank may keep of each of its accesses
_INSTRUCTIONS = 10_000  # of one trial
_THREAD_INSTRUCTIONS, _PER_THREAD_READ = 1500, 30
_SPARE_INSTRUCTIONS = 200  # what threads then still hold is compared too


class Feeding:
    """One trial, from inside. It is the core's `Observer`."""

    def __init__(self, waits: CoreWaits, question: Question, feed: Feed, end: Callable[[Trial], None]) -> None:
        self.thread = question.thread
        self.trial = Trial(tries=-1)
        self.written: dict[Operand, None] = {}
        """The words of UB that the scalar unit has stored for SIMT threads to read."""
        self._waits, self._question, self._feed, self._conclude = waits, question, feed, end
        self._repetition = Repetition(waits)
        self._course: Course | None = None
        self._novelties = self._at_try = self._idle_loads = 0
        self._others: dict[tuple[int, Bursts], bytes] = {}
        self._has_news = False  # in those; SIMT threads see their own writes
        if question.topic is Topic.SPARE and question.thread < 0:  # `stopped` cannot see the kernel's frames
            waits.core.background = lambda: self._end(self.trial)

    def loaded(self, site: int, footprint: Bursts, data: Array, is_new: bool) -> Array:
        question, feed, trial = self._question, self._feed, self.trial
        is_again = footprint.overlaps(question.place)
        is_try = is_again and site not in question.later_sites
        trial.later_tries += is_again and not is_try
        trial.path = hash((trial.path, site))
        self._novelties += is_new
        self._idle_loads = 0 if is_try or is_new else self._idle_loads + 1
        if not is_again:
            before, self._others[site, footprint] = self._others.get((site, footprint)), data.tobytes()
            self._has_news |= before not in (None, data.tobytes())
        if is_try:
            self._try()
        if trial.is_endless or self._idle_loads > MOST_IDLE_LOADS:
            self._end(trial)
        is_zeroed = feed.zeros is Zeros.IN_ALL_LOADS or (is_try and feed.zeros is Zeros.IN_THIS_LOAD)
        shown = np.zeros_like(data) if is_zeroed else data.copy()
        if (is_try or (is_again and feed.is_everywhere)) and trial.tries < feed.loads:
            self._show(_addresses(footprint), data, shown)
        return shown

    def stored(self, site: int, footprint: Bursts, data: Array | bytes, is_new: bool) -> None:
        self._novelties += is_new
        self.trial.path = hash((self.trial.path, site))
        self.trial.stores = zlib.crc32(repr(footprint).encode() + bytes(data), self.trial.stores)

    def threads_accessed(self, site: int, threads: Array, operands: bytes) -> None:
        self.trial.path = hash((self.trial.path, site, np.sort(threads).tobytes()))
        self.trial.stores = zlib.crc32(operands, self.trial.stores)

    def stopped(self, has_failed: bool) -> None:
        if self._waits.is_copy:
            trial, condition, threads = self.trial, self._waits.core.condition, self._waits.variables.threads
            trial.has_failed = has_failed
            if condition is not None and self._question.topic is Topic.SPARE and self.thread < 0:
                trial.state = hash(self._feed)  # it is out of sight, and so equal to no other trial's
            elif threads is not None:  # they may yet use what they hold
                trial.state = hash(threads.state())
            elif condition is not None:
                trial.is_at_barrier = condition.describe().wait in (Wait.SYNC_ALL, Wait.CROSS_CORE_FLAG)
            self._end(trial)

    def _end(self, trial: Trial) -> None:
        """A value that the core still holds may matter later. So a wait cannot spare it."""
        if self._question.topic is Topic.SPARE and not trial.state:
            variables = self._waits.variables
            stored = (each.memory.bytes(each.start, each.end).tobytes() for each in self.written)
            trial.stores = zlib.crc32(b"".join(stored), trial.stores)
            if variables.threads is None:
                trial.state = hash(repr([each.value for each in variables.numbers().values()]))
            else:  # whose variables hide those of the scalar code
                trial.state = hash(variables.threads.state() if self.thread >= 0 else self._feed)
        self._conclude(trial)

    def _try(self) -> None:
        trial, is_idle, self._at_try = self.trial, self._novelties == self._at_try, self._novelties
        trial.tries += 1
        trial.idle_tries += is_idle and trial.tries > 0
        trial.did_other_work |= not is_idle and trial.tries > 0
        trial.loads_others = bool(self._others)
        stands_still = trial.idle_tries > 0 and not self._has_news
        trial.is_endless = (
            stands_still and trial.idle_tries <= PROOF_TRIES and self._repetition.is_proven(self._novelties)
        )
        if stands_still and trial.idle_tries > PROOF_TRIES and self._feed.to_the_end and not self._waits.clock.reads:
            self._course = self._course or FastForward(self._waits).course()
            trial.is_endless = not any(skipped == 0 for skipped in self._course)
        elif trial.tries >= MOST_TRIES + self._question.reads - 1:
            self._end(trial)

    def _show(self, addresses: Array, data: Array, shown: Array) -> None:
        feed = self._feed
        own, fed = _within(addresses, self._question.place), _within(addresses, feed.place)
        shown.flat[own] = data.flat[own]
        _put(feed, addresses, shown)
        if feed.plus:
            loads = self.trial.tries + self.trial.later_tries + 1 if feed.is_drifting else 1
            number = int.from_bytes(shown.flat[word := fed[:8]].tobytes(), "little") + feed.plus * loads
            shown.flat[word] = [*(number % 256 ** len(word)).to_bytes(len(word), "little")]


class Trials:
    def __init__(self, rank: int, change: Change, records: int) -> None:
        """`records` is how many the rank wrote in the first run."""
        self._records = records
        self.answers: dict[int, Answer] = {}
        """Those that the hub has yet to hear."""
        self.before_stores: dict[int, bytes] = {}
        """For each question whose store the hub has delivered, the bytes that it replaced."""
        self.is_done = False
        """Whether the replay has served its purpose, so that no core need finish the round."""
        self._unanswered = len(change.questions)  # other ranks' too, which may need this one to go on
        self._change = change
        self._is_limited = False
        self._needless: set[Question] = set()  # those that `Replayer.hear` has asked ahead, and will not read
        self._garbled: dict[tuple[int, int, int], list[Garbled]] = {}
        self._due: dict[tuple[int, ...], list[int]] = {}
        self.histories = WordHistories(own := [each for each in change.questions if each.at.rank == rank])
        marked = {(each.at.core, each.thread) for each in own if each.topic is Topic.MARK}
        self.paths = WaiterPaths(marked, change.sweeps, self.answers)
        for each in sorted(change.garbled, key=lambda each: each[:4]):
            if each.first.rank == rank:
                listed = self._garbled.setdefault((*each.first[1:3], each.site), [])
                if listed and each.first.seq <= listed[-1].last:  # the repeats of two loads can alternate
                    listed[-1] = listed[-1]._replace(last=max(each.last, listed[-1].last))
                else:
                    listed.append(each)
        for number, question in enumerate(change.questions):
            if question.at.rank == rank:
                self._due.setdefault(question.at[1:], []).append(number)
        self.sites = {each.site for each in own} | {site for _, _, site in self._garbled}
        """Those of the loads that it asks about or garbles."""

    def concerns(self, core: int) -> bool:
        is_followed = bool(self.histories) or self.paths.concerns(core)
        return is_followed or any(key[0] == core for key in (*self._due, *self._garbled))

    def take_answers(self) -> dict[int, Answer]:
        taken = self.answers.copy()
        self.answers.clear()
        return taken

    def asks_threads(self, core: int, numbers: range) -> bool:
        """Whether a question is about one of those accesses by a core's SIMT threads."""
        return any(at[:2] == (core, Timeline.V) and at[2] in numbers for at in self._due)

    def at_load(self, waits: CoreWaits, step: Step, footprint: Bursts, data: Array) -> Array:
        """Makes the trials that are due. In each one's copy of the process, it returns with an `observer` set."""
        if self.paths.follows_scalar(waits.core.number):
            seen = self.paths.scalar_loads(waits.core, footprint, real := data.tobytes())
            data = data if seen == real else np.frombuffer(bytearray(seen), data.dtype).reshape(data.shape)
        self.ask_due(waits, step, footprint)
        if (garbled := self._garbled_at(waits, step)) is None:
            return data
        if garbled.fed is None:
            return np.full_like(data, self._change.garbage)
        shown, addresses = data.copy(), _addresses(footprint)
        _put(garbled.fed, addresses, shown)
        return shown

    def ask_due(self, waits: CoreWaits, step: Step, footprint: Bursts) -> None:
        if (at := (waits.core.number, *step[:2])) not in self._due or waits.observer is not None:
            return
        with suppress(InCopy):
            for number in self._due.pop(at):
                question = self._change.questions[number]
                if step[3] == question.site and footprint.overlaps(question.place):  # unless the replay went astray
                    self._answer(waits, number, question)
                    self._unanswered -= 1
            self.is_done = not self._unanswered and not self._change.is_fed_in_place
            if self.is_done:
                waits.stop(is_endless=False)

    def garbles(self, waits: CoreWaits, step: Step) -> tuple[tuple[int, ...], int] | None:
        """If a load is to return garbage: for which SIMT threads, and the byte."""
        garbled = self._garbled_at(waits, step)
        return garbled and (garbled.threads, self._change.garbage)

    def _garbled_at(self, waits: CoreWaits, step: Step) -> Garbled | None:
        timeline, seq, _, site = step
        listed = self._garbled.get((waits.core.number, timeline, site), ())
        if not (place := bisect_right(listed, seq, key=lambda each: each.first.seq)) or listed[place - 1].last < seq:
            return None
        self._limit(waits)
        return listed[place - 1]

    def _answer(self, waits: CoreWaits, number: int, question: Question) -> None:
        if question.topic is Topic.LAST_MARK:
            self.answers[number] = Answer(mark=self.paths.how_far(question.at.core, question.thread))
            return
        if question.topic is Topic.MARK:
            mark, seen = self.paths.where(question.at.core, question.thread, question.place)
            self.answers[number] = Answer(mark=mark, values=(seen, *self.histories.earlier(question)))
            self.histories.answered(question, 0)
            return
        earlier, most = self.histories.earlier(question), _THREAD_INSTRUCTIONS
        if question.topic is Topic.SPARE:
            most = _SPARE_INSTRUCTIONS + _PER_THREAD_READ * question.reads
            earlier = [each.data for each in question.others] or earlier
        else:
            earlier = earlier or [self.before_stores.get(number, b"")]
            most = _INSTRUCTIONS if question.thread < 0 else most

        def start(feed: Feed) -> Fork:
            fork = waits.fork(10**6 if feed.to_the_end else _INSTRUCTIONS if feed.is_long else most)
            if fork.is_copy:
                waits.observe(Feeding(waits, question, feed, fork.reply))
                raise InCopy
            return fork

        def conclude(trial: Trial) -> None:
            self.answers[number] = Answer(is_wait=trial.tries >= MOST_TRIES or trial.is_endless)

        if self._change.is_fed_in_place:
            self._limit(waits)
            waits.observe(Feeding(waits, question, Feed(question.place, earlier[0] or b"\0"), conclude))
        else:
            attempts = Attempts(start)
            self.answers[number] = answer = (
                Answer() if question in self._needless else ask(question, earlier, attempts, attempts.expect)
            )
            attempts.close()
            if question.topic is Topic.LAST_LOAD and (answer.is_wait or answer.is_racy):
                self._needless.add(replace(question, topic=Topic.FIRST_LOAD))
            self.histories.answered(question, self.answers[number].spare)

    def inverts_tail(self, waits: CoreWaits, site: int) -> bool:
        if is_inverted := (waits.core.device.rank, site) in self._change.inverted_tails:
            self._limit(waits)
        return is_inverted

    def _limit(self, waits: CoreWaits) -> None:
        if not self._is_limited:
            self._is_limited, device = True, waits.core.device
            limit_memory(_BYTES_PER_RECORD * self._records)
            limit_time(
                lambda: (
                    device.delivered
                    + sum(each.total for each in device.timeline_counts.values())
                    + waits.neighbours.progress
                )
            )


def _addresses(footprint: Bursts) -> Array:
    start, length, number, pitch = footprint
    return (start + pitch * np.arange(number)[:, None] + np.arange(length)).ravel()


def _put(feed: Feed, addresses: Array, shown: Array) -> None:
    if feed.data:
        fed = _within(addresses, feed.place)
        shown.flat[fed] = np.frombuffer(feed.data, np.uint8).take(addresses[fed] - feed.place.start, mode="wrap")


def _within(addresses: Array, place: Bursts) -> Array:
    return np.flatnonzero((place.start <= addresses) & (addresses < place.end))
