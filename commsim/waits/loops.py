"""A loop in which a core only repeats its loads: when it gets more turns, and when it is given up.

It gets none while anything else can move. Then the turns double with each push, so that of two loops with time-outs
the shorter ends first. But a loop that is about to end and go on, as a sender's may, has its turns before any other.
One that no signal has ended is work, and has all its turns before a paused core goes on.
The first turns are made one by one. If the loop then still runs, its counters or the cycle counter are moved on.
"""

import math
from collections.abc import Callable
from itertools import repeat

from ..log.records import Stall
from ..machine.limits import Limits
from ..pipes import HOST
from .awaited import Questioner, Wish
from .core_waits import CoreWaits
from .cycle_counter import MOST_CYCLES
from .look_ahead import Body, Outlook, look_ahead
from .outlooks import Outlooks
from .repetition import Repetition
from .rule import MOST_TRIES
from .time_outs import REAL_TURNS, Course, FastForward

_PROOF_TURNS = (1, 2, 3, 16, 20, 24)  # at which to look for proof that the loop repeats
_WATCHDOG_TURNS = 16  # after so many, a loop that nobody has asked is taken for a wait
_FIRST_TURNS = 256  # after which it looks for the end of a loop


class Loop:
    """It lasts until the core does something new, or sees another value."""

    def __init__(
        self, waits: CoreWaits, outlooks: Outlooks, body: Callable[[], Body], describe: Callable[[], Stall]
    ) -> None:
        self.turns = self.pushes = 0
        self.is_endless = False
        self.has_turns_left = True
        self.may_see_signals = True
        """False if all its loads are answered by the data cache."""
        self.wish: Wish | None = None
        self.repetition = Repetition(waits)
        self._waits, self._outlooks, self._body, self._describe = waits, outlooks, body, describe
        self._allowed: float = 0
        self._skip = 0  # the turns that its course is about to skip
        self._course: Course | None = None
        self._site = (first := body()).anchor.site
        self._keeps_last_tries = not waits.is_copy and outlooks.is_at_last_tries(waits, first)
        if not waits.is_copy and waits.neighbours.has_pauses and self._is_work(first):
            waits.work_loops[self] = self.turns

    @property
    def sleeps_on(self) -> bool:
        """Its last tries are kept for when nothing else can move."""
        return self._keeps_last_tries and self.has_turns_left and not self.can_take_turn

    @property
    def is_about_to_go_on(self) -> bool:
        """Whether a few more turns end it without a failure."""
        first = self._outlooks.knows(self._site) or Outlook()
        return first.has_left and not first.has_failed and self.turns <= first.tries

    @property
    def can_take_turn(self) -> bool:
        """A copy of the process moves no loop but the one whose end it looks for."""
        is_allowed = self.has_turns_left and self.turns + max(self._skip, 1) <= self._allowed
        return is_allowed and (not self._waits.is_copy or self._allowed == math.inf)

    @property
    def iterations(self) -> int:
        """How long it was left to run, unless it provably repeats."""
        return 0 if self.is_endless else self.turns

    def push(self, is_held_back: bool) -> None:
        """A loop whose signal is only held back is moved on with less care, since none of its results is kept."""
        self._course = self._course or self._whole_course(is_held_back)
        if not is_held_back:
            self._outlooks.pushed.add(self._site)
        self.pushes += 1
        self._allowed = 2 * self._allowed + 1

    def take_turn(self) -> bool:
        """Called just before the load at which turns are counted. If it returns False, the core must sleep."""
        while self.can_take_turn:
            assert self._course is not None
            self.turns += self._skip
            skip = next(self._course, None)
            if self._waits.is_copy:
                self._allowed = math.inf
            self.has_turns_left, self._skip = skip is not None, skip or 0
            if skip == 0:
                self.turns += 1
                return True
        return False

    def ask(self) -> None:
        self.wish = Questioner(self._waits, self._body()).wish()

    def end(self) -> None:
        waits = self._waits
        self.repetition.forget()
        waits.work_loops.pop(self, None)
        if self._course is None:
            return
        if waits.on_loop_end is not None and self._allowed == math.inf:
            waits.on_loop_end()
        waits.clock.stands_at = None
        is_wait = self._outlooks.is_wait.get(self._body().anchor.site)
        is_long = self.turns >= waits.core.device.limits.spin_turns
        is_watchdog = is_long or (is_wait is not False if self.turns >= _WATCHDOG_TURNS else is_wait)
        waits.given_up = self._describe() if is_watchdog else None

    def _is_work(self, body: Body) -> bool:
        """It ran out in the first run, or no value that is tried ends it. But a replay is told that run's waits."""
        first, known = self._outlooks.knows(self._site), self._outlooks.is_work
        if first is None or first.is_endless or first.has_failed or self._waits.core.number == HOST:
            return False
        if self._site not in known:
            known[self._site] = not Questioner(self._waits, body).wish().ways
        return known[self._site]

    def _whole_course(self, is_held_back: bool) -> Course:
        waits, most, site = self._waits, self._waits.core.device.limits.spin_turns, self._body().anchor.site
        is_capped = most < Limits().spin_turns  # by the user
        first, clock = self._outlooks.knows(site) or Outlook(), waits.clock
        if first.has_failed and not is_held_back and (self.may_see_signals or first.tries >= _WATCHDOG_TURNS):
            self._ask_whether_it_waits(site)
        began, reads, effects = clock.now, clock.reads, waits.effects
        for turn in range(1, min(most, _PROOF_TURNS[-1]) + 1):
            if turn in _PROOF_TURNS and self.repetition.is_proven(waits.effects):
                self.is_endless = True
                return
            yield 0
        self.repetition.forget()
        if first.tries >= MOST_TRIES and not is_held_back and site not in self._outlooks.is_wait:
            self._ask_whether_it_waits(site)
        forward = FastForward(waits)
        yield from repeat(0, (most if is_capped else _FIRST_TURNS) - self.turns)
        if is_capped:
            return
        if clock.reads > reads:
            if (hurried := look_ahead(waits, self._body(), hurries=True)).has_left or hurried.has_failed:
                yield from self._pass_time(max((clock.now - began) // self.turns, 1))
                return
            clock.stands_at = clock.now  # it only measures its wait, or tells others of it and waits on
        if is_held_back:
            yield from forward.course()
            return
        yield from self._count_out(forward, site, waits.effects != effects)
        if self.turns < most:  # a count that moves only now and then shows later
            yield from repeat(0, most - self.turns)
            yield from self._count_out(forward, site, waits.effects != effects)
        if site not in self._outlooks.computes:
            self._outlooks.computes[site] = not Questioner(waits, self._body()).only_tests()
        if self._outlooks.computes[site]:  # perhaps until its result is good enough
            yield from repeat(0, REAL_TURNS)

    def _ask_whether_it_waits(self, site: int) -> None:
        questioner = Questioner(self._waits, self._body())
        self.wish = questioner.wish()
        self._outlooks.is_wait[site] = bool(self.wish.ways) or questioner.only_tests()

    def _pass_time(self, cycles_per_turn: int) -> Course:
        clock = self._waits.clock
        while clock.now < MOST_CYCLES:
            yield (skipped := self.turns // 4 + 1)
            clock.offset += skipped * cycles_per_turn
            yield from repeat(0, 2)

    def _count_out(self, forward: FastForward, site: int, has_stored: bool) -> Course:
        """A copy goes first. Only a wait's tries may be skipped, since they compute nothing but their count."""
        fork = self._waits.fork(instructions=10**7)
        if fork.is_copy:
            self._waits.on_loop_end = lambda: fork.reply((forward.turns, forward.is_exact))
            yield from forward.course()
            fork.give_up()
        if (ending := fork.replied(tuple[int, bool])) is None:
            return
        turns, is_exact = ending
        if self._outlooks.is_wait.get(site, True) and turns > (
            _FIRST_TURNS * 8 if is_exact and not has_stored else REAL_TURNS
        ):
            yield from forward.course()
        else:
            yield from repeat(0, 2 * turns + MOST_TRIES)
