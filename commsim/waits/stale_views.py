"""A rank's part in the test of every single wait: a poll is shown a word's earlier values before its present one.

Each of them could have been the last to arrive. A wait that needs the present one only tries again, so the replay goes
on as it would have. `stale_passes` chooses the words, and judges the waits that were content with less.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.stores import FLAG_BYTES
from .core_waits import CoreWaits
from .stragglers import Changes, Flag, Stragglers

ANY_VALUE = b""
"""It stands for the values that the log lacks."""
_SHOWINGS = 2  # of each value, since two waits in a row look like two tries
_FIRST_VALUES, _LAST_VALUES = 32, 2  # that one wait is shown
_MOST_SHOWINGS = 8  # of one value in all: the tries of a wait that does other work look like many waits


class Word(NamedTuple):
    core: int
    place: Bursts
    steps: tuple[tuple[bytes, bytes], ...]
    """Each value that a signal left there, with the one that it replaced."""
    goes_round: bool
    """Whether its signals lead back to earlier values, as those of a flag with two phases do."""
    repeats: int
    """How many signals left a value that an earlier one had left."""
    sender: int
    """Of its first signal."""
    tests_alone: float
    """How many times it may be the only late flag of a load."""


class StaleWords(NamedTuple):
    """Of one rank."""

    poll_sites: frozenset[int]
    words: tuple[Word, ...]
    partial_ends: frozenset[Changes]
    """Of the waits that ended when only some of their load's flags had changed."""


class StalePass(NamedTuple):
    """A wait that ended although it was not shown a word's last changes."""

    polls: list[int]
    """By the rank's own numbers for its records."""
    address: int
    behind: int
    """By how many changes."""


class _View:
    """One core's view of one word."""

    def __init__(self, word: Word) -> None:
        self.place = word.place
        self.flag = word.place.start // FLAG_BYTES, word.sender
        """It has that in common with the words that arrive with it."""
        self.tests_alone = word.tests_alone
        self.due = deque[bytes]()
        """The values that lead to the real one. The first is being shown."""
        self.wait: object = None
        self.tries = 0
        self.polls: list[int] = []
        """Those of this wait that were shown such a value."""
        self.showings = 0
        self._before, self._goes_round, self._repeats = dict(word.steps), word.goes_round, word.repeats
        self._real: bytes | None = None

    @property
    def has_refused(self) -> bool:
        """The value that is due."""
        return bool(self.polls and self.tries % _SHOWINGS == 0) or self.showings >= _MOST_SHOWINGS

    def look(self, real: bytes) -> None:
        """A new wait that finds the value which the last one took is tested too: the word may have been cleared."""
        if real == self._real:
            if self.tries or self.due or self._repeats <= 0:
                return
            self._repeats -= 1
        last = self.due[0] if self.due else self._real
        self._real, self.due, self.showings = real, deque(self._way(last, real)), 0
        if self.tries and not self.polls and self.due and self.due[0] == last:
            self.due.popleft()  # this wait has refused it already

    def go_on(self) -> None:
        self.due.popleft()
        self.showings = 0
        while self.tries > _FIRST_VALUES * _SHOWINGS and len(self.due) > _LAST_VALUES:
            self.due.popleft()

    def _way(self, last: bytes | None, real: bytes) -> list[bytes]:
        if self._goes_round:
            return [last] if last is not None and last != real else []
        if real not in self._before:
            earlier = self._before.get(ANY_VALUE, real)
            return [earlier] * (earlier != real)
        way = [self._before[real]]
        while last not in (way[-1], real) and way[-1] in self._before:
            way.append(self._before[way[-1]])
        return way[::-1]


