"""What is known of a rank's loops: how many tries each has, so that signals that wake it do not use up the last ones.

Looking ahead takes a copy of the process. So it is done once for a call stack, in a replay only if the first run saw
an end, and in a large job only by a few ranks. The others go to sleep first. If a signal wakes one, and a proof that
the loop is endless holds for it (`shared_proofs`), it makes a try without a look. It does look if that try counts
anything.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from .._engine import Load
from ..log.stacks import frames
from ..pipes import HOST
from .core_waits import CoreWaits
from .look_ahead import Body, Offer, Outlook, look_ahead
from .rule import MOST_TRIES
from .shared_proofs import Fingerprints, Proof, gives_proofs, holds_for
from .variables import kernel_frames

_FEW_TRIES = 12
_TRIES_PER_SIGNAL = 3  # at most: a loop of several loads needs some turns before it sleeps again
_MOST_SHORT_LOOKS = 8
_SHORT_TABLE = 16


class _Woken(NamedTuple):
    """A core's numbers as it wakes, and what its loop has last loaded."""

    numbers: dict[Hashable, float]
    words: dict[Load, list[int]]

    @classmethod
    def of(cls, waits: CoreWaits, body: Body) -> "_Woken":
        numbers = {key: each.value for key, each in waits.variables.numbers().items()}
        seen = {load: load.seen or b"" for load in body.loads}
        return cls(numbers, {load: np.frombuffer(data, "i4", len(data) // 4).tolist() for load, data in seen.items()})

    def has_counted(self, before: "_Woken") -> bool:
        """Whether a number has changed that is not just a copy of a loaded word."""
        pairs = (zip(before.words.get(load, ()), words, strict=False) for load, words in self.words.items())
        copies = set(chain.from_iterable(pairs))
        changes = ((before.numbers.get(key), number) for key, number in self.numbers.items())
        return any(old != new and (old, new) not in copies for old, new in changes)


class Outlooks:
    """By the sites of the loops' loads."""

    def __init__(self, of_first_run: "Outlooks | None" = None) -> None:
        known = of_first_run._first if of_first_run else {}
        self.is_wait: dict[int, bool] = {}
        self.is_work: dict[int, bool] = {}
        self.computes: dict[int, bool] = {}
        """For those that show no end: whether what they load leaves a trace."""
        self.proofs: dict[int, Fingerprints | None] = {}
        """Those that the hub has yet to hear of."""
        self.proven_elsewhere: dict[int, Proof | None] = {}
        self._first: dict[int, Outlook] = {site: each for site, each in known.items() if each.is_endless}
        self._long = {site: each for site, each in known.items() if each.tries >= MOST_TRIES and not each.has_left}
        self._borrowed: set[int] = set(of_first_run._borrowed if of_first_run else ())
        self._steady: set[int] = set()  # those of them in which a try has counted nothing
        self._woken: dict[int, _Woken] = {}  # by core
        self._spare: dict[tuple[int, int], float] = {}
        self._short_looks = Counter[int]()

    def knows(self, site: int) -> Outlook | None:
        return self._first.get(site)

    def waits_for_others(self, waits: CoreWaits, body: Body) -> bool:
        return _may_borrow(waits) and body.thread < 0 and body.anchor.site not in self._first

    def first(self, waits: CoreWaits, body: Body) -> Outlook:
        if (site := body.anchor.site) not in self._first:
            self._first[site] = outlook = self._long.get(site) or _tries_left(waits, body)
            self.proofs[_name_between_ranks(waits, site)] = _fingerprints(waits) if outlook.is_endless else None
        return self._first[site]

    def is_short(self, waits: CoreWaits, body: Body) -> bool:
        """Whether a loop is about to repeat all of its first turn, and has too few tries to prove that it spins."""
        if self._borrows(waits, body):
            return False
        outlook = self.first(waits, body) if waits.core.number != HOST else Outlook()
        return outlook.tries < _FEW_TRIES and outlook.loads >= len(body.loads)

    def is_at_last_tries(self, waits: CoreWaits, body: Body) -> bool:
        """Called for each sleep. A wait uses up a try for each signal that wakes it."""
        if self._skips_look(waits, body):
            return False
        site = body.anchor.site
        spare = self._spare.get((waits.core.number, site))
        if spare is None and waits.core.number == HOST:  # whose code is looked into only if there is a need
            spare = 1
        elif spare is None:
            spare = _signals_to_spare(self.first(waits, body))
        elif spare < 1 and self._short_looks[site] < _MOST_SHORT_LOOKS:
            spare = _signals_to_spare(_tries_left(waits, body))
            self._short_looks[site] = 0 if spare else self._short_looks[site] + 1
        self._spare[waits.core.number, site] = spare - 1
        return spare < 1

    def _skips_look(self, waits: CoreWaits, body: Body) -> bool:
        if not (body.has_slept and any(map(waits.has_news, body.loads)) and self._borrows(waits, body)):
            return False
        if (site := body.anchor.site) not in self._steady:
            before, now = self._woken.get(waits.core.number), _Woken.of(waits, body)
            self._woken[waits.core.number] = now
            if before is None or before.words.keys().isdisjoint(now.words):
                return True
            if not now.has_counted(before):
                self._steady.add(site)
        return site in self._steady

    def _borrows(self, waits: CoreWaits, body: Body) -> bool:
        if (site := body.anchor.site) in self._first or not _may_borrow(waits):
            return False
        if site not in self._borrowed and (proof := self.proven_elsewhere.get(_name_between_ranks(waits, site))):
            self._borrowed.update([site] * holds_for(proof, _fingerprints(waits)))
        return site in self._borrowed


def _name_between_ranks(waits: CoreWaits, site: int) -> int:
    """Its call stack, and the switches on that: a time-out may be `None` on some ranks only."""
    stack = frames(waits.core.recorder.stacks.entries, site, lambda _: False)
    values = [value for frame in kernel_frames() for value in frame.f_locals.values()]
    switches = ((value is None, value is True) for value in values if value is None or type(value) is bool)
    return hash((*((each.file, each.line) for each in stack), *switches))


def _fingerprints(waits: CoreWaits) -> Fingerprints:
    """A long table counts as one variable. If it holds sparse data, each rank differs from all others somewhere."""
    holders: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)
    for place, each in waits.variables.numbers().items():
        is_member = isinstance(place, tuple) and len(place) == 3 and isinstance(place[2], int)
        holders[cast(tuple[Hashable, ...], place)[:2] if is_member else place][place] = each.value
    found = ({holder: held} if len(held) > _SHORT_TABLE else held for holder, held in holders.items())
    return {hash(place): hash(repr(value)) for each in found for place, value in each.items()}


def _may_borrow(waits: CoreWaits) -> bool:
    return not gives_proofs(waits.core.device.rank) and waits.core.number != HOST


def _tries_left(waits: CoreWaits, body: Body) -> Outlook:
    """A few waits in a row that pass at once look like one short wait, until other bytes hold the core in the first."""
    outlook, seen = look_ahead(waits, body), body.anchor.seen or b""
    for other in (b"\0" * len(seen), b"\x80" * len(seen)) if outlook.tries < _FEW_TRIES else ():
        offer = Offer(((body.anchor, 0),), other, MOST_TRIES)
        if other != seen and (fed := look_ahead(waits, body, [offer])).tries > outlook.tries:
            return fed
    return outlook


def _signals_to_spare(outlook: Outlook) -> float:
    return math.inf if outlook.is_endless else outlook.tries // _TRIES_PER_SIGNAL
