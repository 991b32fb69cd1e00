"""What a loop that repeats its loads would do next, found in a copy of the process during the run itself.

How many tries it has left says whether it may be woken for each signal. Whether other bytes would end it sooner says
whether a trap at its end is a watchdog's.
"""

import math
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import msgspec
import numpy as np
from msgspec import Struct

from ..diagnostics.findings import Site
from ..diagnostics.sources import is_cpp, source_lines
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .forks import Fork
from .repetition import Repetition
from .rule import MOST_TRIES

_MOST_OTHER_LOADS = 300
_PROOF_TRIES = 12
_CPP_NUMBER = re.compile(r"\b(0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{0,18})[uUlL]*\b")
_USUAL_VALUES = (b"\1\0\0\0", b"\x7f", b"\0", b"\xff", struct.pack("<f", 1), struct.pack("<q", 1))
_MOST_VALUES = 150
_TRIES_PER_SIGNAL = 3  # at most: a loop of several loads needs some turns before it sleeps again


class Outlook(Struct, array_like=True):
    tries: int = 0
    """The one that is due counts too. It is `MOST_TRIES` if the loop was not seen to end."""
    is_endless: bool = False
    has_moved_on: bool = False
    """To an access that it had not made before."""
    has_failed: bool = False


class LookAhead:
    """From inside the copy. In each try, all loads of the loop return the next of `values`."""

    def __init__(self, fork: Fork, site: int, footprint: Bursts, novelties: int, values: Sequence[bytes]) -> None:
        self._fork, self._load, self._novelties, self._values = fork, (site, footprint), novelties, values
        self._outlook = Outlook()
        self._other_loads = 0

    def show(self, site: int, footprint: Bursts, data: Array, novelties: int, repetition: Repetition) -> Array:
        outlook, is_try = self._outlook, (site, footprint) == self._load
        outlook.has_moved_on = novelties != self._novelties
        outlook.tries += is_try
        self._other_loads = 0 if is_try else self._other_loads + 1
        if is_try and not self._values and outlook.tries <= _PROOF_TRIES:
            outlook.is_endless = repetition.is_proven(novelties)
        if outlook.is_endless or outlook.tries >= MOST_TRIES or self._other_loads > _MOST_OTHER_LOADS:
            self.end(is_cut_short=outlook.is_endless or not outlook.has_moved_on)
        if outlook.has_moved_on or outlook.tries > len(self._values):
            return data
        return np.resize(np.frombuffer(self._values[outlook.tries - 1], np.uint8), data.shape)

    def stored(self, footprint: Bursts, data: Array) -> None:
        pass

    def end(self, is_cut_short: bool, has_failed: bool = False) -> None:
        self._outlook.has_failed = has_failed
        if is_cut_short and not self._outlook.has_moved_on:
            self._outlook.tries = MOST_TRIES
        self._fork.reply(msgspec.msgpack.encode(self._outlook))


class Patience:
    """A wait uses up a try for each signal that wakes it. Its last tries are kept for when nothing else can move."""

    def __init__(self, signals_to_spare: dict[int, float]) -> None:
        """`signals_to_spare` is shared by a rank's cores: by site, how often a loop can be woken without a look."""
        self.sleeps_on = False
        """Whether no signal is to wake the core now."""
        self._signals_to_spare = signals_to_spare
        self._novelties = self._progress_epoch = -1
        self._signals = 0
        self._next_look = 0.0

    def before_sleep(self, site: int, novelties: int, progress_epoch: int, look: Callable[[], Outlook]) -> None:
        if novelties != self._novelties:
            self._signals, self._next_look = 0, self._signals_to_spare.get(site, 1)
        elif progress_epoch != self._progress_epoch:
            self._signals += 1
            if self._signals >= self._next_look:
                outlook = look()
                spare = math.inf if outlook.is_endless else max(outlook.tries // _TRIES_PER_SIGNAL, 1)
                self._signals_to_spare.setdefault(site, spare)
                self._next_look, self.sleeps_on = self._signals + spare, outlook.tries < _TRIES_PER_SIGNAL
        self._novelties, self._progress_epoch = novelties, progress_epoch


def outlook_of(fork: Fork) -> Outlook:
    return msgspec.msgpack.decode(fork.replied, type=Outlook) if fork.replied else Outlook(MOST_TRIES)


def cpp_constants(site: Site) -> list[int]:
    """Those in the files that lead to a load. Compiled code holds them in no variable."""
    files = filter(is_cpp, dict.fromkeys((site.file, *(caller.file for caller in site.callers))))
    return [int(each, 0) for file in files for each in _CPP_NUMBER.findall("".join(source_lines(file)))]


def awaits_a_value(look: Callable[[Sequence[bytes]], Outlook], numbers: Iterable[int]) -> bool:
    """Whether some value ends the loop sooner. `numbers` are the kernel's own, among which that value is likely."""
    unfed = look(())
    likely = dict.fromkeys(
        each + more for each in (*islice(dict.fromkeys(numbers), _MOST_VALUES), *range(2, 65)) for more in (0, 1)
    )
    made = ((each % 256**size).to_bytes(size, "little") for size in (4, 8) for each in likely)
    values = [*_USUAL_VALUES, *(made if unfed.has_failed or unfed.tries >= MOST_TRIES else ())]
    while values and unfed.tries > 2:
        fed = look(values[: unfed.tries - 2])
        if fed.tries < unfed.tries and (fed.has_moved_on or not fed.has_failed):
            return True
        del values[: max(min(fed.tries, unfed.tries - 2), 1)]
    return False