class StaleViews:
    def __init__(self, stale: StaleWords) -> None:
        self.poll_sites, self._partial_ends = stale.poll_sites, stale.partial_ends
        self._views: defaultdict[int, list[_View]] = defaultdict(list)  # by core, and then by address
        for word in sorted(stale.words):
            self._views[word.core].append(_View(word))
        self._covered: dict[tuple[int, Bursts], list[tuple[_View, slice]]] = {}
        self._flags: dict[tuple[int, Bursts], list[Flag]] = {}
        self._stale: dict[tuple[int, Bursts], list[_View]] = {}  # those that the load's last payload is behind in
        self._stragglers: dict[tuple[int, Bursts], Stragglers] = {}
        self._misled: set[tuple[int, int, Bursts]] = set()
        self._passes: list[StalePass] = []

    def concerns(self, core: int) -> bool:
        return core in self._views

    def has_misled(self, core: int, site: int, footprint: Bursts) -> bool:
        """Whether that load was last shown an earlier value. Then the core must not sleep before its next try."""
        return (core, site, footprint) in self._misled

    def shown(self, waits: CoreWaits, site: int, footprint: Bursts, data: Array) -> Array:
        """A wait is a core's polls with no other access between them."""
        core, record = waits.core.number, waits.core.recorder.count - 1
        if site not in self.poll_sites:
            waits.other_loads += 1
            return data
        if not (covered := self._within(core, footprint)):
            return data
        wait, load = (waits, waits.effects, waits.other_loads), (core, footprint)
        stragglers = self._stragglers_of(wait, load)
        stragglers.polls.append(record)
        if not stragglers.has_payload(site):
            stragglers.note(bytes(shown := self._next_values(wait, covered, data.tobytes())))
            self._stale[load] = [view for view, _ in covered if view.due]
        if is_put_off := stragglers.has_payload(site):
            shown = stragglers.payload(site)
        if not (self._stale[load] or is_put_off):
            self._misled.discard((core, site, footprint))
            return data
        self._misled.add((core, site, footprint))
        for view in self._stale[load]:
            view.polls.append(record)
        return np.frombuffer(shown, data.dtype).reshape(data.shape)

    def passes(self) -> list[StalePass]:
        """Called when the rank has ended."""
        for load in [*self._stragglers]:
            self._end_stragglers(load)
        for views in self._views.values():
            for view in views:
                self._end_wait(view)
        return self._passes

    def _next_values(self, wait: object, covered: list[tuple[_View, slice]], real: bytes) -> bytearray:
        for view, part in covered:
            if view.wait == wait:
                view.tries += 1
            else:
                self._end_wait(view)
                view.tries, view.wait = 0, wait
            view.look(real[part])
        _go_on([view for view, _ in covered if view.due and view.has_refused])
        shown = bytearray(real)
        for view, part in covered:
            if view.due:
                shown[part] = view.due[0]
                view.showings += 1
        return shown

    def _stragglers_of(self, wait: object, load: tuple[int, Bursts]) -> Stragglers:
        if load in self._stragglers and self._stragglers[load].wait != wait:
            self._end_stragglers(load)
        if load not in self._flags:
            flags: dict[Hashable, Flag] = {}
            for view, part in self._covered[load]:
                flags.setdefault(view.flag, Flag({}, view.tests_alone)).words[view.place.start] = part
            self._flags[load] = [*flags.values()]
        if load not in self._stragglers:
            self._stragglers[load] = Stragglers(wait, self._flags[load], self._partial_ends)
        return self._stragglers[load]

    def _end_stragglers(self, load: tuple[int, Bursts]) -> None:
        ended = self._stragglers.pop(load)
        for view, part in self._covered[load] if ended.late else ():
            if part in ended.late:
                self._passes.append(StalePass(ended.polls, view.place.start, len(view.due) + 1))

    def _end_wait(self, view: _View) -> None:
        if view.due and view.polls:
            self._passes.append(StalePass(view.polls, view.place.start, len(view.due)))
        view.polls = []

    def _within(self, core: int, footprint: Bursts) -> list[tuple[_View, slice]]:
        """The words that a load holds, with their places in its payload."""
        if (core, footprint) not in self._covered:
            views, found = self._views.get(core, []), []
            for burst, start in enumerate(footprint.starts()):
                end, shift = start + footprint.length, burst * footprint.length - start
                first, last = (bisect_left(views, each, key=lambda view: view.place.start) for each in (start, end))
                whole = (view for view in views[first:last] if view.place.end <= end)
                found += [(view, slice(view.place.start + shift, view.place.end + shift)) for view in whole]
            self._covered[core, footprint] = found
        return self._covered[core, footprint]


def _go_on(refused: list[_View]) -> None:
    """Of several blocks, one stays behind, so that a sum that is one short shows. A block's words arrive together."""
    blocks: defaultdict[int, list[_View]] = defaultdict(list)
    for view in refused:
        blocks[view.place.start // FLAG_BYTES].append(view)
    moved = [*blocks.values()]
    if len(moved) > 1:
        moved = moved[:-1] if refused[0].tries // _SHOWINGS % 2 else moved[-1:]
    for views in moved:
        for view in views:
            view.go_on()
        if not all(view.due for view in views):
            for view in views:
                view.due.clear()
