"""The scalar unit's loads from UB while SIMT threads may write there: which are waits, and how it sleeps in one.

No record holds their values, so each call stack is asked on the spot, and not in a replay. Only what a wait could do
without is asked in one, as it is of threads.
"""

from contextlib import suppress

import numpy as np

from ..._engine import Operand
from ...log.recorder import Step
from ...log.records import Stall, Wait
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...pipes import Timeline
from ..core_waits import InCopy
from ..pauses import Point
from ..rule import Feed, Question, Topic, Trial, waits_ahead
from ..spin import Spin
from ..trials import Feeding
from ..waiter_paths import WaiterPaths

_MOST_ASKED = 4  # about one call stack that no value lets go
_MOST_LIKELY = 6


class _Turns:
    """Those of a loop that nothing answers. They double with each push, since it may have a time-out."""

    sleeps_on = False

    def __init__(self, most: int) -> None:
        self.made = self.allowed = 0
        self._most = most

    @property
    def has_turns_left(self) -> bool:
        return self.allowed < self._most

    def push(self, is_held_back: bool) -> None:
        self.allowed = 2 * self.allowed + 1


class ScalarPolls:
    def __init__(self, spin: Spin) -> None:
        self._spin = spin
        self._seen: dict[tuple[int, int], tuple[Array, bytes]] = {}  # by site and address, since it did something new
        self._written: set[tuple[int, int]] = set()
        self._turns = _Turns(spin.core.device.limits.spin_turns)
        self._doubted: dict[int, set[bytes]] = {}
        self._trial: tuple[Feeding, dict[int, Array]] | None = None  # with the real bytes
        self._replaced: tuple[Array, bytes] | None = None  # a word that shows an earlier value, and its real one
        self._stored: Operand | None = None

    def is_wait(self, site: int, word: Operand) -> bool:
        spin, known = self._spin, self._spin.rank.waits_in_ub
        if site in known or spin.is_copy:
            return known.get(site, False)
        tried, data = self._doubted.setdefault(site, set()), _bytes(word).tobytes()
        if data not in tried:
            tried.add(data)
            with suppress(InCopy):
                if (answer := self._ask(site, word)) is not None or len(tried) == _MOST_ASKED:
                    known[site] = answer is not False
        return known.get(site, True)

    def accesses(self) -> int:
        return self._spin.time

    def before_load(self, site: int, word: Operand) -> bool:
        is_wait, live = self.is_wait(site, word), _bytes(word)
        last, is_misled = self._seen.get((site, word.start)), self._spin.is_misled(word.start, word.end)
        if self._trial is None and last is not None and last[1] != live.tobytes():
            self._did_something_new()
        elif self._spin.observer is None and last is not None and is_wait and not is_misled:
            self._sleep()
        if self._trial is None and (paths := self._paths()) is not None:
            self._replaced = live, live.tobytes()
            seen = paths.scalar_loads(self._spin.core, Bursts(word.start, len(live)), live.tobytes())
            live[:] = np.frombuffer(seen, np.uint8)
        if self._trial is None and is_wait:
            self._ask_due(site, word)
        if self._trial is not None:
            feeding, real = self._trial
            data = real.setdefault(word.start, live.copy()) if word.start in real else live
            live[:] = feeding.loaded(site, Bursts(word.start, len(live)), data, last is None)
        self._seen[site, word.start] = live, live.tobytes()
        return is_wait

    def before_write(self, step: Step, operand: Operand) -> None:
        spin, site = self._spin, step[3]
        if spin.rank.trials is not None and operand.memory.space == "ub":
            spin.rank.trials.histories.pipe_replaces(spin.core.number, operand)
        if type(spin.observer) is Feeding and step[0] == Timeline.SCALAR_STORE:
            spin.observer.written[operand] = None
        if step[0] == Timeline.SCALAR_STORE and self._paths() is not None:
            self._stored = operand
        is_new = (site, operand.start) not in self._written
        self._written.add((site, operand.start))
        if self._trial is not None:
            self._trial[0].stored(site, Bursts(operand.start, 1), b"", is_new)
        elif is_new:
            self._did_something_new()

    def access_ended(self) -> None:
        if self._replaced is not None and not self._spin.is_copy:
            self._replaced[0][:] = np.frombuffer(self._replaced[1], np.uint8)
        if self._stored is not None and (paths := self._paths()) is not None:
            paths.scalar_stored(self._spin.core.number, self._stored.start, _bytes(self._stored).tobytes())
        self._replaced = self._stored = None

    def _paths(self) -> WaiterPaths | None:
        """If they follow this code."""
        spin, trials = self._spin, self._spin.rank.trials
        return trials.paths if trials and not spin.is_copy and trials.paths.follows_scalar(spin.core.number) else None

    def _ask_due(self, site: int, word: Operand) -> None:
        """A wait is numbered among the accesses of its core's threads."""
        spin, counts = self._spin, self._spin.rank.thread_accesses
        at = int(Timeline.V), counts[spin.core.number], 0, site
        counts[spin.core.number] += 1
        if spin.rank.trials is not None and not spin.is_copy:
            spin.rank.trials.ask_due(spin, at, Bursts(word.start, word.end - word.start))
            if spin.is_copy and type(spin.observer) is Feeding:
                self._trial = spin.observer, {word.start: _bytes(word).copy()}

    def _did_something_new(self) -> None:
        self._seen, self._turns = {}, _Turns(self._spin.core.device.limits.spin_turns)

    def _sleep(self) -> None:
        core, turns, seen = self._spin.core, self._turns, [*self._seen.values()]

        def has_news() -> bool:
            has_ended = core.background is None and core.held_up is None
            return has_ended or any(live.tobytes() != data for live, data in seen)

        if turns.made >= turns.allowed and not has_news():
            self._spin.sleep([turns], [], lambda: Stall(Wait.DELIVERY, -1, core.number), bool, has_news)
        turns.made += 1
        if any(live.tobytes() != data for live, data in seen):  # perhaps data that it will not load again
            self._did_something_new()

    def _ask(self, site: int, word: Operand) -> bool | None:
        spin, place = self._spin, Bursts(word.start, size := word.end - word.start)
        numbers = [each for each in spin.variables.likely() if isinstance(each, int)][:_MOST_LIKELY]
        likely = tuple(Feed(place, (each % 256**size).to_bytes(size, "little")) for each in numbers)
        at = Point(spin.core.device.rank, spin.core.number, 0, 0)
        question = Question(at, Topic.FIRST_LOAD, site, place, (0, 0), Feed(place), Feed(place), likely, frozenset())

        def attempt(feed: Feed) -> Trial:
            if (fork := spin.fork()).is_copy:
                self._trial = Feeding(spin, question, feed, fork.reply), {word.start: _bytes(word).copy()}
                spin.observe(self._trial[0])
                raise InCopy
            return fork.replied(Trial) or Trial(has_failed=True)

        return waits_ahead(question, attempt)


def _bytes(word: Operand) -> Array:
    return word.memory.bytes(word.start, word.end)
