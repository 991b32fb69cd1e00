"""Letting a loop reach its own count or its own time, however far off that is.

When nothing else can move, a sleeping core is given ever more turns of its loop. The first of them are made one by
one. If the loop then still runs, its counters or the cycle counter are moved on instead.
"""

from collections.abc import Callable

import msgspec

from ..machine.core import Core
from ..machine.limits import Limits
from .counters import Counters, Reading, read
from .forks import Fork

_REAL_TURNS = 100_000  # a loop that ends within so many is run to its end
_TURNS_AT_LANDMARK = 5
_SPARE_TURNS = 64
_MOST_RESTARTS = 20  # of a long inner loop
_MOST_CYCLES = 1 << 50
_IDLE_CLOCK_READS = 64


class CycleCounter:
    """It counts the core's instructions, and the time that is skipped."""

    def __init__(self, core: Core) -> None:
        self.offset = 0
        self.reads = 0
        self._core = core
        self._idle_reads = self._jump = 0
        self._accesses = -1

    @property
    def now(self) -> int:
        return self._core.instructions + self.offset

    def read(self, accesses: int) -> int:
        """A loop that reads it again and again, with no access to GM, only lets time pass."""
        self.reads += 1
        if accesses != self._accesses:
            self._accesses, self._idle_reads, self._jump = accesses, 0, 0
        self._idle_reads += 1
        if self._idle_reads > _IDLE_CLOCK_READS and self.now < _MOST_CYCLES:
            self._jump += self._jump // 8 + 1
            self.offset += self._jump
        return self.now


