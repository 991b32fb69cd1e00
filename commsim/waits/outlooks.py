"""What is known of a rank's loops: how many tries each has, so that signals that wake it do not use up the last ones.

Looking ahead takes a copy of the process. So it is done once for a call stack, and in a replay only if the first run
saw an end. No rank takes another's word for it, since the same lines may have a time-out on one rank alone.
"""

import math
from collections import Counter

from ..pipes import HOST
from .core_waits import CoreWaits
from .look_ahead import Body, Offer, Outlook, look_ahead
from .rule import MOST_TRIES

_FEW_TRIES = 12
_TRIES_PER_SIGNAL = 3  # at most: a loop of several loads needs some turns before it sleeps again
_MOST_SHORT_LOOKS = 8


class Outlooks:
    """By the sites of the loops' loads."""

    def __init__(self, of_first_run: "Outlooks | None" = None) -> None:
        known = of_first_run._first if of_first_run else {}
        self.is_wait: dict[int, bool] = {}
        self.pushed: set[int] = set()
        """Those that ran on when nothing else could move."""
        self.is_work = dict.fromkeys(of_first_run.pushed if of_first_run else (), True)
        self.computes: dict[int, bool] = {}
        """For those that show no end: whether what they load leaves a trace."""
        self._first: dict[int, Outlook] = {site: each for site, each in known.items() if each.is_endless}
        self._long = {site: each for site, each in known.items() if each.tries >= MOST_TRIES and not each.has_left}
        self._spare: dict[tuple[int, int], float] = {}
        self._short_looks = Counter[int]()

    def knows(self, site: int) -> Outlook | None:
        return self._first.get(site)

    def first(self, waits: CoreWaits, body: Body) -> Outlook:
        if (site := body.anchor.site) not in self._first:
            self._first[site] = self._long.get(site) or _tries_left(waits, body)
        return self._first[site]

    def is_short(self, waits: CoreWaits, body: Body) -> bool:
        """Whether a loop is about to repeat all of its first turn, and has too few tries to prove that it spins."""
        outlook = self.first(waits, body) if waits.core.number != HOST else Outlook()
        return outlook.tries < _FEW_TRIES and outlook.loads >= len(body.loads)

    def is_at_last_tries(self, waits: CoreWaits, body: Body) -> bool:
        """Called for each sleep. A wait uses up a try for each signal that wakes it."""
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
