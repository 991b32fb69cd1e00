"""The rank's half of a probe: one load is fed other bytes, to see whether the core then waits for them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..machine.core import Core
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .contrary import contrary
from .probes import Feed, Probe

_PATIENCE = 200_000  # instructions that a fed core may run without spinning
_MORE_LOADS = 100
_FILLS = {Feed.NEGATIVE: 0x80, Feed.POSITIVE: 0x7F, Feed.NOTHING_ARRIVES: 0}


class Feeder:
    def __init__(self, probe: Probe, on_start: Callable[[], None]) -> None:
        self._probe = probe
        self._on_start = on_start
        self._core: Core | None = None
        self._since = self._site = self._loads = 0
        self._idle_loads = self._last_new = 0  # the loads since the core's last new access, and when that was
        self._earlier = b""
        self._is_repeating = False
        self.earlier: bytes | None = None
        """What the load's footprint held before the racing store; the hub sends it once that is delivered."""
        self.is_poll: bool | None = None

    def is_feeding(self, core: Core) -> bool:
        return core is self._core

    def feed(self, core: Core, site: int, footprint: Bursts, data: Array, last_new: int) -> Array:
        """From the probed load on, that core sees the fed bytes whenever it loads those addresses."""
        probe = self._probe
        if self._core is None and core.recorder.count == probe.record and footprint == probe.footprint:
            self._core, self._since = core, core.instructions
            self._site, self._earlier = site, self.earlier or data.tobytes()
            self._on_start()
        if core is self._core and (site, footprint) == (self._site, probe.footprint):
            self._count_load(last_new)
        if core is not self._core or probe.feed is Feed.CONTRARY:
            return data
        if probe.feed is Feed.NOTHING_ARRIVES:
            return np.zeros_like(data)
        if not footprint.overlaps(probe.footprint):
            return data
        _, here, there = np.intersect1d(_addresses(footprint), _addresses(probe.footprint), True, True)
        fed = data.copy()
        if probe.feed is not Feed.EARLIER:
            fed.flat[here] = _FILLS[probe.feed]
        else:
            fed.flat[here] = np.frombuffer(self._earlier, np.uint8)[there]
        return fed

    def number(self, core: Core, value: Any) -> Any:
        """What a scalar load returns."""
        return contrary(value) if core is self._core and self._probe.feed is Feed.CONTRARY else value

    def spun(self, loads: list[tuple[int, Bursts]]) -> bool:
        """The core repeats these loads, by site and footprint. Returns whether it must go on before that tells much.

        A counted loop repeats the probed load too, but exactly as often as it did in the real run.
        """
        probe = self._probe
        self._is_repeating = (self._site, probe.footprint) in loads
        if self._is_repeating and self._loads <= probe.loads:
            return True
        if any(each.overlaps(checked) for _, each in loads for checked in probe.checked):
            self.is_poll = True
        return False

    def _count_load(self, last_new: int) -> None:
        """A loop with a barrier in it never spins, but is a wait if other bytes make it go on far longer.

        So is one that works until a flag comes. But made-up bytes also prolong the work of a loop that they bound.
        """
        self._loads += 1
        self._idle_loads, self._last_new = self._idle_loads + 1 if last_new == self._last_new else 1, last_new
        if (self._loads if self._probe.feed is Feed.EARLIER else self._idle_loads) > self._probe.loads + _MORE_LOADS:
            self.is_poll = True

    def verdict(self, running: list[Core]) -> bool | None:
        """Whether the load is a poll, or None if it is too early to say."""
        core = self._core
        if self.is_poll or core is None:
            return self.is_poll
        if core in running and core.instructions - self._since < _PATIENCE:
            return None
        return self._is_repeating and self._loads != self._probe.loads  # it gave up, or is still at it


def _addresses(footprint: Bursts) -> Array:
    start, length, number, pitch = footprint
    return (start + pitch * np.arange(number)[:, None] + np.arange(length)).ravel()