class LongLoop:
    """One loop, from its first push on. `turn` is called once in each of its turns."""

    def __init__(
        self, core: Core, clock: CycleCounter, stack: Callable[[], tuple[int, int]], is_held_back: bool
    ) -> None:
        """A loop whose signal is only held back is looked into sooner, and none of its results is kept."""
        self.most_turns = core.device.limits.spin_turns
        """After which it counts as hung."""
        if is_held_back:
            self.most_turns = min(self.most_turns, 512)
        self._core, self._clock, self._stack, self.is_held_back = core, clock, stack, is_held_back
        is_capped = core.device.limits.spin_turns < Limits().spin_turns  # by the user
        self._look_at = 0 if is_capped else self.most_turns
        self._first_look_at = self._look_at // 3
        self._readings: list[Reading] = []
        self._outer_states: set[tuple[int | float, ...]] = set()
        self._began = clock.now, clock.reads
        self._counters: Counters | None = None
        self._skip_to = self._cycles = 0
        self._copy: _Scout | None = None
        self.hurried: Fork | None = None
        """Set in a copy of the process, in which `hurry` is to be called in each turn, whatever the loop does."""
        self._leap = 1000

    def turn(self, turns: int, allowed: int, has_stored: bool) -> int:
        """Returns how many turns it has skipped. With them, the loop has made at most `allowed`."""
        if self._copy is not None:
            self._copy.turn(lambda: self._read(turns))
            return -1  # so the copy never runs out of turns
        if (skipped := min(self._skip_to, allowed) - turns) > 0:
            self._clock.offset += skipped * self._cycles
            if self._counters is not None:
                self._counters.skip(skipped, self._read(turns))
            return skipped
        if turns in (self._first_look_at, self._look_at - 2, self._look_at - 1):
            self._readings.append(self._read(turns))
        if turns == self._look_at - 1 and len(self._readings) == 3:
            self._look_ahead(turns, has_stored)
        return 0 if self._copy is None else -1

    def hurry(self) -> None:
        assert self.hurried is not None
        self._leap *= 3
        self._clock.offset += self._leap
        if self._leap > _MOST_CYCLES:
            self.hurried.reply(b"goes on")

    def ended(self) -> None:
        if self.hurried is not None:
            self.hurried.reply(b"ended")
        if self._copy is not None:
            self._copy.reply()

    def _read(self, turns: int) -> Reading:
        return read(self._core, turns, self._stack())

    def _look_ahead(self, turns: int, has_stored: bool) -> None:
        if self._clock.reads > self._began[1]:
            if self._ends_with_time():
                self._cycles = max((self._clock.now - self._began[0]) // turns, 1)
                self._skip_to = self.most_turns = _MOST_CYCLES // self._cycles
            return
        if not (counters := Counters(self._readings)) or (left := self._turns_left(counters)) is None:
            if not counters.is_all_state:  # it may count in a way that cannot be skipped
                self.most_turns = self._core.device.limits.spin_turns
                if self._copy is None and not self.is_held_back and self._outer_loop_ends():
                    self.most_turns += 2 * _REAL_TURNS
            return
        is_long = left > _REAL_TURNS or bool(self._outer_states)
        if self.is_held_back or (is_long and counters.is_all_state and not has_stored):
            self._counters, self._skip_to = counters, turns + left
        self.most_turns += left + _SPARE_TURNS
        if counters.others() not in self._outer_states and len(self._outer_states) < _MOST_RESTARTS:
            self._outer_states.add(counters.others())  # if the loop then goes on, it is an outer loop's next turn
            self._first_look_at, self._readings = self.most_turns, []
            self._look_at = self.most_turns = self.most_turns + _SPARE_TURNS

    def _ends_with_time(self) -> bool:
        """Not so a loop that only measures its wait, or tells others of it and waits on."""
        fork = Fork(self._core, instructions=3000)
        if fork.is_copy:
            self.hurried = fork
        return not fork.is_copy and fork.replied == b"ended"

    def _outer_loop_ends(self) -> bool:
        """Whether it does within the turns that are really made. Its counters change only once in many turns."""
        first, before, now = self._readings
        slow = {place: each for place, each in now.numbers.items() if before.numbers.get(place, each)[0] == each[0]}
        if not (counters := Counters([first, now._replace(numbers=slow)])):
            return False
        fork = Fork(self._core, instructions=10**6)
        if fork.is_copy:
            self._copy = _Scout(fork, counters, [_REAL_TURNS // (now.turn - first.turn) + 2], now.turn)
        return not fork.is_copy and bool(fork.replied) and not msgspec.msgpack.decode(fork.replied)[0]

    def _turns_left(self, counters: Counters) -> int | None:
        """A little fewer than the loop will still make; None if it shows no end."""
        passed, landmarks = 0, counters.landmarks()
        while landmarks:
            fork = Fork(self._core, instructions=10**6)
            if fork.is_copy:
                self._copy = _Scout(fork, counters, landmarks)
                return None
            count, wide = msgspec.msgpack.decode(fork.replied) if fork.replied else (len(landmarks), [])
            if count == len(landmarks):
                if counters.wide or not wide:
                    return None
                counters.wide = wide
                landmarks = counters.landmarks()
                continue
            passed, end = max([passed, *landmarks[:count]]), landmarks[count]
            landmarks = [passed + (end - passed) * n // 16 for n in range(1, 17)] * (end - passed > _SPARE_TURNS // 2)
        return passed


class _Scout:
    """In a copy of the process: it skips to each landmark in turn, and tells how many of them the loop has outlived."""

    def __init__(self, fork: Fork, counters: Counters, landmarks: list[int], stay: int = _TURNS_AT_LANDMARK) -> None:
        self._fork, self._counters, self._landmarks, self._stay = fork, counters, landmarks, stay
        self._may_restart = counters.is_all_state and stay == _TURNS_AT_LANDMARK
        self._passed = self._position = 0
        self._wide: list[int] = []

    def turn(self, read_now: Callable[[], Reading]) -> None:
        self._position += 1
        while self._position >= self._landmarks[self._passed] + self._stay:
            if self._may_restart and self._counters.have_restarted(self._position, read_now()):
                self.reply()
            self._passed += 1
            if self._passed == len(self._landmarks):
                self._wide = self._counters.carries(read_now())
                self.reply()
        if (skipped := self._landmarks[self._passed] - self._position) > 0:
            self._counters.skip(skipped, read_now())
            self._position += skipped

    def reply(self) -> None:
        self._fork.reply(msgspec.msgpack.encode((self._passed, self._wide)))
